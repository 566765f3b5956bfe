package server

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// spareConnections may be in the lobby beyond the number of sessions: cancels, and clients that will be refused.
	spareConnections = 200
	// loginGrace is the time to log in that a client has even while the lobby is full.
	loginGrace = time.Second
	lobbyRetry = 10 * time.Millisecond
)

// lobby has the connections that are yet to log in. Once it is full, each new one pushes out the oldest. So clients that
// connect and stay silent cannot keep a superuser from the reserved sessions.
type lobby struct {
	size  int
	grace time.Duration

	mu sync.Mutex
	// guests are in order of arrival.
	guests []*guest
}

type guest struct {
	arrived time.Time
	evict   func()
}

// enter waits for a place. Evict must end the connection without waiting. Leave may be called more than once.
func (l *lobby) enter(ctx context.Context, evict func()) (leave func(), err error) {
	g := &guest{evict: evict}
	for !l.admit(g) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lobbyRetry):
		}
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.guests = slices.DeleteFunc(l.guests, func(other *guest) bool { return other == g })
	}, nil
}

func (l *lobby) admit(g *guest) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.guests) >= l.size {
		if time.Since(l.guests[0].arrived) < l.grace {
			return false
		}
		l.guests[0].evict()
		l.guests = slices.Delete(l.guests, 0, 1)
	}
	g.arrived = time.Now()
	l.guests = append(l.guests, g)
	return true
}
