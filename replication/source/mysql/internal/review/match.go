package review

import (
	"cmp"
	"context"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/history"
	"serac/replication/source/mysql/internal/setup"
	"serac/replication/source/mysql/internal/statement"
)

// match fills in Tables. It pairs each replica with the table that now has its name. Only if there is none does the
// replica follow its own table to a new name.
func (r *Review) match(
	ctx context.Context, conn *client.Conn, tables []source.Table, histories []*history.History,
) error {
	// names has the name of each replica, and taken the names of the tables that have been paired.
	names := make([]statement.Name, len(tables))
	taken := map[statement.Name]bool{}
	for i, table := range tables {
		names[i] = r.server.FoldName(statement.Name{Database: table.Schema, Table: table.Name})
		taken[names[i]] = r.found.Definitions[names[i]] != nil
	}
	if err := r.reclaimNames(ctx, conn, histories, names, taken); err != nil {
		return err
	}
	for i, h := range histories {
		t := &Table{Diff: source.TableDiff{Table: tables[i]}, History: h, Past: h, Now: h.Before}
		own := h.Latest().Name
		r.Tables = append(r.Tables, t)
		r.watched = append(r.watched, names[i], own)
		var err error
		switch {
		case r.found.Definitions[names[i]] != nil:
			err = r.diff(ctx, t, names[i])
		case h.Dropped:
			t.Diff.Outcome = source.Dropped
		case !r.selection.Has(own):
			t.Diff.Outcome = source.Unpublished
		case taken[own]:
			t.Diff.Outcome = source.Superseding
		case r.found.Definitions[own] != nil:
			taken[own] = true
			err = r.diff(ctx, t, own)
		default:
			err = r.diffUnlisted(ctx, conn, t)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range r.found.Definitions.Names() {
		if taken[name] {
			continue
		}
		// A table without a replica is treated as the successor of a dropped one, whose id seeds its own.
		t := &Table{History: history.New(r.server, &catalog.Fingerprint{ID: string(r.Position)}, "")}
		t.History.Dropped = true
		t.Past = t.History
		r.Tables = append(r.Tables, t)
		r.watched = append(r.watched, name)
		if err := r.diff(ctx, t, name); err != nil {
			return err
		}
	}
	return nil
}

// diff compares a table's history with what the catalog has under a name.
func (r *Review) diff(ctx context.Context, t *Table, name statement.Name) (err error) {
	definition := r.found.Definitions[name]
	probe := r.found.Probes[name]
	past := t.Past
	t.Now = past.Fingerprint(definition)
	if t.Now != nil {
		t.Now.Stamp(r.server, r.config, probe)
		r.compare(t)
	} else {
		t.Now = catalog.NewFingerprint(definition, past.Before.ID)
		t.Now.Succeed(past.Before)
		t.Now.Stamp(r.server, r.config, probe)
		t.Diff.Outcome = source.Rewritten
		t.Diff.Alteration = cmp.Or(past.Rewritten, "Its columns changed in a way that the log does not explain.")
		if past.Latest().Name != name {
			t.Diff.Alteration = "Another table has taken its name."
		}
	}
	// The table will be compared or copied, so no change before the review has to be accounted for.
	if t.Diff.Outcome == source.Rewritten {
		t.History = history.New(r.server, t.Now, r.Position)
	}
	if hasReplica := past.Before.Columns != nil; hasReplica && t.Diff.Outcome == source.Rewritten {
		if t.Now.Described, err = r.logPoint(ctx); err != nil {
			return err
		}
	}
	t.Diff.Unfit, t.Diff.Unreadable = r.obstacles(definition, probe)
	var retiring *catalog.Fingerprint
	if r.config.KeepDropped {
		retiring = past.Before
	}
	t.Diff.Table, err = t.Now.Describe(retiring)
	return err
}

// compare fills in the diff of a table whose statements lead to its present definition.
func (r *Review) compare(t *Table) {
	t.Diff.Outcome, t.Diff.Alteration = t.Past.Compare(t.Now, r.config.KeepDropped)
	t.Defaults = t.Past.Defaults(t.Now)
	doubt := suspicion(t.Past, t.Now)
	switch {
	case t.Diff.Outcome != source.Rewritten:
		t.Diff.Migration.Defaults = t.Defaults
		t.Diff.Suspicion = doubt
	case doubt == "":
		t.Diff.Rewrote = t.Past.Rewrote(t.Now)
	}
}

// logPoint returns the review's position as a fingerprint has it.
func (r *Review) logPoint(ctx context.Context) (_ catalog.LogPoint, err error) {
	if r.point.Server == "" {
		r.point.Server = r.server.ID
		_, r.point.At = checkpoint.SplitPosition(r.Position)
		r.point.FileCreated, err = dump.FileCreated(ctx, r.server, r.point.At)
	}
	return r.point, err
}

// diffUnlisted fills in the diff of a table that the catalog lacks, though the log has not dropped it. The catalog also
// hides the tables that the account may not read, so a probe tells whether the table is gone or hidden.
func (r *Review) diffUnlisted(ctx context.Context, conn *client.Conn, t *Table) error {
	before := t.History.Before
	probe, err := catalog.ProbeTable(ctx, conn, t.History.Latest().Name)
	if !probe.Unreadable {
		t.Diff.Outcome = source.Dropped
		if before.Departed {
			t.Diff.Outcome = source.Unpublished
		}
		return err
	}
	_, t.Diff.Unreadable = r.obstacles(&before.Definition, probe)
	if !t.History.IsUnchanged() {
		t.Diff.Outcome = source.Rewritten
		t.Diff.Alteration = "It was altered, and the account cannot see how."
		t.History = history.New(r.server, before, r.Position)
	}
	t.Diff.Table, err = before.Describe(nil)
	return err
}

// obstacles returns why a table cannot be replicated, and why it cannot be copied.
func (r *Review) obstacles(d *catalog.Definition, p catalog.Probe) (unfit, unreadable *pgerror.Error) {
	for _, finding := range setup.CheckTable(r.server, r.config, d, p) {
		switch {
		case !finding.Refuses:
		case finding.Report.Code == pgerror.InsufficientPrivilege:
			unreadable = finding.Report
		default:
			unfit = finding.Report
		}
	}
	return unfit, unreadable
}
