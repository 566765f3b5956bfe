package visibility

import (
	"context"
	"regexp"
	"strings"

	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/publisher"
)

// commitQueue follows the transactions that MySQL has logged and not yet committed.
//
// On a busy server there may always be some. But with binlog_order_commits it commits in the order of its log, so the
// pending transactions are the last ones there. Once as many have been logged after a point as are pending, none of
// those is before it.
type commitQueue struct {
	server   *publisher.Server
	unlogged func(gtid string, before binlog.Coordinates) bool
	// later is the number of transactions between point and counted.
	point, counted binlog.Coordinates
	later          int
}

// hasPassed reports whether every commit before the point is done.
func (q *commitQueue) hasPassed(ctx context.Context, conn *client.Conn) (bool, error) {
	// The end is read first, so that later never counts a transaction that was logged after pending was read.
	end, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return false, err
	}
	pending, err := q.countPending(ctx, conn)
	if err != nil {
		return false, err
	}
	if pending > q.later && q.server.Variables["binlog_order_commits"] == "ON" {
		if err := dump.Scan(ctx, q.server, q.counted, end, q.countLater); err != nil {
			return false, err
		}
		q.counted = end
	}
	return pending <= q.later, nil
}

func (q *commitQueue) countLater(_ *binlog.Reader, event *binlog.Event) error {
	if event.Begins {
		q.later++
	}
	return nil
}

// countPending counts the transactions that may have been logged and are not yet committed, with or without a GTID.
// One that was given its GTID, as on a replica, owns it from its start, and may be merely open.
func (q *commitQueue) countPending(ctx context.Context, conn *client.Conn) (int, error) {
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
	pending := strings.Count(owned[0], "#") + int(client.Number(status[anonymous]))
	for _, gtid := range ownedGTIDs(owned[0]) {
		if q.unlogged != nil && q.unlogged(gtid, q.point) {
			pending--
		}
	}
	return pending, nil
}

// ownedByOrigin matches a server's untagged part of gtid_owned, which has each number with the thread that owns it.
var ownedByOrigin = regexp.MustCompile(`(?:^|,)\s*([0-9a-f-]{36})((?::\d+#\d+)+)`)

func ownedGTIDs(owned string) (gtids []string) {
	for _, part := range ownedByOrigin.FindAllStringSubmatch(owned, -1) {
		for entry := range strings.SplitSeq(part[2][1:], ":") {
			number, _, _ := strings.Cut(entry, "#")
			gtids = append(gtids, part[1]+":"+number)
		}
	}
	return gtids
}
