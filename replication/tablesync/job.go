package tablesync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"serac/iceberg/warehouse"
	"serac/replication/internal/job"
	"serac/replication/internal/progress"
	"serac/replication/internal/receiver"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync/internal/compare"
	"serac/replication/tablesync/internal/held"
	"serac/replication/tablesync/internal/reading"
)

// syncJob brings one table to one position. All its fields are its own until it has ended.
type syncJob struct {
	*job.Job
	*Resources
	template *replica.Template
	sync     subscription.Sync
	columns  *compare.Columns
	textKeys textKeys

	// link is the one that it began on, where the table has a number.
	link     source.Readable
	number   int
	instance string
	source   *reading.Access
	held     *held.Log
	commits  *gate
	progress *progress.CopyTracker

	// saved are the chunks that the catalog lists. hasSaved is set if it has ever listed any.
	saved    []savedChunks
	hasSaved bool

	result *replica.Result
	// outcome is for the server's log.
	outcome string
}

func (s *Syncs) startJob(one *tableSync, link source.Readable, number int, saved []savedChunks) *syncJob {
	template := one.table.Template()
	j := &syncJob{
		Resources: s.Resources,
		template:  template,
		sync:      *template.Sync,
		columns:   compare.NewColumns(template.Source, template.Mapping),
		link:      link,
		number:    number,
		instance:  one.instance,
		held:      one.held,
		commits:   s.commits,
		progress:  s.progress.QueueCopy(template.Target),
		saved:     saved,
	}
	j.source = reading.Open(link, number, s.limits, template.FailedCopies, j.progress.WaitFor)
	j.Job = s.runner.Start(j.run)
	return j
}

// release ends the job, and frees its result.
func (j *syncJob) release(ctx context.Context, mayBeCommitted bool) {
	j.Stop()
	if j.result != nil {
		j.result.Release(ctx, mayBeCommitted)
	}
}

// locally runs work that takes Serac's own processor and memory.
func (j *syncJob) locally(ctx context.Context, work func() error) error {
	return j.local.run(ctx, max(j.template.Version.Rows(), j.progress.Rows()), work)
}

// cannotMend is why the replica's rows are of no use, as a phrase. The table is copied instead.
type cannotMend string

func (c cannotMend) Error() string { return string(c) }

func (j *syncJob) run(ctx context.Context) error {
	defer j.source.Close()
	mayMend := j.sync.Migration != nil || j.sync.Partial || j.template.Comparable && j.columns.IsKeyed()
	if !mayMend || len(j.saved) > 0 {
		return j.copy(ctx)
	}
	err := j.mend(ctx)
	switch {
	case !j.needsCopy(err):
		return err
	case j.sync.Partial:
		report := subscription.ErrPartialInDoubt(j.template.Table, fmt.Sprintf("It cannot follow a migration: %v.", err))
		return &replica.Fault{Target: j.template.Target, Report: report}
	default:
		slog.Warn("a table will be copied, since it cannot be repaired", "subscription", j.name,
			"table", j.template.Target.String(), "cause", err)
		return j.copy(ctx)
	}
}

// needsCopy reports whether an error of mend would come again.
func (j *syncJob) needsCopy(err error) bool {
	const attemptsOnReplica = 3
	_, inReplica := errors.AsType[compare.ReplicaError](err)
	return cannotRepair(err) || warehouse.IsLost(err) || inReplica && j.template.FailedCopies >= attemptsOnReplica
}

// cannotRepair reports whether an error is about a draft's rows, which are therefore of no use.
func cannotRepair(err error) bool {
	_, cannot := errors.AsType[cannotMend](err)
	return cannot || errors.Is(err, compare.ErrTooDifferent) || errors.Is(err, compare.ErrTooBusy) ||
		errors.Is(err, compare.ErrKeyUnreadable)
}

// draft is a replica.Draft, and how far it has taken the held changes.
type draft struct {
	*replica.Draft
	job *syncJob
	// at is the position up to which it has them.
	at source.Position
	// doubts are the values that those have left unknown.
	doubts *doubts
}

func (j *syncJob) newDraft() *draft {
	return &draft{Draft: j.template.NewDraft(), job: j, doubts: newDoubts(j.columns, &j.textKeys)}
}

// playUntil waits until a position has been committed, and takes the held changes before it.
func (d *draft) playUntil(ctx context.Context, position source.Position) error {
	if _, err := d.job.commits.await(ctx, position); err != nil {
		return err
	}
	return d.play(ctx, position)
}

// catchUp is playUntil, but takes all that has been committed by then.
func (d *draft) catchUp(ctx context.Context, position source.Position) error {
	committed, err := d.job.commits.await(ctx, max(position, d.at))
	if err != nil {
		return err
	}
	return d.play(ctx, committed)
}

// catchUpWithReads takes all changes that the reads so far may have seen.
func (d *draft) catchUpWithReads(ctx context.Context) error {
	position, err := d.job.source.Position(ctx)
	if err != nil {
		return err
	}
	return d.catchUp(ctx, position)
}

func (d *draft) play(ctx context.Context, until source.Position) error {
	j := d.job
	playback := held.Playback{Table: j.template.Source, From: d.at, Until: until, Exact: j.sync.From}
	if j.sync.Migration != nil || j.sync.Partial {
		playback.Exact = ""
	}
	playback.Take = func(in receiver.Transaction, change source.Change) error {
		// What a skipped transaction has done is about to be read anyway.
		if change.Operation == source.Skipped && in.At < playback.Exact {
			return nil
		}
		switch change.Operation {
		case source.Rekey:
			d.doubts.hasOtherKey = true
		case source.Adjusted:
			j.textKeys.note(change.New)
		}
		return d.Add(ctx, in, change)
	}
	d.at = max(d.at, until)
	return j.locally(ctx, func() error {
		if err := j.held.Play(ctx, playback); err != nil {
			return err
		}
		return d.Flush(ctx)
	})
}

// finish makes the draft the job's result.
func (d *draft) finish(ctx context.Context, outcome string) error {
	return d.job.locally(ctx, func() (err error) {
		d.job.outcome = outcome
		d.job.result, err = d.Finish(ctx, d.at)
		return err
	})
}

// discardOnError is for a deferred call.
func (d *draft) discardOnError(ctx context.Context, err *error) {
	if *err != nil {
		d.Discard(ctx)
	}
}
