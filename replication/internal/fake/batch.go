package fake

import (
	"bytes"
	"context"
	"slices"

	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/source"
)

// batch has all rows of a table in memory, and plays each change in the plainest way.
type batch struct {
	shape   source.Table
	rows    []row.Row
	changed bool
	// truncated is set once the batch has had a Truncate.
	truncated bool
	// inherited counts the first rows, which are left of the version that the batch was opened on.
	inherited int
}

func (b *batch) SetShape(shape source.Table) error {
	b.shape = shape
	return nil
}

func (*batch) MemoryBytes() int64 { return 0 }

func (*batch) Spill() error { return nil }

func (b *batch) keyOf(r row.Row) (key row.Row) {
	cells := r.Cells(nil)
	for _, number := range b.shape.Key {
		key = append(key, cells[number]...)
	}
	return key
}

// take removes a row that has a key, and returns it or nil.
func (b *batch) take(key row.Row) (row.Row, error) {
	hasKey := func(r row.Row) bool { return bytes.Equal(b.keyOf(r), key) }
	at := slices.IndexFunc(b.rows, hasKey)
	if at < 0 {
		return nil, nil
	}
	taken := b.removeAt(at)
	if !b.shape.Whole && slices.ContainsFunc(b.rows, hasKey) {
		return nil, destination.ErrDuplicateKey
	}
	return taken, nil
}

func (b *batch) removeAt(at int) row.Row {
	removed := b.rows[at]
	b.rows = slices.Delete(b.rows, at, at+1)
	b.changed = true
	if at < b.inherited {
		b.inherited--
	}
	return removed
}

func (b *batch) truncate() {
	b.rows = nil
	b.inherited = 0
	b.truncated = true
	b.changed = true
}

// takeOld is take for the row that an update or delete names.
func (b *batch) takeOld(change source.Change) (row.Row, error) {
	if len(change.OldKey) > 0 {
		return b.take(change.OldKey)
	}
	return b.take(b.keyOf(change.New))
}

func (b *batch) put(r row.Row) error {
	if len(b.shape.Key) > 0 && !b.shape.Whole {
		replaced, err := b.take(b.keyOf(r))
		if err != nil || replaced != nil && !b.shape.Partial {
			return destination.ErrDuplicateKey
		}
	}
	b.rows = append(b.rows, r)
	b.changed = true
	return nil
}

// fill returns a copy of a row, with its unchanged values from an older one. Without that they are NULL.
func fill(r, old row.Row) (filled row.Row) {
	for number, cell := range r.Cells(nil) {
		switch {
		case !cell.IsUnchanged():
			filled = append(filled, cell...)
		case old == nil:
			filled = filled.AppendNull()
		default:
			filled = append(filled, old.Cells(nil)[number]...)
		}
	}
	return filled
}

func (b *batch) apply(changes []source.Change) (missed destination.Missed, _ error) {
	for _, change := range changes {
		if err := b.play(change, &missed); err != nil {
			return missed, err
		}
	}
	return missed, nil
}

func (b *batch) play(change source.Change, missed *destination.Missed) error {
	switch change.Operation {
	case source.Truncate:
		b.truncate()
		return nil
	case source.Insert:
		return b.put(slices.Clone(change.New))
	}
	switch old, err := b.takeOld(change); {
	case err != nil:
		return err
	case old != nil && change.Operation == source.Update:
		return b.put(fill(change.New, old))
	case old != nil:
	case !b.shape.Partial:
		return destination.ErrMissingRow
	case change.Operation == source.Update:
		missed.Updates++
	default:
		missed.Deletes++
	}
	return nil
}

func (b *batch) Complete(_ context.Context, changes []source.Change, visit func(int, row.Row) error) error {
	trial := batch{shape: b.shape, rows: slices.Clone(b.rows)}
	trial.shape.Partial = true
	for number, change := range changes {
		if change.Operation == source.Update && slices.ContainsFunc(change.New.Cells(nil), row.Cell.IsUnchanged) {
			old, err := trial.takeOld(change)
			if err != nil {
				return err
			}
			change = source.Change{Operation: source.Insert, New: fill(change.New, old)}
			if err := visit(number, change.New); err != nil {
				return err
			}
		}
		if err := trial.play(change, &destination.Missed{}); err != nil {
			return err
		}
	}
	return nil
}
