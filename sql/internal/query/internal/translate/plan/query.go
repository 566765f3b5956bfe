package plan

import (
	"slices"
	"strconv"

	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/roworder"
)

// Column is a value with the name that the user knows it by.
type Column struct {
	scalar.Expr
	Name string
}

func valuesOf(columns []Column) []scalar.Expr {
	return scalar.Map(columns, func(c Column) scalar.Expr { return c.Expr })
}

// Query is a SELECT, VALUES or set operation. Its columns are known by position, and their SQL is of no use outside.
type Query struct {
	Columns []Column
	// Untyped has the literals and parameters that were taken for text, by column; a set operation may know better.
	Untyped map[int]scalar.Expr
	// Write returns the SQL. It is called once, when all that is needed of the query is known.
	Write func(Request) string
	// HasWindows is set if the select list calls window functions.
	HasWindows bool
	// ComputesAfterLimit is set if the select list is computed only for the rows that LIMIT lets through.
	ComputesAfterLimit bool

	// order describes the hidden columns that follow the others on request.
	order roworder.Order
	// streams reports whether DuckDB keeps the rows in order even as a branch of a UNION ALL.
	streams func() bool
	// branches are set if the query is nothing but a UNION ALL of them.
	branches []Operand
}

// Request tells a Query or a Source what is needed of it.
type Request struct {
	// SortedFrom, unless it is 0, asks for the rows in their order if that is at least so certain.
	SortedFrom roworder.Certainty
	// IsCorrelated is set inside a subquery that DuckDB turns into a join, where rows keep no order by themselves.
	IsCorrelated bool
	// OuterRow, unless it is "", names a column of an outer query.
	// The rows must be computed anew for each of its values.
	OuterRow string

	// keys asks for the hidden columns.
	keys bool
	// keepsVolatile asks that volatile columns be computed even if nothing uses them, since a call may have an effect.
	keepsVolatile bool
}

func always() bool { return true }

func never() bool { return false }

// sortedOnRequest completes a query that can write its keys, but gives its rows in order only if it streams.
func (p *Planner) sortedOnRequest(q Query) Query {
	unsorted := q
	q.Write = func(r Request) string {
		if r.SortedFrom == 0 || unsorted.streams() {
			return unsorted.Write(r)
		}
		s := p.selectAll(unsorted)
		s.From.canSort = never
		r.SortedFrom = roworder.Implied
		return s.Query().Write(r)
	}
	return q
}

// Values returns a VALUES list, given the SQL of each value of each row.
func (p *Planner) Values(columns []Column, rows [][]string) Query {
	q := Query{Columns: columns}
	if len(rows) > 1 {
		q.order = roworder.Order{{Direction: roworder.Ascending, Certainty: roworder.Stated}}
	}
	q.streams = func() bool { return !slices.ContainsFunc(slices.Concat(rows...), becomesJoin) }
	q.Write = func(r Request) string {
		lists := make([]string, len(rows))
		var names []string
		for i, row := range rows {
			if r.keys && len(rows) > 1 {
				row = append(slices.Clip(row), strconv.Itoa(i))
			}
			for len(names) < len(row) {
				names = append(names, p.NewName("c"))
			}
			lists[i] = "(" + commas(slices.Concat(row, r.tie())) + ")"
		}
		list := commas(names)
		return "SELECT " + list + " FROM (VALUES " + commas(lists) + ") AS " + p.NewName("t") + "(" + list + ")"
	}
	return p.sortedOnRequest(q)
}

// Series returns generate_series on integers, which needs no list, and is its own key.
func Series(series builtin.Series) Query {
	const shortSeries = 1000
	key := roworder.Key{
		Direction:    roworder.Ascending,
		Certainty:    roworder.Stated,
		IsLongSeries: series.Rows > shortSeries,
	}
	if series.Descending {
		key.Direction = " DESC NULLS FIRST"
	}
	write := func(r Request) string {
		items := series.Value.SQL
		if r.keys {
			items += ", " + items
		}
		return "SELECT " + items + " FROM " + series.From
	}
	return Query{Columns: []Column{{Expr: series.Value}}, Write: write, order: roworder.Order{key}, streams: always}
}
