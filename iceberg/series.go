package iceberg

import (
	"context"
	"math"
	"sync/atomic"

	"serac/internal/task"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"serac/iceberg/parquet"
	"serac/internal/pgerror"
	"serac/internal/row"
)

const (
	// dataBoundBytes keeps manifests small, yet tells apart keys with a long common prefix.
	dataBoundBytes = 64
	// A file that holds less than asideBytes is completed while the next is written, which hides the store's latency.
	asideBytes = 8 << 20
)

// series writes rows into one file after another, each within a partition.
type series struct {
	table      *Table
	content    spec.ManifestEntryContent
	columns    []row.Column
	boundBytes int
	fileBytes  int64
	partition  *partition
	// order is set if the rows come in it.
	order *table.SortOrder

	open *newFile
	// ended are in the order of their rows. They are complete once completing has been waited for.
	ended      []*File
	completing task.Group
	failure    atomic.Pointer[error]
}

// newFile is one that is being written.
type newFile struct {
	location string
	upload   *upload
	parquet  *parquet.Writer
}

// newSeries starts in the only partition of a table that has no others.
func (t *Table) newSeries(content spec.ManifestEntryContent) *series {
	s := &series{table: t, content: content, columns: t.Columns, boundBytes: dataBoundBytes, fileBytes: t.tuned(targetFileBytes)}
	if s.partition = newPartition(new(t.metadata.PartitionSpec()), nil); content == spec.EntryContentPosDeletes {
		// Readers find the deletes of a data file by the bounds of file_path, so those are never cut.
		s.columns, s.boundBytes, s.fileBytes = deleteColumns, math.MaxInt, targetFileBytes.initial
	}
	s.completing = task.NewGroup()
	s.completing.SetLimit(concurrentRequests)
	return s
}

func (s *series) write(ctx context.Context, r row.Row) (_ Place, err error) {
	if s.open == nil {
		if err := s.create(ctx); err != nil {
			return Place{}, err
		}
	}
	place := Place{s.open.location, uint32(s.open.parquet.Rows())}
	if err := s.open.parquet.Write(r); err != nil {
		return Place{}, writeFailure(place.Location, err)
	}
	if s.open.parquet.Full(s.fileBytes) {
		_, err = s.flush()
	}
	return place, err
}

func (s *series) create(ctx context.Context) error {
	suffix := ".parquet"
	if s.content == spec.EntryContentPosDeletes {
		suffix = "-deletes.parquet"
	}
	location := s.table.newLocation("data", "", suffix)
	upload, err := s.table.warehouse.create(ctx, location)
	if err == nil {
		s.open = &newFile{location, upload, parquet.NewWriter(upload, withFieldNames(s.columns), s.boundBytes)}
	}
	return err
}

func (s *series) memoryBytes() int64 {
	switch {
	case s.open == nil:
		return 0
	case s.open.parquet.Bytes() > 0 && s.table.warehouse.dir == "":
		return s.open.parquet.MemoryBytes() + (concurrentParts+1)*partBytes
	default:
		return s.open.parquet.MemoryBytes()
	}
}

// turnTo ends the open file, and puts the next rows into a partition.
func (s *series) turnTo(next *partition) error {
	if s.open != nil {
		isLarge, open, file := s.memoryBytes() >= asideBytes, s.open, &File{partition: s.partition, order: s.order}
		s.open, s.ended = nil, append(s.ended, file)
		s.completing.Go(func() error {
			err := s.complete(open, file)
			if err != nil {
				s.failure.CompareAndSwap(nil, &err)
			}
			return err
		})
		if isLarge {
			_ = s.completing.Wait() // failure has it
		}
	}
	s.partition = next
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (s *series) complete(open *newFile, file *File) (err error) {
	defer pgerror.Recover(&err)
	metrics, err := open.parquet.Close()
	if err != nil {
		open.upload.abandon()
		return writeFailure(open.location, err)
	}
	if err := open.upload.Close(); err != nil {
		return err
	}
	entry, err := spec.NewDataFileBuilder(*file.partition.spec, s.content, open.location, spec.ParquetFile,
		file.partition.byFieldID(), nil, nil, metrics.Rows, metrics.Bytes)
	if err != nil {
		return err
	}
	entry.ColumnSizes(metrics.ColumnBytes).ValueCounts(metrics.Values).NullValueCounts(metrics.Nulls).NaNValueCounts(metrics.NaNs).
		LowerBoundValues(metrics.Lower).UpperBoundValues(metrics.Upper).SplitOffsets(metrics.RowGroupOffsets)
	if file.order != nil {
		entry.SortOrderID(file.order.OrderID())
	}
	file.entry = entry.Build()
	return nil
}

// finished waits for the files that have ended, and returns those that are complete.
func (s *series) finished() (files []File, err error) {
	err = s.completing.Wait()
	for _, file := range s.ended {
		if file.entry != nil {
			files = append(files, *file)
		}
	}
	return files, err
}

// flush completes the open file, and returns all so far.
func (s *series) flush() ([]File, error) {
	if err := s.turnTo(s.partition); err != nil {
		return nil, err
	}
	return s.finished()
}

// discard deletes all that was written. The series must not be used again.
func (s *series) discard(ctx context.Context) {
	if s.open != nil {
		s.open.upload.abandon()
	}
	files, _ := s.finished() // the caller has its own error, or none to give
	s.table.Discard(ctx, files)
}
