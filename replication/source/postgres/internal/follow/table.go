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
	// DrainsFor is set if the table is streamed in its old columns, up to this schema change.
	DrainsFor *fingerprint.Transition
	Truncate  fingerprint.ExpectedTruncate
	Observed  Observations

	// ending is set if it is not streamed beyond the review's position, so that later changes do not matter.
	ending bool
	// checked is the table as the last recheck saw it.
	checked *review.Diff
}

// ErrStale is the error for changes that the stream cannot account for, after which the table needs a new copy.
func (t *Table) ErrStale(reason string) error {
	return &source.Stale{Tables: []string{t.Now.ID()}, Reason: reason}
}

// ErrAltered is ErrStale where a change to the table's definition is the cause.
func (t *Table) ErrAltered(reason string) error {
	return &source.Stale{Tables: []string{t.Now.ID()}, Reason: reason, Altered: true}
}
