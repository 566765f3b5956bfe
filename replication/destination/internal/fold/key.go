package fold

import (
	"crypto/sha256"
	"encoding/binary"

	"serac/internal/row"
	"serac/replication/source"
	"serac/staging"
)

const keyBytes = 16

// keyPacker makes the keys of the row index. Short fixed-width keys stay as they are, so that
// rising keys append to the index; others are hashed, with a hash for which nobody can make a collision.
type keyPacker struct {
	columns []int
	// widths is nil for a hashed key.
	widths []int
	// wholeBytes is the length of the cells of a key that is not hashed.
	wholeBytes int
	cells      row.Row
}

func newKeyPacker(table source.Table) keyPacker {
	packer := keyPacker{columns: table.Key}
	total := 0
	for _, column := range table.Key {
		width := table.Columns[column].Type.Width()
		if total += width; width == 0 || total > keyBytes {
			return keyPacker{columns: table.Key}
		}
		packer.widths = append(packer.widths, width)
		packer.wholeBytes += len(row.Row{}.Append(make([]byte, width)))
	}
	return packer
}

// clone returns a packer for another goroutine.
func (p *keyPacker) clone() keyPacker {
	other := *p
	other.cells = nil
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
		packed = sha256.Sum256(cells)
		widths = nil
	}
	offset := 0
	for _, width := range widths {
		var cell row.Cell
		cell, cells = cells.Next()
		copy(packed[offset:offset+width], cell.Value())
		offset += width
	}
	return staging.Key{High: binary.BigEndian.Uint64(packed[:]), Low: binary.BigEndian.Uint64(packed[8:])}
}
