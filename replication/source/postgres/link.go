package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"serac/replication/source"
)

const (
	// queryTimeout is for queries that take no locks, so only a lost connection should reach it.
	queryTimeout     = 2 * time.Minute
	visibilityPeriod = 50 * time.Millisecond
)

// link is a walsender connection for the stream, and an ordinary one for questions.
type link struct {
	publisher *Publisher
	history   history
	server    server
	from      source.Position
	stream    *connection
	sender    sender

	review     review
	reviewedAt source.Position
	// tables are those that are streamed, and watched the others that may be one day.
	tables  []*followed
	watched []*reviewed

	controlMu sync.Mutex
	control   *connection

	suspectsMu sync.Mutex
	suspects   []uint32
	// doubted is set if the review did not see a suspect from before its position.
	doubted bool

	acknowledged atomic.Uint64
	hurried      atomic.Bool
	feedbackDue  chan struct{}
}

// Connect implements source.Source.
func (p *Publisher) Connect(ctx context.Context, from source.Checkpoint) (_ source.Link, err error) {
	l := &link{publisher: p, from: from.Position, feedbackDue: make(chan struct{}, 1)}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if l.control, err = p.connect(ctx, ordinary); err != nil {
		return nil, err
	}
	l.server = l.control.server
	if err := checkNotSynchronous(ctx, l.control); err != nil {
		return nil, err
	}
	if l.stream, err = l.connect(ctx, walsender); err != nil {
		return nil, err
	}
	if l.history, err = checkHistory(ctx, l.stream, from); err != nil {
		return nil, err
	}
	if l.sender, err = readSender(ctx, l.stream); err != nil {
		return nil, err
	}
	l.Acknowledge(from.Position)
	return l, p.awaitSlot(ctx, l.control, from.Position)
}

// connect makes one more connection to the same server.
func (l *link) connect(ctx context.Context, kind connectionKind) (*connection, error) {
	conn, err := l.publisher.connect(ctx, kind)
	if err == nil && !conn.is(l.server) {
		conn.close(ctx)
		return nil, errors.New("the publisher restarted, or its address leads to more than one server")
	}
	return conn, err
}

func (l *link) Close() {
	for _, conn := range []*connection{l.stream, l.control} {
		if conn != nil {
			conn.close(context.Background())
		}
	}
}

func (l *link) Origin(source.Position) string { return l.history.String() }

func (l *link) ask(ctx context.Context, question func(context.Context, *connection) error) error {
	l.controlMu.Lock()
	defer l.controlMu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return question(ctx, l.control)
}

func (l *link) Position(ctx context.Context) (position source.Position, err error) {
	err = l.ask(ctx, func(ctx context.Context, conn *connection) (err error) {
		position, err = conn.position(ctx, flushedLSN)
		return err
	})
	return position, err
}

func (l *link) Acknowledge(position source.Position) {
	if lsn, err := pglogrepl.ParseLSN(string(position)); err == nil {
		l.acknowledged.Store(uint64(lsn))
		l.requestFeedback()
	}
}

func (l *link) Hurry() { l.RequestPosition() }

func (l *link) RequestPosition() {
	l.hurried.Store(true)
	l.requestFeedback()
}

func (l *link) requestFeedback() {
	select {
	case l.feedbackDue <- struct{}{}:
	default:
	}
}
