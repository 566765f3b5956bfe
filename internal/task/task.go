// Package task starts all of Serac's goroutines, so that a panic in one cannot end the server. A bug that one table's
// rows set off would otherwise stop every subscription, and again after each restart.
package task

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"serac/internal/pgerror"
)

// restartPause keeps a loop that always panics from filling the log.
const restartPause = 5 * time.Second

// Call logs a panic of work, and returns it as an internal error.
func Call(work func() error) (err error) {
	defer pgerror.Recover(&err)
	return work()
}

// completes runs work, and reports false if it panicked.
func completes(work func()) bool {
	return Call(func() error {
		work()
		return nil
	}) == nil
}

// Go runs work that nobody waits for.
func Go(work func()) { go completes(work) }

// Supervise runs a loop that must not be missing, and starts it again after each panic until ctx ends.
func Supervise(ctx context.Context, loop func(context.Context)) {
	for !completes(func() { loop(ctx) }) {
		if !Sleep(ctx, restartPause) {
			return
		}
	}
}

// Sleep waits for a time, and reports false if ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// Background is a sync.WaitGroup for work that has no result.
type Background struct{ group sync.WaitGroup }

// Go runs work in a goroutine. A panic is only logged.
func (b *Background) Go(work func()) { b.group.Go(func() { completes(work) }) }

// Supervise runs the package's Supervise in a goroutine.
func (b *Background) Supervise(ctx context.Context, loop func(context.Context)) {
	b.group.Go(func() { Supervise(ctx, loop) })
}

// Wait waits until all work has returned.
func (b *Background) Wait() { b.group.Wait() }

// Group is an errgroup.Group in which a panic is an error like any other.
type Group struct{ group *errgroup.Group }

// NewGroup returns a group whose goroutines go on after another has failed.
func NewGroup() Group { return Group{&errgroup.Group{}} }

// WithContext returns a group, and a context that ends with its first error or with Wait.
func WithContext(ctx context.Context) (Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	return Group{group}, ctx
}

// SetLimit has Go wait while that many goroutines are running.
func (g Group) SetLimit(limit int) { g.group.SetLimit(limit) }

// Go runs work in a goroutine.
func (g Group) Go(work func() error) { g.group.Go(func() error { return Call(work) }) }

// Wait returns the first error, once all work has returned.
func (g Group) Wait() error { return g.group.Wait() }
