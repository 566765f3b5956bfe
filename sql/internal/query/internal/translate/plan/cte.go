package plan

import (
	"slices"
	"sync/atomic"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/roworder"
)

// CTE is a query of WITH.
type CTE struct {
	// Name is the generated one.
	Name  string
	Query Query
	// Uses counts the items of FROM that read it.
	Uses           int
	IsMaterialized bool
	// IsCorrelated is set if it uses columns of an outer query.
	IsCorrelated bool

	isRecursive bool
	// request has all that its uses need of it.
	request Request
}

// ReadCTE returns one use of a CTE.
func (p *Planner) ReadCTE(c *CTE) Source {
	c.Uses++
	q := c.Query
	if c.isRecursive {
		// Within a round, the rows are numbered as they come.
		q.order = append(slices.Clone(q.order), roworder.Key{
			Direction: roworder.Ascending,
			Certainty: roworder.Implied,
		})
	}
	from := p.renamed(q, func(r Request) string {
		c.request.keys = c.request.keys || r.keys
		if r.SortedFrom != 0 && (c.request.SortedFrom == 0 || r.SortedFrom < c.request.SortedFrom) {
			c.request.SortedFrom = r.SortedFrom
		}
		if c.isRecursive && r.keys {
			return "(SELECT *, " + rowCounter(p.b, r) + " FROM " + c.Name + ")"
		}
		return c.Name
	})
	// DuckDB stores the rows of a query that is used twice, and in no particular order.
	from.canSort = func() bool { return c.Uses == 1 && (c.isRecursive || !c.IsMaterialized) }
	from.streams = func() bool { return from.canSort() && q.streams() }
	return from
}

// rowCounter returns a number that grows with each row that DuckDB computes it for.
func rowCounter(b *scalar.Builder, r Request) string {
	if !r.IsCorrelated {
		return "row_number() OVER ()"
	}
	// Here DuckDB would first sort the rows for the window, by the outer row.
	var count atomic.Int64
	next := func([]any) (any, error) { return count.Add(1), nil }
	return b.Go("row counter", datum.Int8, next, scalar.Expr{SQL: "random()", Type: datum.Float8}).SQL
}

// With puts a WITH clause before a query.
func With(ctes []*CTE, isRecursive bool, q Query) Query {
	word := "WITH "
	if isRecursive {
		word = "WITH RECURSIVE "
	}
	writeBody := q.Write
	q.branches = nil
	q.Write = func(r Request) string {
		// The body may need the keys of a CTE, and a later CTE those of an earlier one.
		body := writeBody(r)
		definitions := make([]string, len(ctes))
		for i, c := range slices.Backward(ctes) {
			definitions[i] = c.write(r.OuterRow)
		}
		return word + commas(definitions) + " " + body
	}
	return q
}

func (c *CTE) write(outerRow string) string {
	r := c.request
	r.keepsVolatile = true
	// Postgres keeps the rows until the outer columns that they depend on change.
	if c.IsCorrelated {
		r.IsCorrelated = true
		r.OuterRow = outerRow
	}
	var hint string
	switch {
	case c.IsMaterialized:
		hint = "MATERIALIZED "
	case r.SortedFrom != 0 && !c.isRecursive:
		hint = "NOT MATERIALIZED "
	}
	return c.Name + " AS " + hint + "(" + c.Query.Write(r) + ")"
}

// StartRecursion makes the CTE stand for the rows of the previous round, which is what its recursive term reads.
func (c *CTE) StartRecursion(columns []Column, all bool) {
	c.Query = Query{Columns: columns, streams: never}
	if all {
		c.Query.order = roworder.Order{{Direction: roworder.Ascending, Value: c.Name}}
	}
}

// Recursion returns a query that gives its rows round by round. Where it can, it counts the rounds in a hidden column,
// which the recursive term finds among the keys of its own rows.
func (c *CTE) Recursion(columns []Column, start, step Operand, all bool) Query {
	c.isRecursive = true
	word := " UNION "
	if all {
		word = " UNION ALL "
	}
	q := Query{Columns: columns, streams: never}
	previousRound := slices.IndexFunc(step.From.Order, func(key roworder.Key) bool { return key.Value == c.Name })
	if previousRound >= 0 {
		q.order = roworder.Order{{Direction: roworder.Ascending, Certainty: roworder.Implied}}
	}
	q.Write = func(r Request) string {
		r.SortedFrom = 0
		if !r.keys || previousRound < 0 {
			return start.write(r) + word + step.write(r)
		}
		round := step.From.Order[previousRound].SQL() + " + 1"
		return start.write(r, "CAST(0 AS BIGINT)") + word + step.write(r, round)
	}
	return q
}
