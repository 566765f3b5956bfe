package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"serac/iceberg/parquet"
	"serac/iceberg/warehouse"
	"serac/internal/row"
	"serac/internal/task"
)

// The row that a visitor gets is only valid during the call.
type (
	// RowVisitor gets the rows of several files.
	RowVisitor = func(location string, position uint32, r row.Row) error
	// PositionVisitor gets the rows of one file.
	PositionVisitor = func(position int64, r row.Row) error
)

// Reader reads rows from data files, whether a snapshot has them or not.
type Reader struct{ warehouse *warehouse.Warehouse }

// Read calls visit with some columns of a file's rows at the given positions, which must rise.
func (rd Reader) Read(
	ctx context.Context, file File, columns []row.Column, positions iter.Seq[int64], visit PositionVisitor,
) error {
	return readRows(rd.warehouse.ReaderAt(ctx, file.Location()), file, columns, positions, visit)
}

func readRows(
	stored io.ReaderAt, file File, columns []row.Column, positions iter.Seq[int64], visit PositionVisitor,
) error {
	read := func(from io.ReaderAt, to PositionVisitor) error {
		return parquet.Read(from, file.Bytes(), columns, positions, to)
	}
	return watch(stored, file, read, visit)
}

// watch reports a file as damaged if reading it fails, and neither the store nor visit has caused that.
func watch(stored io.ReaderAt, file File, read func(io.ReaderAt, PositionVisitor) error, visit PositionVisitor) error {
	watched := &watchedReader{stored: stored}
	err := read(watched, func(position int64, r row.Row) error {
		if err := visit(position, r); err != nil {
			watched.err = err
		}
		return watched.err
	})
	if watched.err != nil || err == nil {
		return watched.err
	}
	return warehouse.Damaged(file.Location(), err)
}

// watchedReader remembers an error that is not the file's own fault.
type watchedReader struct {
	stored io.ReaderAt
	err    error
}

func (w *watchedReader) ReadAt(into []byte, offset int64) (int, error) {
	n, err := w.stored.ReadAt(into, offset)
	if _, inMemory := w.stored.(*bytes.Reader); !inMemory {
		w.err = cmp.Or(w.err, err)
	}
	return n, err
}

// Scan calls visit with some columns of every row that is not deleted.
func (t *Table) Scan(ctx context.Context, columns []row.Column, visit RowVisitor) error {
	data, deleteFiles, err := t.Files(ctx)
	if err != nil {
		return err
	}
	_, deletes, err := t.Reader().ReadDeletes(ctx, deleteFiles)
	if err != nil {
		return err
	}
	return t.Reader().ScanFiles(ctx, data, deletes, columns, visit)
}

// ScanFiles is Table.Scan for some data files.
func (rd Reader) ScanFiles(
	ctx context.Context, data []File, deletes Deletes, columns []row.Column, visit RowVisitor,
) error {
	return rd.eachContent(ctx, data, func(file File, content io.ReaderAt) error {
		location := file.Location()
		positions := everyRow(file, deletes.byFile[location])
		return readRows(content, file, columns, positions, func(position int64, r row.Row) error {
			return visit(location, uint32(position), r)
		})
	})
}

// ReadDeletes returns the rows that each of some delete files names, and their union.
func (rd Reader) ReadDeletes(ctx context.Context, files []File) (each []Deletes, all Deletes, err error) {
	err = rd.eachContent(ctx, files, func(file File, content io.ReaderAt) error {
		var named Deletes
		err := named.AddFile(ctx, file, content)
		all.Merge(named, nil)
		each = append(each, named)
		return err
	})
	return each, all, err
}

// A file of up to fetchedBytes takes one request, instead of one for each column.
const fetchedBytes = 1 << 20

// eachContent visits the files in their order.
// Small ones, of which partitions make many, are fetched several at a time.
func (rd Reader) eachContent(ctx context.Context, files []File, visit func(File, io.ReaderAt) error) error {
	for some := range slices.Chunk(files, warehouse.ConcurrentRequests) {
		contents := make([]io.ReaderAt, len(some))
		group := task.NewGroup()
		for i, file := range some {
			contents[i] = rd.warehouse.ReaderAt(ctx, file.Location())
			if file.Bytes() <= fetchedBytes {
				group.Go(func() error {
					whole := make([]byte, file.Bytes())
					_, err := contents[i].ReadAt(whole, 0)
					contents[i] = bytes.NewReader(whole)
					return err
				})
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i, file := range some {
			if err := visit(file, contents[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func everyRow(file File, except *roaring.Bitmap) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for position := range file.Rows() {
			if (except == nil || !except.Contains(uint32(position))) && !yield(position) {
				return
			}
		}
	}
}
