package replication

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// What the server that has the tables and roles must supply.
type (
	Host       = target.Host
	Target     = target.Target
	Heap       = target.Heap
	Writer     = target.Writer
	Writes     = target.Writes
	Conversion = target.Conversion
)

// Reshapes is the bit of Writes that stands for a change of columns or name.
const Reshapes = target.Reshapes

// The entries of a snapshot's summary that name its subscription and its position.
const (
	NameProperty     = subscription.NameProperty
	PositionProperty = subscription.PositionProperty
)

const replacing = target.Inserts | target.Truncates

// tableChange is what a listing does to a subscription's tables.
type tableChange struct {
	kept, added, removed []subscription.Table
	// missing are the targets that have to be made, and missingLogs their change logs.
	missing, missingLogs []*iceberg.Table
	// knownRefusal is about a table that is in leftOut, and was so before the command. It may be nil.
	knownRefusal *pgerror.Error
	leftOut      []LeftOut
}

// compare leaves the tables that were renamed or replaced to the worker. One that has missed changes is taken anew
// if the command says what becomes of its rows.
func compare(definition Definition, sub *subscription.Subscription, listing source.Listing) (*tableChange, error) {
	change, taken := &tableChange{}, map[string]bool{}
	byName, byID := map[string]source.Table{}, map[string]source.Table{}
	for _, from := range listing.Tables {
		byName[from.Schema+"\x00"+from.Name], byID[from.ID] = from, from
	}
	for _, table := range sub.Tables {
		id := cmp.Or(byName[table.Source.Schema+"\x00"+table.Source.Name].ID, byID[table.Source.ID].ID)
		if id == "" || (table.State == subscription.Unpublished || table.State == subscription.Stopped) && definition.admitsRows() {
			change.removed = append(change.removed, table)
		} else {
			change.kept, taken[id] = append(change.kept, table), true
		}
	}
	// A table that is known to be left out does not stand in the way of others.
	for _, finding := range listing.Findings {
		from := byID[finding.Table]
		switch {
		case taken[finding.Table] || !finding.Refuses && !finding.LeavesOut:
			continue
		case finding.Refuses && !isLeftOut(sub, from):
			return nil, finding.Report
		case finding.Refuses:
			change.knownRefusal = cmp.Or(change.knownRefusal, finding.Report)
		}
		change.leftOut = append(change.leftOut, newLeftOut(definition.Options, from, finding.Report))
		taken[finding.Table] = true
	}
	joining := slices.ContainsFunc(listing.Publications, func(name string) bool { return !slices.Contains(sub.Followed, name) })
	for _, from := range listing.Tables {
		if table := newTable(definition, from); !taken[from.ID] {
			table.Joining = joining
			change.added = append(change.added, table)
		}
	}
	return change, nil
}

func isLeftOut(sub *subscription.Subscription, from source.Table) bool {
	return slices.ContainsFunc(sub.LeftOut, func(t LeftOut) bool { return t.SourceSchema == from.Schema && t.SourceTable == from.Name })
}

func newTable(definition Definition, from source.Table) Table {
	table := Table{Target: targetOf(definition.Options, from), State: subscription.Copying, Source: from}
	if table.Source.Partial = from.Partial || definition.Options.LocalOnly; !definition.CopyData {
		table.State, table.Source.Partial = subscription.Emptying, true
	}
	return table
}

// preview refuses what the subscription cannot take on. It changes nothing.
func (l *Launcher) preview(ctx context.Context, definition Definition, sub *subscription.Subscription, listing source.Listing) (*tableChange, error) {
	change, err := compare(definition, sub, listing)
	if err != nil {
		return nil, err
	}
	// A refresh that has nothing else to do was meant for that table.
	if change.knownRefusal != nil && len(change.added)+len(change.removed) == 0 && !definition.NewPublications {
		return nil, change.knownRefusal
	}
	return change, l.prepareTargets(ctx, definition, sub.ID, change)
}

// prepareTargets lets the subscription with the id take a table that it has fed so far.
func (l *Launcher) prepareTargets(ctx context.Context, definition Definition, id string, change *tableChange) (err error) {
	names, err := l.checkNames(ctx, id, definition.automatic, change)
	if err != nil {
		return err
	}
	disown, err := l.storage.Catalog.Adopt(ctx, names)
	defer func() {
		if err != nil {
			disown()
		}
	}()
	if err != nil {
		return warehouseError(ctx, err)
	}
	targets, err := l.storage.Host.Targets(ctx, definition.Writer(), names)
	for i := 0; i < len(targets) && err == nil; i++ {
		table, to := &change.added[i], targets[i]
		switch {
		case to != nil:
			err = l.checkTarget(ctx, definition, id, table, to)
		case definition.Options.CreateTables:
			to = &Target{}
			to.Table, err = iceberg.NewTable(l.storage.Catalog.Warehouse, table.Target, table.Source.Columns)
			if change.missing = append(change.missing, to.Table); err == nil {
				to.ID, to.Columns, targets[i] = to.Table.ID(), to.Table.Columns, to
			}
		default:
			err = pgerror.New(pgerror.UndefinedTable, "relation %q does not exist", table.Target).
				WithHint("Add WITH (create_tables_using = 'iceberg') to have missing tables created.")
		}
		if err == nil {
			table.Layout = to.Layout()
		}
	}
	if err == nil && definition.Options.ChangeLog {
		change.missingLogs, err = l.prepareChangeLogs(ctx, definition, change.added, targets, change.kept)
	}
	return warehouseError(ctx, err)
}

