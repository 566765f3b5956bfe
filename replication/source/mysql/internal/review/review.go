// Package review finds out what has become of a subscription's tables since their fingerprints were stored.
//
// The catalog only shows the present, and the stream is behind that. So a review notes the end of the log, reads the
// catalog, and notes the end again. It then reads the log's statements from the checkpoint to the second end, into a
// history of each table. If a statement between the two ends has changed a table, the catalog may or may not show it,
// and the review starts over. Otherwise the catalog is what held at the first end, which is the review's position.
package review

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/history"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

// Table is a table on its way from its stored fingerprint to the present one.
type Table struct {
	Diff source.TableDiff
	// History accounts for the table's rows. That of a Rewritten table starts at the review's position.
	// Past always starts from the stored fingerprint.
	History, Past *history.History
	// Defaults has the cells that older rows are known to show in new columns, by their ids.
	Defaults map[int]row.Cell
	// Now holds from the review's position on.
	Now *catalog.Fingerprint
}

// IsLeaving reports whether the table's replica gets no changes after the review's position.
func (t *Table) IsLeaving() bool {
	outcome := t.Diff.Outcome
	return outcome == source.Unpublished || outcome == source.Dropped || outcome == source.Superseding
}

// Review is the published tables at one position.
type Review struct {
	Position source.Position
	// ScannedTo is how far the histories have the log's statements. It may be before Position. See lookahead.
	ScannedTo source.Position
	// Tables has those that were asked for, in that order, and then the other published ones.
	Tables []*Table

	start     *checkpoint.ResumePoint
	server    *publisher.Server
	config    source.Config
	selection *catalog.Selection
	// found is the catalog at Position, and watched has the names whose definitions the outcome depends on.
	found   catalog.Survey
	watched []statement.Name
	// point is Position as a fingerprint has it, once that has been needed.
	point catalog.LogPoint
}

// Run reviews the tables of a subscription that resumes at a point.
func Run(
	ctx context.Context, conn *client.Conn, start *checkpoint.ResumePoint, config source.Config, tables []source.Table,
) (*Review, error) {
	histories, err := startHistories(ctx, start, tables)
	if err != nil {
		return nil, err
	}
	r := &Review{start: start, server: start.Server, config: config}
	r.selection = catalog.NewSelection(start.Server, config)
	ahead := &lookahead{start: start, histories: histories}
	// If the session commits nothing before the review, its stream must not end at a statement on the way there.
	mayNeedSync := func(h *history.History) bool { return !h.IsUnchanged() || h.Before.IsOfOtherRun(start.Server) }
	ahead.readsAll = slices.ContainsFunc(histories, mayNeedSync) ||
		slices.ContainsFunc(tables, func(t source.Table) bool { return t.InDoubt })
	defer ahead.close()
	for {
		consistent, err := r.readPresent(ctx, conn, ahead)
		if err != nil {
			return nil, err
		}
		if !consistent {
			continue
		}
		recreated, err := r.awaitRecreation(ctx, conn, histories)
		if err != nil {
			return nil, err
		}
		if !recreated {
			break
		}
	}
	ahead.close()
	if err := r.match(ctx, conn, tables, histories); err != nil {
		return nil, err
	}
	return r, r.findRegions(ctx, conn)
}

// startHistories starts each table's history at the checkpoint, or at the later point from which its
// description holds.
func startHistories(
	ctx context.Context, start *checkpoint.ResumePoint, tables []source.Table,
) ([]*history.History, error) {
	server := start.Server
	var histories []*history.History
	filesCreated := map[binlog.Coordinates]uint32{}
	for _, table := range tables {
		f := &catalog.Fingerprint{}
		if err := json.Unmarshal(table.Fingerprint, f); err != nil {
			return nil, err
		}
		since := start.Checkpoint.Position
		// A position in another server's log does not tell which of this one's statements the description has. Nor does
		// one from before a restart, at which the log may have lost its end.
		epoch, _ := checkpoint.SplitPosition(table.Since)
		isForeign := table.Since > since && (epoch != start.Epoch || f.IsOfOtherRun(server))
		if !isForeign {
			since = max(since, table.Since)
		}
		at := f.Described.At
		isInThisLog := f.Described.Server == server.ID && !server.Log.End.Before(at)
		if table.ID != "" && isInThisLog && since < start.Position(at) {
			if _, known := filesCreated[at]; !known {
				created, err := dump.FileCreated(ctx, server, at)
				if _, gone := errors.AsType[*source.Gap](err); err != nil && !gone {
					return nil, err
				}
				filesCreated[at] = created
			}
			// After a reset of the log, the same coordinates would mean another point.
			if filesCreated[at] == f.Described.FileCreated {
				since = start.Position(at)
			}
		}
		h := history.New(server, f, since)
		// A table without an id is found by its name alone.
		if table.ID == "" {
			h.MarkDropped(since)
		}
		if isForeign {
			h.MarkRewritten(since, "The publisher has changed or restarted before the stream had reached its sync.")
		}
		histories = append(histories, h)
	}
	return histories, nil
}

// readPresent reads the catalog and the log. It reports whether no statement has changed a table meanwhile.
func (r *Review) readPresent(ctx context.Context, conn *client.Conn, ahead *lookahead) (consistent bool, _ error) {
	before, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return false, err
	}
	if r.found, err = r.selection.Survey(ctx, conn); err != nil {
		return false, err
	}
	after, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(ahead.histories, r.differsFromCatalog) {
		ahead.readsAll = true
	}
	if err := ahead.readTo(ctx, after); err != nil {
		return false, err
	}
	r.Position = ahead.start.Position(before)
	r.ScannedTo = ahead.reached
	return ahead.lastChange < r.Position, nil
}

func (r *Review) differsFromCatalog(h *history.History) bool {
	if h.Dropped || !r.selection.Has(h.Before.Name) {
		return false
	}
	now := r.found.Definitions[h.Latest().Name]
	return !h.Before.Equals(now) || h.Before.Created != now.Created || !h.Before.Partitioning.Equals(now.Partitioning)
}

// CheckCatalog fails with source.ErrChanged if the catalog is no longer as the review found it. The stream shows every
// statement that is logged, so this is for those that are not, and for the tables that are not streamed.
func (r *Review) CheckCatalog(ctx context.Context, conn *client.Conn) error {
	now, err := r.selection.Definitions(ctx, conn)
	if err != nil {
		return err
	}
	isChanged := func(name statement.Name) bool { return !r.found.Definitions[name].Equals(now[name]) }
	if slices.ContainsFunc(r.watched, isChanged) || !slices.Equal(r.found.Definitions.Names(), now.Names()) {
		return source.ErrChanged
	}
	// A new grant or a dropped foreign key may have mended a table, and only a probe shows those.
	for _, t := range r.Tables {
		name := t.History.Latest().Name
		if t.Diff.Unfit == nil && t.Diff.Unreadable == nil || now[name] == nil {
			continue
		}
		probe, err := catalog.ProbeTable(ctx, conn, now[name].Name)
		if err != nil {
			return err
		}
		if !probe.Equals(r.found.Probes[name]) {
			return source.ErrChanged
		}
	}
	return nil
}
