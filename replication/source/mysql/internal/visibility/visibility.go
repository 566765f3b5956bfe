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

// Await returns the end of the log, once every commit before that can be seen. A long wait calls waiting every second.
func Await(
	ctx context.Context, server *publisher.Server, conn *client.Conn, waiting func(),
) (binlog.Coordinates, error) {
	point, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return point, err
	}
	queue := &commitQueue{server: server, point: point, counted: point}
	hasPassed := func() (bool, error) {
		if server.MariaDB {
			return viewsHavePassed(ctx, conn, point)
		}
		return queue.hasPassed(ctx, conn)
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		passed, err := hasPassed()
		if passed || err != nil {
			return point, err
		}
		if pause == longestPause {
			waiting()
		}
		if !task.Sleep(ctx, pause) {
			return point, ctx.Err()
		}
	}
}
