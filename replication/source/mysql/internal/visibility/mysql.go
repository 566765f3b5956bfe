package visibility

import (
	"context"
	"regexp"
	"slices"

	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/publisher"
)

// pollsWithoutLog take about an eighth of a second.
const pollsWithoutLog = 8

// commitQueue follows the transactions that MySQL has logged and not yet committed, which are pending.
//
// Those with a GTID can be told apart, and so be waited for. Of the others there is only a count, which on a busy
// server may never be zero. But with binlog_order_commits it commits in the order of its log, so the pending
// transactions are the last ones there. Once as many have been logged after a point as are pending, none of those is
// before it.
//
// That also ends the wait for a transaction that a replica is applying, which counts as pending from its start.
type commitQueue struct {
	server *publisher.Server
	polls  int
	// awaited are the GTIDs that have been pending at every poll, and noneAnonymous is set once no other was.
	awaited       []string
	noneAnonymous bool
	// later is the number of transactions between point and counted.
	point, counted binlog.Coordinates
	later          int
}

// hasPassed reports whether every commit before the point is done.
func (q *commitQueue) hasPassed(ctx context.Context, conn *client.Conn) (bool, error) {
	// The end is read first, so that later never counts a transaction that was logged after the pending ones were read.
	end, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return false, err
	}
	owned, anonymous, err := readPending(ctx, conn)
	if err != nil {
		return false, err
	}
	if q.polls == 0 {
		q.awaited = slices.Clone(owned)
	}
	q.polls++
	q.awaited = slices.DeleteFunc(q.awaited, func(gtid string) bool { return !slices.Contains(owned, gtid) })
	q.noneAnonymous = q.noneAnonymous || anonymous == 0
	if len(q.awaited) == 0 && q.noneAnonymous {
		return true, nil
	}
	if q.polls < pollsWithoutLog || q.server.Variables["binlog_order_commits"] != "ON" {
		return false, nil
	}
	if err := dump.Scan(ctx, q.server, q.counted, end, q.countLater); err != nil {
		return false, err
	}
	q.counted = end
	return len(owned)+anonymous <= q.later, nil
}

func (q *commitQueue) countLater(_ *binlog.Reader, event *binlog.Event) error {
	if event.Begins {
		q.later++
	}
	return nil
}

// ownedGTID matches a GTID's number and the thread that owns it, which together tell it from the others.
var ownedGTID = regexp.MustCompile(`\d+#\d+`)

func readPending(ctx context.Context, conn *client.Conn) (owned []string, anonymous int, _ error) {
	const counter = "ongoing_anonymous_transaction_count"
	gtids, err := conn.QueryRow(ctx, "SELECT @@global.gtid_owned")
	if err != nil {
		return nil, 0, err
	}
	status, err := conn.Show(ctx, "GLOBAL STATUS", counter)
	if err != nil {
		return nil, 0, err
	}
	if status[counter] == "" {
		return nil, 0, client.ErrProtocol
	}
	return ownedGTID.FindAllString(gtids[0], -1), int(client.Number(status[counter])), nil
}
