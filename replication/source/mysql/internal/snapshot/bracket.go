package snapshot

import (
	"context"
	"slices"
	"strings"
	"time"

	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/publisher"
)

// A wait for commits that are under way polls after firstPause, and then half as often each time.
const (
	firstPause   = time.Millisecond
	longestPause = time.Second
)

// bracket is the stretch of the log in which read views lie that were begun without a lock.
type bracket struct {
	// Every read view has all the transactions before first, and none from last on.
	first, last binlog.Coordinates
	// They also have all transactions but XA ones before seen. It is zero on MySQL, which does not tell.
	seen binlog.Coordinates
}

// beginBracketed begins the readers' read views, and finds out where they can be.
func beginBracketed(
	ctx context.Context, server *publisher.Server, control *client.Conn, r *readers,
) (b bracket, err error) {
	if server.MariaDB {
		return beginOnMariaDB(ctx, control, r)
	}
	if b.first, err = awaitVisible(ctx, server, control); err != nil {
		return b, err
	}
	if err := r.begin(ctx); err != nil {
		return b, err
	}
	b.last, err = publisher.LogEnd(ctx, control)
	return b, err
}

// awaitVisible returns the end of MySQL's log, once every commit before that can be seen.
//
// MySQL counts the transactions that it has logged and not yet committed. On a busy server that count may never be
// zero. But with binlog_order_commits it commits in the order of its log, so the pending transactions are the last ones
// there. Once as many have been logged after the point as are pending, none of those is before it.
func awaitVisible(ctx context.Context, server *publisher.Server, control *client.Conn) (binlog.Coordinates, error) {
	point, err := publisher.LogEnd(ctx, control)
	if err != nil {
		return point, err
	}
	// later is the number of transactions between point and counted.
	later := 0
	counted := point
	count := func(_ *binlog.Reader, event *binlog.Event) error {
		if event.Begins {
			later++
		}
		return nil
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		// The end is read first, so that later never counts a transaction that was logged after pending was read.
		end, err := publisher.LogEnd(ctx, control)
		if err != nil {
			return point, err
		}
		pending, err := pendingCommits(ctx, control)
		if err != nil {
			return point, err
		}
		if pending > later && server.Variables["binlog_order_commits"] == "ON" {
			if err := dump.Scan(ctx, server, counted, end, count); err != nil {
				return point, err
			}
		}
		if pending <= later {
			return point, nil
		}
		counted = end
		time.Sleep(pause)
	}
}

// pendingCommits counts the transactions that MySQL has logged and not yet committed, with or without a GTID.
func pendingCommits(ctx context.Context, conn *client.Conn) (int, error) {
	const anonymous = "ongoing_anonymous_transaction_count"
	owned, err := conn.QueryRow(ctx, "SELECT @@global.gtid_owned")
	if err != nil {
		return 0, err
	}
	status, err := conn.Show(ctx, "GLOBAL STATUS", anonymous)
	if err != nil {
		return 0, err
	}
	if status[anonymous] == "" {
		return 0, client.ErrProtocol
	}
	return strings.Count(owned[0], "#") + int(client.Number(status[anonymous])), nil
}

// beginOnMariaDB asks the read views where they are. They may be before the end of the log, which the stream may have
// passed, and a snapshot must not be behind the stream. So the bracket always takes in that end.
func beginOnMariaDB(ctx context.Context, control *client.Conn, r *readers) (b bracket, _ error) {
	end, err := publisher.LogEnd(ctx, control)
	if err != nil {
		return b, err
	}
	if err := awaitXA(ctx, control); err != nil {
		return b, err
	}
	if err := r.begin(ctx); err != nil {
		return b, err
	}
	if b.seen, err = readViewAt(ctx, r.all[0]); err != nil {
		return b, err
	}
	if b.last, err = readViewAt(ctx, r.all[len(r.all)-1]); err != nil {
		return b, err
	}
	b.first = b.seen
	if end.Before(b.first) {
		b.first = end
	} else if b.last.Before(end) {
		b.last = end
	}
	return b, nil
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
		time.Sleep(pause)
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

// readViewAt asks MariaDB where in its log the connection's read view is.
func readViewAt(ctx context.Context, conn *client.Conn) (at binlog.Coordinates, _ error) {
	status, err := conn.Show(ctx, "SESSION STATUS", "Binlog_snapshot_file", "Binlog_snapshot_position")
	if err != nil {
		return at, err
	}
	at.Offset = client.Number(status["binlog_snapshot_position"])
	_, at.File, err = binlog.SplitName(status["binlog_snapshot_file"])
	return at, err
}
