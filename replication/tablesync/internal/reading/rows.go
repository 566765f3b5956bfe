package reading

import (
	"serac/internal/row"
	"serac/replication/source"
)

// WholeRows joins each row with the adjustments that a reader emits after it. Flush must follow the last change.
type WholeRows struct {
	// Visit gets an Insert's row, and the rows of its Adjusted changes as cells. Both are only valid during the call.
	Visit func(r, adjusted row.Row) error

	has           bool
	row, adjusted row.Row
}

// Emit takes the next change.
func (w *WholeRows) Emit(change source.Change) error {
	if change.Operation == source.Adjusted {
		w.adjusted = w.adjusted.Append(change.New)
		return nil
	}
	err := w.Flush()
	w.has = true
	w.row = append(w.row[:0], change.New...)
	return err
}

// Flush visits the last row.
func (w *WholeRows) Flush() error {
	if !w.has {
		return nil
	}
	w.has = false
	err := w.Visit(w.row, w.adjusted)
	w.adjusted = w.adjusted[:0]
	return err
}
