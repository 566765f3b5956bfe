package translate

import (
	"cmp"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// maxViewDepth bounds views upon views.
const maxViewDepth = 100

// Finder returns nil if there is no such table.
type Finder func(schema, name string) (Table, error)

// View is a table whose rows a query gives.
type View struct {
	Table
	Query *pg_query.SelectStmt
	// Find looks up the names in the query.
	Find Finder
	// Renames is set if the view names its columns itself.
	Renames bool
	// Clock is that of its creation.
	Clock datum.Clock
}

func (t *translator) storedView(v View, name *pg_query.RangeVar) source {
	if t.viewDepth++; t.viewDepth > maxViewDepth {
		scalar.Failf(pgerror.StatementTooComplex, "views are nested more than %d deep", maxViewDepth)
	}
	// After a failure too, since places in the view's text mean nothing to the client.
	defer func(find Finder) { t.input.Table, t.location, t.viewDepth = find, name.Location, t.viewDepth-1 }(t.input.Table)
	t.input.Table, t.storedViews = v.Find, append(t.storedViews, v.Table)
	outer := t.LiteralClock
	t.LiteralClock = &v.Clock
	q := t.query(v.Query, nil)
	t.LiteralClock = outer
	schema, table := v.Name()
	from := t.subquery(q, table, nil)
	r := from.relations[0]
	t.showThrough(v.Query, q, r)
	// A replica's columns may have changed since, and then * gives others.
	given := r.columns
	r.columns = nil
	for position, wanted := range v.Columns() {
		i := slices.IndexFunc(given, func(c *column) bool { return c.name == wanted.Name })
		if v.Renames && len(given) == len(v.Columns()) {
			i = position
		}
		if i < 0 {
			scalar.Fail(pgerror.New(pgerror.InvalidObjectDefinition, `the columns of the tables under view "%s" have changed`, table).
				WithHint("Drop the view, and create it again."))
		}
		r.columns = append(r.columns, given[i])
		r.columns[position].name = wanted.Name
	}
	r.schema = schema
	from.relations[0] = r.as(name.Alias)
	return from
}

// showThrough lets a condition on a query's relation skip files of the tables in it, if no row of the query
// depends on the others.
func (t *translator) showThrough(statement *pg_query.SelectStmt, q query, r *relation) {
	if statement.Op != pg_query.SetOperation_SETOP_NONE || len(statement.ValuesLists)+len(statement.GroupClause)+len(statement.DistinctClause) > 0 ||
		statement.LimitCount != nil || statement.LimitOffset != nil || q.hasWindows {
		return
	}
	for i, c := range q.columns {
		t.NoteAlias(r.columns[i].SQL, c.Expr)
	}
}

// assignment is a cast to the type of a column, which is named with its schema and table.
func (t *translator) assignment(s *scope, cast *pg_query.TypeCast) scalar.Expr {
	name := [3]string(scalar.Map(cast.TypeName.Names, nameOf))
	target, found := t.columnTypes[name]
	if !found {
		target = t.columnType(name[0], name[1], name[2])
		t.columnTypes[name] = target
	}
	return t.Assign(t.value(s, cast.Arg), name[2], target)
}

func (t *translator) columnType(schema, table, column string) datum.Type {
	var columns []Column
	if found := scalar.Must(t.input.Table(schema, table)); found != nil {
		columns = found.Columns()
	}
	i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == column })
	if i < 0 {
		scalar.Failf(pgerror.UndefinedColumn, `column "%s" of relation "%s" does not exist`, column, table)
	}
	return columns[i].Type
}

// tableFunction finds a function whose rows are those of a table with () after its name. Its arguments are constant texts.
func (t *translator) tableFunction(s *scope, call *pg_query.FuncCall, item *pg_query.RangeFunction) (_ source, isTable bool) {
	schema, name := "pg_catalog", lastName(call.Funcname)
	if len(call.Funcname) > 1 {
		schema = nameOf(call.Funcname[len(call.Funcname)-2])
	}
	if table, _ := t.input.Table(schema, name+"()"); table == nil || schema != "pg_catalog" && schema != "serac" {
		return source{}, false
	}
	checkPlainCall(name, call)
	arguments := scalar.Map(t.arguments(s, name, call), func(e scalar.Expr) any {
		if e = t.Require(e, datum.Text, name); item.Ordinality || !e.Constant && t.input.Argument != nil {
			scalar.Refuse("%s WITH ORDINALITY, or with arguments that vary,", name)
		}
		return e.Value
	})
	from := t.namedRelation(s, &pg_query.RangeVar{Schemaname: schema, Relname: name + "()", Alias: cmp.Or(item.Alias, &pg_query.Alias{Aliasname: name}), Location: -1})
	t.scans[len(t.scans)-1].Arguments = arguments
	return from, true
}
