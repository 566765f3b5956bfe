package changelog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/source"
)

// sequenceProperty has the last _sequence that was given out. A log lacks it before its first commit.
const sequenceProperty = "serac.last-sequence"

// lastSequence reads sequenceProperty.
func lastSequence(log *iceberg.Table) (last int64, started bool, err error) {
	text := log.Property(sequenceProperty)
	if text == "" {
		return 0, false, nil
	}
	if last, err = strconv.ParseInt(text, 10, 64); err != nil {
		return 0, false, fmt.Errorf("property %s of table %q: %w", sequenceProperty, log.Name, err)
	}
	return last, true, nil
}

// Stamp has the cells of _transaction, _position and _commit_time.
type Stamp row.Row

// AppendStamp encodes a transaction. A copy or a repair counts as one without an id.
func AppendStamp(to Stamp, t source.Transaction) Stamp {
	r := row.Row(to)
	if t.ID == "" {
		r = r.AppendNull()
	} else {
		r = r.Append([]byte(t.ID))
	}
	return Stamp(appendLong(r.Append([]byte(t.At)), t.Committed.UnixMicro()))
}

func appendLong(to row.Row, value int64) row.Row {
	var encoded [8]byte
	binary.BigEndian.PutUint64(encoded[:], uint64(value))
	return to.Append(encoded[:])
}

// Entry is what the log has to know of a change, beyond what the replica does.
type Entry struct {
	Stamp Stamp
	// IsCopy is set for a row of a copy.
	IsCopy bool
	// Lost has a cell for each column that the replica has lost. It may be empty if all are NULL.
	Lost row.Row
}

var (
	operationCells = [...]row.Row{
		source.Insert:   textCell("insert"),
		source.Update:   textCell("update"),
		source.Delete:   textCell("delete"),
		source.Truncate: textCell("truncate"),
	}
	copyCell = textCell("copy")
)

func textCell(text string) row.Row { return row.Row{}.Append([]byte(text)) }

// Encoder makes the rows of a log. Each goroutine needs its own.
type Encoder struct {
	// columns are the replica's, and lost counts the log's that it no longer has.
	columns []row.Column
	lost    int

	row   row.Row
	cells []row.Cell
}

// NewEncoder returns one for a log whose first columns, of some number, are its replica's.
func NewEncoder(log *iceberg.Table, columns int) *Encoder {
	return &Encoder{columns: log.Columns[:columns], lost: len(log.Columns) - columns - len(ownColumns)}
}

// Clone returns one for another goroutine.
func (e *Encoder) Clone() *Encoder { return &Encoder{columns: e.columns, lost: e.lost} }

// Lost puts some cells, given by the numbers of the log's columns, into the form of Entry.Lost.
func (e *Encoder) Lost(cells map[int]row.Cell) (lost row.Row) {
	for number := len(e.columns); number < len(e.columns)+e.lost; number++ {
		if cell := cells[number]; cell != nil && !cell.IsUnchanged() {
			lost = append(lost, cell...)
		} else {
			lost = lost.AppendNull()
		}
	}
	return lost
}

// Encode returns a row that is valid until the next call. The change has the replica's columns, none of them marked
// unchanged, and key has the numbers of those in its OldKey.
func (e *Encoder) Encode(sequence int64, change source.Change, key []int, entry Entry) (row.Row, error) {
	r := e.row[:0]
	operation := operationCells[change.Operation]
	if change.Operation == source.Insert && entry.IsCopy {
		operation = copyCell
	}
	if len(change.New) > 0 {
		r = append(r, change.New...)
	} else {
		r = e.appendKey(r, change.OldKey, key)
	}
	r = append(r, entry.Lost...)
	for i := 0; i < e.lost && len(entry.Lost) == 0; i++ {
		r = r.AppendNull()
	}
	r = append(appendLong(append(r, operation...), sequence), entry.Stamp...)
	if change.Operation != source.Update || !e.changesKey(change, key) {
		e.row = r.AppendNull()
		return e.row, nil
	}
	object, err := e.appendKey(nil, change.OldKey, key).JSON(e.columns, key)
	e.row = r.Append(object)
	return e.row, err
}

// appendKey appends a whole row that is NULL outside the key.
func (e *Encoder) appendKey(to, cells row.Row, key []int) row.Row {
	for number := range e.columns {
		if len(cells) == 0 || key[0] != number {
			to = to.AppendNull()
			continue
		}
		var cell row.Cell
		cell, cells = cells.Next()
		to = append(to, cell...)
		key = key[1:]
	}
	return to
}

func (e *Encoder) changesKey(update source.Change, key []int) bool {
	old := update.OldKey
	if len(old) == 0 {
		return false
	}
	e.cells = update.New.Cells(e.cells[:0])
	return slices.ContainsFunc(key, func(number int) bool {
		var cell row.Cell
		cell, old = old.Next()
		return !bytes.Equal(cell, e.cells[number])
	})
}
