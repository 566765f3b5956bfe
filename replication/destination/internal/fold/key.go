package fold

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/staging"
)

const (
	keyBytes  = 16
	intBytes  = 4
	longBytes = 8
)

// keyPacker makes the keys of the row index. Short fixed-width keys stay as they are, so that
// rising keys append to the index; others are hashed, with a hash for which nobody can make a collision.
//
// An int is packed as a long, so that the index outlives a promotion, unless that would make a short key too long.
type keyPacker struct {
	columns []int
	// widens says for each column whether it is an int that is packed as a long. It is nil if none is.
	widens []bool
	// widths is nil for a hashed key.
	widths []int
	// wholeBytes is the length of the cells of a key that is not hashed.
	wholeBytes     int
	cells, widened row.Row
}

func newKeyPacker(table source.Table) keyPacker {
	packer := keyPacker{columns: table.Key}
	var asGiven, asLongs []int
	for _, column := range table.Key {
		columnType := table.Columns[column].Type
		width := columnType.Width()
		asGiven = append(asGiven, width)
		packer.wholeBytes += len(row.Row{}.Append(make([]byte, width)))
		packer.widens = append(packer.widens, columnType.Kind == row.Int)
		if columnType.Kind == row.Int {
			width = longBytes
		}
		asLongs = append(asLongs, width)
	}
	switch {
	case isShort(asLongs):
		packer.widths = asLongs
	case isShort(asGiven):
		packer.widths = asGiven
		packer.widens = nil
	}
	if !slices.Contains(packer.widens, true) {
		packer.widens = nil
	}
	return packer
}

func isShort(widths []int) bool {
	total := 0
	for _, width := range widths {
		total += width
	}
	return total <= keyBytes && !slices.Contains(widths, 0)
}

// packedType describes the values that the key's nth column is packed from.
func (p *keyPacker) packedType(n int, columnType row.Type) string {
	if p.widens != nil && p.widens[n] {
		return string(row.Long)
	}
	return kindsOf(columnType)
}

// kindsOf leaves out what does not change a cell's bytes, such as a name or a precision.
func kindsOf(t row.Type) string {
	kinds := string(t.Kind)
	for _, field := range t.Fields() {
		kinds += "<" + kindsOf(field.Type) + ">"
	}
	return kinds
}

// clone returns a packer for another goroutine.
func (p *keyPacker) clone() keyPacker {
	other := *p
	other.cells = nil
	other.widened = nil
	return other
}

func (p *keyPacker) exists() bool { return len(p.columns) > 0 }

// ofRow packs the key of a whole row.
func (p *keyPacker) ofRow(r row.Row) staging.Key {
	p.cells = p.cells[:0]
	next := 0
	for _, column := range p.columns {
		var cell row.Cell
		for ; next <= column; next++ {
			cell, r = r.Next()
		}
		p.cells = append(p.cells, cell...)
	}
	return p.ofCells(p.cells)
}

// ofCells packs a key from its own cells.
func (p *keyPacker) ofCells(cells row.Row) staging.Key {
	var packed [sha256.Size]byte
	widths := p.widths
	// A NULL makes the cells shorter.
	if widths == nil || len(cells) != p.wholeBytes {
		packed = sha256.Sum256(p.widen(cells))
		widths = nil
	}
	offset := 0
	for _, width := range widths {
		var cell row.Cell
		cell, cells = cells.Next()
		if value := cell.Value(); len(value) < width {
			binary.BigEndian.PutUint64(packed[offset:], intAsLong(value))
		} else {
			copy(packed[offset:offset+width], value)
		}
		offset += width
	}
	return staging.Key{High: binary.BigEndian.Uint64(packed[:]), Low: binary.BigEndian.Uint64(packed[8:])}
}

// widen returns a key's cells with longs for ints. They are valid until the next call.
func (p *keyPacker) widen(cells row.Row) row.Row {
	if p.widens == nil {
		return cells
	}
	p.widened = p.widened[:0]
	for n := 0; len(cells) > 0; n++ {
		var cell row.Cell
		cell, cells = cells.Next()
		if n < len(p.widens) && p.widens[n] && len(cell.Value()) == intBytes {
			var long [longBytes]byte
			binary.BigEndian.PutUint64(long[:], intAsLong(cell.Value()))
			p.widened = p.widened.Append(long[:])
		} else {
			p.widened = append(p.widened, cell...)
		}
	}
	return p.widened
}

func intAsLong(value []byte) uint64 { return uint64(int32(binary.BigEndian.Uint32(value))) }
