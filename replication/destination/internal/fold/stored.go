package fold

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sort"

	"serac/iceberg"
	"serac/internal/row"
	"serac/staging"
)

// incomplete is a version with unchanged values that only the stored row at an address has.
type incomplete struct {
	version version
	address staging.RowAddress
}

// locationReader visits some columns of the stored rows that some versions need, once each and in their order.
type locationReader func(columns []row.Column, visit func(position int64, stored row.Row) error) error

// readStored sorts some versions by their stored rows, and calls use for those of each file.
func (b *Batch) readStored(
	ctx context.Context, waiting []incomplete, use func(locationReader, []incomplete) error,
) error {
	if len(waiting) == 0 {
		return nil
	}
	slices.SortFunc(waiting, func(x, y incomplete) int {
		return cmp.Or(
			cmp.Compare(x.address.File, y.address.File),
			cmp.Compare(x.address.Row, y.address.Row),
			cmp.Compare(x.version, y.version),
		)
	})
	read, err := b.newReader(ctx, waiting)
	if err != nil {
		return err
	}
	for len(waiting) > 0 {
		file := waiting[0].address.File
		count := sort.Search(len(waiting), func(i int) bool { return waiting[i].address.File > file })
		inFile := waiting[:count]
		waiting = waiting[count:]
		readFile := func(columns []row.Column, visit func(int64, row.Row) error) error {
			return read(ctx, b.index.File(file), columns, distinctPositions(inFile), visit)
		}
		if err := use(readFile, inFile); err != nil {
			return err
		}
	}
	return nil
}

// newReader returns a Reader for the rows of the batch and of its base.
func (b *Batch) newReader(ctx context.Context, waiting []incomplete) (Reader, error) {
	// The open file cannot be read, but completing it early costs a small file.
	isInOpenFile := func(w incomplete) bool { return b.index.File(w.address.File) == b.writer.OpenFile() }
	if slices.ContainsFunc(waiting, isInOpenFile) {
		if err := b.Spill(); err != nil {
			return nil, err
		}
	}
	readBase, err := b.base.NewReader(ctx)
	if err != nil {
		return nil, err
	}
	readFiles := NewFileReader(b.fileTable, slices.Concat(b.files, b.writer.Finished()), readBase)
	return func(
		ctx context.Context, location string, columns []row.Column, positions iter.Seq[int64], visit func(
			int64, row.Row,
		) error,
	) error {
		if b.writer.Holds(location) {
			return b.writer.ReadHeld(ctx, columns, positions, visit)
		}
		return readFiles(ctx, location, columns, positions, visit)
	}, nil
}

// NewFileReader returns a Reader for some files of a table. It leaves other locations to a fallback, which may be nil.
func NewFileReader(table *iceberg.Table, files []iceberg.File, fallback Reader) Reader {
	byLocation := map[string]iceberg.File{}
	for _, file := range files {
		byLocation[file.Location()] = file
	}
	return func(
		ctx context.Context, location string, columns []row.Column, positions iter.Seq[int64], visit func(
			int64, row.Row,
		) error,
	) error {
		if file, known := byLocation[location]; known {
			return table.Reader().Read(ctx, file, columns, positions, visit)
		}
		if fallback == nil {
			return fmt.Errorf("the row index names %s, which the table does not have", location)
		}
		return fallback(ctx, location, columns, positions, visit)
	}
}

func distinctPositions(waiting []incomplete) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for i, w := range waiting {
			isRepeat := i > 0 && w.address == waiting[i-1].address
			if !isRepeat && !yield(int64(w.address.Row)) {
				return
			}
		}
	}
}

// addUnchanged adds the numbers of the unchanged cells to a sorted set.
func addUnchanged(numbers []int, cells []row.Cell) []int {
	for number, cell := range cells {
		if !cell.IsUnchanged() {
			continue
		}
		if at, found := slices.BinarySearch(numbers, number); !found {
			numbers = slices.Insert(numbers, at, number)
		}
	}
	return numbers
}
