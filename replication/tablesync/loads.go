package tablesync

import (
	"context"
	"sync"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/internal/progress"
	"serac/replication/internal/replica"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// rowsPerReport keeps the readers from fighting over the counter of rows.
const rowsPerReport = 1000

// loads take the rows of a copy, from any number of goroutines.
type loads struct {
	template *replica.Template
	rows     destination.Load

	mu sync.Mutex
	// adjusted is for the side table, and nil until it is needed.
	adjusted destination.Load
}

func (l *loads) needAdjusted(ctx context.Context) (destination.Load, error) {
	side, err := l.template.Adjustments.Version(ctx)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.adjusted == nil {
		l.adjusted = side.NewLoad()
	}
	return l.adjusted, nil
}

func (l *loads) all() []destination.Load {
	if l.adjusted == nil {
		return []destination.Load{l.rows}
	}
	return []destination.Load{l.rows, l.adjusted}
}

func (l *loads) finish(ctx context.Context) error {
	for _, load := range l.all() {
		if err := load.Finish(ctx); err != nil {
			return err
		}
	}
	return nil
}

// release keeps what has been saved.
func (l *loads) release(ctx context.Context) {
	for _, load := range l.all() {
		load.Release(ctx, false)
	}
}

// loadWriter writes some rows of a table, for one goroutine. It ends with close, save or discard.
type loadWriter struct {
	into     *loads
	progress *progress.CopyTracker
	// adjusted is nil until it is needed.
	rows, adjusted destination.RowWriter
	mapper         target.Mapper
	mapped         row.Row
	count, bytes   int64
}

func (l *loads) newWriter(tracker *progress.CopyTracker) *loadWriter {
	return &loadWriter{
		into: l, progress: tracker, rows: l.rows.NewWriter(), mapper: target.Mapper{Mapping: l.template.Mapping},
	}
}

// write takes a change that a reader has emitted. The context must outlast the source's answer.
func (w *loadWriter) write(ctx context.Context, change source.Change) (err error) {
	if change.Operation == source.Adjusted {
		return w.writeAdjusted(ctx, change.New)
	}
	w.bytes += int64(len(change.New))
	w.count++
	if w.count%rowsPerReport == 0 {
		w.progress.AddRows(rowsPerReport)
	}
	if w.mapper.IsPlain {
		return w.rows.Write(ctx, change.New)
	}
	if w.mapped, err = w.mapper.AppendRow(w.mapped[:0], change.New); err != nil {
		return pgerror.From(err, pgerror.InternalError).WithHint("Drop the subscription, and mend the table.")
	}
	return w.rows.Write(ctx, w.mapped)
}

func (w *loadWriter) writeAdjusted(ctx context.Context, r row.Row) error {
	if w.adjusted == nil {
		load, err := w.into.needAdjusted(ctx)
		if err != nil {
			return err
		}
		w.adjusted = load.NewWriter()
	}
	return w.adjusted.Write(ctx, r)
}

func (w *loadWriter) close() error {
	w.progress.AddRows(w.count % rowsPerReport)
	if err := w.rows.Close(); err != nil || w.adjusted == nil {
		return err
	}
	return w.adjusted.Close()
}

// save describes the files for Load.Restore. There is nothing for the side table if adjusted is nil.
func (w *loadWriter) save(ctx context.Context) (rows, adjusted []byte, err error) {
	w.progress.AddRows(w.count % rowsPerReport)
	if rows, err = w.rows.Save(ctx); err != nil || w.adjusted == nil {
		return rows, nil, err
	}
	adjusted, err = w.adjusted.Save(ctx)
	return rows, adjusted, err
}

func (w *loadWriter) discard(ctx context.Context) {
	w.progress.AddRows(w.count%rowsPerReport - w.count)
	w.rows.Discard(ctx)
	if w.adjusted != nil {
		w.adjusted.Discard(ctx)
	}
}
