package live

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"serac/replication/internal/receiver"
	"serac/replication/source"
)

const (
	// startTimeout is how long after its start a session is waited for, while the source sends again what the last
	// one had staged.
	startTimeout = 5 * time.Second
	pollPeriod   = 20 * time.Millisecond
)

// The errors of Endpoint.Snapshot complete a sentence about the subscription.
var (
	// ErrNoSession means that the subscription is not connected just now.
	ErrNoSession = errors.New("is not connected")
	errBehind    = errors.New("is catching up")
	errFailed    = errors.New("could not stage its changes for reading")
)

// Request is answered with a snapshot that is held for it, or with nil.
type Request struct {
	answer    chan *Snapshot
	abandoned <-chan struct{}
}

// Endpoint is where queries ask a subscription's current session for snapshots. It is safe for concurrent use.
type Endpoint struct{ session atomic.Pointer[session] }

type session struct {
	requests chan Request
	closed   chan struct{}
	receiver *receiver.Receiver
	feedback source.Feedback
	opened   time.Time
	reviewed source.Position
}

// Open returns the requests for a session that has reviewed its tables at a position. Close must follow.
func (e *Endpoint) Open(link source.Link, from *receiver.Receiver, reviewed source.Position) <-chan Request {
	s := &session{
		requests: make(chan Request),
		closed:   make(chan struct{}),
		receiver: from,
		feedback: source.FeedbackOf(link),
		opened:   time.Now(),
		reviewed: reviewed,
	}
	e.session.Store(s)
	return s.requests
}

// Close ends the requests that are waiting.
func (e *Endpoint) Close() { close(e.session.Swap(nil).closed) }

// Snapshot returns the tables with all that has been received. It must be released.
func (e *Endpoint) Snapshot(ctx context.Context) (*Snapshot, error) {
	s := e.session.Load()
	if s == nil {
		return nil, ErrNoSession
	}
	if err := s.awaitReview(ctx); err != nil {
		return nil, err
	}
	request := Request{answer: make(chan *Snapshot), abandoned: ctx.Done()}
	requests := s.requests
	for {
		select {
		case requests <- request:
			requests = nil
		case snapshot := <-request.answer:
			if snapshot == nil {
				return nil, errFailed
			}
			return snapshot, nil
		case <-s.closed:
			return nil, ErrNoSession
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// awaitReview keeps a reader from going back in time, to before what an earlier session has shown.
func (s *session) awaitReview(ctx context.Context) error {
	for {
		if received, _ := s.receiver.Received(); received.Position >= s.reviewed {
			return nil
		}
		if time.Since(s.opened) > startTimeout {
			return errBehind
		}
		s.feedback.RequestPosition()
		select {
		case <-time.After(pollPeriod):
		case <-s.closed:
			return ErrNoSession
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
