package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"serac/internal/task"

	"github.com/RoaringBitmap/roaring/v2"

	"serac/iceberg/parquet"
	"serac/internal/row"
)

// Read calls visit with some columns of a file's rows at the given positions, which must rise. The row is
// only valid during the call.
func (t *Table) Read(ctx context.Context, file File, columns []row.Column, positions iter.Seq[int64], visit func(position int64, r row.Row) error) error {
	return readRows(t.warehouse.readerAt(ctx, file.Location()), file, columns, positions, visit)
}

func readRows(stored io.ReaderAt, file File, columns []row.Column, positions iter.Seq[int64], visit func(position int64, r row.Row) error) error {
	// A failure that is neither the store's nor the caller's is the file's own.
	var other error
	err := parquet.Read(readerAtFunc(func(into []byte, offset int64) (int, error) {
		n, err := stored.ReadAt(into, offset)
		if _, fetched := stored.(*bytes.Reader); !fetched {
			other = cmp.Or(other, err)
		}
		return n, err
	}), file.entry.FileSizeBytes(), columns, positions, func(position int64, r row.Row) error {
		if err := visit(position, r); err != nil {
			other = err
		}
		return other
	})
	if err != nil && other == nil {
		return damaged(file.Location(), err)
	}
	return other
}

// Scan calls visit with some columns of every row that is not deleted.
func (t *Table) Scan(ctx context.Context, columns []row.Column, visit func(location string, position uint32, r row.Row) error) error {
	data, deleteFiles, err := t.Files(ctx)
	if err != nil {
		return err
	}
	_, deletes, err := t.readDeletes(ctx, deleteFiles)
	if err != nil {
		return err
	}
	return t.ScanFiles(ctx, data, deletes, columns, visit)
}

// ScanFiles is Scan for files that need not be in a snapshot.
func (t *Table) ScanFiles(ctx context.Context, data []File, deletes Deletes, columns []row.Column, visit func(location string, position uint32, r row.Row) error) error {
	return t.eachContent(ctx, data, func(file File, content io.ReaderAt) error {
		location := file.Location()
		return readRows(content, file, columns, everyRow(file, deletes.byFile[location]), func(position int64, r row.Row) error {
			return visit(location, uint32(position), r)
		})
	})
}

// A file of up to fetchedBytes takes one request, instead of one for each column.
const fetchedBytes = 1 << 20

// eachContent visits the files in their order. Small ones, of which partitions make many, are fetched several at a time.
func (t *Table) eachContent(ctx context.Context, files []File, visit func(File, io.ReaderAt) error) error {
	for some := range slices.Chunk(files, concurrentRequests) {
		contents := make([]io.ReaderAt, len(some))
		group := task.NewGroup()
		for i, file := range some {
			if contents[i] = t.warehouse.readerAt(ctx, file.Location()); file.Bytes() <= fetchedBytes {
				group.Go(func() error {
					whole := make([]byte, file.Bytes())
					_, err := contents[i].ReadAt(whole, 0)
					contents[i] = bytes.NewReader(whole)
					return err
				})
			}
		}
		err := group.Wait()
		for i := 0; i < len(some) && err == nil; i++ {
			err = visit(some[i], contents[i])
		}
		if err != nil {
			return err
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
