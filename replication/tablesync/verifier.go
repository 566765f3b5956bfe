package tablesync

import (
	"context"
	"errors"
	"time"

	"serac/iceberg"
	"serac/replication/internal/job"
	"serac/replication/internal/replica"
	"serac/replication/internal/requests"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync/internal/compare"
	"serac/replication/tablesync/internal/reading"
)

// Verifier compares the tables that are ready with their source, one stretch at a time: for serac.verify, which only
// reports (request.go), and otherwise by itself, with repairs (routine.go). It holds up no batch.
//
// A stretch starts when its table has no uncommitted change. The session then shows it every change to the table.
// Only the worker's goroutine calls the methods.
type Verifier struct {
	*Resources
	runner *job.Runner
	// applied opens at each position up to which the session has shown its changes.
	applied *gate
	routine routine
	// failures counts, by table, the stretches in a row that have failed. Each doubles the next one's patience.
	failures map[iceberg.Name]int

	// link and tables are those of the session.
	link     source.Link
	instance string
	tables   replica.Tables

	// current and asked may each be nil.
	current *check
	asked   *request
	// stale ends the session after the next commit, unless it is nil.
	stale error
}

// NewVerifier runs its jobs under ctx.
func NewVerifier(ctx context.Context, shared *Resources, options subscription.Options) *Verifier {
	runner := job.NewRunner(ctx)
	return &Verifier{
		Resources: shared,
		runner:    runner,
		applied:   &gate{wake: runner.Signal},
		routine:   newRoutine(options),
		failures:  map[iceberg.Name]int{},
	}
}

// Changed is signalled when Advance or Demand may have news.
func (v *Verifier) Changed() <-chan struct{} { return v.runner.Finished() }

// Resume starts a session at a checkpoint. It keeps the work on the tables that have not changed since the last.
func (v *Verifier) Resume(link source.Link, tables replica.Tables, checkpoint source.Position) {
	instance := source.InstanceOf(link)
	byName := tables.ByName()
	isSame := func(name iceberg.Name) bool {
		t := byName[name]
		return t != nil && t.IsReady() && !t.Changed && instance == v.instance
	}
	c := v.current
	if c != nil && isSame(c.name) && byName[c.name].Signature == c.signature && !v.routine.givesWay(c, tables) {
		byName[c.name].Watch = c.stretch.Changed.Note
	} else {
		v.stop()
	}
	if v.asked != nil {
		v.asked.resume(isSame)
	}
	v.stale = nil
	v.link = link
	v.instance = instance
	v.tables = tables
	v.routine.next = time.Time{}
	v.applied.reach(checkpoint)
}

// Clear gives up all work. It does not answer the request.
func (v *Verifier) Clear() {
	v.stop()
	v.asked = nil
}

func (v *Verifier) stop() {
	if v.current == nil {
		return
	}
	v.current.Stop()
	if t := v.table(v.current.name); t != nil {
		t.Watch = nil
	}
	v.current = nil
}

func (v *Verifier) table(name iceberg.Name) *replica.Table {
	for _, t := range v.tables {
		if t.Target == name {
			return t
		}
	}
	return nil
}

// Demand returns the position up to which the session should apply its log.
func (v *Verifier) Demand() Demand { return v.applied.demand() }

// Applied tells that the session has applied all that a position includes.
func (v *Verifier) Applied(position source.Position) { v.applied.reach(position) }

// Needs is what the verifier wants of its session.
type Needs struct {
	// Commit, unless it is "", asks for a batch at or past that position.
	Commit source.Position
	// Wake, unless it is zero, is when Advance should be called again.
	Wake time.Time
	// Answer is set if the request can be answered.
	Answer bool
}

// Advance takes the findings of a stretch that has ended, and starts the next. It gets the requests of serac.verify that
// are waiting, and the position of the last batch, which must be past the session's barrier.
func (v *Verifier) Advance(ctx context.Context, waiting []*requests.Request, committed source.Position) (Needs, error) {
	if err := v.serve(ctx, waiting); err != nil {
		return Needs{}, err
	}
	if c := v.current; c != nil {
		ended, failure := c.Result()
		switch {
		case !ended:
			return Needs{}, nil
		case failure == nil && (len(c.repairs) > 0 || c.needsSync):
			return Needs{Commit: c.position}, nil
		}
		v.stop()
		if err := v.conclude(ctx, c, failure); err != nil {
			return Needs{}, err
		}
	}
	if v.asked != nil {
		return v.advanceRequest(committed), nil
	}
	return v.advanceRoutine(), nil
}

func (v *Verifier) conclude(ctx context.Context, c *check, failure error) error {
	if failure == nil {
		delete(v.failures, c.name)
	} else {
		// A change of definition may explain it.
		if err := v.tables.Recheck(ctx, v.link, source.Present); err != nil {
			return err
		}
		if errors.Is(failure, source.ErrNeedsText) {
			return failure // the worker mends that, and the next session goes on
		}
		v.failures[c.name]++
	}
	if c.isAsked {
		return v.asked.conclude(c, failure)
	}
	v.concludeRoutine(c, failure)
	return nil
}

// startsAgain reports whether a stretch has failed only because its table has moved under it.
func startsAgain(failure error) bool {
	return errors.Is(failure, source.ErrSnapshotOutdated) || errors.Is(failure, compare.ErrOvertaken)
}

// start runs a check on a stretch of a table whose batch is empty. It takes nil for any share of the source's time.
func (v *Verifier) start(c *check, number int, rest subscription.Rest, share *reading.Share) {
	t := v.tables[number]
	columns := compare.NewColumns(t.Source, t.Mapping())
	version := t.Replica.Table.Version()
	c.name = t.Target
	c.signature = t.Signature
	c.stretch = compare.Stretch{
		Source:  reading.Open(v.link.(source.Readable), number, v.limits, v.failures[t.Target], func(string) {}),
		Replica: version,
		Columns: columns,
		Staging: v.storage.Staging,
		Changed: compare.NewChanged(columns),
		Reach: func(ctx context.Context, position source.Position) error {
			_, err := v.applied.await(ctx, position)
			return err
		},
		Local:       func(ctx context.Context, work func() error) error { return v.local.run(ctx, version.Rows(), work) },
		Progress:    func(int64, int64) {},
		Rest:        rest,
		OnlyDigests: !c.mends && !c.isAsked,
	}
	c.stretch.Source.Share = share
	t.Watch = c.stretch.Changed.Note
	// This must come before the next commit, after which the version could be swept.
	release, err := v.storage.Host.Hold(v.runner.Context())
	c.Job = v.runner.Start(func(ctx context.Context) error {
		defer c.stretch.Source.Close()
		if err != nil {
			return err
		}
		defer release()
		return c.run(ctx)
	})
	v.current = c
}

// canCompare reports whether a table can be compared now or after the next batch.
func (v *Verifier) canCompare(t *replica.Table) bool {
	_, isReadable := v.link.(source.Readable)
	return isReadable && t.IsReady() && !t.Last && !t.Source.StreamOnly
}
