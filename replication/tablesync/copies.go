// Package tablesync reads whole tables from a source's snapshots: to copy them, and to compare them with their
// replicas. Both are jobs, which run beside the stream and outlast a session.
//
// The snapshot gives a copy its position. Meanwhile the session holds the table's changes in a log of their own. The
// first batch at or past the position commits the copy, and the held changes that came after it.
//
//	reading ─Collect─▶ loaded ──AddTo──▶ in the batch ──Committed──▶ done
//	   │                  ▲                   │
//	   ▼                  └── the next session resumes it, if the commit has failed
//	failed
package tablesync

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/semaphore"

	"serac/iceberg"
	"serac/replication/internal/job"
	"serac/replication/internal/progress"
	"serac/replication/internal/receiver"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/staging"
)

// readers is how many connections read tables at a time.
var readers = min(4, max(2, runtime.GOMAXPROCS(0)))

// Copies are those of a subscription that have not committed. Only its worker's goroutine calls the methods.
type Copies struct {
	runner   *job.Runner
	staging  *staging.Store
	progress *progress.Tracker
	limits   limits
	byName   map[iceberg.Name]*tableCopy
	// byNumber is by the index of the session's tables, with nil for those that are ready.
	byNumber []*tableCopy
}

// limits bound the work of all copies of a subscription.
type limits struct{ tables, connections *semaphore.Weighted }

// NewCopies runs them under ctx.
func NewCopies(ctx context.Context, store *staging.Store, tracker *progress.Tracker) *Copies {
	return &Copies{
		runner:   job.NewRunner(ctx),
		staging:  store,
		progress: tracker,
		limits:   limits{semaphore.NewWeighted(int64(readers)), semaphore.NewWeighted(int64(readers))},
		byName:   map[iceberg.Name]*tableCopy{},
	}
}

// Finished is signalled when Collect has something to do.
func (c *Copies) Finished() <-chan struct{} { return c.runner.Finished() }

// Resume starts a session at a checkpoint. It keeps each copy whose table is just as the last session left it, and
// gives up the others. It must come before the link is told of the tables, and Start after that.
func (c *Copies) Resume(link source.Link, tables replica.Tables, checkpoint source.Position) {
	byName := tables.ByName()
	instance := source.InstanceOf(link)
	c.dropIf(func(one *tableCopy) bool { return !one.resume(byName[one.name], instance, checkpoint) })
}

// Start begins a copy for each table that needs one and has none, all from one snapshot. Unless it fails,
// EndSession gives up the copies that the next session could not trust, after this one has ended with an error.
func (c *Copies) Start(ctx context.Context, link source.Link, tables replica.Tables, checkpoint source.Position) error {
	snapshotter, canCopy := link.(source.Snapshotter)
	for _, t := range tables {
		if t.State != subscription.Copying {
			continue
		}
		if !canCopy {
			return &replica.Fault{Target: t.Target, Report: source.ErrCannotCopy(t.Source)}
		}
		if err := t.Authorize(ctx, target.Inserts); err != nil {
			return err
		}
	}
	c.byNumber = make([]*tableCopy, len(tables))
	var reads []*tableRead
	for number, t := range tables {
		if t.IsReady() {
			continue
		}
		one := c.byName[t.Target]
		switch {
		case one != nil:
		case t.State == subscription.Emptying:
			one = newEmptyCopy(t, checkpoint)
		default:
			one = newCopy(t, number, snapshotter.Instance(), c.progress.QueueCopy(t.Target), c.limits)
			reads = append(reads, one.read)
		}
		one.table = t
		one.held = append(one.held, heldChanges{Held: receiver.NewHeld(c.staging), until: source.Present})
		c.byName[t.Target] = one
		c.byNumber[number] = one
	}
	shared := newSharedSnapshot(c.runner.Context(), snapshotter, reads)
	for _, read := range reads {
		read.job = c.runner.Start(func(ctx context.Context) error { return read.run(ctx, shared) })
	}
	return nil
}

// EndSession takes the error that has ended it. It gives up the copies that the next session could not trust.
func (c *Copies) EndSession(cause error) {
	for _, one := range c.byNumber {
		if one != nil {
			one.suspend(cause)
		}
	}
	c.byNumber = nil
	c.dropIf(func(one *tableCopy) bool { return !one.resumable })
}

// Clear gives up all copies. No session may be running.
func (c *Copies) Clear() {
	c.byNumber = nil
	c.dropIf(func(*tableCopy) bool { return true })
}

func (c *Copies) dropIf(isUnwanted func(*tableCopy) bool) {
	var unwanted []*tableCopy
	for name, one := range c.byName {
		if isUnwanted(one) {
			one.cancel() // all at once, so that none starts in the place of another
			unwanted = append(unwanted, one)
			delete(c.byName, name)
		}
	}
	for _, one := range unwanted {
		one.release(c.runner.Context())
		if !one.mayBeCommitted {
			c.progress.ForgetCopy(one.name)
		}
	}
}

// Failure is why one table's copy has failed.
type Failure struct {
	Target iceberg.Name
	Err    error
}

// Failures are those that a session has ended at. There is at least one.
type Failures []Failure

func (f Failures) Error() string { return fmt.Sprintf("copy table %q: %v", f[0].Target, f[0].Err) }

func (f Failures) Unwrap() (causes []error) {
	for _, failure := range f {
		causes = append(causes, failure.Err)
	}
	return causes
}
