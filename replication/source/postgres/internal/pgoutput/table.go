package pgoutput

import (
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/layout"
	"serac/replication/source/postgres/internal/rows"
)

// streamedTable is what the decoder knows of one table.
type streamedTable struct {
	*follow.Table
	converter rows.Converter
	index     int
	// message is the last Relation message. Its layout is nil until a change is taken.
	message *pglogrepl.RelationMessage
	layout  *layout.Layout
	// identity is the one that the sink knows.
	identity source.Identity
	// leaves are the partitions that have been noted in Observed.
	leaves map[uint32]bool
	// truncatedBy is the transaction of the expected TRUNCATE, once that has come.
	truncatedBy uint32
	// takenAt is the last transaction of which a draining table has handed over a change.
	takenAt source.Position
}

// field returns the value that a tuple has for a column.
func (t *streamedTable) field(tuple []field, column int) field {
	if i := t.layout.Fields[column]; i >= 0 && len(tuple) > 0 {
		return tuple[i]
	}
	return field{form: pglogrepl.TupleDataTypeNull}
}

// hasAmbiguousKey reports whether the key of a tuple may be the same in UTF-8 as that of another row.
func (t *streamedTable) hasAmbiguousKey(tuple []field) bool {
	return !t.identity.Whole && slices.ContainsFunc(t.identity.Key, func(column int) bool {
		return t.converter.IsAmbiguous(column, t.field(tuple, column).value)
	})
}

// drain decides whether a draining table goes on after a change, whose conversion returned err. The first change that
// is in doubt ends the table before its transaction. If the sink has a part of that transaction already, the stream has
// to start again and end there.
func (t *streamedTable) drain(at source.Position, err error) error {
	stale, inDoubt := errors.AsType[*source.Stale](err)
	switch {
	case !inDoubt:
		t.takenAt = at
	case t.takenAt == at:
		stale.At = at
	default:
		t.Until = at
		return nil
	}
	return err
}
