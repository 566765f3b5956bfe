package plan

import (
	"math"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/roworder"
)

// MaxRowCount stands for any greater limit, since DuckDB rejects counts near the end of the range.
const MaxRowCount = math.MaxInt64 / 4

// Limits are LIMIT and OFFSET. The SQL of one that is not given is "".
type Limits struct {
	Count, Offset scalar.Expr
	// TieKeys is the number of sort keys, if rows that tie with the last one are kept.
	TieKeys int
}

// Limited completes a selection. DuckDB's LIMIT keeps no ties, and takes only constants in a correlated subquery.
func (s *Selection) Limited(l Limits, isSubquery bool) Query {
	varies := func(e scalar.Expr) bool { return e.SQL != "" && !e.Constant }
	if l.TieKeys > 0 || isSubquery && (varies(l.Count) || varies(l.Offset)) {
		return s.p.limitedByNumber(s.Query(), l)
	}
	var sql string
	if l.Count.SQL != "" {
		sql += " LIMIT " + l.Count.SQL
	}
	if l.Offset.SQL != "" {
		sql += " OFFSET " + l.Offset.SQL
	}
	return s.complete(sql)
}

// limitedByNumber numbers the rows of a query, and keeps those within the limits.
func (p *Planner) limitedByNumber(q Query, l Limits) Query {
	rows := p.Subquery(q)
	number := p.NewName("c")
	rank := p.NewName("c")
	count := p.NewName("c")
	offset := p.NewName("c")
	write := func(r Request) string {
		orderBy := rows.Order.IfAtLeast(roworder.Implied).Significant().Clause()
		numbers := []string{"row_number() OVER (" + orderBy + ") AS " + number}
		if l.TieKeys > 0 {
			numbers = append(numbers, "rank() OVER ("+rows.Order[:l.TieKeys].Clause()+") AS "+rank)
		} else {
			rank = number
		}
		// The limits have a row of their own, so that volatile ones are computed once.
		bounds := orDefault(l.Count, MaxRowCount) + " AS " + count + ", " + orDefault(l.Offset, 0) + " AS " + offset
		r.SortedFrom = 0
		return "(SELECT *" + layer(" FROM "+rows.Write(r), numbers...) +
			", (SELECT " + bounds + whereClause(r.tie()) + ")" +
			whereClause([]string{number + " > " + offset, rank + " <= " + offset + " + " + count, count + " > 0"}) + ")"
	}
	key := roworder.Key{
		SQL:       func() string { return number },
		Direction: roworder.Ascending,
		Certainty: q.order.Certainty(),
	}
	s := p.NewSelection()
	s.SelectAll(Source{Columns: rows.Columns, Order: roworder.Order{key}, Write: write, canSort: never, streams: never})
	return s.Query()
}

// orDefault returns the SQL for a limit, with a number in place of one that is NULL or not given.
func orDefault(limit scalar.Expr, absent int64) string {
	fallback := scalar.Literal(datum.Int8, absent).SQL
	if limit.SQL == "" {
		return fallback
	}
	return "coalesce(" + limit.SQL + ", " + fallback + ")"
}
