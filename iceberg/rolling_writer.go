package iceberg

import (
	"context"
	"math"
	"sync/atomic"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"serac/iceberg/internal/metafile"
	"serac/iceberg/layout"
	"serac/iceberg/parquet"
	"serac/iceberg/schema"
	"serac/iceberg/warehouse"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/internal/task"
)

const (
	// dataBoundBytes keeps manifests small, yet tells apart keys with a long common prefix.
	dataBoundBytes = 64
	// A file that holds less than backgroundBytes is completed while the next is written, which hides the store's
	// latency.
	backgroundBytes = 8 << 20
)

// rollingWriter writes rows into one file after another, each within a partition.
type rollingWriter struct {
	table      *Table
	content    spec.ManifestEntryContent
	columns    []row.Column
	boundBytes int
	fileBytes  int64
	partition  *layout.Partition
	// prefix starts the names of the files.
	prefix string
	// order is nil unless the rows come sorted.
	order *table.SortOrder

	open *openFile
	// ended are in the order of their rows. They are complete once completing has been waited for.
	ended      []*File
	completing task.Group
	// failure is the first error in completing a file.
	failure atomic.Pointer[error]
}

// openFile is a file that is being written.
type openFile struct {
	location string
	upload   *warehouse.Upload
	parquet  *parquet.Writer
}

// newRollingWriter starts in the only partition of an unpartitioned table. For any other table, call roll first.
func newRollingWriter(t *Table, content spec.ManifestEntryContent) *rollingWriter {
	w := &rollingWriter{
		table: t, content: content, columns: t.Columns,
		boundBytes: dataBoundBytes, fileBytes: t.Settings().TargetFileBytes(),
		partition: layout.NewPartition(new(t.Metadata.PartitionSpec()), nil), completing: task.NewGroup(),
	}
	if content == spec.EntryContentPosDeletes {
		w.columns = deleteColumns
		// Readers find the deletes of a data file by the bounds of file_path, so those are never cut.
		w.boundBytes = math.MaxInt
		w.fileBytes = targetFileBytes.fallback
	}
	w.completing.SetLimit(warehouse.ConcurrentRequests)
	return w
}

func (w *rollingWriter) write(ctx context.Context, r row.Row) (_ RowAddress, err error) {
	if w.open == nil {
		if err := w.create(ctx); err != nil {
			return RowAddress{}, err
		}
	}
	address := RowAddress{w.open.location, uint32(w.open.parquet.Rows())}
	if err := w.open.parquet.Write(r); err != nil {
		return RowAddress{}, warehouse.WriteFailure(address.Location, err)
	}
	if w.open.parquet.Full(w.fileBytes) {
		_, err = w.flush()
	}
	return address, err
}

func (w *rollingWriter) create(ctx context.Context) error {
	suffix := ".parquet"
	if w.content == spec.EntryContentPosDeletes {
		suffix = "-deletes.parquet"
	}
	location := metafile.NewLocation(w.table.Metadata, "data", w.prefix, suffix)
	upload, err := w.table.Warehouse.Create(ctx, location)
	if err != nil {
		return err
	}
	w.open = &openFile{location, upload, parquet.NewWriter(upload, schema.WithFieldNames(w.columns), w.boundBytes)}
	return nil
}

func (w *rollingWriter) memoryBytes() int64 {
	switch {
	case w.open == nil:
		return 0
	case w.open.parquet.Bytes() > 0 && w.table.Warehouse.Dir() == "":
		return w.open.parquet.MemoryBytes() + warehouse.UploadBytes
	default:
		return w.open.parquet.MemoryBytes()
	}
}

// roll ends the open file, and puts the next rows into a partition.
func (w *rollingWriter) roll(next *layout.Partition) error {
	if w.open != nil {
		isLarge := w.memoryBytes() >= backgroundBytes
		open := w.open
		file := &File{partition: w.partition, order: w.order}
		w.open = nil
		w.ended = append(w.ended, file)
		w.completing.Go(func() error {
			err := w.complete(open, file)
			if err != nil {
				w.failure.CompareAndSwap(nil, &err)
			}
			return err
		})
		if isLarge {
			_ = w.completing.Wait() // the error is also in w.failure
		}
	}
	w.partition = next
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (w *rollingWriter) complete(open *openFile, file *File) (err error) {
	defer pgerror.Recover(&err)
	metrics, err := open.parquet.Close()
	if err != nil {
		open.upload.Abandon()
		return warehouse.WriteFailure(open.location, err)
	}
	if err := open.upload.Close(); err != nil {
		return err
	}
	return file.describe(w.content, open.location, metrics)
}

// finished waits for the files that have ended, and returns those that are complete.
func (w *rollingWriter) finished() (files []File, err error) {
	err = w.completing.Wait()
	for _, file := range w.ended {
		if file.entry != nil {
			files = append(files, *file)
		}
	}
	return files, err
}

// flush completes the open file, and returns all so far.
func (w *rollingWriter) flush() ([]File, error) {
	if err := w.roll(w.partition); err != nil {
		return nil, err
	}
	return w.finished()
}

// discard deletes all that was written. The writer must not be used again.
func (w *rollingWriter) discard(ctx context.Context) {
	if w.open != nil {
		w.open.upload.Abandon()
	}
	files, _ := w.finished() // files that failed need no deleting
	w.table.Discard(ctx, files)
}
