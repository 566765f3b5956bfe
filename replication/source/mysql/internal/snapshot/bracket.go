package snapshot

import (
	"context"

	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/visibility"
)

// bracket is the stretch of the log in which a read view lies that was begun without a lock.
type bracket struct {
	// The read view has all the transactions before first, and none from last on.
	first, last binlog.Coordinates
	// It also has all transactions but XA ones before seen. That is zero on MySQL, which does not tell.
	seen binlog.Coordinates
}

// beginUnlocked begins the read view, and reads its window.
func (s *snapshot) beginUnlocked(ctx context.Context) (err error) {
	var b bracket
	server := s.plan.Start.Server
	waiting := func() { s.waiting(s.table.Index, "a commit on the publisher") }
	if b.first, err = visibility.Await(ctx, server, s.conn, waiting); err != nil {
		return err
	}
	if err := s.conn.Exec(ctx, beginView); err != nil {
		return err
	}
	if server.MariaDB {
		b.seen, err = visibility.ReadViewAt(ctx, s.conn)
		b.last = b.seen
	} else {
		b.last, err = publisher.LogEnd(ctx, s.conn)
	}
	if err != nil {
		return err
	}
	s.at = b.last
	s.window, err = readWindow(ctx, s.plan, s.table, b)
	return err
}
