// Package reading keeps a subscription's reads light on its source. It bounds their connections, their rate and their
// share of the source's time, sizes chunks so that no snapshot lasts long, and gives up on a source that is silent.
package reading

import (
	"context"
	"slices"
	"sync"
	"time"

	"serac/internal/task"
)

// SmallTableRows are the most that a table may have to pass the large ones.
const SmallTableRows = 100_000

// Limits are shared by all jobs of a subscription.
type Limits struct {
	Connections int
	// bytesPerSecond is 0 for no limit.
	bytesPerSecond int64
	rate           pause

	mu sync.Mutex
	// busy counts the turns that are taken, and blocked the jobs that wait for a lock at the source.
	busy, blocked int
	// queue is in the order of rank.
	queue []*waiter
}

type waiter struct {
	rank    int64
	granted chan struct{}
}

// NewLimits takes 0 for any rate.
func NewLimits(connections int, bytesPerSecond int64) *Limits {
	return &Limits{Connections: connections, bytesPerSecond: bytesPerSecond}
}

// acquire waits for a turn at a connection. The lowest rank goes first.
func (l *Limits) acquire(ctx context.Context, rank int64) error { return l.exchange(ctx, 0, rank) }

// letSmallPass lends a turn to the small tables that wait with a lower rank, and gets it back before any other.
func (l *Limits) letSmallPass(ctx context.Context, rank int64) error {
	err := l.exchange(ctx, 1, min(rank-1, SmallTableRows))
	if err != nil {
		l.change(func() { l.busy++ }) // for the caller's release
	}
	return err
}

// exchange gives up some turns, and in the same step joins the queue for one.
func (l *Limits) exchange(ctx context.Context, turns int, rank int64) error {
	w := &waiter{rank: rank, granted: make(chan struct{})}
	l.change(func() {
		l.busy -= turns
		after, _ := slices.BinarySearchFunc(l.queue, rank, func(other *waiter, rank int64) int {
			if other.rank <= rank {
				return -1
			}
			return 1
		})
		l.queue = slices.Insert(l.queue, after, w)
	})
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	l.change(func() {
		if at := slices.Index(l.queue, w); at >= 0 {
			l.queue = slices.Delete(l.queue, at, at+1)
		} else {
			l.busy--
		}
	})
	return ctx.Err()
}

func (l *Limits) release() { l.change(func() { l.busy-- }) }

// change edits the counts, and grants the turns that are then free. A job that waits for a lock makes room for one
// more, up to as many again, so that a locked table does not hold up the others.
func (l *Limits) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	for len(l.queue) > 0 && l.busy < l.Connections+min(l.blocked, l.Connections) {
		close(l.queue[0].granted)
		l.queue = l.queue[1:]
		l.busy++
	}
}

// cost is how long some bytes take at the rate.
func (l *Limits) cost(bytes int64) time.Duration {
	if l.bytesPerSecond == 0 {
		return 0
	}
	return time.Duration(float64(bytes) / float64(l.bytesPerSecond) * float64(time.Second))
}

// pause is a time before which no request may start.
type pause struct {
	mu    sync.Mutex
	until time.Time
}

// extend adds to the pause, or starts one at a moment if it had ended by then.
func (p *pause) extend(from time.Time, by time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.until.Before(from) {
		p.until = from
	}
	p.until = p.until.Add(by)
}

func (p *pause) await(ctx context.Context) error {
	p.mu.Lock()
	left := time.Until(p.until)
	p.mu.Unlock()
	if left > 0 {
		task.Sleep(ctx, left)
	}
	return ctx.Err()
}

// Share keeps the requests of some jobs to a part of one connection's time.
type Share struct {
	// OneIn is 50 for 2%.
	OneIn int
	rest  pause
}