// checkNames returns the targets of the tables that are added. An automatic change does not list those that are kept.
func (l *Launcher) checkNames(ctx context.Context, id string, automatic bool, change *tableChange) (names []iceberg.Name, err error) {
	taken := map[iceberg.Name]source.Table{}
	for i, table := range slices.Concat(change.kept, change.added) {
		if other, clash := taken[table.Target]; clash {
			return nil, pgerror.New(pgerror.DuplicateTable, `tables "%s.%s" and "%s.%s" would both become %q`, other.Schema, other.Name, table.Source.Schema, table.Source.Name, table.Target).
				WithHint("Leave out target_schema, or give each schema a subscription of its own.")
		}
		if taken[table.Target] = table.Source; i < len(change.kept) {
			continue
		}
		feed, _, err := l.feedOf(ctx, table.Target)
		if err != nil {
			return nil, err
		}
		if feed != nil && (feed.ID != id || automatic) {
			return nil, pgerror.New(pgerror.FeatureNotSupported, "table %q is already fed by subscription %q", table.Target, feed.Subscription).
				WithHint("A table can have one subscription. Drop that one, leave the table out of the publication, or choose a target_schema.")
		}
		names = append(names, table.Target)
	}
	return names, nil
}

// warn tells of what a command has accepted, though its user may not want it.
func (c *tableChange) warn(listing source.Listing, notify pgerror.Notify) {
	for _, finding := range listing.Findings {
		if finding.Report.Code == pgerror.SuccessfulCompletion {
			notify(pgerror.Notice, finding.Report)
		} else {
			notify(pgerror.Warning, finding.Report)
		}
	}
	for _, table := range c.added {
		if table.KeepsRows && table.State == subscription.Copying {
			notify(pgerror.Warning, pgerror.New(pgerror.GeneralWarning, "heap table %q is not empty, and keeps the rows that its source lacks", table.Target).
				WithHint("For an exact replica, subscribe to it WITH (overwrite_iceberg_data)."))
		}
	}
}

// saveWithTables saves a subscription with the tables of a listing. Its worker must not be running.
func (l *Launcher) saveWithTables(ctx context.Context, definition Definition, sub *subscription.Subscription, listing source.Listing) error {
	change, err := compare(definition, sub, listing)
	if err != nil {
		return err
	}
	err = l.claimTargets(ctx, definition, sub.ID, change, func(tx *sql.Tx) error {
		sub.Tables = slices.Concat(change.kept, change.added)
		sub.LeftOut = change.leftOut
		sub.Options.OverwriteNext = false
		sub.Options.KeepNext = false
		sub.Options.AwaitsRefresh = false
		return l.storage.Records.Save(tx, sub)
	})
	if err == nil {
		l.freeIndexes(sub.ID, change.removed)
	}
	return err
}

// claimTargets makes the missing tables, in one transaction with whatever save does.
func (l *Launcher) claimTargets(ctx context.Context, definition Definition, id string, change *tableChange, save func(*sql.Tx) error) error {
	// This commits by itself, and so cannot come under the lock.
	var names []iceberg.Name
	for _, table := range change.added {
		names = append(names, table.Target)
	}
	if err := l.storage.Host.DropParents(ctx, definition.Writer(), names); err != nil {
		return warehouseError(ctx, err)
	}
	ctx, unlock, err := l.lockTargets(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := l.prepareTargets(ctx, definition, id, change); err != nil {
		return err
	}
	view, err := l.storage.Catalog.State(ctx)
	if err != nil {
		return err
	}
	var schemas []string
	for _, table := range change.missing {
		if !view.Namespaces[table.Name.Namespace] {
			schemas = append(schemas, table.Name.Namespace)
		}
	}
	err = l.storage.Catalog.Create(ctx, slices.Concat(change.missing, change.missingLogs), func(tx *sql.Tx) error {
		return errors.Join(save(tx), l.storage.Host.Own(tx, definition.Owner, schemas, change.missing))
	})
	return warehouseError(ctx, err)
}

func (l *Launcher) freeIndexes(id string, tables []subscription.Table) {
	for _, table := range tables {
		if err := l.storage.Staging.DropIndex(subscription.IndexName(id, table.Target)); err != nil {
			slog.Warn("could not free a row index", "table", table.Target.String(), "error", err)
		}
	}
}
