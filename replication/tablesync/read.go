package tablesync

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/internal/task"
	"serac/replication/destination"
	"serac/replication/internal/job"
	"serac/replication/internal/progress"
	"serac/replication/internal/replica"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// rowsPerReport keeps the readers from fighting over the counter of rows.
const rowsPerReport = 1000

// tableRead is the job that reads one table from a snapshot into loads.
type tableRead struct {
	job *job.Job
	// number is the table's index on the link that it is read from.
	number      int
	mapping     *target.Mapping
	version     destination.Version
	adjustments *replica.Adjustments
	progress    *progress.CopyTracker
	// patience is how long the source may be silent.
	patience time.Duration
	limits   limits

	into *replica.Copy
	// mu guards into.Adjusted, which is made when the first part needs it.
	mu sync.Mutex
}

// run reads the table, and then writes it to its change log. If the table is rewritten before it has been read, it
// starts again from a snapshot of its own.
func (r *tableRead) run(ctx context.Context, first *sharedSnapshot) error {
	err := r.readFrom(ctx, first)
	for errors.Is(err, source.ErrSnapshotOutdated) {
		r.into.Rows.Release(ctx, false)
		r.into.Rows = r.version.NewLoad()
		if r.into.Adjusted != nil {
			r.into.Adjusted.Release(ctx, false)
			r.into.Adjusted = nil
		}
		err = r.readFrom(ctx, newSharedSnapshot(ctx, first.link, []*tableRead{r}))
	}
	if err != nil || r.into.Logged == nil {
		return err
	}
	return r.writeChangeLog(ctx)
}

func (r *tableRead) readFrom(ctx context.Context, shared *sharedSnapshot) error {
	defer shared.leave()
	if err := r.limits.tables.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.limits.tables.Release(1)
	snapshot, err := shared.await(ctx)
	if err != nil {
		return err
	}
	parts, err := r.split(ctx, snapshot)
	if err != nil {
		return err
	}
	group, running := task.WithContext(ctx)
	for _, part := range parts {
		writer := &partWriter{read: r, rows: r.into.Rows.NewWriter(), mapper: target.Mapper{Mapping: r.mapping}}
		group.Go(func() error { return writer.copy(running, part) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := r.into.Rows.Finish(ctx); err != nil {
		return err
	}
	if r.into.Adjusted != nil {
		if err := r.into.Adjusted.Finish(ctx); err != nil {
			return err
		}
	}
	r.into.Position = snapshot.Position()
	r.progress.Finish()
	return nil
}

func (r *tableRead) split(ctx context.Context, snapshot source.Snapshot) (parts []source.Part, err error) {
	err = r.ask(ctx, func(ctx context.Context, _ *watchdog) (err error) {
		var rows int64
		parts, rows, err = snapshot.Split(ctx, r.number, readers)
		r.progress.Begin(rows)
		return err
	})
	return parts, err
}

// ask waits for one of the subscription's connections, and runs a request to the source under a watchdog.
func (r *tableRead) ask(ctx context.Context, request func(context.Context, *watchdog) error) error {
	if err := r.limits.connections.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.limits.connections.Release(1)
	dog := r.newWatchdog()
	return dog.watch(ctx, func(ctx context.Context) error { return request(ctx, dog) })
}

func (r *tableRead) newWatchdog() *watchdog {
	return &watchdog{patience: r.patience, waits: &r.progress.Waits}
}

// writeChangeLog comes after the snapshot has been let go, since it does not need the source.
func (r *tableRead) writeChangeLog(ctx context.Context) error {
	if err := r.limits.tables.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.limits.tables.Release(1)
	if err := r.into.Logged.Write(ctx, r.into.Rows.Segments(readers), r.into.Position); err != nil {
		return fmt.Errorf("write to its change log: %w", err)
	}
	return nil
}

func (r *tableRead) newAdjustedWriter(ctx context.Context) (destination.RowWriter, error) {
	side, err := r.adjustments.Version(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.into.Adjusted == nil {
		r.into.Adjusted = side.NewLoad()
	}
	return r.into.Adjusted.NewWriter(), nil
}

// partWriter writes one part of a table.
type partWriter struct {
	read *tableRead
	// adjusted is nil until it is needed.
	rows, adjusted destination.RowWriter
	mapper         target.Mapper
	mapped         row.Row
	count          int64
}

func (w *partWriter) copy(ctx context.Context, part source.Part) error {
	// The writers get ctx, and not the watchdog's, since they must not end with the source's answer.
	emit := func(change source.Change) error {
		if change.Operation == source.Adjusted {
			return w.writeAdjusted(ctx, change.New)
		}
		return w.write(ctx, change.New)
	}
	return w.read.ask(ctx, func(watched context.Context, dog *watchdog) error {
		err := dog.read(watched, part, emit)
		w.read.progress.AddRows(w.count % rowsPerReport)
		if err != nil {
			return err
		}
		return w.close()
	})
}

func (w *partWriter) write(ctx context.Context, r row.Row) (err error) {
	w.count++
	if w.count%rowsPerReport == 0 {
		w.read.progress.AddRows(rowsPerReport)
	}
	if w.mapper.IsPlain {
		return w.rows.Write(ctx, r)
	}
	if w.mapped, err = w.mapper.AppendRow(w.mapped[:0], r); err != nil {
		return pgerror.From(err, pgerror.InternalError).WithHint("Drop the subscription, and mend the table.")
	}
	return w.rows.Write(ctx, w.mapped)
}

func (w *partWriter) writeAdjusted(ctx context.Context, r row.Row) (err error) {
	if w.adjusted == nil {
		if w.adjusted, err = w.read.newAdjustedWriter(ctx); err != nil {
			return err
		}
	}
	return w.adjusted.Write(ctx, r)
}

func (w *partWriter) close() error {
	if err := w.rows.Close(); err != nil || w.adjusted == nil {
		return err
	}
	return w.adjusted.Close()
}
