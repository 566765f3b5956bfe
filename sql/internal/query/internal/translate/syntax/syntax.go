// Package syntax reads names and sort directions from pg_query's parse tree, and tracks which node an error is about.
package syntax

import (
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
)

// Cursor follows the translation through the statement's text.
type Cursor struct {
	// Location is the byte offset of the node that an error would be about, or -1.
	Location int32
}

// FailAt ends the translation with an error about the node at a location.
func (c *Cursor) FailAt(location int32, code, format string, args ...any) {
	c.Location = location
	scalar.Failf(code, format, args...)
}

// Name returns the text of a node that is one part of a name, or "".
func Name(node *pg_query.Node) string { return node.GetString_().GetSval() }

// Names returns the text of each part of a name.
func Names(parts []*pg_query.Node) []string { return scalar.Map(parts, Name) }

// LastName returns the last plain name among the nodes, or "".
func LastName(nodes []*pg_query.Node) (name string) {
	for _, node := range nodes {
		if node.GetString_() != nil {
			name = Name(node)
		}
	}
	return name
}

// SchemaOf returns "" for a name that has no schema.
func SchemaOf(parts []*pg_query.Node) string {
	if len(parts) < 2 {
		return ""
	}
	return Name(parts[len(parts)-2])
}

// BareName returns the name if the node is a column reference without a qualifier, or "".
func BareName(node *pg_query.Node) string {
	if fields := node.GetColumnRef().GetFields(); len(fields) == 1 {
		return Name(fields[0])
	}
	return ""
}

// IsStar reports whether a reference, which may be nil, ends in *.
func IsStar(ref *pg_query.ColumnRef) bool {
	return ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil
}

// BuiltinName returns the last part of the name of a built-in function, operator or type, as kind says.
// It fails if the name has a schema other than pg_catalog.
func BuiltinName(kind string, parts []*pg_query.Node) string {
	names := Names(parts)
	name := strings.Join(names, ".")
	switch {
	case name == "serac.check" || name == "serac.verify":
		scalar.Fail(pgerror.Unsupported("%s outside FROM", name).WithHint("Write SELECT * FROM %s(…).", name))
	case name == "serac.sync" || name == "serac.resync":
		scalar.Fail(pgerror.Unsupported("this use of %s", name).WithHint("Call it by itself: SELECT %s('name').", name))
	case len(names) == 1, len(names) == 2 && (names[0] == "pg_catalog" || name == "information_schema._pg_expandarray"):
	case kind == "type":
		scalar.Failf(pgerror.UndefinedObject, "type %s does not exist", name)
	default:
		scalar.Failf(pgerror.UndefinedFunction, "%s %s does not exist", kind, name)
	}
	return names[len(names)-1]
}

// Direction returns the words that follow a sort key. They always say where NULLs go, since DuckDB's default differs.
func Direction(by *pg_query.SortBy) string {
	descending := by.SortbyDir == pg_query.SortByDir_SORTBY_DESC
	if by.SortbyDir == pg_query.SortByDir_SORTBY_USING {
		operator := BuiltinName("operator", by.UseOp)
		if operator != "<" && operator != ">" {
			scalar.Refuse("ORDER BY with USING %s", operator)
		}
		descending = operator == ">"
	}
	words := " ASC"
	if descending {
		words = " DESC"
	}
	if by.SortbyNulls == pg_query.SortByNulls_SORTBY_NULLS_FIRST ||
		descending && by.SortbyNulls != pg_query.SortByNulls_SORTBY_NULLS_LAST {
		return words + " NULLS FIRST"
	}
	return words + " NULLS LAST"
}
