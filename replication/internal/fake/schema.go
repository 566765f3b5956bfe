package fake

import (
	"encoding/json"
	"fmt"

	"serac/internal/row"
	"serac/replication/source"
)

// The kinds of added columns, as letters of definition.Added.
const (
	nullColumn    = 'n'
	defaultColumn = 'd'
	enumColumn    = 'e'
)

const (
	// idColumn and nColumn are the IDs of the columns that every table has, which are firstAdded.
	idColumn, nColumn = 1, 2
	firstAdded        = 2
	// enumValues is how many labels an enum has.
	enumValues = 2
)

// definition is what has been done to a table. It is the table's fingerprint.
type definition struct {
	Added                                                   string
	Rewrites, Recomputations, Relabels, Refills, Suspicions int
}

// rewrites counts the migrations that a review cannot account for.
func (d definition) rewrites() int { return d.Rewrites + d.Recomputations }

// label shifts with each rename, so that a rename that is applied twice shows.
func (d definition) label(value uint32) string { return fmt.Sprint("label", int(value)+d.Relabels) }

// pack returns all columns of a row. An added one has a value that comes from the row's first n, or else its default.
func (d definition) pack(r *record) row.Row {
	packed := Pack(r.id, r.n)
	for i, kind := range d.Added {
		var value uint32
		if i < r.born {
			value = r.first
		}
		switch kind {
		case nullColumn:
			packed = packed.AppendNull()
		case defaultColumn:
			packed = append(packed, Pack(1000+value)...)
		default:
			packed = packed.Append([]byte(d.label(value % enumValues)))
		}
	}
	return packed
}

// schema is a table's entry in the catalog at one time.
type schema struct {
	name string
	definition
	traits Traits
}

func (s schema) describe() source.Table {
	table := Describe(s.name)
	for i, kind := range s.Added {
		column := row.Column{Name: fmt.Sprint("extra", i), Type: row.Type{Kind: row.Int}}
		if kind == enumColumn {
			column.Type.Kind = row.String
		}
		table.Columns = append(table.Columns, column)
		table.ColumnIDs = append(table.ColumnIDs, len(table.Columns))
	}
	if s.traits.Whole {
		table.Columns[0].Identifier = false
		table.Identity = source.Identity{Whole: true}
		for number := range table.Columns {
			table.Key = append(table.Key, number)
		}
	}
	table.Fingerprint, _ = json.Marshal(s.definition) // numbers and strings always have a JSON
	return table
}

func (d *Database) schemas() map[string]schema { return locked(&d.monitor, d.schemasLocked) }

func (d *Database) schemasLocked() map[string]schema {
	all := map[string]schema{}
	for name, table := range d.tables {
		all[name] = schema{name, table.definition, table.traits}
	}
	return all
}
