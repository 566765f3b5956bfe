package translate

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// source is a translated item of FROM. Its last relation has the columns that * shows.
type source struct {
	sql       string
	relations []*relation
}

func (t *translator) fromClause(s *scope, items []*pg_query.Node) string {
	var parts []string
	for _, item := range items {
		next := t.fromItem(s, item, s.relations)
		parts, s.relations = append(parts, next.sql), t.together(s.relations, next.relations)
	}
	if len(parts) == 0 {
		return ""
	}
	return " FROM " + commas(parts)
}

func (t *translator) together(left, right []*relation) []*relation {
	for _, r := range right {
		if r.name != "" && slices.ContainsFunc(left, func(l *relation) bool {
			return l.name == r.name && (l.schema == r.schema || l.schema == "" || r.schema == "")
		}) {
			t.failAt(-1, pgerror.DuplicateAlias, `table name "%s" specified more than once`, r.name)
		}
	}
	all := slices.Concat(left, right)
	// A join has a relation of its own, without a name.
	if named := slices.DeleteFunc(slices.Clone(all), func(r *relation) bool { return r.name == "" }); len(named) > maxJoined || len(all) > 2*maxJoined {
		t.failAt(-1, pgerror.StatementTooComplex, "one FROM joins more than %d tables", maxJoined)
	}
	return all
}

// fromItem translates an item, which sees the lateral relations if it is LATERAL.
func (t *translator) fromItem(s *scope, node *pg_query.Node, lateral []*relation) source {
	switch item := node.Node.(type) {
	case *pg_query.Node_RangeVar:
		return t.namedRelation(s, item.RangeVar)
	case *pg_query.Node_JoinExpr:
		return t.join(s, item.JoinExpr, lateral)
	case *pg_query.Node_RangeFunction:
		return t.functionRelation(s.beside(lateral, "functions in FROM"), item.RangeFunction)
	case *pg_query.Node_RangeSubselect:
		if !item.RangeSubselect.Lateral {
			lateral = nil
		}
		q := t.query(item.RangeSubselect.Subquery.GetSelectStmt(), s.beside(lateral, "FROM"))
		from := t.renamed("("+q.sql+")", q.columns, "", item.RangeSubselect.Alias)
		t.showThrough(item.RangeSubselect.Subquery.GetSelectStmt(), q, from.relations[0])
		return from
	}
	scalar.Refuse("this kind of FROM item")
	return source{}
}

// renamed makes a relation of a query, with columns of its own.
func (t *translator) renamed(sql string, columns []*column, name string, alias *pg_query.Alias) source {
	r := &relation{name: name}
	for _, c := range columns {
		r.columns = append(r.columns, &column{name: c.name, Expr: scalar.Expr{SQL: t.newName("c"), Type: c.Type}})
	}
	if sql += " AS " + t.newName("t"); len(columns) > 0 {
		sql += "(" + commas(sqlOfColumns(r.columns)) + ")"
	}
	return source{sql, []*relation{r.as(alias)}}
}

func sqlOfColumns(columns []*column) []string {
	return scalar.Map(columns, func(c *column) string { return c.SQL })
}

// as applies an alias, if there is one.
func (r *relation) as(alias *pg_query.Alias) *relation {
	if alias == nil {
		return r
	}
	return &relation{name: alias.Aliasname, columns: withNames(r.columns, alias.Aliasname, alias.Colnames)}
}

func withNames(columns []*column, table string, names []*pg_query.Node) []*column {
	if len(names) > len(columns) {
		scalar.Failf(pgerror.InvalidColumnReference, `table "%s" has %d columns available but %d columns specified`, table, len(columns), len(names))
	}
	columns = slices.Clone(columns)
	for i, name := range names {
		columns[i] = new(*columns[i])
		columns[i].name = nameOf(name)
	}
	return columns
}

