package plan

import (
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/roworder"
)

// Operand is one side of a set operation, or the subquery of IN.
type Operand struct {
	From Source
	// Values are those that it gives, computed from the columns of From.
	Values []scalar.Expr
	query  Query
}

// Operand makes an operand of a query. Literals and parameters that had no type have none again.
func (p *Planner) Operand(q Query) Operand {
	from := p.Subquery(q)
	values := valuesOf(from.Columns)
	for i, untyped := range q.Untyped {
		values[i] = untyped
	}
	return Operand{from, values, q}
}

func (o Operand) isConverted() bool {
	return !slices.EqualFunc(o.Values, o.From.Columns, func(value scalar.Expr, c Column) bool {
		return value.SQL == c.SQL
	})
}

// write returns a query of the values and some more columns. It adds no level where nothing is converted, so that
// DuckDB sees a long UNION as one.
func (o Operand) write(r Request, more ...string) string {
	if len(more) > 0 || o.isConverted() {
		return "SELECT " + commas(slices.Concat(scalar.SQLOf(o.Values), more)) + " FROM " + o.From.Write(r)
	}
	r.keys = false
	return "(" + o.query.Write(r) + ")"
}

// branches returns the operand as a part of a UNION ALL.
func (o Operand) branches() []Operand {
	if o.query.branches == nil || o.isConverted() {
		return []Operand{o}
	}
	return o.query.branches
}

// Align converts the values of both sides to their common types, and returns the columns of the result.
func (p *Planner) Align(word string, left, right Operand) (columns []Column) {
	if len(left.Values) != len(right.Values) {
		scalar.Failf(pgerror.SyntaxError, "each %s query must have the same number of columns", word)
	}
	if len(left.Values) == 0 {
		scalar.Refuse("%s without columns", word)
	}
	for i, c := range left.From.Columns {
		common, pair := p.b.Unify(word, []scalar.Expr{left.Values[i], right.Values[i]})
		left.Values[i] = pair[0]
		right.Values[i] = pair[1]
		columns = append(columns, Column{scalar.Expr{Type: common}, c.Name})
	}
	return columns
}

// NeedsKeys reports whether DuckDB would take some equal rows for different ones.
func (p *Planner) NeedsKeys(columns []Column) bool {
	return slices.ContainsFunc(columns, func(c Column) bool { return p.b.EqualityKey(c.Expr).SQL != c.SQL })
}

// setOperation is a UNION, INTERSECT or EXCEPT whose operands have been aligned.
type setOperation struct {
	p           *Planner
	word        string
	columns     []Column
	left, right Operand
}

// SetOperation combines two queries. The word is UNION, INTERSECT or EXCEPT.
func (p *Planner) SetOperation(word string, all bool, first, second Query) Query {
	o := setOperation{p: p, word: word, left: p.Operand(first), right: p.Operand(second)}
	o.columns = p.Align(word, o.left, o.right)
	switch {
	case all && word == "UNION":
		return o.unionAll(slices.Concat(o.left.branches(), o.right.branches()))
	case !p.NeedsKeys(o.columns):
		if all {
			word += " ALL"
		}
		return o.unordered(func(r Request) string { return o.left.write(r) + " " + word + " " + o.right.write(r) })
	case all:
		return o.unordered(o.countByKeys)
	case word == "UNION":
		s := p.selectAll(o.unionAll([]Operand{o.left, o.right}))
		s.DistinctRows()
		return s.Query()
	}
	return o.unordered(o.compareByKeys)
}

// unionAll gives the rows of one branch after those of the other. Its one key has the number of the branch, and then
// the keys of the branch.
func (o setOperation) unionAll(branches []Operand) Query {
	key := roworder.Key{Direction: roworder.Ascending, Certainty: roworder.Implied, IsPacked: true}
	for _, branch := range branches {
		key.Certainty = max(key.Certainty, branch.From.Order.Certainty())
	}
	q := Query{Columns: o.columns, order: roworder.Order{key}, branches: branches}
	q.streams = func() bool {
		return !slices.ContainsFunc(branches, func(branch Operand) bool { return !branch.From.streams() })
	}
	q.Write = func(r Request) string {
		parts := make([]string, len(branches))
		for i, branch := range branches {
			var keys []string
			if r.keys {
				keys = []string{branch.From.Order.Packed(i)}
			}
			parts[i] = branch.write(r, keys...)
		}
		return strings.Join(parts, " UNION ALL ")
	}
	return o.p.sortedOnRequest(q)
}

// unordered makes a query of rows that come in no particular order, and differ in their values.
func (o setOperation) unordered(write func(Request) string) Query {
	s := o.p.selectAll(Query{Columns: o.columns, Write: write, streams: never})
	s.From.Order = roworder.Unique(o.p.b, s.Values, nil, nil)
	s.From.canSort = never
	q := s.Query()
	withKeys := q.Write
	q.Write = func(r Request) string {
		if r.keys {
			return withKeys(r)
		}
		r.SortedFrom = 0
		return write(r)
	}
	return q
}

// compareByKeys writes INTERSECT or EXCEPT. It groups the rows of both sides by their keys, and keeps the groups that
// have the right sides in them.
func (o setOperation) compareByKeys(r Request) string {
	both, keys, side := o.bothSides()
	values := scalar.Map(both.Columns, func(c Column) string {
		return "first(" + c.SQL + " ORDER BY " + side + " DESC)"
	})
	having := "min(" + side + ")"
	if o.word == "INTERSECT" {
		having += " <> max(" + side + ")"
	}
	return "SELECT " + commas(values) + " FROM " + both.Write(r) + " GROUP BY " + keys + " HAVING " + having
}

// countByKeys writes INTERSECT ALL or EXCEPT ALL. Of each group of equal rows on the left, as many as the right side
// has are in the intersection, and the others in the difference.
func (o setOperation) countByKeys(r Request) string {
	both, keys, side := o.bothSides()
	test := " > "
	if o.word == "INTERSECT" {
		test = " <= "
	}
	return "SELECT " + commas(scalar.SQLOf(valuesOf(both.Columns))) + " FROM " + both.Write(r) +
		" QUALIFY " + side + " AND row_number() OVER (PARTITION BY " + keys + ", " + side + ")" + test +
		"count(*) FILTER (WHERE NOT " + side + ") OVER (PARTITION BY " + keys + ")"
}

// bothSides returns the rows of both operands, the list of keys that equal rows agree in, and the name of a column that
// is true for the rows of the left operand.
func (o setOperation) bothSides() (both Source, keys, side string) {
	side = o.p.NewName("c")
	both = o.p.renamed(Query{Columns: o.columns}, func(r Request) string {
		return "(" + o.left.write(r, "true AS "+side) + " UNION ALL " + o.right.write(r, "false") + ")"
	})
	return both, commas(scalar.Map(both.Columns, func(c Column) string { return o.p.b.EqualityKey(c.Expr).SQL })), side
}
