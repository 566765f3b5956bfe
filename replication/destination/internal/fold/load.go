package fold

import (
	"context"
	"slices"
	"sync"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/destination"
)

// LoadConfig says what a commit does with the files of a version's loads.
type LoadConfig struct {
	// BecomesTable is set if it makes them part of the table, rather than read them into it.
	BecomesTable bool
	// LastingIDs follow the columns from version to version. They are nil if the field ids do.
	LastingIDs []int
}

// Load is a destination.Load in Parquet files.
type Load struct {
	fileTable *iceberg.Table
	config    LoadConfig
	// draft is nil unless the load is a draft's.
	draft *drafted

	mu      sync.Mutex
	writers []*iceberg.Writer
	// files have the rows. They are complete after Finish.
	files []iceberg.File
	// own are the files that Release may delete, and saved those that only Abandon does.
	own, saved []iceberg.File
}

// NewLoad returns an empty one.
func NewLoad(fileTable *iceberg.Table, config LoadConfig) *Load {
	return &Load{fileTable: fileTable, config: config}
}

// NewWriter implements destination.Load.
func (l *Load) NewWriter() destination.RowWriter { return loadWriter{load: l, writer: l.addWriter()} }

func (l *Load) addWriter() *iceberg.Writer {
	writer := l.fileTable.NewCopyWriter()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writers = append(l.writers, writer)
	return writer
}

// forgetWriter reports whether the load still had it.
func (l *Load) forgetWriter(writer *iceberg.Writer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.writers)
	l.writers = slices.DeleteFunc(l.writers, func(other *iceberg.Writer) bool { return other == writer })
	return len(l.writers) < before
}

type loadWriter struct {
	load   *Load
	writer *iceberg.Writer
}

func (w loadWriter) Write(ctx context.Context, r row.Row) error {
	_, _, err := w.writer.Write(ctx, r)
	return err
}

func (w loadWriter) Close() error { return w.writer.Spill() }

func (w loadWriter) Discard(ctx context.Context) {
	if w.load.forgetWriter(w.writer) {
		w.writer.Discard(ctx)
	}
}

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
		l.own = append(l.own, writer.Finished()...)
	}
	l.writers = nil
	return l.checkSaved(ctx)
}

// Segments implements destination.Load.
func (l *Load) Segments(most int) (segments []destination.Segment) {
	var deletes iceberg.Deletes
	if l.draft != nil {
		deletes = l.draft.deletes
	}
	count := min(most, len(l.files))
	for i := range count {
		files := l.files[i*len(l.files)/count : (i+1)*len(l.files)/count]
		segment := destination.Segment{Scan: func(ctx context.Context, visit func(row.Row) error) error {
			return l.fileTable.Reader().ScanFiles(ctx, files, deletes, l.fileTable.Columns, WithoutAddress(visit))
		}}
		for _, file := range files {
			segment.Rows += liveRows(file, deletes)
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
	if l.draft != nil {
		l.draft.index.close()
	}
	if !mayBeCommitted || !l.config.BecomesTable {
		l.fileTable.Discard(ctx, l.own)
	}
}

// Abandon implements destination.Load.
func (l *Load) Abandon(ctx context.Context) {
	l.Release(ctx, false)
	l.fileTable.Discard(ctx, l.saved)
}

// WithoutAddress fits a visitor of rows to a scan that also tells where they are.
func WithoutAddress(visit func(row.Row) error) func(string, uint32, row.Row) error {
	return func(_ string, _ uint32, r row.Row) error { return visit(r) }
}