func (t *translator) namedRelation(s *scope, name *pg_query.RangeVar) source {
	t.location = name.Location
	for level := s; level != nil && name.Schemaname == ""; level = level.outer {
		if v := level.views[name.Relname]; v != nil {
			return t.renamed(t.useView(v), v.columns, name.Relname, name.Alias)
		}
	}
	if database, _ := t.Setting("current_database"); name.Catalogname != "" && name.Catalogname != database {
		scalar.Failf(pgerror.FeatureNotSupported, "cross-database references are not implemented")
	}
	table := scalar.Must(t.input.Table(name.Schemaname, name.Relname))
	if table == nil {
		scalar.Failf(pgerror.UndefinedTable, `relation "%s" does not exist`, strings.TrimPrefix(name.Schemaname+"."+name.Relname, "."))
	}
	if parent, isParent := table.(Parent); isParent && !name.Inh {
		table = parent.Only()
	}
	if v, isView := table.(View); isView {
		return t.storedView(v, name)
	}
	if len(t.scans) == maxTables {
		scalar.Failf(pgerror.StatementTooComplex, "the statement has more than %d tables", maxTables)
	}
	scan := &Scan{Table: table, Name: t.newName("s"), Columns: make([]string, len(table.Columns()))}
	t.scans = append(t.scans, scan)
	r := &relation{}
	r.schema, r.name = table.Name()
	var identifiers []string
	for i, stored := range table.Columns() {
		name := t.newName("c")
		c := &column{name: stored.Name, Expr: table.Read(t.Builder, i, name), use: func() { scan.Columns[i] = name }}
		if r.columns = append(r.columns, c); stored.Identifier {
			identifiers = append(identifiers, c.SQL)
		}
	}
	for _, c := range r.columns {
		c.identifiers = identifiers
	}
	return source{scan.Name, []*relation{r.as(name.Alias)}}
}

func (t *translator) functionRelation(s *scope, item *pg_query.RangeFunction) source {
	call := item.Functions[0].GetList().GetItems()[0].GetFuncCall()
	if len(item.Functions) > 1 || call == nil || len(item.Coldeflist) > 0 || len(item.Functions[0].GetList().GetItems()[1].GetList().GetItems()) > 0 {
		scalar.Refuse("this form of function in FROM")
	}
	t.location = call.Location
	if from, isTable := t.tableFunction(s, call, item); isTable {
		return from
	}
	name := builtinName("function", call.Funcname)
	var sql string
	var columns []*column
	if builtin.KindOf(name) == builtin.SetReturning {
		sql, columns = t.setRelation(s, name, call, item.Ordinality)
	} else {
		value := t.value(s, &pg_query.Node{Node: &pg_query.Node_FuncCall{FuncCall: call}})
		sql, columns = "SELECT "+value.SQL+", CAST(1 AS BIGINT)", []*column{{Expr: value}}
	}
	if columns[0].name == "" {
		columns[0].name = name
		if item.Alias != nil {
			columns[0].name = item.Alias.Aliasname
		}
	}
	if item.Ordinality {
		columns = append(columns, &column{name: "ordinality", Expr: scalar.Expr{Type: datum.Int8}})
	}
	from := t.renamed("("+sql+")", columns, name, item.Alias)
	from.relations[0].isValue = len(columns) == 1
	return from
}

// setRelation returns a query of a set-returning function's columns, and then perhaps the ordinality.
func (t *translator) setRelation(s *scope, name string, call *pg_query.FuncCall, ordinality bool) (sql string, columns []*column) {
	checkPlainCall(name, call)
	args := t.arguments(s, name, call)
	if name == "generate_series" && !ordinality {
		if sql, element := builtin.IntegerSeries(t.Builder, args); sql != "" {
			return sql, []*column{{Expr: scalar.Expr{Type: element}}}
		}
	}
	var values, lengths []string
	for _, c := range builtin.Columns(t.Builder, name, args) {
		if ordinality && c.List.IsVolatile() {
			scalar.Refuse("WITH ORDINALITY on random values")
		}
		columns = append(columns, &column{name: c.Name, Expr: scalar.Expr{Type: c.List.Type.Element()}})
		values, lengths = append(values, "unnest("+c.List.SQL+")"), append(lengths, "len("+c.List.SQL+")")
	}
	if ordinality {
		values = append(values, "unnest(generate_series(1, greatest("+t.Repeat(commas(lengths))+")))")
	}
	return "SELECT " + commas(values), columns
}
