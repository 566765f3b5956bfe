package snapshot

import (
	"context"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/history"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

// checkUnaltered fails if the table was altered, truncated or replaced after the snapshot. A read view hides later
// rows, but not a later definition, and the server does not always refuse to read such a table.
//
// The connection must hold the table's metadata lock, so that any statement that has changed the table is already in
// the log, and no other can follow.
func (s *snapshot) checkUnaltered(ctx context.Context) error {
	server := s.plan.Start.Server
	end, err := publisher.LogEnd(ctx, s.conn)
	if err != nil {
		return err
	}
	return dump.Scan(ctx, server, s.at, end, func(_ *binlog.Reader, event *binlog.Event) error {
		for _, edit := range event.Edits {
			if !history.Targets(server, edit, s.table.History.Latest().Name) {
				continue
			}
			if edit.Action == statement.Truncate || history.Redefines(server, edit, s.table.Now) {
				return source.ErrSnapshotOutdated
			}
		}
		return nil
	})
}
