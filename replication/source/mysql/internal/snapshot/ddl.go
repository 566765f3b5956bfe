package snapshot

import (
	"context"
	"sync"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/history"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
	"serac/replication/source/mysql/internal/stream"
)

// ddlWatcher finds the tables that were altered, truncated or replaced after a snapshot. A read view hides later rows,
// but not a later definition, and the server does not always refuse to read such a table.
type ddlWatcher struct {
	plan *stream.Plan

	mu sync.Mutex
	// altered has the indexes of the tables that a statement has changed between the snapshot and scanned.
	altered map[int]bool
	scanned binlog.Coordinates
}

// checkUnaltered reads the log up to its end. The connection must hold the table's metadata lock, so that any statement
// that has changed the table is already in the log, and no other can follow.
func (w *ddlWatcher) checkUnaltered(ctx context.Context, conn *client.Conn, table int) error {
	end, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := dump.Scan(ctx, w.plan.Start.Server, w.scanned, end, w.visit); err != nil {
		return err
	}
	if w.scanned.Before(end) {
		w.scanned = end
	}
	if w.altered[table] {
		return source.ErrSnapshotOutdated
	}
	return nil
}

func (w *ddlWatcher) visit(_ *binlog.Reader, event *binlog.Event) error {
	server := w.plan.Start.Server
	for _, edit := range event.Edits {
		for _, t := range w.plan.Tables {
			if !history.Targets(server, edit, t.History.Latest().Name) {
				continue
			}
			if edit.Action == statement.Truncate || history.Redefines(server, edit, t.Now) {
				w.altered[t.Index] = true
			}
		}
	}
	return nil
}
