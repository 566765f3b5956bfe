package destinationtest

import (
	"encoding/binary"

	"serac/internal/row"
	"serac/replication/source"
)

// columns are those of every table. The key is in the middle, so that no destination can take it for the first.
var columns = []row.Column{
	{Name: "a", Type: row.Type{Kind: row.String}},
	{Name: "id", Type: row.Type{Kind: row.Int}},
	{Name: "b", Type: row.Type{Kind: row.String}},
}

// The shapes that a table is opened in. They lack their columns.
var (
	keyed        = source.Table{Identity: source.Identity{Key: []int{1}}}
	partial      = source.Table{Identity: keyed.Identity, Partial: true}
	keyless      = source.Table{}
	whole        = source.Table{Identity: source.Identity{Key: []int{0, 1, 2}, Whole: true}}
	partialWhole = source.Table{Identity: whole.Identity, Partial: true}
)

// record is a row. Its strings may be null or unchanged.
type record struct {
	ID   uint32
	A, B string
}

const (
	null      = "(null)"
	unchanged = "(unchanged)"
)

func appendText(r row.Row, value string) row.Row {
	switch value {
	case null:
		return r.AppendNull()
	case unchanged:
		return r.AppendUnchanged()
	default:
		return r.Append([]byte(value))
	}
}

func textOf(cell row.Cell) string {
	switch {
	case cell.IsNull():
		return null
	case cell.IsUnchanged():
		return unchanged
	default:
		return string(cell.Value())
	}
}

func keyOf(id uint32) row.Row { return row.Row{}.Append(binary.BigEndian.AppendUint32(nil, id)) }

func idOf(cell row.Cell) uint32 { return binary.BigEndian.Uint32(cell.Value()) }

func (r record) pack() row.Row { return appendText(append(appendText(nil, r.A), keyOf(r.ID)...), r.B) }

func unpack(r row.Row) record {
	cells := r.Cells(nil)
	return record{idOf(cells[1]), textOf(cells[0]), textOf(cells[2])}
}

func insert(id uint32, a, b string) source.Change {
	return source.Change{Operation: source.Insert, New: record{id, a, b}.pack()}
}

func update(id uint32, a, b string) source.Change {
	return source.Change{Operation: source.Update, New: record{id, a, b}.pack()}
}

// move is an update that names its old key.
func move(from, to uint32, a, b string) source.Change {
	return source.Change{Operation: source.Update, OldKey: keyOf(from), New: record{to, a, b}.pack()}
}

func remove(id uint32) source.Change {
	return source.Change{Operation: source.Delete, OldKey: keyOf(id)}
}

func updateWhole(from, to record) source.Change {
	return source.Change{Operation: source.Update, OldKey: from.pack(), New: to.pack()}
}

func removeWhole(r record) source.Change {
	return source.Change{Operation: source.Delete, OldKey: r.pack()}
}

var truncate = source.Change{Operation: source.Truncate}
