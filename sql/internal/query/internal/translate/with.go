package translate

import (
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/scope"
)

// maxInlinedHeight is the height above which a query of WITH is planned on its own.
const maxInlinedHeight = 4

// with defines the queries of a WITH clause, which may be nil, in a scope.
func (t *queryBinder) with(s *scope.Scope, with *pg_query.WithClause) (ctes []*plan.CTE) {
	if with == nil {
		return nil
	}
	s.CTEs = map[string]*scope.CTE{}
	for _, node := range with.Ctes {
		if with.Recursive {
			s.CTEs[node.GetCommonTableExpr().Ctename] = &scope.CTE{IsPending: true}
		}
	}
	for _, node := range with.Ctes {
		ctes = append(ctes, t.defineCTE(s, node.GetCommonTableExpr(), with.Recursive))
	}
	return ctes
}

func (t *queryBinder) defineCTE(s *scope.Scope, definition *pg_query.CommonTableExpr, recursive bool) *plan.CTE {
	name := definition.Ctename
	t.cursor.Location = definition.Location
	if earlier := s.CTEs[name]; earlier != nil && !earlier.IsPending {
		scalar.Failf(pgerror.DuplicateAlias, `WITH query name "%s" specified more than once`, name)
	}
	if definition.SearchClause != nil || definition.CycleClause != nil {
		scalar.Refuse("SEARCH or CYCLE")
	}
	cte := &scope.CTE{CTE: plan.CTE{Name: t.planner.NewName("w")}}
	if recursive {
		s.CTEs[name] = cte
	}
	outside := t.height
	effects := t.expressions.Calls.Effects
	t.height = 0
	d := t.expressions.DependenceOf(s, func() {
		if statement := definition.Ctequery.GetSelectStmt(); recursive && isPlainUnion(statement) {
			cte.Query = t.recursiveUnion(s, &cte.CTE, definition)
		} else {
			cte.Query = t.query(statement, s)
		}
	})
	cte.Query.Columns = withAliases(cte.Query.Columns, definition)
	cte.Uses = 0
	cte.Level = d.Level
	cte.IsCorrelated = d.Level != nil
	cte.Effects = t.expressions.Calls.Effects - effects
	// A volatile query must run once, however often it is used.
	cte.IsMaterialized = d.IsVolatile || t.height > maxInlinedHeight ||
		definition.Ctematerialized == pg_query.CTEMaterialize_CTEMaterializeAlways
	if !cte.IsMaterialized {
		cte.Height = t.height
	}
	t.height = outside
	s.CTEs[name] = cte
	return &cte.CTE
}

// withAliases never returns nil, which marks a query that is still being defined.
func withAliases(columns []plan.Column, definition *pg_query.CommonTableExpr) []plan.Column {
	columns = append([]plan.Column{}, columns...)
	for i, name := range scope.ColumnAliases(definition.Ctename, len(columns), definition.Aliascolnames) {
		columns[i].Name = name
	}
	return columns
}

func isPlainUnion(q *pg_query.SelectStmt) bool {
	return q.GetOp() == pg_query.SetOperation_SETOP_UNION && q.WithClause == nil && !isSortedOrLimited(q) &&
		len(q.LockingClause) == 0
}

// recursiveUnion translates a UNION in WITH RECURSIVE, whose second term may read the CTE itself.
func (t *queryBinder) recursiveUnion(s *scope.Scope, cte *plan.CTE, definition *pg_query.CommonTableExpr) plan.Query {
	union := definition.Ctequery.GetSelectStmt()
	first := t.query(union.Larg, s)
	start := t.planner.Operand(first)
	// Later rounds may have numerics of any size.
	start.Values = scalar.Map(start.Values, t.b.Loosen)
	var columns []plan.Column
	for i, c := range first.Columns {
		columns = append(columns, plan.Column{Name: c.Name, Expr: scalar.Expr{Type: start.Values[i].Type}})
	}
	cte.StartRecursion(withAliases(columns, definition), union.All)
	second := t.queryPart(union.Rarg, s, true)
	switch {
	case cte.Uses == 0:
		return t.planner.SetOperation("UNION", union.All, first, second)
	case cte.Uses > 1:
		t.cursor.FailAt(definition.Location, pgerror.InvalidRecursion,
			`recursive reference to query "%s" must not appear more than once`, definition.Ctename)
	}
	step := t.planner.Operand(second)
	for i, c := range t.planner.Align("UNION", start, step) {
		if wanted := columns[i].Type; !c.Type.Is(wanted) || c.Type.Modifier != wanted.Modifier {
			t.cursor.FailAt(definition.Location, pgerror.DatatypeMismatch,
				`recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				definition.Ctename, i+1, wanted, c.Type)
		}
	}
	if !union.All && t.planner.NeedsKeys(columns) {
		scalar.Refuse("a recursive UNION without ALL on these types")
	}
	return cte.Recursion(columns, start, step, union.All)
}

// readCTE counts what a CTE does as a part of the current query.
func (t *queryBinder) readCTE(cte *scope.CTE) plan.Source {
	if cte.IsPending {
		scalar.Refuse("a reference to a later query of WITH RECURSIVE")
	}
	if cte.Query.Columns == nil {
		scalar.Failf(pgerror.InvalidRecursion,
			"a recursive query must have the form non-recursive-term UNION [ALL] recursive-term")
	}
	t.expressions.Calls.Effects += cte.Effects
	t.height = max(t.height, cte.Height)
	if cte.Level != nil {
		cte.Level.References = append(cte.Level.References, nil)
	}
	return t.planner.ReadCTE(&cte.CTE)
}
