// Package snapshot reads tables as they were at one position of the binary log.
//
// A snapshot is one or more transactions, each with its InnoDB read view. MySQL does not say where in its log a read
// view is, and a commit becomes visible only some time after it is logged. There are two ways to a position that can be
// proved:
//
// Under a lock on the tables, no commit to them is under way, so all read views are at the end of the log.
//
// Without a lock, the read views lie somewhere in a window: after a point before which every commit is visible, and
// before the end of the log once they have all begun (bracket.go). That stretch of the log is short, and has the last
// version of every row that the read views may disagree on. So the copy takes those rows from the log, and all others
// from a read view, and is exactly the table at the end of the window (window.go).
package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/setup"
	"serac/replication/source/mysql/internal/statement"
	"serac/replication/source/mysql/internal/stream"
)

const (
	// A table of splitBytes is worth several readers.
	splitBytes = 16 << 20
	// lockTimeout is how long the application's writers may have to queue behind a lock that is not granted.
	lockTimeout = 1500 * time.Millisecond
	// After a lock has failed, no snapshot asks for one during lockBackoff.
	lockBackoff = 30 * time.Second
)

// table is a table with what earlier snapshots have learned about it.
type table struct {
	*stream.Table
	// misses counts the snapshots in a row whose window was ambiguous.
	misses atomic.Int64
	// wasRead is set once its copy has been read. Any later snapshot is for a comparison.
	wasRead atomic.Bool
}

// Taker takes the snapshots of one link. It has connections of its own, and so works after the link has been closed.
type Taker struct {
	plan   *stream.Plan
	server *publisher.Server
	tables []*table
	// nextLock is the earliest time to ask for a lock, in Unix milliseconds.
	nextLock atomic.Int64
}

// NewTaker returns a Taker for the tables of a plan.
func NewTaker(plan *stream.Plan) *Taker {
	k := &Taker{plan: plan, server: plan.Start.Server}
	for _, t := range plan.Tables {
		k.tables = append(k.tables, &table{Table: t})
	}
	return k
}

// snapshot implements source.Snapshot.
type snapshot struct {
	plan    *stream.Plan
	tables  []*table
	sizes   map[statement.Name]catalog.Size
	waiting source.Waiting
	readers *readers

	at binlog.Coordinates
	// windows is by a table's index. It lacks those that the window has no change to, and is nil under a lock.
	windows map[int]*window
	ddl     *ddlWatcher
}

// Take begins a snapshot. It asks for a lock only where a window may not do, or would be long.
func (k *Taker) Take(ctx context.Context, waiting source.Waiting) (_ source.Snapshot, err error) {
	s := &snapshot{plan: k.plan, tables: k.tables, waiting: waiting, readers: newReaders()}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	control, err := k.server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	if s.sizes, err = catalog.NewSelection(k.server, k.plan.Config).Sizes(ctx, control); err != nil {
		return nil, err
	}
	mayLock, mayReload, err := publisher.LockPrivileges(ctx, control)
	if err != nil {
		return nil, err
	}
	mayLock = mayLock && time.Now().UnixMilli() >= k.nextLock.Load()
	retrying := slices.ContainsFunc(k.tables, func(t *table) bool { return t.misses.Load() > 0 })
	// Each further reader makes the window longer, and so a retry without a lock has only one.
	parallel := (mayLock || mayReload && !retrying) && k.server.AllowsConnections(setup.ParallelConnections) &&
		slices.ContainsFunc(k.tables, func(t *table) bool { return t.Shape.Uncopied && s.isLarge(t) })
	if err := s.readers.connect(ctx, k.server, parallel); err != nil {
		return nil, err
	}
	// MariaDB says where a read view is, so there a table without a key needs no lock.
	keyless := !k.server.MariaDB &&
		slices.ContainsFunc(k.tables, func(t *table) bool { return setup.LacksExactKey(t.Shape) })
	var lock *client.Conn
	if mayLock && (parallel || keyless || retrying) {
		if lock, err = k.tryLock(ctx); err != nil {
			return nil, err
		}
	}
	if lock != nil {
		err = s.beginLocked(ctx, lock)
	} else {
		err = s.beginUnlocked(ctx, control)
	}
	s.ddl = &ddlWatcher{plan: k.plan, scanned: s.at, altered: map[int]bool{}}
	return s, err
}

// tryLock returns a connection that holds a read lock on the tables, or nil if that was not granted in time.
func (k *Taker) tryLock(ctx context.Context) (*client.Conn, error) {
	conn, err := k.server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := k.lockTables(ctx, conn); err != nil {
		slog.Info("a snapshot goes without a lock", "subscription", k.plan.Config.Subscription, "cause", err)
		k.nextLock.Store(time.Now().Add(lockBackoff).UnixMilli())
		conn.Close()
		return nil, nil
	}
	return conn, nil
}

// lockTables takes a read lock on the tables that are not leaving. It avoids FLUSH TABLES WITH READ LOCK: a flush that
// gives up behind a long query still keeps all other sessions from that table until the query ends.
func (k *Taker) lockTables(ctx context.Context, conn *client.Conn) error {
	var locks []string
	for _, t := range k.tables {
		if !t.IsLeaving() {
			locks = append(locks, catalog.QuoteTable(t.Now.Name)+" READ")
		}
	}
	// lock_wait_timeout holds for each table by itself, so the whole needs a limit too. With wait_timeout, the server
	// releases the lock if Serac falls silent.
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	err := conn.Exec(ctx, "SET lock_wait_timeout = 1, wait_timeout = 5", "LOCK TABLES "+strings.Join(locks, ", "))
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

// beginLocked begins the read views and notes the end of the log while the tables are locked, then releases the lock.
func (s *snapshot) beginLocked(ctx context.Context, lock *client.Conn) (err error) {
	defer lock.Close()
	if err := s.readers.begin(ctx); err != nil {
		return err
	}
	s.at, err = publisher.LogEnd(ctx, lock)
	return err
}

func (s *snapshot) beginUnlocked(ctx context.Context, control *client.Conn) error {
	b, err := beginBracketed(ctx, s.plan.Start.Server, control, s.readers)
	if err != nil {
		return err
	}
	s.at = b.last
	s.windows, err = readWindows(ctx, s.plan, b)
	return err
}

func (s *snapshot) size(t *table) catalog.Size { return s.sizes[t.History.Latest().Name] }

func (s *snapshot) isLarge(t *table) bool { return s.size(t).Bytes >= splitBytes }

func (s *snapshot) Position() source.Position { return s.plan.Start.Position(s.at) }

func (s *snapshot) Close() { s.readers.close() }
