package translate

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/query/internal/scalar"
)

// Postgres calls a volatile function, such as random, once for each row that reaches it. DuckDB differs in two ways.
//
// It runs a correlated subquery once for all outer rows that agree in the columns that the subquery uses, and its
// uncorrelated parts once in all. So such a subquery is tied to a column that identifies the outer row.
//
// It also moves conditions and merges equal aggregates, and Serac writes some arguments twice. So such values are
// computed in a layer of their own, and then used by name.

// namedValue is an item of a layer.
type namedValue struct{ name, sql string }

// rowStep has what must be computed for each row at one step of a query: before it is grouped, or after.
type rowStep struct {
	// id names a column that identifies the row, or is "" if no subquery needs one.
	id     string
	values []namedValue
}

// layer adds columns to the rows of a FROM clause, which may be empty.
func layer(from string, items ...string) string {
	if len(items) == 0 {
		return from
	}
	if strings.HasPrefix(from, " FROM ") {
		items = append([]string{"*"}, items...)
	}
	return " FROM (SELECT " + commas(items) + from + ")"
}

// withValues adds the step's values to the rows. One that uses another goes into a further layer.
func (step *rowStep) withValues(from string) string {
	var names, items []string
	for _, value := range step.values {
		if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(value.sql, name) }) {
			from = layer(from, items...)
			names, items = nil, nil
		}
		names = append(names, value.name)
		items = append(items, value.sql+" AS "+value.name)
	}
	return layer(from, items...)
}

// precompute returns a column that has a value. With reuse set, an earlier column with the same SQL will do.
func (t *translator) precompute(step *rowStep, e scalar.Expr, reuse bool) scalar.Expr {
	i := slices.IndexFunc(step.values, func(value namedValue) bool { return reuse && value.sql == e.SQL })
	if i < 0 {
		i = len(step.values)
		step.values = append(step.values, namedValue{t.newName("c"), e.SQL})
	}
	e.SQL, e.Twin, e.Ranges = step.values[i].name, nil, nil
	return e
}

// once returns an expression that may be written any number of times, and is evaluated once for each row.
func (t *translator) once(s *scope, step *rowStep, e scalar.Expr) scalar.Expr {
	if !e.IsVolatile() {
		return e
	}
	return t.precompute(step, e, s.matchesTargets)
}

// withValuesOnce lets build use values of the rows of s inside a subquery, which must not evaluate volatile ones itself.
func (t *translator) withValuesOnce(s *scope, values []scalar.Expr, build func([]scalar.Expr) scalar.Expr) scalar.Expr {
	var step rowStep
	result := build(scalar.Map(values, func(e scalar.Expr) scalar.Expr { return t.once(&scope{}, &step, e) }))
	if len(step.values) == 0 {
		return result
	}
	d := dependence{level: s, isVolatile: true}
	if len(s.relations) == 0 {
		d.level = nil
	}
	from := step.withValues(whereClause(t.requestFor(d).tie()))
	return scalar.Expr{SQL: "(SELECT " + result.SQL + from + ")", Type: result.Type}
}

// dependence tells what a subquery takes from the query around it.
type dependence struct {
	// level is the nearest one whose columns it uses, or nil.
	level      *scope
	isVolatile bool
}

// dependenceOf runs translate, which translates a subquery in s.
func (t *translator) dependenceOf(s *scope, translate func()) dependence {
	volatileCalls := t.volatileCalls
	var references []int
	for level := s; level != nil; level = level.outer {
		references = append(references, len(level.references))
	}
	translate()
	d := dependence{level: s, isVolatile: t.volatileCalls > volatileCalls}
	for _, before := range references {
		if len(d.level.references) > before {
			break
		}
		d.level = d.level.outer
	}
	return d
}

// requestFor returns what a subquery has to be written with, for the rows that it depends on.
func (t *translator) requestFor(d dependence) request {
	if d.level == nil || !d.isVolatile {
		return request{isCorrelated: d.level != nil}
	}
	step := &d.level.output
	if d.level.clause != "" {
		step = &d.level.input
	}
	if step.id == "" {
		step.id = t.newName("c")
	}
	return request{isCorrelated: true, outerRow: step.id}
}

// tie returns the conditions that make DuckDB compute rows anew for each outer row. They are always true.
func (r request) tie() []string {
	if r.outerRow == "" {
		return nil
	}
	return []string{r.outerRow + " IS NOT NULL"}
}

// withRowID adds a column that identifies each row, also among those made for other outer rows. id may be "".
func withRowID(from, id string, r request) string {
	if id == "" {
		return from
	}
	return layer(from+whereClause(r.tie()), "uuidv4() AS "+id)
}

func whereClause(conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}

// rowFilter is a WHERE or a HAVING, as conditions that must all hold.
type rowFilter struct {
	// volatile conditions are tested where they stand, and movable ones wherever DuckDB likes.
	movable, volatile []string
}

func (f *rowFilter) add(sql string, isVolatile bool) {
	if isVolatile {
		f.volatile = append(f.volatile, sql)
	} else {
		f.movable = append(f.movable, sql)
	}
}

// joinedItem is a table, subquery or function in FROM. Postgres tests a condition on its columns alone before any join.
type joinedItem struct {
	relation *relation
	// filter has those conditions. It is applied only for the sake of volatile ones.
	filter rowFilter
}

// filterable lets WHERE put conditions on an item that is no join.
func (t *translator) filterable(from source) source {
	item, write := &joinedItem{relation: from.relations[0]}, from.write
	for _, c := range item.relation.columns {
		c.item = item
	}
	from.write = func(r request) string {
		if len(item.filter.volatile) == 0 {
			return write(r)
		}
		return "(SELECT *" + t.filtered(" FROM "+write(r), item.filter, r.tie()) + ")"
	}
	return from
}

// whereFilter translates WHERE, which filters the rows of some scans.
func (t *translator) whereFilter(s *scope, node *pg_query.Node, scans []*Scan) (f rowFilter) {
	parts, clause := []*pg_query.Node{node}, "WHERE"
	if and := node.GetBoolExpr(); and.GetBoolop() == pg_query.BoolExprType_AND_EXPR {
		parts, clause = and.Args, "AND"
	}
	for _, part := range parts {
		volatileCalls, references := s.volatileCalls, len(s.references)
		sql := t.restrict(scans, t.condition(s, part, clause))
		isVolatile := s.volatileCalls > volatileCalls
		item := s.soleItem(s.references[references:])
		if strings.Contains(sql, "SELECT ") {
			item = nil
		}
		if item != nil {
			item.filter.add(sql, isVolatile)
		}
		if item == nil || !isVolatile {
			f.add(sql, isVolatile)
		}
	}
	return f
}

// soleItem returns the one item of a join that all references are to, if a condition on it may come before the join.
func (s *scope) soleItem(references []*joinedItem) *joinedItem {
	items := slices.Compact(slices.Clone(references))
	if len(s.relations) < 2 || len(items) != 1 || items[0] == nil || items[0].relation.nullable {
		return nil
	}
	return items[0]
}

func (t *translator) havingFilter(s *scope, node *pg_query.Node) (f rowFilter) {
	condition := t.condition(s, node, "HAVING")
	f.add(condition.SQL, condition.IsVolatile())
	return f
}

// filtered applies a filter, and further conditions.
func (t *translator) filtered(from string, f rowFilter, more []string) string {
	from += whereClause(slices.Concat(f.movable, more))
	if len(f.volatile) == 0 {
		return from
	}
	passes := t.newName("c")
	return layer(from, "("+strings.Join(f.volatile, " AND ")+") AS "+passes) + " WHERE " + passes
}
