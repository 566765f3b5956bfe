package parquet

import (
	"encoding/binary"
	"io"
	"iter"

	"github.com/parquet-go/parquet-go"

	"serac/internal/row"
)

// Span has the rows whose value in a column, an Int or a Long, is from Low to High, both included.
type Span struct {
	Column    row.Column
	Low, High int64
}

// Has reports whether a cell of the column is in the span. NULL is not.
func (s Span) Has(cell row.Cell) bool {
	if cell.IsNull() {
		return false
	}
	number := int64(int32(binary.BigEndian.Uint32(cell.Value())))
	if s.Column.Type.Kind == row.Long {
		number = int64(binary.BigEndian.Uint64(cell.Value()))
	}
	return s.Low <= number && number <= s.High
}

// ReadSpan is Read for the rows in a span, but for those to skip. It passes over row groups by their bounds, and reads
// the other columns only where the span's column has matched.
func ReadSpan(
	in io.ReaderAt,
	size int64,
	columns []row.Column,
	span Span,
	skips func(position int64) bool,
	visit func(position int64, r row.Row) error,
) error {
	file, err := open(in, size)
	if err != nil {
		return err
	}
	leaf := -1
	for _, stored := range file.Root().Columns() {
		if stored.ID() == span.Column.FieldID {
			leaf = stored.Index()
		}
	}
	var start int64
	for _, group := range file.RowGroups() {
		end := start + group.NumRows()
		if leaf < 0 || span.mayMeet(group.ColumnChunks()[leaf]) {
			if err := span.read(file, between(start, end, skips), columns, visit); err != nil {
				return err
			}
		}
		start = end
	}
	return nil
}

func (s Span) mayMeet(chunk parquet.ColumnChunk) bool {
	low, high, isKnown := chunk.(*parquet.FileColumnChunk).Bounds()
	return !isKnown || integer(low) <= s.High && s.Low <= integer(high)
}

func (s Span) read(
	file *parquet.File, candidates iter.Seq[int64], columns []row.Column, visit func(int64, row.Row) error,
) error {
	var searchErr error
	matches := func(yield func(int64) bool) {
		searchErr = readFile(file, []row.Column{s.Column}, candidates, func(position int64, r row.Row) error {
			if s.Has(row.Cell(r)) && !yield(position) {
				return io.EOF // the outer read has failed, and has the error
			}
			return nil
		})
	}
	if err := readFile(file, columns, matches, visit); err != nil {
		return err
	}
	return searchErr
}

func between(start, end int64, skips func(int64) bool) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for position := start; position < end; position++ {
			if !skips(position) && !yield(position) {
				return
			}
		}
	}
}
