package parquet

import (
	"fmt"
	"io"
	"iter"

	"github.com/parquet-go/parquet-go"

	"serac/internal/row"
)

// readBufferBytes is large because each read may be a request to an object store.
const readBufferBytes = 1 << 20

// Read calls visit with the given columns of the rows at the given positions, which must rise. Columns and the
// fields of structs are matched by field id, and one that the file lacks is NULL.
// The row is only valid during the call.
func Read(
	in io.ReaderAt,
	size int64,
	columns []row.Column,
	positions iter.Seq[int64],
	visit func(position int64, r row.Row) error,
) error {
	file, err := open(in, size)
	if err != nil {
		return err
	}
	return readFile(file, columns, positions, visit)
}

func open(in io.ReaderAt, size int64) (*parquet.File, error) {
	return parquet.OpenFile(in, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.SkipMagicBytes(true), parquet.ReadBufferSize(readBufferBytes))
}

func readFile(
	file *parquet.File, columns []row.Column, positions iter.Seq[int64], visit func(int64, row.Row) error,
) error {
	assemblers, err := matchFields(file.Root(), columns)
	if err != nil {
		return err
	}
	var cursors []*cursor
	for _, a := range assemblers {
		cursors = append(cursors, a.cursors...)
	}
	defer func() {
		for _, c := range cursors {
			c.closeChunk()
		}
	}()
	var cells row.Row
	var groupStart, groupEnd int64
	nextGroup := 0
	for position := range positions {
		for ; position >= groupEnd; nextGroup++ {
			if nextGroup == len(file.RowGroups()) {
				return fmt.Errorf("the file has no row %d", position)
			}
			for _, c := range cursors {
				c.openChunk(file, nextGroup)
			}
			groupStart = groupEnd
			groupEnd += file.RowGroups()[nextGroup].NumRows()
		}
		cells = cells[:0]
		for i := range assemblers {
			cells, err = assemblers[i].appendRow(cells, position-groupStart)
			if err != nil {
				return fmt.Errorf("column %q: %w", columns[i].Name, err)
			}
		}
		if err := visit(position, cells); err != nil {
			return err
		}
	}
	return nil
}
