// Package snapshot reads a table as it was at one position of the binary log. That is for tables that have no key by
// which chunks could be merged with the stream.
//
// A snapshot is a transaction with its InnoDB read view. MySQL does not say where in its log a read view is, and a
// commit becomes visible only some time after it is logged. There are two ways to a position that can be proved:
//
// Without a lock, the read view lies somewhere in a window: after a point before which every commit is visible, and
// before the end of the log once it has begun (bracket.go). That stretch of the log is short, and has the last version
// of every row that the read view may or may not see. So the copy takes those rows from the log, and all others from
// the read view, and is exactly the table at the end of the window (window.go). That fails if the key does not tell
// which rows those are.
//
// Under a lock on the table, no commit to it is under way, so the read view is at the end of the log (lock.go).
package snapshot

import (
	"cmp"
	"context"
	"errors"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/pool"
	"serac/replication/source/mysql/internal/scan"
	"serac/replication/source/mysql/internal/stream"
)

const beginView = "START TRANSACTION WITH CONSISTENT SNAPSHOT"

// snapshot implements source.Snapshot.
type snapshot struct {
	plan    *stream.Plan
	pool    *pool.Pool
	table   *stream.Table
	waiting source.Waiting

	// conn has the read view. With the rows of the window, that is the table as it was at these coordinates.
	conn   *client.Conn
	at     binlog.Coordinates
	window *window
	rows   int64
}

func (s *snapshot) Position() source.Position { return s.plan.Start.Position(s.at) }

func (s *snapshot) Close() {
	s.conn.Close()
	s.pool.Leave()
}

// Split gives one part, since no other connection can share the read view.
func (s *snapshot) Split(context.Context, int, int) ([]source.Part, int64, error) {
	return []source.Part{s.read}, s.rows, nil
}

func (s *snapshot) read(ctx context.Context, emit func(source.Change) error) error {
	// If the lock has failed since the table is gone, the log says so, and that is the better error.
	lockErr := scan.Lock(ctx, s.conn, s.table, s.waiting)
	if err := cmp.Or(s.checkUnaltered(ctx), lockErr); err != nil {
		return scan.Explain(err)
	}
	err := s.pool.Watch(ctx, s.conn, s.table, s.waiting, func(ctx context.Context) error {
		return s.readView(ctx, emit)
	})
	// The read view has gone with its connection.
	if errors.Is(err, source.ErrGaveWay) {
		return source.ErrSnapshotOutdated
	}
	if err != nil {
		s.conn.Abort()
		return scan.Explain(err)
	}
	if err := s.conn.Exec(ctx, "ROLLBACK"); err != nil {
		return err
	}
	return s.window.emitAll(emit)
}

// readView emits the rows of the read view, but for those that the window has.
func (s *snapshot) readView(ctx context.Context, emit func(source.Change) error) error {
	if err := scan.CheckDefinition(ctx, s.plan.Start.Server, s.conn, s.table); err != nil {
		return err
	}
	rows, err := scan.New(ctx, s.plan, s.table, scan.AllColumns(s.table))
	if err != nil {
		return err
	}
	if len(s.window.rows) > 0 {
		var key row.Row
		rows.Skip = func() bool {
			key = rows.AppendKey(key[:0])
			_, logged := s.window.rows[string(key)]
			// An adjusted key would have made the window ambiguous. So if this key is adjusted, the window's row is
			// another.
			return logged && !rows.HasAdjustedKey()
		}
	}
	return rows.Run(ctx, s.conn, "FROM "+catalog.QuoteTable(s.table.Now.Name), emit)
}
