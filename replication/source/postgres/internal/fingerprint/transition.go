package fingerprint

import (
	"maps"
	"slices"

	"serac/internal/row"
)

// Transition is a table on its way from one fingerprint to the next.
type Transition struct {
	// Before holds at the start of the stream, and Now from the review's position on.
	Before, Now *Table
	// Retired are the columns of Before whose values are still wanted, and have no place in Now.
	Retired []Column
}

// NeedsText reports whether the table's changes cannot be read in binary. The columns that were dropped count too,
// since older changes still have them.
func (t Transition) NeedsText() bool {
	return slices.ContainsFunc(slices.Concat(t.Before.Columns, t.Now.Columns), Column.NeedsText)
}

// IsReplaced reports whether Now is another table, which has taken the name. Columns then go by their names.
func (t Transition) IsReplaced() bool { return t.Before.OID != t.Now.OID }

// Successor returns the index in Now of a column of Before, or -1.
func (t Transition) Successor(old Column) int {
	if t.IsReplaced() {
		return t.Now.Named(old.Name)
	}
	return t.Now.Index(old.Number)
}

// NeedsParsing reports whether a column's older values can only get its present type by way of their text.
func (t Transition) NeedsParsing() bool {
	return slices.ContainsFunc(t.Lost(), func(old Column) bool { return t.Successor(old) >= 0 })
}

// Lost returns the columns of Before that were dropped, or have a type now that cannot hold all their values.
func (t Transition) Lost() []Column {
	return slices.DeleteFunc(slices.Clone(t.Before.Columns), func(old Column) bool {
		i := t.Successor(old)
		if i < 0 {
			return false
		}
		from := old.Stored()
		to := t.Now.Columns[i].Stored()
		return from == to || from.PromotesTo(to)
	})
}

// Derived is what the stream's older changes need to look as if a migration had been made already.
type Derived struct {
	// Defaults go by the column's number, and Renames by the enum's OID.
	Defaults map[int]row.Cell
	Renames  map[uint32]Renames
}

func (d Derived) sentence(now *Table) string {
	for _, c := range now.Columns {
		if d.Defaults[c.Number] != nil {
			return addedWithDefault(c)
		}
	}
	if len(d.Renames) > 0 {
		return d.Renames[slices.Min(slices.Collect(maps.Keys(d.Renames)))].sentence()
	}
	return ""
}
