package snapshot

import (
	"context"

	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/visibility"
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
	if b.first, err = visibility.Await(ctx, server, control, func() {}); err != nil {
		return b, err
	}
	if err := r.begin(ctx); err != nil {
		return b, err
	}
	b.last, err = publisher.LogEnd(ctx, control)
	return b, err
}

// beginOnMariaDB asks the read views where they are. They may be before the end of the log, which the stream may have
// passed, and a snapshot must not be behind the stream. So the bracket always takes in that end.
func beginOnMariaDB(ctx context.Context, control *client.Conn, r *readers) (b bracket, _ error) {
	end, err := publisher.LogEnd(ctx, control)
	if err != nil {
		return b, err
	}
	if err := visibility.AwaitXA(ctx, control); err != nil {
		return b, err
	}
	if err := r.begin(ctx); err != nil {
		return b, err
	}
	if b.seen, err = visibility.ReadViewAt(ctx, r.all[0]); err != nil {
		return b, err
	}
	if b.last, err = visibility.ReadViewAt(ctx, r.all[len(r.all)-1]); err != nil {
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
