package plan

import (
	"slices"
	"strings"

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

// RowStep has what must be computed for each row at one step of a query: before it is grouped, or after.
type RowStep struct {
	// ID names a column that identifies the row, or is "" if no subquery needs one.
	ID string

	p      *Planner
	values []namedValue
}

// Precompute returns a column that has a value. With reuse set, an earlier column with the same SQL will do.
func (s *RowStep) Precompute(e scalar.Expr, reuse bool) scalar.Expr {
	i := slices.IndexFunc(s.values, func(value namedValue) bool { return reuse && value.sql == e.SQL })
	if i < 0 {
		i = len(s.values)
		s.values = append(s.values, namedValue{s.p.NewName("c"), e.SQL})
	}
	e.SQL = s.values[i].name
	e.FixedForm = nil
	e.Ranges = nil
	return e
}

// Once returns an expression that may be written any number of times, and is evaluated once for each row.
func (s *RowStep) Once(e scalar.Expr, reuse bool) scalar.Expr {
	if !e.IsVolatile() {
		return e
	}
	return s.Precompute(e, reuse)
}

// HasValues reports whether anything has been precomputed.
func (s *RowStep) HasValues() bool { return len(s.values) > 0 }

// ForEachRow returns the request that has a subquery computed anew for each row of the step.
func (s *RowStep) ForEachRow() Request {
	if s.ID == "" {
		s.ID = s.p.NewName("c")
	}
	return Request{IsCorrelated: true, OuterRow: s.ID}
}

// AsSubquery returns a scalar subquery that computes the step's values, and then a result from them.
func (s *RowStep) AsSubquery(result scalar.Expr, r Request) scalar.Expr {
	return scalar.Expr{SQL: "(SELECT " + result.SQL + s.write(whereClause(r.tie())) + ")", Type: result.Type}
}

// write adds the step's values to the rows. One that uses another goes into a further layer.
func (s *RowStep) write(from string) string {
	var names, items []string
	for _, value := range s.values {
		if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(value.sql, name) }) {
			from = layer(from, items...)
			names = nil
			items = nil
		}
		names = append(names, value.name)
		items = append(items, value.sql+" AS "+value.name)
	}
	return layer(from, items...)
}

// tie returns the conditions that make DuckDB compute rows anew for each outer row. They are always true.
func (r Request) tie() []string {
	if r.OuterRow == "" {
		return nil
	}
	return []string{r.OuterRow + " IS NOT NULL"}
}

// withRowID adds a column that identifies each row, also among those made for other outer rows. id may be "".
func withRowID(from, id string, r Request) string {
	if id == "" {
		return from
	}
	return layer(from+whereClause(r.tie()), "uuidv4() AS "+id)
}

// Filter is a WHERE or a HAVING, as conditions that must all hold.
type Filter struct {
	// volatile conditions are tested where they stand, and movable ones wherever DuckDB likes.
	movable, volatile []string
}

// Add adds a condition.
func (f *Filter) Add(sql string, isVolatile bool) {
	if isVolatile {
		f.volatile = append(f.volatile, sql)
	} else {
		f.movable = append(f.movable, sql)
	}
}

// Filtered has a filter applied to a source before any join, if by the time of writing it has a volatile condition.
func (p *Planner) Filtered(from Source, f *Filter) Source {
	write := from.Write
	from.Write = func(r Request) string {
		if len(f.volatile) == 0 {
			return write(r)
		}
		return "(SELECT *" + p.writeFilter(" FROM "+write(r), *f, r.tie()) + ")"
	}
	return from
}

// writeFilter applies a filter, and further conditions, to a FROM clause.
func (p *Planner) writeFilter(from string, f Filter, more []string) string {
	from += whereClause(slices.Concat(f.movable, more))
	if len(f.volatile) == 0 {
		return from
	}
	passes := p.NewName("c")
	return layer(from, "("+strings.Join(f.volatile, " AND ")+") AS "+passes) + " WHERE " + passes
}
