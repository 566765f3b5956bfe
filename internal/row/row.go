// Package row defines the packed form in which rows travel from a source, through staging, to Parquet.
package row

import (
	"encoding/binary"
	"math"
)

// Row is a run of cells, one per column. A cell is a four-byte length and that many bytes, in the form
// that its Kind states. The bytes of a struct, list or map are again a Row.
type Row []byte

// Cell is one value of a Row, with its length in front.
type Cell []byte

const (
	headerBytes     = 4
	nullLength      = math.MaxUint32
	unchangedLength = math.MaxUint32 - 1
)

// Next splits off the first cell.
func (r Row) Next() (Cell, Row) {
	end := headerBytes
	if length := binary.LittleEndian.Uint32(r); length < unchangedLength {
		end += int(length)
	}
	return Cell(r[:end]), r[end:]
}

// Cells appends all cells of r to cells.
func (r Row) Cells(cells []Cell) []Cell {
	for len(r) > 0 {
		var cell Cell
		cell, r = r.Next()
		cells = append(cells, cell)
	}
	return cells
}

// Append adds a cell that holds value.
func (r Row) Append(value []byte) Row {
	return append(binary.LittleEndian.AppendUint32(r, uint32(len(value))), value...)
}

// AppendNull adds a NULL.
func (r Row) AppendNull() Row { return binary.LittleEndian.AppendUint32(r, nullLength) }

// AppendUnchanged adds a cell that stands for the value in the row's previous version.
func (r Row) AppendUnchanged() Row { return binary.LittleEndian.AppendUint32(r, unchangedLength) }

// Open starts a cell whose bytes the caller appends. Pass the mark to Close afterwards.
func (r Row) Open() (_ Row, mark int) { return append(r, 0, 0, 0, 0), len(r) }

// Close ends the cell that Open started.
func (r Row) Close(mark int) {
	binary.LittleEndian.PutUint32(r[mark:], uint32(len(r)-mark-headerBytes))
}

// IsNull reports whether the cell is NULL.
func (c Cell) IsNull() bool { return binary.LittleEndian.Uint32(c) == nullLength }

// IsUnchanged reports whether the cell stands for the value in the row's previous version.
func (c Cell) IsUnchanged() bool { return binary.LittleEndian.Uint32(c) == unchangedLength }

// Value returns the cell's bytes without the length.
func (c Cell) Value() []byte { return c[headerBytes:] }
