package fingerprint

import (
	"cmp"
	"slices"
)

// Transition is a table on its way from one fingerprint to the next.
type Transition struct {
	// Before holds at the start of the stream, and Now from the review's position on.
	Before, Now *Table
	// Retired are the dropped columns whose values are still wanted.
	Retired []Column
}

// NeedsText reports whether the table's changes cannot be read in binary. The columns that were dropped count too,
// since older changes still have them.
func (t Transition) NeedsText() bool {
	return slices.ContainsFunc(slices.Concat(t.Before.Columns, t.Now.Columns), Column.NeedsText)
}

// Separable returns the transition, with all dropped columns retired, if it shows in the table's Relation messages.
// The stream can then tell the changes before it from those after it, and give the former in the old columns, even if
// the table then needs a copy.
//
// It returns nil unless columns were added or got another type, and nothing may have changed rows without a trace in
// the stream. A new file may hide an earlier rewrite, whose later changes must not be applied to the old rows.
func Separable(before, now *Table) *Transition {
	inPartitions, truncatedBy := partitionDifference(before, now)
	switch {
	case cmp.Or(inPartitions, routeDifference(before, now), typeDifference(before, now)) != "",
		truncatedBy != 0,
		mayBeRewritten(before.Storage, now.Storage, false),
		before.Partitioned && !before.HasKeyOf(now):
		return nil
	}
	showsInMessages := false
	for _, c := range now.Columns {
		i := before.Index(c.Number)
		switch {
		case i < 0 || before.Columns[i].Type != c.Type || before.Columns[i].Modifier != c.Modifier:
			showsInMessages = true
		case before.Columns[i].Resolved != c.Resolved:
			return nil
		}
	}
	if !showsInMessages {
		return nil
	}
	return &Transition{Before: before, Now: now, Retired: before.ColumnsNotIn(now)}
}
