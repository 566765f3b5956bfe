// Package snapshot reads tables with COPY, as they were at one position of the WAL.
package snapshot

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/rows"
)

const (
	// A wait for a lock is reported after firstLockWait, and then at every laterLockWait.
	firstLockWait = "1s"
	laterLockWait = "10s"
	beginReading  = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "
)

// Snapshot reads tables as they were at the starting point of a temporary slot.
//
// An idle transaction keeps the snapshot alive and holds no lock. Each part has a transaction of its own,
// so none of ours ever waits for a lock while another of ours holds one for longer than its read: a DDL
// queued between the two would be a deadlock that Postgres cannot see. The price is that a table may be
// rewritten between parts, after which it reads as empty; every part checks for that under its lock.
type Snapshot struct {
	dialer  *client.Dialer
	config  source.Config
	tables  []*follow.Table
	waiting source.Waiting

	position source.Position
	// anchor has the idle transaction, which has exported the snapshot under the name.
	anchor *client.Conn
	name   string

	mu sync.Mutex
	// idle are the connections of the parts that have ended.
	idle []*client.Conn
}

// Take takes a snapshot, from which the tables can be read by their index.
func Take(
	ctx context.Context, dialer *client.Dialer, config source.Config, tables []*follow.Table, waiting source.Waiting,
) (source.Snapshot, error) {
	exporter, err := dialer.Connect(ctx, client.Walsender)
	if err != nil {
		return nil, err
	}
	defer exporter.Close(ctx)
	anchor, err := dialer.Connect(ctx, client.Ordinary)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{dialer: dialer, config: config, tables: tables, waiting: waiting, anchor: anchor}
	temporary, err := createSlot(ctx, exporter, anchor, waiting)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.position = temporary.Position
	// Exporting the snapshot again lets the slot go, which would otherwise hold back WAL for the whole copy.
	export := beginReading + quote.Text(temporary.Snapshot) + "; SELECT to_json(pg_export_snapshot())"
	if err := anchor.Query(ctx, &s.name, export); err != nil {
		s.Close()
		return nil, err
	}
	temporary.Drop(ctx, exporter)
	return s, nil
}

// Position implements source.Snapshot.
func (s *Snapshot) Position() source.Position { return s.position }

// Close implements source.Snapshot.
func (s *Snapshot) Close() {
	for _, conn := range append(s.idle, s.anchor) {
		conn.Close(context.Background())
	}
}

// read runs work in a transaction that has the snapshot, with the table locked.
func (s *Snapshot) read(ctx context.Context, index int, work func(*client.Conn) error) error {
	conn, err := s.takeConnection(ctx)
	if err != nil {
		return err
	}
	if err := s.transact(ctx, conn, index, work); err != nil {
		conn.Close(ctx)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, conn)
	return nil
}

func (s *Snapshot) transact(ctx context.Context, conn *client.Conn, index int, work func(*client.Conn) error) error {
	if err := s.beginAndLock(ctx, conn, index); err != nil {
		return err
	}
	return work(conn)
}

func (s *Snapshot) takeConnection(ctx context.Context) (*client.Conn, error) {
	s.mu.Lock()
	if last := len(s.idle) - 1; last >= 0 {
		defer s.mu.Unlock()
		conn := s.idle[last]
		s.idle = s.idle[:last]
		return conn, nil
	}
	s.mu.Unlock()
	return s.dialer.Connect(ctx, client.Ordinary)
}

// lockQuery locks a table with a SELECT, since LOCK TABLE needs more than column grants. It then tells whether the
// table still has its file and name: pg_class shows it as of the snapshot, and the functions show it as it is now.
const lockQuery = `%s LIMIT 0;
	SELECT to_json(relfilenode = coalesce(pg_relation_filenode(oid), 0) AND oid = %s::regclass)
	FROM pg_class WHERE oid = %d`

// beginAndLock waits for the table's lock for as long as it takes, and reports who has it meanwhile.
func (s *Snapshot) beginAndLock(ctx context.Context, conn *client.Conn, index int) error {
	table := s.tables[index].Now
	lock := fmt.Sprintf(lockQuery, "SELECT "+rows.From(table), quote.Text(quote.Name(table.Schema, table.Name)), table.OID)
	defer s.waiting(index, "")
	for timeout := firstLockWait; ; timeout = laterLockWait {
		var intact bool
		query := fmt.Sprintf("%s%s; SET LOCAL lock_timeout = '%s'; %s", beginReading, quote.Text(s.name), timeout, lock)
		err := conn.Query(ctx, &intact, query)
		if err == nil && !intact {
			return source.ErrSnapshotOutdated
		}
		if !client.HasCode(err, pgerror.LockNotAvailable) {
			return err
		}
		if _, err := conn.Exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
		what, err := describeLockWait(ctx, conn, table)
		if err != nil {
			return err
		}
		slog.Info("the copy is waiting for "+what, "subscription", s.config.Subscription, "table", table.Label())
		s.waiting(index, what)
	}
}
