package expression

import (
	"cmp"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/roworder"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

func (c functionCall) aggregate() scalar.Expr {
	x := c.x
	s := c.s
	isOrderedSet := builtin.KindOf(c.name) == builtin.OrderedSet
	var args []scalar.Expr
	if isOrderedSet {
		// These are computed once for the group. The rows' values are in WITHIN GROUP.
		args = c.arguments()
	}
	wasInAggregate := s.InAggregate
	ungrouped := len(s.Ungrouped)
	outerReferences := s.OuterReferences
	rows := aggregateRows{grouping: &s.Plan.Grouping}
	s.InAggregate = true
	bans := scope.BanAll("aggregate functions")
	bans.Aggregates = "the arguments of aggregate functions"
	s.Within(bans, func() {
		var guard func(scalar.Expr) scalar.Expr
		rows.filter, guard = c.filter(&s.Plan.Input)
		switch {
		case isOrderedSet:
			args = append(args, guard(x.Value(s, c.AggOrder[0].GetSortBy().Node)))
		case c.name == "count" && c.AggDistinct && len(c.Args) == 1 && len(c.Args[0].GetRowExpr().GetArgs()) > 0:
			key := func(e scalar.Expr) string { return x.b.EqualityKey(x.b.Known(guard(e))).SQL }
			keys := scalar.Map(x.operands(s, c.Args[0]), key)
			args = []scalar.Expr{{SQL: "row(" + strings.Join(keys, ", ") + ")", Type: datum.Bytea}}
		default:
			args = scalar.Map(c.arguments(), guard)
			rows.order = x.orderBy(s, c.AggOrder, guard)
		}
	})
	group := rows.group(c.AggDistinct)
	group.Ordered = len(c.AggOrder) > 0
	if isOrderedSet || c.AggDistinct && group.Ordered {
		words := syntax.Direction(c.AggOrder[0].GetSortBy())
		group.Descending = strings.HasPrefix(words, " DESC")
		group.NullsFirst = c.AggDistinct && strings.HasSuffix(words, " FIRST")
	}
	x.cursor.Location = c.Location
	if len(s.Ungrouped) == ungrouped && s.OuterReferences > outerReferences {
		scalar.Refuse("an aggregate over only the columns of an outer query")
	}
	if s.Bans.Aggregates != "" {
		scalar.Failf(pgerror.GroupingError, "aggregate functions are not allowed in %s", s.Bans.Aggregates)
	}
	s.InAggregate = wasInAggregate
	s.Ungrouped = s.Ungrouped[:ungrouped]
	return builtin.Call(x.b, c.name, args, group)
}

// aggregateRows are the rows that one call of an aggregate takes.
type aggregateRows struct {
	grouping *plan.Grouping
	filter   string
	// order is the call's own ORDER BY.
	order roworder.Order
}

// emit adds one of DuckDB's aggregates to the plan. A call may become several.
func (a aggregateRows) emit(function, arguments string, order roworder.Order) string {
	return a.grouping.Aggregate(function + "(" + arguments + order.Clause() + ")" + a.filter)
}

func (a aggregateRows) group(isDistinct bool) *builtin.Group {
	input := a.grouping.InputOrder
	group := &builtin.Group{Distinct: isDistinct}
	var prefix string
	if isDistinct {
		prefix = "DISTINCT "
		group.EmitUnordered = func(function, arguments string) string { return a.emit(function, prefix+arguments, nil) }
		group.EmitAll = func(function, arguments string) string { return a.emit(function, arguments, input) }
	}
	group.Emit = func(function, arguments string) string { return a.emit(function, prefix+arguments, a.order) }
	group.EmitLast = func(value, key string) string {
		return a.emit("last", value, slices.Concat(roworder.Order{{SQL: func() string { return key }}}, input))
	}
	group.EmitInOrder = func(function, arguments string) string {
		ties := input.IfAtLeast(roworder.Likely)
		if isDistinct || len(a.order) > 0 && ties.Certainty() < roworder.Stated {
			ties = nil
		}
		return a.emit(function, prefix+arguments, slices.Concat(a.order, ties))
	}
	return group
}

// filter returns the FILTER clause, and a guard for the arguments. DuckDB computes those on all rows, which may fail,
// and once for each of its own aggregates that a call becomes.
func (c functionCall) filter(step *plan.RowStep) (string, func(scalar.Expr) scalar.Expr) {
	b := c.x.b
	once := func(e scalar.Expr) scalar.Expr { return step.Once(e, c.s.MatchesTargets) }
	if c.AggFilter == nil {
		return "", once
	}
	condition := once(b.Require(c.x.Value(c.s, c.AggFilter), datum.Bool, "FILTER"))
	return " FILTER (WHERE " + condition.SQL + ")", func(e scalar.Expr) scalar.Expr {
		if e.Constant || !strings.Contains(e.SQL, "(") {
			return e
		}
		guarded := b.Choose("FILTER", []scalar.Expr{e}, func(values []string) string {
			return "(CASE WHEN " + b.Repeat(condition.SQL) + " THEN " + values[0] + " END)"
		})
		guarded.FromRow = e.FromRow
		return once(guarded)
	}
}

// orderBy translates the ORDER BY of an aggregate or a window.
func (x *Binder) orderBy(s *scope.Scope, nodes []*pg_query.Node, guard func(scalar.Expr) scalar.Expr) roworder.Order {
	return scalar.Map(nodes, func(node *pg_query.Node) roworder.Key {
		value := x.b.Known(guard(x.Value(s, node.GetSortBy().Node)))
		scalar.CheckOrder(value.Type)
		return roworder.ByValue(x.b, value, syntax.Direction(node.GetSortBy()), roworder.Implied)
	})
}

// groupingCall is GROUPING(…).
func (x *Binder) groupingCall(s *scope.Scope, call *pg_query.GroupingFunc) scalar.Expr {
	const maxArguments = 31
	if s.Bans.Aggregates != "" || len(call.Args) > maxArguments {
		clause := cmp.Or(s.Bans.Aggregates, "this number")
		x.cursor.FailAt(call.Location, pgerror.GroupingError, "grouping operations are not allowed in %s", clause)
	}
	g := &s.Plan.Grouping
	keys := scalar.Map(call.Args, func(arg *pg_query.Node) string {
		value := x.Value(s, arg)
		i := slices.IndexFunc(g.Keys, func(key *plan.GroupKey) bool { return key.Value.SQL == value.SQL })
		if i < 0 {
			scalar.Failf(pgerror.GroupingError,
				"arguments to GROUPING must be grouping expressions of the associated query level")
		}
		return g.Keys[i].Equality.SQL
	})
	return scalar.Stored(g.Aggregate("grouping("+strings.Join(keys, ", ")+")"), datum.Int4)
}
