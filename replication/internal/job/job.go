// Package job runs work on one table in the background: a copy, a comparison or maintenance.
//
// A job belongs to its subscription, and not to a connection. It goes on when a session ends, and a later session
// takes its result, provided that its table has not changed meanwhile.
package job

import (
	"context"

	"serac/internal/task"
)

// Runner starts the jobs of one kind.
type Runner struct {
	ctx      context.Context
	finished chan struct{}
}

// NewRunner returns one whose jobs end with ctx.
func NewRunner(ctx context.Context) *Runner {
	return &Runner{ctx: ctx, finished: make(chan struct{}, 1)}
}

// Context is the subscription's own.
func (r *Runner) Context() context.Context { return r.ctx }

// Signal is for a job that needs its session before it ends.
func (r *Runner) Signal() {
	select {
	case r.finished <- struct{}{}:
	default:
	}
}

// Finished is signalled after any job has ended, or has called Signal.
func (r *Runner) Finished() <-chan struct{} { return r.finished }

// Start runs work in a goroutine. A panic becomes its error.
func (r *Runner) Start(work func(context.Context) error) *Job {
	ctx, cancel := context.WithCancel(r.ctx)
	j := &Job{cancel: cancel, done: make(chan struct{})}
	task.Go(func() {
		defer cancel()
		j.err = task.Call(func() error { return work(ctx) })
		close(j.done)
		r.Signal()
	})
	return j
}

// Job is work that has been started.
type Job struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// Result does not wait. Once a job is done, all that its work has written may be read.
func (j *Job) Result() (done bool, _ error) {
	select {
	case <-j.done:
		return true, j.err
	default:
		return false, nil
	}
}

// Cancel asks the job to end. Any goroutine may call it.
func (j *Job) Cancel() { j.cancel() }

// Stop cancels the job, and waits for its end.
func (j *Job) Stop() {
	j.cancel()
	<-j.done
}
