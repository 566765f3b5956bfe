package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"time"

	"serac/internal/task"

	"golang.org/x/sync/semaphore"

	"serac/iceberg"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/staging"
)

// copyReaders is how many connections read tables at a time.
var copyReaders = min(4, max(2, runtime.GOMAXPROCS(0)))

// Copies are those of a subscription that have not committed. They outlast a session that ends for another table's
// sake or at a passing fault, or a large one might never finish.
// Only the worker's goroutine calls the methods.
type Copies struct {
	ctx             context.Context
	progress        *Progress
	tables, readers *semaphore.Weighted
	jobs            map[iceberg.Name]*job
	// finished is signalled when a job is done.
	finished chan struct{}
	// instance is that of the link that the jobs came from.
	instance string
}

// job is the copy of one table.
type job struct {
	// tableCopy and err are set once done is closed.
	tableCopy
	progress *copyProgress
	// patience is how long the source may be silent.
	patience time.Duration
	// logged is nil unless the copy is written to a change log too.
	logged *loggedCopy
	err    error
	done   chan struct{}
	cancel context.CancelFunc

	// shape and layout are the source and the target as the last session left them.
	shape  source.Table
	layout string
	// offered is set once a batch has had its files. A commit that seems to have failed may have made them the table's.
	offered bool
	// earlier has the changes that earlier sessions have held for it.
	earlier []heldChanges
}

// heldChanges count up to the checkpoint from which the next session receives them again. That is "" until it starts,
// since a commit that seems to have failed may have moved the checkpoint.
type heldChanges struct {
	log   *staging.Log
	until source.Position
}

// NewCopies runs them under ctx.
func NewCopies(ctx context.Context, progress *Progress) *Copies {
	limit := int64(copyReaders)
	return &Copies{
		ctx: ctx, progress: progress, tables: semaphore.NewWeighted(limit), readers: semaphore.NewWeighted(limit),
		jobs: map[iceberg.Name]*job{}, finished: make(chan struct{}, 1),
	}
}

// Clear gives up all of them.
func (c *Copies) Clear() { c.keepOnly(nil) }

// use starts a session. It gives up the jobs whose rows the link's source may no longer have, and those that no table waits for.
func (c *Copies) use(link source.Link, plans []Plan) {
	wanted := map[iceberg.Name]bool{}
	for _, plan := range plans {
		wanted[plan.Target] = plan.State == subscription.Copying && link.(source.Snapshotter).Instance() == c.instance
	}
	c.keepOnly(wanted)
	c.instance = link.(source.Snapshotter).Instance()
}

func (c *Copies) keepOnly(kept map[iceberg.Name]bool) {
	for name, j := range c.jobs {
		if !kept[name] {
			j.cancel()
		}
	}
	for name := range c.jobs {
		if !kept[name] {
			c.drop(name)
		}
	}
}

func (c *Copies) drop(name iceberg.Name) {
	j := c.jobs[name]
	delete(c.jobs, name)
	j.cancel()
	<-j.done
	closeHeld(j.earlier)
	if j.offered {
		return // a sweep finds the files if they are not the table's
	}
	c.progress.forgetCopy(name)
	j.discard(c.ctx)
	if j.logged != nil {
		j.logged.log.Discard(c.ctx, j.logged.files)
	}
}

func closeHeld(all []heldChanges) {
	for _, held := range all {
		if err := held.log.Close(); err != nil {
			slog.Warn("could not free staged changes", "error", err)
		}
	}
}

// resume returns the job of an earlier session, if the table is just as that left it.
func (c *Copies) resume(t *table, checkpoint source.Position) *job {
	j := c.jobs[t.Target]
	if j == nil || j.layout != t.Layout || !j.logged.isLike(t.newLoggedCopy()) {
		return nil
	}
	shape := t.Source
	if shape.Since = j.shape.Since; !reflect.DeepEqual(shape, j.shape) {
		return nil
	}
	for i := range j.earlier {
		j.earlier[i].until = cmp.Or(j.earlier[i].until, checkpoint)
	}
	return j
}

// start copies some tables from one snapshot.
func (c *Copies) start(link source.Link, jobs []*job) {
	if len(jobs) == 0 {
		return
	}
	for _, j := range jobs {
		j.progress = c.progress.queueCopy(j.target.Name)
	}
	shared := newSharedSnapshot(c.ctx, link, jobs)
	for _, j := range jobs {
		ctx, cancel := context.WithCancel(c.ctx)
		c.jobs[j.target.Name], j.done, j.cancel = j, make(chan struct{}), cancel
		task.Go(func() {
			j.err = task.Call(func() error { return c.complete(ctx, j, link, shared) })
			close(j.done)
			select {
			case c.finished <- struct{}{}:
			default:
			}
		})
	}
}

// complete takes another snapshot for a table that is rewritten before it has been read.
func (c *Copies) complete(ctx context.Context, j *job, link source.Link, first *sharedSnapshot) error {
	err := c.run(ctx, j, first)
	for errors.Is(err, source.ErrSnapshotOutdated) {
		err = c.run(ctx, j, newSharedSnapshot(c.ctx, link, []*job{j}))
	}
	if err != nil || j.logged == nil {
		return err
	}
	return c.log(ctx, j)
}

func (c *Copies) run(ctx context.Context, j *job, from *sharedSnapshot) error {
	defer from.leave()
	if err := c.tables.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.tables.Release(1)
	snapshot, err := from.await(ctx)
	if err != nil {
		return err
	}
	if err := j.read(ctx, snapshot, c.readers); err != nil {
		return err
	}
	j.position = snapshot.Position()
	return nil
}

// log comes after the snapshot has been let go, since it does not need the source.
func (c *Copies) log(ctx context.Context, j *job) error {
	if err := c.tables.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.tables.Release(1)
	if err := j.logged.write(ctx, j.tableCopy); err != nil {
		return fmt.Errorf("write to its change log: %w", err)
	}
	return nil
}
