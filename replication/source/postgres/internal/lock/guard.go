// Package lock keeps Serac's reads out of the way of the publisher's own sessions.
//
// A read holds the weakest lock on its table, which only DDL conflicts with. But DDL that waits for it makes all later
// queries of the table wait too, so a read gives way. And a read that waited in line for one partition would meanwhile
// hold the root, so it waits by looking at pg_locks, with no lock and no snapshot.
package lock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
)

const (
	// setTimeout is well below deadlock_timeout's default, so that a deadlock ends our read and not the user's DDL.
	setTimeout = "SET LOCAL lock_timeout = '100ms'; "
	// pollPeriod is the pause between two looks at pg_locks.
	pollPeriod = 200 * time.Millisecond
)

// Guard runs reads on the connections of a pool.
type Guard struct {
	pool    *client.Pool
	watcher watcher
}

// NewGuard does not connect.
func NewGuard(pool *client.Pool) *Guard { return &Guard{pool: pool, watcher: watcher{pool: pool}} }

// Read is a transaction that reads one table.
type Read struct {
	// Table is the table's OID.
	Table uint32
	// Begin starts the transaction, and ends in a semicolon. It is "" if Lock is all there is to do.
	Begin string
	// Lock has the statements that take the locks. The last returns JSON, which is decoded into Result.
	Lock   string
	Result any
	// Work runs under the locks, and commits. It is nil if there is no Begin.
	Work func(context.Context, *client.Conn) error
	// Waiting is told whose lock the read waits for, and "" afterwards.
	Waiting func(what string)
}

// errLocked means that a read has not got its locks, and has done nothing else.
var errLocked = errors.New("the table is locked")

// Run waits for the locks for as long as it takes. It fails with source.ErrGaveWay if Work was cut short for the sake
// of another session.
func (g *Guard) Run(ctx context.Context, read Read) error {
	wait := Wait{Since: time.Now(), Tell: read.Waiting}
	defer wait.End()
	for {
		err := g.pool.Use(ctx, func(conn *client.Conn) error { return g.attempt(ctx, conn, read, &wait) })
		// Work takes the locks of indexes and TOAST tables.
		lockedInWork := client.HasCode(err, pgerror.LockNotAvailable)
		if !lockedInWork && !errors.Is(err, errLocked) {
			return err
		}
		if err := g.awaitRelease(ctx, read.Table, &wait); err != nil {
			return err
		}
		if lockedInWork {
			return source.ErrGaveWay
		}
	}
}

func (g *Guard) attempt(ctx context.Context, conn *client.Conn, read Read, wait *Wait) error {
	err := g.watcher.watch(ctx, conn, func(ctx context.Context) error {
		err := conn.Query(ctx, read.Result, read.Begin+setTimeout+read.Lock)
		if client.HasCode(err, pgerror.LockNotAvailable) {
			return errLocked
		}
		if err != nil || read.Work == nil {
			return err
		}
		wait.End()
		return read.Work(ctx, conn)
	})
	if err != nil && !conn.IsIdle() && !conn.Raw.IsClosed() {
		_, _ = conn.Exec(ctx, "ROLLBACK") // if this fails, the pool closes the connection
	}
	// A standby cancels the reads that hold up its replay.
	if client.HasCode(err, pgerror.SerializationFailure, pgerror.DeadlockDetected) {
		return source.ErrGaveWay
	}
	return err
}

// Family is SQL for the OIDs of a table and of its partitions of all levels. Unlike pg_partition_tree, it locks none.
func Family(table uint32) string {
	return fmt.Sprintf(`WITH RECURSIVE family (member) AS (
		SELECT %d::oid
		UNION ALL
		SELECT inhrelid FROM family JOIN pg_partitioned_table ON partrelid = member
		JOIN pg_inherits ON inhparent = member
	) SELECT member FROM family`, table)
}

// lockersQuery finds those who have, or are in line for, the one lock that keeps a reader from a Family.
const lockersQuery = `WITH tables (member) AS (%s)
	SELECT coalesce(pid, 0) FROM pg_locks WHERE mode = 'AccessExclusiveLock'
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND relation IN (TABLE tables
		UNION ALL SELECT indexrelid FROM tables JOIN pg_index ON indrelid = member
		UNION ALL SELECT reltoastrelid FROM tables JOIN pg_class ON oid = member)`

// awaitRelease waits until nobody locks the table. It also returns now and then, since the lock that is left may be on
// a partition which the read does not need. It does so ever more rarely, since the publisher logs each lock timeout.
func (g *Guard) awaitRelease(ctx context.Context, table uint32, wait *Wait) error {
	const longestPause = 10 * time.Second
	deadline := time.Now().Add(min(time.Since(wait.Since), longestPause))
	for {
		var holders string
		if err := g.pool.Query(ctx, &holders, Sessions(fmt.Sprintf(lockersQuery, Family(table)))); err != nil {
			return err
		}
		wait.Report(strings.TrimSuffix("a lock on the publisher: "+holders, ": "))
		if holders == "" || time.Now().After(deadline) {
			return nil
		}
		if !task.Sleep(ctx, pollPeriod) {
			return ctx.Err()
		}
	}
}
