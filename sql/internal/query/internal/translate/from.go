package translate

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/scope"
)

// maxJoined bounds the tables of one FROM. DuckDB's search for an order of joins takes seconds at this many.
const maxJoined = 64

// fromBinder translates the FROM clause of the query with the scope s.
type fromBinder struct {
	t *queryBinder
	s *scope.Scope
}

// fromItem is a translated item of FROM. Its last relation has the columns that * shows.
type fromItem struct {
	plan.Source
	relations []*scope.Relation
	// uses has the items on its left that it depends on.
	uses []*scope.FromItem
}

// bind gives the scope its relations, and its plan their rows.
func (f fromBinder) bind(nodes []*pg_query.Node) {
	s := f.s
	for i, node := range nodes {
		next := f.item(node, s.Relations)
		s.Relations = f.together(s.Relations, next.relations)
		if i > 0 {
			next.Source = f.t.planner.Join(plan.CommaJoin, s.Plan.From, next.Source, "")
		}
		s.Plan.From = next.Source
	}
}

// together returns the relations of two items, whose names must differ.
func (f fromBinder) together(left, right []*scope.Relation) []*scope.Relation {
	for _, r := range right {
		clashes := func(l *scope.Relation) bool {
			return l.Name == r.Name && (l.Schema == r.Schema || l.Schema == "" || r.Schema == "")
		}
		if r.Name != "" && slices.ContainsFunc(left, clashes) {
			f.t.cursor.FailAt(-1, pgerror.DuplicateAlias, `table name "%s" specified more than once`, r.Name)
		}
	}
	all := slices.Concat(left, right)
	// A join has a relation of its own, without a name.
	named := slices.DeleteFunc(slices.Clone(all), func(r *scope.Relation) bool { return r.Name == "" })
	if len(named) > maxJoined || len(all) > 2*maxJoined {
		f.t.cursor.FailAt(-1, pgerror.StatementTooComplex, "one FROM joins more than %d tables", maxJoined)
	}
	return all
}

// item translates an item, which sees the relations on its left if it is LATERAL.
func (f fromBinder) item(node *pg_query.Node, left []*scope.Relation) fromItem {
	switch n := node.Node.(type) {
	case *pg_query.Node_JoinExpr:
		return f.join(n.JoinExpr, left)
	case *pg_query.Node_RangeVar:
		return f.leaf(f.named(n.RangeVar))
	case *pg_query.Node_RangeFunction:
		return f.function(f.s.Beside(left, "functions in FROM"), n.RangeFunction)
	case *pg_query.Node_RangeSubselect:
		if !n.RangeSubselect.Lateral {
			left = nil
		}
		return f.subquery(f.s.Beside(left, "FROM"), n.RangeSubselect)
	}
	scalar.Refuse("this kind of FROM item")
	return fromItem{}
}

// leaf completes an item that is no join, so that WHERE can put conditions on it.
func (f fromBinder) leaf(from plan.Source, r *scope.Relation) fromItem {
	item := &scope.FromItem{Relation: r}
	for _, c := range r.Columns {
		c.Item = item
	}
	return fromItem{Source: f.t.planner.Filtered(from, &item.Filter), relations: []*scope.Relation{r}}
}

// lateralLeaf completes an item that may depend on the relations on its left, which are those of own.
func (f fromBinder) lateralLeaf(from plan.Source, r *scope.Relation, own *scope.Scope, d scope.Dependence) fromItem {
	if d.Level != own {
		return f.leaf(from, r)
	}
	item := f.leaf(from.Lateral(d.Request()), r)
	item.uses = own.References
	return item
}

// named is a query of WITH, a view or a table.
func (f fromBinder) named(name *pg_query.RangeVar) (from plan.Source, r *scope.Relation) {
	f.t.cursor.Location = name.Location
	if cte := f.s.FindCTE(name.Relname); cte != nil && name.Schemaname == "" {
		from = f.t.readCTE(cte)
		return from, scope.NewRelation(name.Relname, from.Columns).As(name.Alias)
	}
	switch table := f.t.tables.lookUp(name).(type) {
	case ViewTable:
		from, r = f.view(table, name.Location)
	default:
		from, r = f.t.tables.scan(table)
	}
	return from, r.As(name.Alias)
}

func (f fromBinder) subquery(own *scope.Scope, item *pg_query.RangeSubselect) fromItem {
	statement := item.Subquery.GetSelectStmt()
	var q plan.Query
	d := f.t.expressions.DependenceOf(own, func() { q = f.t.query(statement, own) })
	from := f.prunable(statement, q)
	return f.lateralLeaf(from, scope.NewRelation("", from.Columns).As(item.Alias), own, d)
}

// prunable makes a query an item of FROM. If none of its rows depends on the others, a condition on its columns can
// skip files of the tables in it.
func (f fromBinder) prunable(statement *pg_query.SelectStmt, q plan.Query) plan.Source {
	from := f.t.planner.Subquery(q)
	if statement.Op != pg_query.SetOperation_SETOP_NONE || q.HasWindows ||
		len(statement.ValuesLists)+len(statement.GroupClause)+len(statement.DistinctClause) > 0 ||
		statement.LimitCount != nil || statement.LimitOffset != nil {
		return from
	}
	for i, c := range q.Columns {
		f.t.b.Lineage.NoteAlias(from.Columns[i].SQL, c.Expr)
	}
	return from
}

func (f fromBinder) view(v ViewTable, location int32) (plan.Source, *scope.Relation) {
	// An error points at the view's name, since locations in its text mean nothing to the client.
	defer func() { f.t.cursor.Location = location }()
	var q plan.Query
	f.t.tables.inView(v, func() { q = f.t.query(v.Query, nil) })
	from := f.prunable(v.Query, q)
	schema, name := v.Name()
	// A replica's columns may have changed since the view was made, and then * gives others.
	var columns []plan.Column
	for position, wanted := range v.Columns() {
		i := slices.IndexFunc(from.Columns, func(c plan.Column) bool { return c.Name == wanted.Name })
		if v.Renames && len(from.Columns) == len(v.Columns()) {
			i = position
		}
		if i < 0 {
			scalar.Fail(pgerror.New(pgerror.InvalidObjectDefinition,
				`the columns of the tables under view "%s" have changed`, name).
				WithHint("Drop the view, and create it again."))
		}
		columns = append(columns, plan.Column{Name: wanted.Name, Expr: from.Columns[i].Expr})
	}
	r := scope.NewRelation(name, columns)
	r.Schema = schema
	return from, r
}
