package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
)

// After a lock has failed, no snapshot of the table asks for one during lockBackoff, since writers queue behind each
// try.
const lockBackoff = 30 * time.Second

// tryLocked begins the snapshot anew under a read lock on its table, if the account may lock and gets that in time.
func (s *snapshot) tryLocked(ctx context.Context, earlier *attempts) error {
	if time.Now().UnixMilli() < earlier.nextLock.Load() {
		return nil
	}
	mayLock, err := publisher.MayLock(ctx, s.conn)
	if err != nil || !mayLock {
		return err
	}
	lock, err := s.plan.Start.Server.Connect(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := s.lockTable(ctx, lock); err != nil {
		slog.Info("a snapshot goes without a lock", "subscription", s.plan.Config.Subscription, "cause", err)
		earlier.nextLock.Store(time.Now().Add(lockBackoff).UnixMilli())
		return nil
	}
	if err := s.conn.Exec(ctx, beginView); err != nil {
		return err
	}
	s.window = &window{}
	s.at, err = publisher.LogEnd(ctx, lock)
	return err
}

// lockTable avoids FLUSH TABLES WITH READ LOCK: a flush that gives up behind a long query still keeps all other
// sessions from that table until the query ends.
func (s *snapshot) lockTable(ctx context.Context, conn *client.Conn) error {
	// With wait_timeout, the server releases the lock if Serac falls silent.
	const timeouts = "SET lock_wait_timeout = 1, wait_timeout = 5"
	err := conn.Exec(ctx, timeouts, "LOCK TABLES "+catalog.QuoteTable(s.table.Now.Name)+" READ")
	if err != nil || !conn.MariaDB {
		return err
	}
	// MariaDB grants the lock despite a prepared XA transaction whose session has ended, and lets that commit.
	prepared, err := conn.Query(ctx, "XA RECOVER")
	if len(prepared) > 0 {
		return errors.New("an XA transaction is prepared")
	}
	return err
}
