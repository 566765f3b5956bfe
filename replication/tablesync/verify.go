package tablesync

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/internal/job"
	"serac/replication/internal/progress"
	"serac/replication/internal/replica"
	"serac/replication/internal/requests"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// Step is what a verification needs from its session next.
type Step int

const (
	// Idle needs nothing: there is no verification, or it waits for a comparison or a copy.
	Idle Step = iota
	// NeedsSnapshot asks for TakeSnapshot, at a time when the session may commit anywhere.
	NeedsSnapshot
	// TakingSnapshot forbids applying anything, which might go past the snapshot.
	TakingSnapshot
	// NeedsCommit asks for a commit at exactly Position, and then for Compare.
	NeedsCommit
	// Done asks for Result.
	Done
)

// Verification carries out a subscription's serac.verify, one at a time. Each table's comparison is a job. If a table
// changes its shape, only that one is compared again, with a new snapshot.
// Only the worker's goroutine calls the methods.
type Verification struct {
	runner   *job.Runner
	host     target.Host
	progress *progress.Tracker
	// turn lets one comparison run at a time.
	turn *semaphore.Weighted
	// waits counts the times that the source has told of a wait.
	waits atomic.Int64
	// stalls counts, by table, the comparisons that have given up on a silent source.
	// Each doubles the next one's patience.
	stalls map[iceberg.Name]int

	// request is nil unless one is being worked on.
	request     *requests.Request
	instance    string
	comparisons map[iceberg.Name]*comparison
	// next is the snapshot for the tables that have no comparison yet, or nil. It belongs to one session.
	next *pendingSnapshot
	// hasBegun is set once any comparison has. pause is nil or a job that only waits, after a transient failure.
	hasBegun bool
	pause    *job.Job
}

// pendingSnapshot has a snapshot once its job has succeeded.
type pendingSnapshot struct {
	job      *job.Job
	snapshot source.Snapshot
}

// NewVerification runs its jobs under ctx.
func NewVerification(ctx context.Context, host target.Host, tracker *progress.Tracker) *Verification {
	return &Verification{
		runner:      job.NewRunner(ctx),
		host:        host,
		progress:    tracker,
		turn:        semaphore.NewWeighted(1),
		stalls:      map[iceberg.Name]int{},
		comparisons: map[iceberg.Name]*comparison{},
	}
}

// Finished is signalled when Step may have changed.
func (v *Verification) Finished() <-chan struct{} { return v.runner.Finished() }

// Request returns the one that is being worked on, or nil.
func (v *Verification) Request() *requests.Request { return v.request }

// Resume starts a session. It keeps the comparisons of the tables that have not changed since the last.
func (v *Verification) Resume(link source.Link, tables replica.Tables) {
	byName := tables.ByName()
	instance := source.InstanceOf(link)
	v.dropIf(func(c *comparison) bool {
		t := byName[c.Target]
		return t == nil || !t.IsReady() || t.Changed || instance != v.instance
	})
	v.instance = instance
}

// Serve turns to the oldest of the requests that are waiting, unless it is working on one of them.
func (v *Verification) Serve(waiting []*requests.Request) {
	if v.request != nil && !slices.Contains(waiting, v.request) {
		v.Clear()
	}
	if v.request == nil && len(waiting) > 0 {
		v.request = waiting[0]
	}
}

// Step returns what the verification needs next from a session with some tables.
func (v *Verification) Step(tables replica.Tables) Step {
	if v.request == nil {
		return Idle
	}
	if v.next != nil {
		switch done, err := v.next.job.Result(); {
		case !done:
			return TakingSnapshot
		case err != nil:
			return Done
		default:
			return NeedsCommit
		}
	}
	running, failure := v.survey()
	// Once it has begun, a verification does not wait for another attempt at a copy that has failed.
	isAwaited := func(t *replica.Table) bool { return !t.IsReady() && (!v.hasBegun || t.FailedCopies == 0) }
	switch {
	case failure != nil:
		return Done
	case running || v.isPausing() || slices.ContainsFunc(tables, isAwaited):
		return Idle
	case slices.ContainsFunc(tables, v.lacks):
		return NeedsSnapshot
	default:
		return Done
	}
}

// lacks reports whether a table could have a comparison, and has none.
func (v *Verification) lacks(t *replica.Table) bool {
	return t.IsReady() && v.comparisons[t.Target] == nil
}

// RetryLater has the work that has just failed done again, after a pause.
func (v *Verification) RetryLater() {
	const pause = 2 * time.Second
	v.pause = v.start(func(ctx context.Context) error {
		task.Sleep(ctx, pause)
		return nil
	})
}

