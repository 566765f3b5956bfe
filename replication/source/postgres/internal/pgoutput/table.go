package pgoutput

import (
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/fingerprint"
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
	// defaults and renames have the table's Derived for each column, retired ones included.
	defaults []row.Cell
	renames  []fingerprint.Renames
	bounds   boundsCheck
}

func newStreamedTable(t *follow.Table, index int, converter rows.Converter) *streamedTable {
	table := &streamedTable{
		Table:     t,
		converter: converter,
		index:     index,
		identity:  t.Now.Identity,
		leaves:    map[uint32]bool{},
	}
	for _, c := range t.Now.Columns {
		table.defaults = append(table.defaults, t.Derived.Defaults[c.Number])
	}
	table.defaults = append(table.defaults, make([]row.Cell, len(t.Retired))...)
	for _, c := range slices.Concat(t.Now.Columns, t.Retired) {
		table.renames = append(table.renames, t.Derived.Renames[c.Resolved.OID])
	}
	return table
}

// field returns the value that a tuple has for a column.
func (t *streamedTable) field(tuple []field, column int) field {
	return t.fieldIn(t.layout, tuple, column)
}

func (t *streamedTable) fieldIn(l *layout.Layout, tuple []field, column int) field {
	switch i := l.Fields[column]; {
	case len(tuple) > 0 && i >= 0:
		return tuple[i]
	case len(tuple) > 0 && t.defaults[column] != nil:
		return field{isDefault: true}
	default:
		return field{form: pglogrepl.TupleDataTypeNull}
	}
}

// hasAmbiguousKey reports whether the key of a tuple may be the same in UTF-8 as that of another row.
func (t *streamedTable) hasAmbiguousKey(tuple []field) bool {
	return !t.identity.Whole && slices.ContainsFunc(t.identity.Key, func(column int) bool {
		return t.converter.IsAmbiguous(column, t.field(tuple, column).value)
	})
}
