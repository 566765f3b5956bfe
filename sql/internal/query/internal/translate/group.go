package translate

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

// maxGroupingSets is Postgres's limit.
const maxGroupingSets = 4096

// groupingSets has the keys of each set.
type groupingSets = [][]*plan.GroupKey

func (c *selectBinder) groupBy() {
	p := c.s.Plan
	sets := groupingSets{nil}
	p.Sets.Stage = plan.BeforeGrouping
	c.s.Within(scope.Bans{Aggregates: "GROUP BY", Windows: "GROUP BY"}, func() {
		for _, node := range c.statement.GroupClause {
			p.Grouping.IsGrouped = true
			sets = crossSets(sets, c.groupingSets(node))
		}
	})
	p.Sets.Stage = plan.InSelectList
	if c.statement.GroupDistinct && len(sets) > 1 {
		scalar.Refuse("GROUP BY DISTINCT")
	}
	p.GroupBy(sets)
}

func checkSetCount(count int) {
	if count > maxGroupingSets {
		scalar.Failf(pgerror.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
	}
}

func crossSets(left, right groupingSets) (sets groupingSets) {
	checkSetCount(len(left) * len(right))
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, slices.Concat(l, r))
		}
	}
	return sets
}

// groupingSets expands ROLLUP, CUBE and GROUPING SETS.
func (c *selectBinder) groupingSets(node *pg_query.Node) (sets groupingSets) {
	set := node.GetGroupingSet()
	if set == nil {
		return groupingSets{c.groupKeys(node)}
	}
	if set.Kind != pg_query.GroupingSetKind_GROUPING_SET_SETS {
		sets = groupingSets{nil}
	}
	for _, item := range set.Content {
		inner := c.groupingSets(item)
		switch set.Kind {
		case pg_query.GroupingSetKind_GROUPING_SET_ROLLUP:
			sets = append(sets, slices.Concat(sets[len(sets)-1], inner[0]))
		case pg_query.GroupingSetKind_GROUPING_SET_CUBE:
			sets = crossSets(sets, append(inner, nil))
		default:
			sets = append(sets, inner...)
		}
		checkSetCount(len(sets))
	}
	return sets
}

// groupKeys translates an item of GROUP BY, which may be a list in parentheses.
func (c *selectBinder) groupKeys(node *pg_query.Node) []*plan.GroupKey {
	if row := node.GetRowExpr(); row.GetRowFormat() == pg_query.CoercionForm_COERCE_IMPLICIT_CAST {
		return slices.Concat(scalar.Map(row.Args, c.groupKeys)...)
	}
	index := -1
	if constant := node.GetAConst(); constant != nil {
		index = c.position(constant, "GROUP BY", len(c.targets))
	} else if name := syntax.BareName(node); scope.FindColumn(scope.VisibleColumns(c.s.Relations), name) == nil {
		index = slices.IndexFunc(c.targets, func(item target) bool { return c.targetName(item) == name })
	}
	item := &target{node: node}
	if index >= 0 {
		item = &c.targets[index]
	}
	source := c.b.Known(c.targetValue(*item))
	// Two volatile items of the select list are two calls, even if they read alike.
	if index < 0 || !source.IsVolatile() {
		item.key = nil
		keys := c.s.Plan.Grouping.Keys
		if i := slices.IndexFunc(keys, func(key *plan.GroupKey) bool { return isSame(key.Source, source) }); i >= 0 {
			item.key = keys[i]
		}
	}
	if item.key == nil {
		item.key = c.s.Plan.AddGroupKey(source)
	}
	return []*plan.GroupKey{item.key}
}

func isSame(a, b scalar.Expr) bool { return a.SQL == b.SQL && a.Type.Is(b.Type) }