func (v *Verification) isPausing() bool {
	if v.pause == nil {
		return false
	}
	done, _ := v.pause.Result()
	return !done
}

// survey reports whether any comparison is still running, and returns one that has failed, or nil.
func (v *Verification) survey() (running bool, failure *comparison) {
	for _, c := range v.comparisons {
		done, err := c.job.Result()
		running = running || !done
		if err != nil {
			failure = c
		}
	}
	return running, failure
}

// HasSnapshot reports whether one has been asked for, and no comparison uses it yet.
func (v *Verification) HasSnapshot() bool { return v.next != nil }

// TakeSnapshot starts to take one.
func (v *Verification) TakeSnapshot(link source.Link) {
	// A wait for one table's lock holds up no batch.
	waiting := func(table int, what string) {
		v.waits.Add(1)
		if table == source.AllTables {
			v.progress.WaitFor(what)
		}
	}
	next := &pendingSnapshot{}
	next.job = v.start(func(ctx context.Context) (err error) {
		snapshotter, ok := link.(source.Snapshotter)
		if !ok {
			return pgerror.Unsupported("serac.verify for this kind of source")
		}
		next.snapshot, err = snapshotter.Snapshot(ctx, waiting)
		return err
	})
	v.next = next
}

// start runs a job that also ends when the caller has gone.
func (v *Verification) start(work func(context.Context) error) *job.Job {
	caller := v.request.Caller
	return v.runner.Start(func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(caller, cancel)()
		return work(ctx)
	})
}

// Position is that of the snapshot.
func (v *Verification) Position() source.Position { return v.next.snapshot.Position() }

// Compare starts the comparisons that are missing. The tables must have just been committed at Position.
func (v *Verification) Compare(tables replica.Tables) error {
	releaseVersions, err := v.host.Hold(v.runner.Context())
	if err != nil {
		return err
	}
	snapshot := v.next.snapshot
	v.next = nil
	v.hasBegun = true
	var users atomic.Int64
	users.Store(1)
	leave := func() {
		if users.Add(-1) == 0 {
			snapshot.Close()
			releaseVersions()
		}
	}
	defer leave()
	for number, t := range tables {
		if !v.lacks(t) {
			continue
		}
		users.Add(1)
		c := &comparison{
			Verdict:  requests.Verdict{Target: t.Target},
			number:   number,
			version:  t.Replica.Table.Version(),
			mapper:   target.Mapper{Mapping: t.Mapping()},
			patience: patienceAfter(comparisonDoublings + v.stalls[t.Target]),
			waits:    &v.waits,
		}
		c.job = v.start(func(ctx context.Context) error {
			defer leave()
			if err := v.turn.Acquire(ctx, 1); err != nil {
				return err
			}
			defer v.turn.Release(1)
			return c.run(ctx, snapshot)
		})
		v.comparisons[t.Target] = c
	}
	return nil
}

// Result returns a verdict for each table that is ready, or the failure of a job.
// It forgets that job, whose work can then be done again.
func (v *Verification) Result(tables replica.Tables) (verdicts []requests.Verdict, err error) {
	if v.next != nil {
		_, err = v.next.job.Result()
		v.next = nil
		return nil, err
	}
	if _, failure := v.survey(); failure != nil {
		delete(v.comparisons, failure.Target)
		_, err = failure.job.Result()
		if errors.Is(err, errStalled) {
			v.stalls[failure.Target]++
		}
		return nil, err
	}
	for _, t := range tables {
		if c := v.comparisons[t.Target]; c != nil {
			verdicts = append(verdicts, c.Verdict)
		}
	}
	return verdicts, nil
}

// EndSession gives up a snapshot that no commit has reached, since the next session may pass it.
func (v *Verification) EndSession() {
	if v.next == nil {
		return
	}
	v.next.job.Stop()
	if _, err := v.next.job.Result(); err == nil {
		v.next.snapshot.Close()
	}
	v.next = nil
}

// Clear gives up all work. It does not answer the request.
func (v *Verification) Clear() {
	v.EndSession()
	v.dropIf(func(*comparison) bool { return true })
	if v.pause != nil {
		v.pause.Stop()
	}
	v.request = nil
	v.hasBegun = false
}

func (v *Verification) dropIf(isUnwanted func(*comparison) bool) {
	var unwanted []*comparison
	for name, c := range v.comparisons {
		if isUnwanted(c) {
			c.job.Cancel()
			unwanted = append(unwanted, c)
			delete(v.comparisons, name)
		}
	}
	for _, c := range unwanted {
		c.job.Stop()
	}
}
