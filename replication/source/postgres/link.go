package postgres

import (
	"context"
	"encoding/json"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/chunk"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/review"
	"serac/replication/source/postgres/internal/setup"
	"serac/replication/source/postgres/internal/snapshot"
	"serac/replication/source/postgres/internal/stream"
	"serac/replication/source/postgres/internal/wal"
)

// link is a walsender connection for the stream, and an ordinary one, control, for queries.
type link struct {
	*stream.Feedback
	config source.Config
	from   source.Position
	// dialer makes more connections to the same server.
	dialer *client.Dialer

	walsender *client.Conn
	backend   client.Backend
	timeline  wal.Timeline
	control   *client.Shared

	tables  follow.Set
	readers *chunk.Readers
}

var (
	_ source.Readable    = (*link)(nil)
	_ source.Rechecker   = (*link)(nil)
	_ source.Snapshotter = (*link)(nil)
	_ source.Feedback    = (*link)(nil)
)

// Connect implements source.Source.
func (p *Publisher) Connect(ctx context.Context, from source.Checkpoint) (_ source.Link, err error) {
	ctx, cancel := context.WithTimeout(ctx, client.QueryTimeout)
	defer cancel()
	control, err := p.dialer.Connect(ctx, client.Ordinary)
	if err != nil {
		return nil, err
	}
	l := &link{
		Feedback: stream.NewFeedback(from.Position),
		config:   p.config,
		from:     from.Position,
		dialer:   p.dialer.PinnedTo(control.Server),
		control:  client.Share(control),
	}
	l.readers = chunk.NewReaders(l.dialer, control.Server, p.config)
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if err := setup.CheckNotSynchronous(ctx, control); err != nil {
		return nil, err
	}
	l.walsender, err = l.dialer.Connect(ctx, client.Walsender)
	if err != nil {
		return nil, err
	}
	l.timeline, err = wal.CheckContinuity(ctx, l.walsender, from)
	if err != nil {
		return nil, err
	}
	l.backend, err = l.walsender.Backend(ctx)
	if err != nil {
		return nil, err
	}
	p.slot.AwaitRelease(ctx, control)
	if err := p.slot.Check(ctx, control, from.Position); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *link) Review(ctx context.Context, tables []source.Table) (source.Review, error) {
	err := l.control.Use(ctx, func(ctx context.Context, conn *client.Conn) (err error) {
		l.tables.Review, err = review.Run(ctx, conn, l.config, tables)
		return err
	})
	return l.tables.Review.Summary(), err
}

func (l *link) Follow(tables []source.Table) { l.tables.Follow(tables) }

func (l *link) Stream(ctx context.Context, sink source.Sink) error {
	changes := stream.Stream{
		Config:   l.config,
		From:     l.from,
		Conn:     l.walsender,
		Backend:  l.backend,
		Control:  l.control,
		Tables:   &l.tables,
		Feedback: l.Feedback,
	}
	return changes.Run(ctx, sink)
}

func (l *link) Recheck(ctx context.Context, upTo source.Position) (map[int]json.RawMessage, error) {
	return l.tables.Recheck(ctx, l.control, l.config, upTo)
}

func (l *link) NewReader(table int, waiting source.Waiting) source.Reader {
	return l.readers.New(l.tables.Tables[table], table, waiting)
}

func (l *link) Snapshot(ctx context.Context, _ int, waiting source.Waiting) (source.Snapshot, error) {
	return snapshot.Take(ctx, l.dialer, l.config, l.tables.Tables, waiting)
}

// Instance changes at a restart, which may be a restore, or the promotion of a standby that was behind.
func (l *link) Instance() string { return l.timeline.Origin() + " " + l.walsender.Started }

func (l *link) Origin(source.Position) string { return l.timeline.Origin() }

func (l *link) Position(ctx context.Context) (source.Position, error) {
	var position source.Position
	err := l.control.Use(ctx, func(ctx context.Context, conn *client.Conn) (err error) {
		position, err = wal.Flushed(ctx, conn)
		return err
	})
	return position, err
}

func (l *link) Close() {
	l.walsender.Close(context.Background())
	l.control.Close()
	l.readers.Close()
}
