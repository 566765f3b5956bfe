package query

import (
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/row"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/storage"
	"serac/sql/internal/query/internal/translate"
)

// Field describes a column of a result.
type Field struct {
	Name     string
	OID      uint32
	Size     int16
	Modifier int32
}

// Description tells what a statement takes and returns.
type Description struct {
	Parameters []uint32
	Fields     []Field
	// Columns are those of a table that could store the rows.
	Columns []row.Column
}

// Describe reads no data. It infers the types of the parameters that have no OID, or 0.
func (e *Engine) Describe(
	ctx context.Context, scope Scope, statement *pg_query.SelectStmt, parameterOIDs []uint32,
) (description Description, err error) {
	defer duck.Recover(&err)
	input, err := newInput(ctx, scope, parameterOIDs, 0, false)
	if err != nil {
		return Description{}, err
	}
	output, err := translate.Select(ctx, statement, input)
	for _, parameter := range output.Parameters {
		oid, _ := parameter.Described()
		description.Parameters = append(description.Parameters, oid)
	}
	description.Fields = fieldsOf(output.Columns)
	description.Columns = declaredColumns(input.Builder, output.Columns)
	return description, err
}

func fieldsOf(columns []translate.Column) []Field {
	return scalar.Map(columns, func(c translate.Column) Field {
		oid, size := c.Type.Described()
		return Field{Name: c.Name, OID: oid, Size: size, Modifier: c.Type.Modifier}
	})
}

// declaredColumns returns the columns of a table that could store a query's rows.
func declaredColumns(b *scalar.Builder, columns []translate.Column) []row.Column {
	var fallback row.Collation
	if tables, hasTables := b.Source.(*sourceTypes); hasTables {
		fallback = tables.openedDefault()
	}
	return scalar.Map(columns, func(c translate.Column) row.Column {
		column := storage.ColumnOf(c.Name, c.Type)
		column.Postgres.Declared = true
		column.Postgres.DefaultCollation = fallback
		switch collation := c.Type.Collation; {
		case collation == nil || collation.Derivation == datum.Conflicting:
		case collation.Name == "":
			column.Postgres.DefaultCollation = collation.Collation
		default:
			column.Postgres.Collation = collation.Collation
		}
		if c.Type.HasOwnOID() {
			column.Postgres.Base = c.Type.Opaque
		}
		if c.Type.Enum != nil {
			column.Postgres.Labels = c.Type.Enum.Labels
		}
		return column
	})
}

// QuoteName is quote_ident.
func QuoteName(name string) string { return builtin.QuoteName(name) }

// FieldOf describes a column as a query of it would.
func FieldOf(c row.Column) Field {
	return fieldsOf([]translate.Column{{Name: c.Name, Type: storage.TypeOf(c)}})[0]
}

// SpellType is format_type for the types that queries compute on.
func SpellType(oid uint32, modifier int32) (spelled string, known bool) {
	t, known := datum.ByOID(oid)
	t.Modifier = modifier
	return t.Spelled(), known
}

// ICULocale returns the locale by which queries sort under a collation, or "" if they sort by code point.
func ICULocale(c row.Collation) string { return datum.ICULocale(c) }

// OwnOIDs returns the OIDs that clients get for a column's type and for an array of it, or zeros unless that is an enum
// or citext.
func OwnOIDs(t row.PostgresType) (element, array uint32) {
	own := storage.SourceType(t)
	if t.OID != 0 || !own.HasOwnOID() {
		return 0, 0
	}
	element, _ = own.Described()
	array, _ = own.List().Described()
	return element, array
}
