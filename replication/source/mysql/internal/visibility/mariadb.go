package visibility

import (
	"context"
	"slices"

	"serac/internal/task"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
)

// viewsHavePassed reports whether MariaDB's new read views are at a point of the log, or after it.
func viewsHavePassed(ctx context.Context, conn *client.Conn, point binlog.Coordinates) (bool, error) {
	const repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
	if err := conn.Exec(ctx, repeatable, "START TRANSACTION WITH CONSISTENT SNAPSHOT"); err != nil {
		return false, err
	}
	at, err := ReadViewAt(ctx, conn)
	if err != nil {
		return false, err
	}
	if err := conn.Exec(ctx, "COMMIT"); err != nil || at.Before(point) {
		return false, err
	}
	return true, awaitXA(ctx, conn)
}

// awaitXA waits for the XA transactions that are prepared now. While one commits, there is a moment in which a new read
// view of MariaDB's claims a point after the commit, and does not see its rows. A transaction that is still prepared
// after longestPause is not in that moment.
func awaitXA(ctx context.Context, conn *client.Conn) error {
	prepared, err := conn.Query(ctx, "XA RECOVER")
	if err != nil {
		return err
	}
	for pause := firstPause; len(prepared) > 0 && pause < longestPause; pause *= 2 {
		if !task.Sleep(ctx, pause) {
			return ctx.Err()
		}
		still, err := conn.Query(ctx, "XA RECOVER")
		if err != nil {
			return err
		}
		prepared = slices.DeleteFunc(prepared, func(id []string) bool {
			return !slices.ContainsFunc(still, func(other []string) bool { return slices.Equal(id, other) })
		})
	}
	return nil
}

// ReadViewAt asks MariaDB where in its log the connection's read view is.
func ReadViewAt(ctx context.Context, conn *client.Conn) (at binlog.Coordinates, _ error) {
	status, err := conn.Show(ctx, "SESSION STATUS", "Binlog_snapshot_file", "Binlog_snapshot_position")
	if err != nil {
		return at, err
	}
	at.Offset = client.Number(status["binlog_snapshot_position"])
	_, at.File, err = binlog.SplitName(status["binlog_snapshot_file"])
	return at, err
}
