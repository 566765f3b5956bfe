package fold

import (
	"context"
	"sync"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/destination"
)

// Load is a destination.Load in Parquet files.
type Load struct {
	fileTable *iceberg.Table
	// becomesTable is set if a commit makes the files part of the table, rather than read them into it.
	becomesTable bool

	mu      sync.Mutex
	writers []*iceberg.Writer
	// files are set by Finish.
	files []iceberg.File
}

// NewLoad returns an empty one. With becomesTable, a commit makes its files part of the table.
func NewLoad(fileTable *iceberg.Table, becomesTable bool) *Load {
	return &Load{fileTable: fileTable, becomesTable: becomesTable}
}

// NewWriter implements destination.Load.
func (l *Load) NewWriter() destination.RowWriter { return loadWriter{l.addWriter()} }

func (l *Load) addWriter() *iceberg.Writer {
	writer := l.fileTable.NewWriter()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writers = append(l.writers, writer)
	return writer
}

type loadWriter struct{ writer *iceberg.Writer }

func (w loadWriter) Write(ctx context.Context, r row.Row) error {
	_, _, err := w.writer.Write(ctx, r)
	return err
}

func (w loadWriter) Close() error { return w.writer.Spill() }

// Finish writes the rows that the writers have held back for the table's layout, so that each partition gets one file.
func (l *Load) Finish(ctx context.Context) error {
	parts := l.writers
	merged := l.addWriter()
	for _, part := range parts {
		if err := merged.Absorb(ctx, part); err != nil {
			return err
		}
	}
	if _, err := merged.Flush(); err != nil {
		return err
	}
	for _, writer := range l.writers {
		l.files = append(l.files, writer.Finished()...)
	}
	l.writers = nil
	return nil
}

// Segments implements destination.Load.
func (l *Load) Segments(most int) (segments []destination.Segment) {
	count := min(most, len(l.files))
	for i := range count {
		files := l.files[i*len(l.files)/count : (i+1)*len(l.files)/count]
		segment := destination.Segment{Scan: func(ctx context.Context, visit func(row.Row) error) error {
			return l.fileTable.Reader().ScanFiles(ctx, files, iceberg.Deletes{}, l.fileTable.Columns,
				WithoutAddress(visit))
		}}
		for _, file := range files {
			segment.Rows += file.Rows()
		}
		segments = append(segments, segment)
	}
	return segments
}

// Release implements destination.Load. Of the files that it keeps, a sweep deletes those that no commit has taken.
func (l *Load) Release(ctx context.Context, mayBeCommitted bool) {
	for _, writer := range l.writers {
		writer.Discard(ctx)
	}
	if !mayBeCommitted || !l.becomesTable {
		l.fileTable.Discard(ctx, l.files)
	}
}

// WithoutAddress fits a visitor of rows to a scan that also tells where they are.
func WithoutAddress(visit func(row.Row) error) func(string, uint32, row.Row) error {
	return func(_ string, _ uint32, r row.Row) error { return visit(r) }
}
