package apply

import (
	"context"
	"slices"
	"time"

	"serac/internal/task"

	"golang.org/x/sync/semaphore"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// tableCopy is a table as it was at one position, in files that no snapshot has yet.
type tableCopy struct {
	number   int
	target   *iceberg.Table
	mapping  *target.Mapping
	position source.Position
	// adjusted are files of adjustments.
	files, adjusted []iceberg.File
	adjustments     *adjustments
}

func (c tableCopy) discard(ctx context.Context) {
	c.target.Discard(ctx, slices.Concat(c.files, c.adjusted))
}

// read writes the table's files, or leaves none.
func (j *job) read(ctx context.Context, snapshot source.Snapshot, readers *semaphore.Weighted) error {
	asReader := func(ctx context.Context, work func(context.Context, *watchdog) error) error {
		if err := readers.Acquire(ctx, 1); err != nil {
			return err
		}
		defer readers.Release(1)
		dog := &watchdog{patience: j.patience, waits: &j.progress.waits}
		return dog.watch(ctx, func(ctx context.Context) error { return work(ctx, dog) })
	}
	var parts []source.Part
	err := asReader(ctx, func(ctx context.Context, _ *watchdog) (err error) {
		var rows int64
		parts, rows, err = snapshot.Split(ctx, j.number, copyReaders)
		j.progress.change(func(c *Copy) { *c = Copy{Expected: rows, Began: time.Now()} })
		return err
	})
	if err != nil {
		return err
	}
	writers := make([]partWriter, len(parts))
	group, running := task.WithContext(ctx)
	for i, part := range parts {
		writers[i] = partWriter{
			rows: j.target.NewWriter(), mapper: target.Mapper{Mapping: j.mapping}, adjustments: j.adjustments, progress: j.progress,
		}
		group.Go(func() error {
			return asReader(running, func(reading context.Context, dog *watchdog) error {
				// The files may be completed after the part has been read, and so need the longer context.
				return writers[i].copy(running, func(emit func(source.Change) error) error { return dog.read(reading, part, emit) })
			})
		})
	}
	if err = group.Wait(); err == nil {
		writers = append(writers, partWriter{rows: j.target.NewWriter()})
		err = writers[len(parts)].finish(ctx, writers[:len(parts)])
	}
	if err != nil {
		for _, w := range writers {
			for _, writer := range w.all() {
				writer.Discard(ctx)
			}
		}
		return err
	}
	for _, w := range writers {
		j.files = append(j.files, w.rows.Finished()...)
		if w.adjusted != nil {
			j.adjusted = append(j.adjusted, w.adjusted.Finished()...)
		}
	}
	j.progress.change(func(c *Copy) { c.Done = true })
	return nil
}

// rowsPerReport keeps the readers from fighting over the counter.
const rowsPerReport = 1000

// partWriter puts one part of a table into files.
type partWriter struct {
	// adjusted is nil until it is needed.
	rows, adjusted *iceberg.Writer
	adjustments    *adjustments
	mapper         target.Mapper
	mapped         row.Row
	progress       *copyProgress
	count          int64
}

func (w *partWriter) all() []*iceberg.Writer {
	return slices.DeleteFunc([]*iceberg.Writer{w.rows, w.adjusted}, func(writer *iceberg.Writer) bool { return writer == nil })
}

func (w *partWriter) copy(ctx context.Context, read func(emit func(source.Change) error) error) error {
	err := read(func(change source.Change) error {
		if change.Operation == source.Adjusted {
			return w.writeAdjusted(ctx, change.New)
		}
		return w.write(ctx, change.New)
	})
	w.progress.addRows(w.count % rowsPerReport)
	for _, writer := range w.all() {
		if err == nil {
			err = writer.Spill()
		}
	}
	return err
}

// finish writes the rows that the parts have held back for the table's layout, so that each partition gets one file.
func (w *partWriter) finish(ctx context.Context, parts []partWriter) error {
	for _, part := range parts {
		if err := w.rows.Absorb(ctx, part.rows); err != nil {
			return err
		}
	}
	_, err := w.rows.Flush()
	return err
}

func (w *partWriter) write(ctx context.Context, r row.Row) (err error) {
	if w.count++; w.count%rowsPerReport == 0 {
		w.progress.addRows(rowsPerReport)
	}
	if !w.mapper.IsPlain {
		if w.mapped, err = w.mapper.AppendRow(w.mapped[:0], r); err != nil {
			return pgerror.From(err, pgerror.InternalError).WithHint("Drop the subscription, and mend the table.")
		}
		r = w.mapped
	}
	_, _, err = w.rows.Write(ctx, r)
	return err
}

func (w *partWriter) writeAdjusted(ctx context.Context, r row.Row) error {
	if w.adjusted == nil {
		side, err := w.adjustments.open(ctx)
		if err != nil {
			return err
		}
		w.adjusted = side.NewWriter()
	}
	_, _, err := w.adjusted.Write(ctx, r)
	return err
}
