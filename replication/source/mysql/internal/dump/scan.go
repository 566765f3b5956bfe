package dump

import (
	"context"
	"errors"
	"math"

	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/publisher"
)

// Visitor is called for each event of a scan, with the reader that knows the event's transaction.
type Visitor func(*binlog.Reader, *binlog.Event) error

// Scan visits the events between two points of the log, on a connection of its own.
func Scan(ctx context.Context, server *publisher.Server, from, to binlog.Coordinates, visit Visitor) error {
	if !from.Before(to) {
		return nil
	}
	next := request{from: from, finite: true}
	for {
		d, err := next.start(ctx, server)
		if err != nil {
			return err
		}
		reached := func() bool { return !d.End.Before(to) }
		err = d.Read(ctx, reached, func(event *binlog.Event) error { return visit(d.Reader, event) })
		d.Close()
		endedEarly := next.finite && errors.Is(err, errEnded) && !d.Inside
		if !endedEarly {
			return err
		}
		// The server reports a new end of its log as soon as it has written it, but sends only what it has synced.
		// A dump that is not finite waits for that.
		next = request{from: d.End}
	}
}

// FileCreated asks for binlog.Reader.FileCreated at some coordinates. The nearer those are to the end of the log, the
// less the server sends.
func FileCreated(ctx context.Context, server *publisher.Server, at binlog.Coordinates) (uint32, error) {
	if at.Offset > math.MaxUint32 {
		at.Offset = binlog.FirstOffset
	}
	d, err := request{from: at, finite: true}.start(ctx, server)
	if err != nil {
		return 0, err
	}
	defer d.Close()
	return d.FileCreated, nil
}
