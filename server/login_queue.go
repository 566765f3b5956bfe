package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"serac/internal/task"
)

const (
	// spareConnections may wait to log in beyond the number of sessions: cancels, and clients that will be refused.
	spareConnections = 200
	// loginGrace is the time to log in that a client has even while the queue is full.
	loginGrace      = time.Second
	loginQueueRetry = 10 * time.Millisecond
)

// loginQueue has the connections that are yet to log in. Once it is full, each new one pushes out the oldest. So
// clients that connect and stay silent cannot keep a superuser from the reserved sessions.
type loginQueue struct {
	size  int
	grace time.Duration

	mu sync.Mutex
	// pending are in order of arrival.
	pending []*pendingLogin
}

type pendingLogin struct {
	arrived time.Time
	evict   func()
}

// enter waits for room in the queue. The function evict must end the connection without waiting, and leave
// may be called more than once.
func (l *loginQueue) enter(ctx context.Context, evict func()) (leave func(), err error) {
	g := &pendingLogin{evict: evict}
	for !l.admit(g) {
		if !task.Sleep(ctx, loginQueueRetry) {
			return nil, ctx.Err()
		}
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pending = slices.DeleteFunc(l.pending, func(other *pendingLogin) bool { return other == g })
	}, nil
}

func (l *loginQueue) admit(g *pendingLogin) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) >= l.size {
		if time.Since(l.pending[0].arrived) < l.grace {
			return false
		}
		l.pending[0].evict()
		l.pending = slices.Delete(l.pending, 0, 1)
	}
	g.arrived = time.Now()
	l.pending = append(l.pending, g)
	return true
}
