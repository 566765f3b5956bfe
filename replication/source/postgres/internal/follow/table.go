package follow

import (
	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/review"
)

// Table is a table that is streamed.
type Table struct {
	fingerprint.Transition
	// Columns are those of the rows that the sink gets.
	Columns []row.Column
	// Since and Until bound the transactions that are streamed for the table: from Since on, and before Until.
	Since, Until source.Position
	// InDoubt is set if the changes from before the review are given as well as can be. It leads from the table as it
	// was, while the table's own Transition then starts at the review.
	InDoubt  *fingerprint.Transition
	Derived  fingerprint.Derived
	Truncate fingerprint.ExpectedTruncate
	Observed Observations

	// ending is set if it is not streamed beyond the review's position, so that later changes do not matter.
	ending bool
	// checked is the table as the last recheck saw it.
	checked *review.Diff
}

// NeedsText reports whether the table's changes cannot be read in binary.
func (t *Table) NeedsText() bool {
	return t.Transition.NeedsText() || t.InDoubt != nil && (t.InDoubt.NeedsText() || t.InDoubt.NeedsParsing())
}

// ErrStale is the error for changes that the stream cannot account for, after which the table is compared.
func (t *Table) ErrStale(reason string) error {
	return &source.Stale{Tables: []string{t.Now.ID()}, Reason: reason}
}

// ErrAltered is ErrStale where a change to the table's definition is the cause.
func (t *Table) ErrAltered(reason string) error {
	return &source.Stale{Tables: []string{t.Now.ID()}, Reason: reason, Altered: true}
}
