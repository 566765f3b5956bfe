// Package visibility waits until queries see what the binary log has. The server logs a transaction before it commits
// it, and a commit that waits for a semi-synchronous replica may stay unseen for long.
package visibility

import (
	"context"
	"time"

	"serac/internal/task"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
)

// A wait for commits that are under way polls after firstPause, and then half as often each time.
const (
	firstPause   = time.Millisecond
	longestPause = time.Second
)

// Watch is what the caller adds to a wait. Its fields may be nil.
type Watch struct {
	// Waiting is called every second of a long wait.
	Waiting func()
	// Unlogged reports whether it is certain that the log has no transaction with a GTID before a point.
	Unlogged func(gtid string, before binlog.Coordinates) bool
}

// Await returns the end of the log, once every commit before that can be seen.
func Await(ctx context.Context, server *publisher.Server, conn *client.Conn, watch Watch) (binlog.Coordinates, error) {
	point, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return point, err
	}
	queue := &commitQueue{server: server, point: point, counted: point, unlogged: watch.Unlogged}
	hasPassed := queue.hasPassed
	if server.MariaDB {
		hasPassed = func(ctx context.Context, conn *client.Conn) (bool, error) { return viewsHavePassed(ctx, conn, point) }
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		passed, err := hasPassed(ctx, conn)
		if passed || err != nil {
			return point, err
		}
		if pause == longestPause && watch.Waiting != nil {
			watch.Waiting()
		}
		if !task.Sleep(ctx, pause) {
			return point, ctx.Err()
		}
	}
}
