package translate

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
)

// operand is one side of a set operation: a query, the same as an item of FROM, and the values that it gives.
type operand struct {
	query  query
	from   source
	values []scalar.Expr
}

func (t *translator) operand(q query) operand {
	o := operand{query: q, from: t.subquery(q, "", nil)}
	for i, c := range o.from.relations[0].columns {
		value, isUntyped := q.untyped[i]
		if !isUntyped {
			value = c.Expr
		}
		o.values = append(o.values, value)
	}
	return o
}

func (o operand) isConverted() bool {
	return !slices.Equal(scalar.SQLOf(o.values), sqlOfColumns(o.from.relations[0].columns))
}

// write returns a query of the values and some more columns. It adds no level where nothing is converted, so that
// DuckDB sees a long UNION as one.
func (o operand) write(r request, more ...string) string {
	if len(more) > 0 || o.isConverted() {
		return "SELECT " + commas(slices.Concat(scalar.SQLOf(o.values), more)) + " FROM " + o.from.write(r)
	}
	r.keys = false
	return "(" + o.query.write(r) + ")"
}

// branches returns the operand as a part of a UNION ALL.
func (o operand) branches() []operand {
	if o.query.branches == nil || o.isConverted() {
		return []operand{o}
	}
	return o.query.branches
}

func setWord(statement *pg_query.SelectStmt) string {
	return strings.TrimPrefix(statement.Op.String(), "SETOP_")
}

// align converts both sides to their common types.
func (t *translator) align(word string, first query, left, right operand) (columns []*column) {
	if len(left.values) != len(right.values) {
		scalar.Failf(pgerror.SyntaxError, "each %s query must have the same number of columns", word)
	}
	if len(left.values) == 0 {
		scalar.Refuse("%s without columns", word)
	}
	for i := range left.values {
		common, pair := t.Unify(word, []scalar.Expr{left.values[i], right.values[i]})
		left.values[i], right.values[i] = pair[0], pair[1]
		columns = append(columns, &column{name: first.columns[i].name, Expr: scalar.Expr{Type: common}})
	}
	return columns
}

// needsKeys reports whether DuckDB would take some equal rows for different ones.
func (t *translator) needsKeys(columns []*column) bool {
	return slices.ContainsFunc(columns, func(c *column) bool { return t.EqualityKey(c.Expr).SQL != c.SQL })
}

func (t *translator) setOperation(s *scope, statement *pg_query.SelectStmt) (q query) {
	t.stacked(func() int {
		first := t.queryPart(statement.Larg, s, true)
		if q = t.combine(statement, first, t.queryPart(statement.Rarg, s, true)); setWord(statement) != "UNION" && t.needsKeys(q.columns) {
			return 1
		}
		return 0
	})
	return q
}

func (t *translator) combine(statement *pg_query.SelectStmt, first, second query) query {
	word, left, right := setWord(statement), t.operand(first), t.operand(second)
	columns := t.align(word, first, left, right)
	switch {
	case statement.All && word == "UNION":
		return t.unionAll(columns, slices.Concat(left.branches(), right.branches()))
	case !t.needsKeys(columns):
		if statement.All {
			word += " ALL"
		}
		return t.unordered(columns, func(r request) string { return left.write(r) + " " + word + " " + right.write(r) })
	case statement.All:
		return t.unordered(columns, func(r request) string { return t.countByKeys(word, columns, left, right, r) })
	case word == "UNION":
		p := t.selectAll(&scope{}, t.unionAll(columns, []operand{left, right}))
		p.distinct = p.list.allColumns()
		return t.selectQuery(p)
	}
	return t.unordered(columns, func(r request) string { return t.compareByKeys(word, columns, left, right, r) })
}

// unionAll gives the rows of one branch after those of the other. Its one key has the number of the branch, and then
// the keys of the branch.
func (t *translator) unionAll(columns []*column, branches []operand) query {
	key := orderKey{direction: ascending, certainty: implied, isPacked: true}
	for _, branch := range branches {
		key.certainty = max(key.certainty, branch.from.order.certainty())
	}
	streams := func() bool {
		return !slices.ContainsFunc(branches, func(branch operand) bool { return !branch.from.streams() })
	}
	write := func(r request) string {
		parts := make([]string, len(branches))
		for i, branch := range branches {
			var keys []string
			if r.keys {
				keys = []string{branch.from.order.packed(i)}
			}
			parts[i] = branch.write(r, keys...)
		}
		return strings.Join(parts, " UNION ALL ")
	}
	return t.sortedOnRequest(query{columns: columns, order: rowOrder{key}, write: write, streams: streams, branches: branches})
}

// unordered makes a query of rows that come in no particular order, and differ in their values.
func (t *translator) unordered(columns []*column, write func(request) string) query {
	p := t.selectAll(&scope{}, query{columns: columns, write: write, streams: never})
	p.from.order = t.uniqueOrder(p.list.values, nil, nil)
	p.from.canSort = never
	q := t.selectQuery(p)
	withKeys := q.write
	q.write = func(r request) string {
		if r.keys {
			return withKeys(r)
		}
		r.sortedFrom = 0
		return write(r)
	}
	return q
}

// compareByKeys writes INTERSECT or EXCEPT. It groups the rows of both sides by their keys, and keeps the groups that
// have the right sides in them.
func (t *translator) compareByKeys(word string, columns []*column, left, right operand, r request) string {
	both, side := t.bothSides(columns, left, right)
	var values, keys []string
	for _, c := range both.relations[0].columns {
		values = append(values, "first("+c.SQL+" ORDER BY "+side+" DESC)")
		keys = append(keys, t.EqualityKey(c.Expr).SQL)
	}
	having := "min(" + side + ")"
	if word == "INTERSECT" {
		having += " <> max(" + side + ")"
	}
	return "SELECT " + commas(values) + " FROM " + both.write(r) + " GROUP BY " + commas(keys) + " HAVING " + having
}

// countByKeys writes INTERSECT ALL or EXCEPT ALL. Of each group of equal rows on the left, as many as the right side
// has are in the intersection, and the others in the difference.
func (t *translator) countByKeys(word string, columns []*column, left, right operand, r request) string {
	both, side := t.bothSides(columns, left, right)
	values := both.relations[0].columns
	group := "PARTITION BY " + commas(scalar.Map(values, func(c *column) string { return t.EqualityKey(c.Expr).SQL }))
	test := " > "
	if word == "INTERSECT" {
		test = " <= "
	}
	return "SELECT " + commas(sqlOfColumns(values)) + " FROM " + both.write(r) + " QUALIFY " + side +
		" AND row_number() OVER (" + group + ", " + side + ")" + test + "count(*) FILTER (WHERE NOT " + side + ") OVER (" + group + ")"
}

// bothSides returns the rows of two operands, and the name of a column that is true for those of the left one.
func (t *translator) bothSides(columns []*column, left, right operand) (both source, side string) {
	side = t.newName("c")
	return t.renamed(query{columns: columns}, "", func(r request) string {
		return "(" + left.write(r, "true AS "+side) + " UNION ALL " + right.write(r, "false") + ")"
	}), side
}
