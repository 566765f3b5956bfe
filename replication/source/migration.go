package source

import (
	"bytes"
	"maps"
	"slices"

	"serac/internal/row"
)

// Migration is all that has happened to a Migrated table's rows beside the stream, before the review's position. It is
// stored in the catalog as JSON, and names columns by their IDs.
//
// The stream gives the changes from before it as if it had been made already: with the defaults, and the new labels.
type Migration struct {
	// Defaults has the cell that all older rows show in a new column.
	Defaults map[int]row.Cell `json:"defaults,omitempty"`
	// Labels has, for a column of strings or of lists of them, the new text of each that was renamed.
	Labels map[int]map[string]string `json:"labels,omitempty"`
	// Emptied regions have no rows at the review's position.
	Emptied []Region `json:"emptied,omitempty"`
	// Refilled regions may have any rows then.
	Refilled []Region `json:"refilled,omitempty"`
	// NotNull has the columns in which a NULL may stand for a value of any region, as for a date that does not exist.
	// The regions only account for the rows of a replica that has no such NULL.
	NotNull []int `json:"not_null,omitempty"`
}

// Columns returns the IDs of those whose values it changes.
func (m Migration) Columns() []int {
	return slices.Concat(slices.Sorted(maps.Keys(m.Defaults)), slices.Sorted(maps.Keys(m.Labels)))
}

// Region has the rows that meet all of some conditions, as a partition does.
type Region []Condition

// Condition holds if a column has one of some values or, if there are none, a value in a range.
type Condition struct {
	Column int `json:"column"`
	// In may have NULL. Values are equal if their bytes are.
	In []row.Cell `json:"in,omitempty"`
	// From is included, and To is not. Either is nil for no limit. NULL is in no range. Only the kinds Int, Long,
	// Decimal, Date, Time, Timestamp, Timestamptz and UUID have ranges.
	From row.Cell `json:"from,omitempty"`
	To   row.Cell `json:"to,omitempty"`
}

// Holds reports whether a cell of a kind meets the condition.
func (c Condition) Holds(kind row.Kind, cell row.Cell) bool {
	if len(c.In) > 0 {
		return slices.ContainsFunc(c.In, func(listed row.Cell) bool { return bytes.Equal(listed, cell) })
	}
	return !cell.IsNull() &&
		(c.From == nil || compareValues(kind, c.From.Value(), cell.Value()) <= 0) &&
		(c.To == nil || compareValues(kind, cell.Value(), c.To.Value()) < 0)
}

// compareValues orders two values of one width. All kinds but UUID are big-endian numbers with a sign.
func compareValues(kind row.Kind, a, b []byte) int {
	if kind != row.UUID && a[0] != b[0] {
		return int(int8(a[0])) - int(int8(b[0]))
	}
	return bytes.Compare(a, b)
}
