package translate

import (
	"cmp"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
)

// source is a translated item of FROM. Its last relation has the columns that * shows.
type source struct {
	relations []*relation
	order     rowOrder
	// write returns the SQL. It is called after the keys of the order have been used, and takes no request for them.
	write func(request) string
	// canSort reports whether write follows a request for sorted rows. For streams, see query.
	canSort, streams func() bool
	// isLateral is set if it uses columns of the items on its left.
	isLateral bool
	// leftRowID, unless it is "", names the column by which it needs to tell the rows on its left apart.
	leftRowID string
	// uses has the items on its left that it depends on.
	uses []*joinedItem
}

// noSource is the one row of a query without FROM.
var noSource = source{write: func(request) string { return "" }, canSort: always, streams: always}

func (t *translator) fromClause(s *scope, items []*pg_query.Node) source {
	all := noSource
	for i, item := range items {
		next := t.fromItem(s, item, s.relations)
		s.relations = t.together(s.relations, next.relations)
		if i == 0 {
			all = next
		} else {
			all = t.joined(pg_query.JoinType_JOIN_INNER, all, next, func(left, right string) string { return left + ", " + right })
		}
	}
	return all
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
		return t.filterable(t.namedRelation(s, item.RangeVar))
	case *pg_query.Node_JoinExpr:
		return t.join(s, item.JoinExpr, lateral)
	case *pg_query.Node_RangeFunction:
		return t.filterable(t.functionRelation(s.beside(lateral, "functions in FROM"), item.RangeFunction))
	case *pg_query.Node_RangeSubselect:
		if !item.RangeSubselect.Lateral {
			lateral = nil
		}
		own, statement := s.beside(lateral, "FROM"), item.RangeSubselect.Subquery.GetSelectStmt()
		var q query
		d := t.dependenceOf(own, func() { q = t.query(statement, own) })
		from := t.subquery(q, "", item.RangeSubselect.Alias)
		t.showThrough(statement, q, from.relations[0])
		return t.filterable(t.lateral(from, own, d))
	}
	scalar.Refuse("this kind of FROM item")
	return source{}
}

// lateral completes an item that may depend on the relations on its left, which are those of own.
func (t *translator) lateral(from source, own *scope, d dependence) source {
	if d.level != own {
		return from
	}
	correlated, write := t.requestFor(d), from.write
	from.isLateral, from.leftRowID, from.uses = true, correlated.outerRow, own.references
	from.write = func(request) string { return write(correlated) }
	return from
}

// subquery makes a relation of a query.
func (t *translator) subquery(q query, name string, alias *pg_query.Alias) source {
	from := t.renamed(q, name, func(r request) string { return "(" + q.write(r) + ")" })
	from.relations[0] = from.relations[0].as(alias)
	return from
}

// renamed makes a relation with columns of its own for the rows of a query. write returns those as an item of FROM.
func (t *translator) renamed(q query, name string, write func(request) string) source {
	r := &relation{name: name}
	for _, c := range q.columns {
		r.columns = append(r.columns, &column{name: c.name, Expr: scalar.Expr{SQL: t.newName("c"), Type: c.Type.AsColumn()}})
	}
	names := sqlOfColumns(r.columns)
	if len(names) == 0 {
		names = []string{t.newName("c")}
	}
	from := source{relations: []*relation{r}, canSort: always, streams: q.streams}
	var hidden []string
	var usesKeys bool
	for _, inner := range q.order {
		name := t.newName("c")
		key := inner
		key.sql = keyOn(name, inner.certainty, &usesKeys).sql
		if i := slices.IndexFunc(q.columns, func(c *column) bool { return c.SQL == inner.value }); i >= 0 && inner.value != "" {
			key.value = r.columns[i].SQL
		}
		hidden = append(hidden, name)
		from.order = append(from.order, key)
	}
	from.write = func(wanted request) string {
		wanted.keys, wanted.keepsVolatile = usesKeys, true
		if !usesKeys {
			hidden = nil
		}
		return write(wanted) + " AS " + t.newName("t") + "(" + commas(slices.Concat(names, hidden)) + ")"
	}
	return from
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
			return t.useView(v, name)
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
	positionName := t.newName("c")
	position := func() string {
		scan.Position = positionName
		return positionName
	}
	return source{
		relations: []*relation{r.as(name.Alias)},
		order:     rowOrder{{sql: position, direction: ascending, certainty: arbitrary}},
		write:     func(request) string { return scan.Name },
		canSort:   always,
		streams:   always,
	}
}

func (t *translator) functionRelation(s *scope, item *pg_query.RangeFunction) source {
	calls := scalar.Map(item.Functions, func(function *pg_query.Node) *pg_query.FuncCall {
		parts := function.GetList().GetItems()
		if parts[0].GetFuncCall() == nil || len(item.Coldeflist) > 0 || len(parts[1].GetList().GetItems()) > 0 {
			scalar.Refuse("this form of function in FROM")
		}
		return parts[0].GetFuncCall()
	})
	call := calls[0]
	t.location = call.Location
	if len(calls) == 1 {
		if from, isTable := t.tableFunction(s, call, item); isTable {
			return from
		}
	}
	name := builtinName("function", call.Funcname)
	var q query
	d := t.dependenceOf(s, func() { q = t.functionQuery(s, calls, item.Ordinality) })
	if first := q.columns[0]; first.name == "" {
		first.name = cmp.Or(item.Alias.GetAliasname(), name)
	}
	write := q.write
	q.write = func(r request) string {
		// Postgres keeps a function's rows until its arguments change.
		if d.level == nil || !d.isVolatile {
			r.outerRow = ""
		}
		return write(r)
	}
	from := t.subquery(q, name, item.Alias)
	from.relations[0].isValue = len(q.columns) == 1
	return t.lateral(from, s, d)
}
