package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"serac/replication/source"
)

// A live read sees the replicas with all that has been received. The session makes a view for it between two steps of its
// own work: it has the source vouch for the stream, as before a commit, and plays the part of the log that it has not
// applied into forks of the replicas. Those last until the session applies or commits, so the next view only adds to them.

const (
	// A view serves later reads for leastViewAge, or for checkShare times as long as the source took to vouch for it.
	leastViewAge = 200 * time.Millisecond
	checkShare   = 4
	// For watchedPeriod after a live read, watchedBytes take the place of eagerBytes: each step of applying ends the forks,
	// and has the next read complete the open files.
	watchedPeriod = time.Minute
	watchedBytes  = 64 << 20
	// startPatience is how long after its start a session is waited for, while the source sends again what was staged before.
	startPatience = 5 * time.Second
)

var (
	// ErrNoSession means that the subscription is not connected just now.
	ErrNoSession = errors.New("is not connected")
	// ErrBehind means that it has not yet received all that the source had when it connected.
	ErrBehind = errors.New("is catching up")
	errFailed = errors.New("could not stage its changes for reading")
)

// liveDesk is where other goroutines ask a session for views.
type liveDesk struct {
	requests chan liveRequest
	closed   chan struct{}
	receiver *receiver
	hurry    func()
	opened   time.Time
	reviewed source.Position
}

// liveRequest is answered with a view that is held for it, or with nil.
type liveRequest struct {
	answer    chan *View
	abandoned <-chan struct{}
}

// liveReads is the session's own state.
type liveReads struct {
	desk *liveDesk
	// overlay is nil until somebody asks, and after a failure.
	overlay *overlay
	askedAt time.Time
	// Until renewAt, all get the same answer.
	renewAt time.Time
}

// View returns the tables as of all that has been received, and must be released. Its errors complete a sentence about the subscription.
func (p *Progress) View(ctx context.Context) (*View, error) {
	p.mu.Lock()
	desk := p.desk
	p.mu.Unlock()
	if desk == nil {
		return nil, ErrNoSession
	}
	request := liveRequest{make(chan *View), ctx.Done()}
	for requests := desk.requests; ; {
		offer, again := requests, (<-chan time.Time)(nil)
		if received, _ := desk.receiver.received(); received.position < desk.reviewed {
			if time.Since(desk.opened) > startPatience {
				return nil, ErrBehind
			}
			desk.hurry()
			offer, again = nil, time.After(hurryPeriod)
		}
		select {
		case <-again:
		case offer <- request:
			requests = nil
		case view := <-request.answer:
			if view == nil {
				return nil, errFailed
			}
			return view, nil
		case <-desk.closed:
			return nil, ErrNoSession
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Session) openDesk() *liveDesk {
	s.live.desk = &liveDesk{make(chan liveRequest), make(chan struct{}), s.receiver, source.FeedbackOf(s.Link).Hurry, time.Now(), s.Reviewed}
	return s.live.desk
}

// liveRequests is nil until the tables' shapes are known to hold.
func (s *Session) liveRequests() <-chan liveRequest {
	if s.committed < s.NotBefore {
		return nil
	}
	return s.live.desk.requests
}

// eagerness is how much of the log is applied without waiting for the commit.
func (s *Session) eagerness() int64 {
	if time.Since(s.live.askedAt) < watchedPeriod {
		return watchedBytes
	}
	return eagerBytes
}

func (s *Session) serveLive(ctx context.Context, request liveRequest) error {
	s.live.askedAt = time.Now()
	if err := s.advance(ctx); err != nil {
		return err
	}
	if !time.Now().Before(s.live.renewAt) {
		if err := s.renewView(ctx); err != nil {
			return err
		}
	}
	var view *View
	if s.live.overlay != nil {
		view = s.live.overlay.view
	}
	select {
	case request.answer <- view.Hold():
	case <-request.abandoned:
		view.Release()
	}
	return nil
}

// renewView fails only where a commit would. A failure of its own leaves no view.
func (s *Session) renewView(ctx context.Context) error {
	received, err := s.receiver.received()
	if err != nil || s.live.overlay != nil && s.live.overlay.played == received {
		return err
	}
	began := time.Now()
	if received.position > s.committed {
		fingerprints, err := source.Recheck(ctx, s.Link, received.position)
		if err != nil {
			return err
		}
		s.noteFingerprints(fingerprints)
	}
	renewAt := began.Add(max(leastViewAge, checkShare*time.Since(began)))
	if s.live.overlay == nil {
		if s.live.overlay, err = newOverlay(s); err != nil {
			return err
		}
	}
	if err := s.live.overlay.advance(ctx, received); isAboutTables(err) || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	} else if err != nil {
		s.dropOverlay(ctx)
		s.Troubled(fmt.Errorf("a live read failed: %w", err))
		renewAt = time.Now().Add(time.Second)
	}
	s.live.renewAt = renewAt
	return nil
}

// dropOverlay must come before any change to the replicas or to the log.
func (s *Session) dropOverlay(ctx context.Context) {
	if s.live.overlay != nil {
		s.live.overlay.close(ctx)
	}
	s.live.overlay, s.live.renewAt = nil, time.Time{}
}
