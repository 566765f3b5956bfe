// Package maintain runs the maintenance of a subscription's tables as jobs, one table at a time.
//
// A job works on a committed version while batches go on. Its result joins the table between two batches.
package maintain

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/internal/pgerror"
	"serac/replication/destination"
	"serac/replication/internal/job"
	"serac/replication/internal/replica"
	"serac/replication/internal/requests"
	"serac/replication/internal/target"
)

// Jobs are those of one subscription. Only its worker's goroutine calls the methods.
type Jobs struct {
	runner *job.Runner
	host   target.Host
	// turn lets one job run at a time.
	turn *semaphore.Weighted
	// byName has at most one for each output.
	byName map[iceberg.Name]*tableJob
}

// tableJob is the maintenance of one output.
type tableJob struct {
	*job.Job
	work destination.Maintenance
	// replica is the output itself, or the replica whose change log or side table that is.
	replica iceberg.Name
	// vacuum is the request that it answers, or nil.
	vacuum *requests.Request
}

// New runs the jobs under ctx.
func New(ctx context.Context, host target.Host) *Jobs {
	return &Jobs{
		runner: job.NewRunner(ctx),
		host:   host,
		turn:   semaphore.NewWeighted(1),
		byName: map[iceberg.Name]*tableJob{},
	}
}

// Finished is signalled when a job has ended.
func (j *Jobs) Finished() <-chan struct{} { return j.runner.Finished() }

// Resume starts a session. It gives up the jobs of the tables that are not ready in it, and must come before their
// copies start, whose files a sweep would take for orphans.
func (j *Jobs) Resume(tables replica.Tables) {
	ready := tables.Ready().ByName()
	for name, one := range j.byName {
		if ready[one.replica] == nil {
			j.drop(name)
		}
	}
}

// Clear gives up all jobs.
func (j *Jobs) Clear() { j.Resume(nil) }

func (j *Jobs) drop(name iceberg.Name) {
	one := j.byName[name]
	delete(j.byName, name)
	one.Stop()
	one.work.Discard(j.runner.Context())
}

// output is a replica.Output, with the name of the replica that it belongs to.
type output struct {
	*replica.Output
	replica iceberg.Name
}

// Step commits the jobs that have ended, and starts those that are asked for or due. It runs between two batches. A job
// that has failed is reported, and holds up no batch, unless it has found that a replica has lost a file.
func (j *Jobs) Step(ctx context.Context, tables replica.Tables, queue *requests.Queue, report func(error)) error {
	var outputs []*output
	byName := map[iceberg.Name]*output{}
	for _, t := range tables.Ready() {
		for _, o := range t.Outputs() {
			byName[o.Name] = &output{Output: o, replica: t.Target}
			outputs = append(outputs, byName[o.Name])
		}
	}
	for name, one := range j.byName {
		if err := j.finish(ctx, name, one, byName[name], queue, report); err != nil {
			return err
		}
	}
	for _, request := range queue.Waiting(requests.Vacuum) {
		if err := j.startVacuum(ctx, request, tables, byName[request.Table], queue); err != nil {
			return err
		}
	}
	return j.startRoutine(ctx, outputs)
}

// finish does nothing while the job is running. Its output is nil for a side table that this session has not opened.
func (j *Jobs) finish(
	ctx context.Context, name iceberg.Name, one *tableJob, to *output, queue *requests.Queue, report func(error),
) error {
	done, err := one.Result()
	if !done {
		return nil
	}
	if err != nil || to == nil {
		j.drop(name)
	}
	switch {
	case warehouse.IsLost(err) && name == one.replica:
		return err
	case err != nil:
		failure := fmt.Errorf("maintenance of table %q failed: %w", name, err)
		report(failure)
		queue.Answer(one.vacuum, requests.Answer{Err: pgerror.From(failure, pgerror.IOError)})
		return nil
	case to == nil:
		return nil
	}
	delete(j.byName, name)
	// A VACUUM whose result is out of date starts again.
	applied, err := one.work.Commit(ctx, to.Table)
	if applied {
		queue.Answer(one.vacuum, requests.Answer{})
	}
	return err
}

// startVacuum leaves a request waiting while its table is being copied or has a job.
func (j *Jobs) startVacuum(
	ctx context.Context, request *requests.Request, tables replica.Tables, of *output, queue *requests.Queue,
) error {
	if of == nil && tables.ByName()[request.Table] == nil {
		refusal := pgerror.New(pgerror.ObjectNotInPrerequisiteState,
			"table %q is not following its source", request.Table).
			WithHint("Resync it first, or let it go with a refresh.")
		queue.Answer(request, requests.Answer{Err: refusal})
	}
	if of == nil || j.byName[of.Name] != nil {
		return nil
	}
	maintainer, needsAny := of.Destination.(destination.Maintainer)
	if !needsAny {
		queue.Answer(request, requests.Answer{})
		return nil
	}
	work, err := maintainer.PlanVacuum(ctx, of.Table, request.Effort)
	if err != nil {
		return err
	}
	j.start(of, work, request)
	return nil
}

func (j *Jobs) startRoutine(ctx context.Context, outputs []*output) error {
	idle := map[destination.Maintainer][]*output{}
	for _, o := range outputs {
		if maintainer, needsAny := o.Destination.(destination.Maintainer); needsAny && j.byName[o.Name] == nil {
			idle[maintainer] = append(idle[maintainer], o)
		}
	}
	for maintainer, own := range idle {
		var tables []destination.Table
		for _, o := range own {
			tables = append(tables, o.Table)
		}
		planned, err := maintainer.PlanMaintenance(ctx, tables)
		if err != nil {
			return err
		}
		for i, work := range planned {
			if work != nil {
				j.start(own[i], work, nil)
			}
		}
	}
	return nil
}

func (j *Jobs) start(of *output, work destination.Maintenance, vacuum *requests.Request) {
	running := j.runner.Start(func(ctx context.Context) error {
		if err := j.turn.Acquire(ctx, 1); err != nil {
			return err
		}
		defer j.turn.Release(1)
		return work.Run(ctx, j.host.OldestQuery())
	})
	j.byName[of.Name] = &tableJob{Job: running, work: work, replica: of.replica, vacuum: vacuum}
}
