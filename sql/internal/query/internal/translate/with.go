package translate

import (
	"slices"
	"sync/atomic"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// maxInlinedHeight is the height above which a query of WITH is planned on its own.
const maxInlinedHeight = 4

// view is a query of WITH.
type view struct {
	sqlName string
	// query has no columns while the first part of a recursive query is translated.
	query        query
	dependence   dependence
	uses, height int
	// effects counts its calls that have an effect.
	effects int
	// pending is set until its turn comes, in a recursive WITH.
	pending                     bool
	isRecursive, isMaterialized bool
	// request has all that its uses need of it.
	request request
}

func (t *translator) useView(v *view, name *pg_query.RangeVar) source {
	if v.pending {
		scalar.Refuse("a reference to a later query of WITH RECURSIVE")
	}
	if v.query.columns == nil {
		scalar.Failf(pgerror.InvalidRecursion, "a recursive query must have the form non-recursive-term UNION [ALL] recursive-term")
	}
	v.uses++
	t.effects += v.effects
	t.height = max(t.height, v.height)
	if level := v.dependence.level; level != nil {
		level.references = append(level.references, nil)
	}
	q := v.query
	if v.isRecursive {
		// Within a round, the rows are numbered as they come.
		q.order = append(slices.Clone(q.order), orderKey{direction: ascending, certainty: implied})
	}
	from := t.renamed(q, name.Relname, func(r request) string {
		v.request.keys = v.request.keys || r.keys
		if r.sortedFrom != 0 && (v.request.sortedFrom == 0 || r.sortedFrom < v.request.sortedFrom) {
			v.request.sortedFrom = r.sortedFrom
		}
		if v.isRecursive && r.keys {
			return "(SELECT *, " + t.arrival(r) + " FROM " + v.sqlName + ")"
		}
		return v.sqlName
	})
	from.relations[0] = from.relations[0].as(name.Alias)
	// DuckDB stores the rows of a query that is used twice, and in no particular order.
	from.canSort = func() bool { return v.uses == 1 && (v.isRecursive || !v.isMaterialized) }
	from.streams = func() bool { return from.canSort() && q.streams() }
	return from
}

// arrival returns a number that grows with each row that DuckDB computes it for.
func (t *translator) arrival(r request) string {
	if !r.isCorrelated {
		return "row_number() OVER ()"
	}
	// Here DuckDB would first sort the rows for the window, by the outer row.
	var count atomic.Int64
	next := func([]any) (any, error) { return count.Add(1), nil }
	return t.Go("arrival", datum.Int8, next, scalar.Expr{SQL: "random()", Type: datum.Float8}).SQL
}

func (t *translator) withClause(s *scope, with *pg_query.WithClause) (views []*view) {
	if with == nil {
		return nil
	}
	s.views = map[string]*view{}
	for _, node := range with.Ctes {
		if with.Recursive {
			s.views[node.GetCommonTableExpr().Ctename] = &view{pending: true}
		}
	}
	for _, node := range with.Ctes {
		cte := node.GetCommonTableExpr()
		t.location = cte.Location
		if earlier := s.views[cte.Ctename]; earlier != nil && !earlier.pending {
			scalar.Failf(pgerror.DuplicateAlias, `WITH query name "%s" specified more than once`, cte.Ctename)
		}
		if cte.SearchClause != nil || cte.CycleClause != nil {
			scalar.Refuse("SEARCH or CYCLE")
		}
		v := &view{sqlName: t.newName("w")}
		if with.Recursive {
			s.views[cte.Ctename] = v
		}
		outside, effects := t.height, t.effects
		t.height = 0
		var q query
		v.dependence = t.dependenceOf(s, func() { q = t.viewQuery(s, v, cte, with.Recursive) })
		v.height, t.height = t.height, outside
		v.effects = t.effects - effects
		q.columns = append([]*column{}, withNames(q.columns, cte.Ctename, cte.Aliascolnames)...)
		v.query, v.uses = q, 0
		// A volatile query must run once, however often it is used.
		isAsked := cte.Ctematerialized == pg_query.CTEMaterialize_CTEMaterializeAlways
		if v.dependence.isVolatile || v.height > maxInlinedHeight || isAsked {
			v.isMaterialized, v.height = true, 0
		}
		s.views[cte.Ctename] = v
		views = append(views, v)
	}
	return views
}

// writeWith returns a WITH clause, or "". The query that it belongs to has been written, for the given request.
func writeWith(with *pg_query.WithClause, views []*view, outer request) string {
	if len(views) == 0 {
		return ""
	}
	definitions := make([]string, len(views))
	// A later query may need the keys of an earlier one.
	for i, v := range slices.Backward(views) {
		r := v.request
		r.keepsVolatile = true
		// Postgres keeps the rows until the outer columns that they depend on change.
		if v.dependence.level != nil {
			r.isCorrelated, r.outerRow = true, outer.outerRow
		}
		var hint string
		switch {
		case v.isMaterialized:
			hint = "MATERIALIZED "
		case r.sortedFrom != 0 && !v.isRecursive:
			hint = "NOT MATERIALIZED "
		}
		definitions[i] = v.sqlName + " AS " + hint + "(" + v.query.write(r) + ")"
	}
	if with.Recursive {
		return "WITH RECURSIVE " + commas(definitions) + " "
	}
	return "WITH " + commas(definitions) + " "
}

func (t *translator) viewQuery(s *scope, v *view, cte *pg_query.CommonTableExpr, recursive bool) query {
	statement := cte.Ctequery.GetSelectStmt()
	if !recursive || statement.GetOp() != pg_query.SetOperation_SETOP_UNION || statement.WithClause != nil ||
		len(statement.SortClause) > 0 || statement.LimitCount != nil || statement.LimitOffset != nil || len(statement.LockingClause) > 0 {
		return t.query(statement, s)
	}
	first := t.query(statement.Larg, s)
	// Later rounds may have numerics of any size.
	start := t.operand(first)
	start.values = scalar.Map(start.values, t.Loosen)
	columns := make([]*column, len(first.columns))
	for i, c := range first.columns {
		columns[i] = &column{name: c.name, Expr: scalar.Expr{Type: start.values[i].Type}}
	}
	round := orderKey{direction: ascending, certainty: arbitrary, value: v.sqlName}
	v.query = query{columns: withNames(columns, cte.Ctename, cte.Aliascolnames), streams: never}
	if statement.All {
		v.query.order = rowOrder{round}
	}
	second := t.queryPart(statement.Rarg, s, true)
	switch {
	case v.uses == 0:
		return t.combine(statement, first, second)
	case v.uses > 1:
		t.failAt(cte.Location, pgerror.InvalidRecursion, `recursive reference to query "%s" must not appear more than once`, cte.Ctename)
	}
	step := t.operand(second)
	for i, c := range t.align("UNION", first, start, step) {
		if wanted := columns[i].Type; !c.Type.Is(wanted) || c.Type.Modifier != wanted.Modifier {
			t.failAt(cte.Location, pgerror.DatatypeMismatch, `recursive query "%s" column %d has type %s in non-recursive term but type %s overall`, cte.Ctename, i+1, wanted, c.Type)
		}
	}
	if !statement.All && t.needsKeys(columns) {
		scalar.Refuse("a recursive UNION without ALL on these types")
	}
	v.isRecursive = true
	return recursiveQuery(v, columns, start, step, statement.All)
}

// recursiveQuery gives its rows round by round. Where it can, it counts the rounds in a hidden column, which the
// recursive part finds among the keys of its own rows.
func recursiveQuery(v *view, columns []*column, start, step operand, all bool) query {
	word := " UNION "
	if all {
		word = " UNION ALL "
	}
	q := query{columns: columns, streams: never}
	previousRound := slices.IndexFunc(step.from.order, func(key orderKey) bool { return key.value == v.sqlName })
	if previousRound >= 0 {
		q.order = rowOrder{{direction: ascending, certainty: implied}}
	}
	q.write = func(r request) string {
		r.sortedFrom = 0
		if !r.keys || previousRound < 0 {
			return start.write(r) + word + step.write(r)
		}
		round := step.from.order[previousRound].sql() + " + 1"
		return start.write(r, "CAST(0 AS BIGINT)") + word + step.write(r, round)
	}
	return q
}
