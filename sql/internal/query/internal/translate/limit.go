package translate

import (
	"math"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// limits are LIMIT and OFFSET. The SQL of one that is not given is "".
type limits struct {
	count, offset scalar.Expr
	// tieKeys is the number of sort keys, if rows that tie with the last one are kept.
	tieKeys int
}

func (t *translator) limits(s *scope, statement *pg_query.SelectStmt) limits {
	l := limits{
		count:  t.rowCount(s, statement.LimitCount, "LIMIT", pgerror.InvalidRowCountInLimit),
		offset: t.rowCount(s, statement.LimitOffset, "OFFSET", pgerror.InvalidRowCountInOffset),
	}
	if statement.LimitOption != pg_query.LimitOption_LIMIT_OPTION_WITH_TIES {
		return l
	}
	l.tieKeys = len(statement.SortClause)
	if l.tieKeys >= maxHiddenKeys {
		scalar.Refuse("FETCH WITH TIES on more than %d sort keys", maxHiddenKeys-1)
	}
	if statement.LimitCount.GetAConst().GetIsnull() {
		scalar.Failf(pgerror.InvalidRowCountInLimit, "row count cannot be null in FETCH FIRST ... WITH TIES clause")
	}
	return l
}

// rowCount translates the argument of LIMIT or OFFSET. code is the error for a negative one.
func (t *translator) rowCount(s *scope, node *pg_query.Node, clause, code string) scalar.Expr {
	if node == nil {
		return scalar.Expr{}
	}
	own := s.beside(s.relations, clause)
	count := t.Require(t.value(own, node), datum.Int8, clause)
	if len(own.uses) > 0 {
		scalar.Failf(pgerror.InvalidColumnReference, "argument of %s must not contain variables", clause)
	}
	return t.Go(clause, datum.Int8, scalar.Strict(func(args []any) (any, error) {
		rows, _ := args[0].(int64)
		if rows < 0 {
			return nil, pgerror.New(code, "%s must not be negative", clause)
		}
		// DuckDB rejects counts near the end of the range.
		return min(rows, math.MaxInt64/4), nil
	}), count)
}

func (l limits) clause() (sql string) {
	if l.count.SQL != "" {
		sql += " LIMIT " + l.count.SQL
	}
	if l.offset.SQL != "" {
		sql += " OFFSET " + l.offset.SQL
	}
	return sql
}

func (l limits) vary() bool {
	varies := func(e scalar.Expr) bool { return e.SQL != "" && !e.Constant }
	return varies(l.count) || varies(l.offset)
}

// limitedQuery completes a selection. DuckDB's LIMIT keeps no ties, and takes only constants in a correlated subquery.
func (t *translator) limitedQuery(p *selection, l limits) query {
	if l.tieKeys > 0 || l.vary() && p.scope.outer != nil {
		return t.limitedByNumber(t.selectQuery(p), l)
	}
	p.limits = l.clause()
	q := t.selectQuery(p)
	if p.valuesComeLast {
		q.limitedEffects = p.effects
	}
	return q
}

// limitedByNumber numbers the rows of a query, and keeps those within the limits.
func (t *translator) limitedByNumber(q query, l limits) query {
	rows := t.subquery(q, "", nil)
	number, rank, count, offset := t.newName("c"), t.newName("c"), t.newName("c"), t.newName("c")
	write := func(r request) string {
		numbers := []string{"row_number() OVER (" + rows.order.ifAtLeast(implied).significant().clause() + ") AS " + number}
		if l.tieKeys > 0 {
			numbers = append(numbers, "rank() OVER ("+rows.order[:l.tieKeys].clause()+") AS "+rank)
		} else {
			rank = number
		}
		// The limits have a row of their own, so that volatile ones are computed once.
		bounds := []string{orDefault(l.count, math.MaxInt64/4) + " AS " + count, orDefault(l.offset, 0) + " AS " + offset}
		r.sortedFrom = 0
		return "(SELECT *" + layer(" FROM "+rows.write(r), numbers...) +
			", (SELECT " + commas(bounds) + whereClause(r.tie()) + ")" +
			whereClause([]string{number + " > " + offset, rank + " <= " + offset + " + " + count, count + " > 0"}) + ")"
	}
	key := orderKey{sql: func() string { return number }, direction: ascending, certainty: q.order.certainty()}
	from := source{relations: rows.relations, order: rowOrder{key}, write: write, canSort: never, streams: never}
	columns := slices.Clone(rows.relations[0].columns)
	return t.selectQuery(&selection{scope: &scope{}, from: from, list: newSelectList(columns)})
}

// orDefault returns the SQL for a limit, with a number in place of one that is NULL or not given.
func orDefault(limit scalar.Expr, absent int64) string {
	fallback := scalar.Literal(datum.Int8, absent).SQL
	if limit.SQL == "" {
		return fallback
	}
	return "coalesce(" + limit.SQL + ", " + fallback + ")"
}

// refuseEffects is for a call, such as of pg_terminate_backend, that Postgres would make only until a clause has the
// rows that it needs. DuckDB computes many rows at a time, and would go on.
func refuseEffects(clause string) {
	scalar.Fail(pgerror.Unsupported("signalling a session below %s", clause).
		WithHint("Choose the sessions first, as in SELECT pg_terminate_backend(pid) FROM (SELECT … LIMIT 1) chosen."))
}
