package snapshot

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/pool"
	"serac/replication/source/mysql/internal/setup"
	"serac/replication/source/mysql/internal/stream"
)

// To spare the server, a table waits retryPause longer before each further snapshot, up to maxMisses times that.
const (
	retryPause = 100 * time.Millisecond
	maxMisses  = 15
)

// Taker takes the snapshots of one link. It has connections of its own, and so works after the link has been closed.
type Taker struct {
	plan *stream.Plan
	pool *pool.Pool
	// attempts are by a table's index.
	attempts []attempts
}

// attempts is what earlier snapshots have learned about a table.
type attempts struct {
	// misses counts the snapshots in a row whose window was ambiguous.
	misses atomic.Int64
	// nextLock is the earliest time to ask for a lock, in Unix milliseconds.
	nextLock atomic.Int64
}

// NewTaker returns a Taker for the tables of a plan.
func NewTaker(plan *stream.Plan, connections *pool.Pool) *Taker {
	return &Taker{plan: plan, pool: connections, attempts: make([]attempts, len(plan.Tables))}
}

// Take begins a snapshot of a table. It asks for a lock only after a window has not done.
func (k *Taker) Take(ctx context.Context, table int, waiting source.Waiting) (_ source.Snapshot, err error) {
	conn, err := k.pool.Take(ctx)
	if err != nil {
		return nil, err
	}
	k.pool.Join()
	s := &snapshot{plan: k.plan, pool: k.pool, table: k.plan.Tables[table], waiting: waiting, conn: conn}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	size, err := catalog.ReadSize(ctx, k.plan.Start.Server, conn, s.table.Now.Name)
	if err != nil {
		return nil, err
	}
	s.rows = size.Rows
	if err := s.beginUnlocked(ctx); err != nil {
		return nil, err
	}
	earlier := &k.attempts[table]
	if s.window.ambiguous {
		if err := s.tryLocked(ctx, earlier); err != nil {
			return nil, err
		}
	}
	if s.window.ambiguous {
		return nil, s.askForAnother(ctx, earlier.misses.Add(1))
	}
	earlier.misses.Store(0)
	waiting(table, "")
	return s, nil
}

// askForAnother pauses and returns source.ErrSnapshotOutdated. It only warns after many misses, since the next moment
// is as good as any later one.
func (s *snapshot) askForAnother(ctx context.Context, misses int64) error {
	s.waiting(s.table.Index, "a moment in which nothing changes the table on the publisher")
	if misses%maxMisses == 0 {
		grant := setup.GrantLock(s.plan.Start.Server, s.table.Shape.Schema)
		slog.Warn(fmt.Sprintf("table %q was changing at each of %d snapshots", s.table.Shape.Label(), misses),
			"subscription", s.plan.Config.Subscription,
			"detail", "Without a lock, a snapshot needs a moment with no change to a table that has no key, "+
				"and with no commit of an XA transaction.",
			"hint", "Run "+grant+" on the publisher, and end any long transaction that has changed the table.")
	}
	if !task.Sleep(ctx, time.Duration(min(misses, maxMisses))*retryPause) {
		return ctx.Err()
	}
	return source.ErrSnapshotOutdated
}
