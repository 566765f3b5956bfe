package translate

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// maxArguments is Postgres's limit.
const maxArguments = 100

func checkPlainCall(name string, call *pg_query.FuncCall) {
	if call.AggStar || call.AggDistinct || call.AggWithinGroup || len(call.AggOrder) > 0 || call.AggFilter != nil || call.Over != nil {
		scalar.Failf(pgerror.WrongObjectType, "%s is neither an aggregate function nor a window function", name)
	}
}

func (t *translator) call(s *scope, call *pg_query.FuncCall) scalar.Expr {
	t.location = call.Location
	name := builtinName("function", call.Funcname)
	kind := builtin.KindOf(name)
	switch {
	case kind != builtin.Plain && kind != builtin.SetReturning:
		return t.groupCall(s, name, kind, call)
	case kind == builtin.SetReturning:
		return t.setCall(s, name, call)
	case name == "make_interval":
		return builtin.Call(t.Builder, name, t.intervalArguments(s, call), nil)
	}
	args := t.arguments(s, name, call)
	if target, isType := datum.ByName(name); isType && len(args) == 1 && !target.Is(datum.Unknown) {
		checkPlainCall(name, call)
		return t.Cast(args[0], target)
	}
	result := builtin.Call(t.Builder, name, args, nil)
	checkPlainCall(name, call)
	if result.IsVolatile() && !slices.ContainsFunc(args, scalar.Expr.IsVolatile) {
		t.volatileCalls++
		s.volatileCalls++
	}
	if result.IsVolatile() && builtin.HasEffect(t.Builder, name) {
		t.effects++
		s.effects++
	}
	return result
}

func (t *translator) arguments(s *scope, name string, call *pg_query.FuncCall) []scalar.Expr {
	if len(call.Args) > maxArguments {
		scalar.Failf(pgerror.TooManyArguments, "cannot pass more than %d arguments to a function", maxArguments)
	}
	if call.FuncVariadic || slices.ContainsFunc(call.Args, func(arg *pg_query.Node) bool { return arg.GetNamedArgExpr() != nil }) {
		scalar.Refuse("VARIADIC or a named argument in %s", name)
	}
	args := scalar.Map(call.Args, func(arg *pg_query.Node) scalar.Expr {
		if inner := arg.GetFuncCall(); builtin.TakesArraysOfRows(name) && lastName(inner.GetFuncname()) == "array_agg" {
			t.arraysForJSON[inner] = true
		}
		if (builtin.TakesRows(name) || t.arraysForJSON[call]) && !call.AggDistinct {
			return t.valueOrRow(s, arg)
		}
		return t.value(s, arg)
	})
	t.location = call.Location
	return args
}

// valueOrRow gives a row as JSON.
func (t *translator) valueOrRow(s *scope, node *pg_query.Node) scalar.Expr {
	names, values, isRow := t.fields(s, node)
	if !isRow {
		return values[0]
	}
	row := builtin.Row(t.Builder, names, values)
	if r, _ := s.wholeRow(node.GetColumnRef()); r != nil && r.nullable {
		// An outer join makes the row itself NULL, which only a NULL identifier tells from a row of NULLs.
		i := slices.IndexFunc(r.columns, func(c *column) bool { return slices.Contains(c.identifiers, c.SQL) })
		if i < 0 {
			scalar.Refuse("a whole row from an outer join of a relation without a key")
		}
		row.SQL, row.Constant = "(CASE WHEN "+values[i].SQL+" IS NOT NULL THEN "+row.SQL+" END)", false
	}
	return row
}

// intervalArguments serves make_interval, whose arguments are usually named.
func (t *translator) intervalArguments(s *scope, call *pg_query.FuncCall) []scalar.Expr {
	checkPlainCall("make_interval", call)
	names := []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}
	args, given := slices.Repeat([]scalar.Expr{scalar.Integer(0)}, len(names)), map[int]bool{}
	for i, arg := range call.Args {
		if named := arg.GetNamedArgExpr(); named != nil {
			i, arg = slices.Index(names, named.Name), named.Arg
		}
		if i < 0 || i >= len(names) || given[i] {
			t.failAt(call.Location, pgerror.UndefinedFunction, "function make_interval does not take these arguments")
		}
		args[i], given[i] = t.value(s, arg), true
	}
	return args
}

// groupCall is an aggregate or a window function.
func (t *translator) groupCall(s *scope, name string, kind builtin.Kind, call *pg_query.FuncCall) scalar.Expr {
	switch {
	case call.AggWithinGroup && kind != builtin.OrderedSet:
		scalar.Refuse("WITHIN GROUP for %s", name)
	case kind == builtin.OrderedSet && (!call.AggWithinGroup || len(call.AggOrder) != 1):
		scalar.Failf(pgerror.WrongObjectType, "WITHIN GROUP with one expression is required for ordered-set aggregate %s", name)
	case kind == builtin.Window && call.Over == nil:
		scalar.Failf(pgerror.WrongObjectType, "window function %s requires an OVER clause", name)
	case name == "count" && len(call.Args) == 0 && !call.AggStar:
		scalar.Failf(pgerror.WrongObjectType, "count(*) must be used to call a parameterless aggregate function")
	case call.Over != nil:
		return t.windowCall(s, name, kind, call)
	}
	var args []scalar.Expr
	if kind == builtin.OrderedSet {
		args = t.arguments(s, name, call)
	}
	restriction, suspended, mark, escapes := s.clause, s.grouping.suspended, len(s.uses), s.escapes
	group := &builtin.Group{Distinct: call.AggDistinct, Ordered: len(call.AggOrder) > 0}
	var prefix, filter string
	var order rowOrder
	s.grouping.suspended = true
	s.within("the arguments of aggregate functions", "aggregate functions", "aggregate functions", func() {
		var guard func(scalar.Expr) scalar.Expr
		filter, guard = t.filter(s, &s.input, call)
		switch {
		case kind == builtin.OrderedSet:
			by := call.AggOrder[0].GetSortBy()
			args, group.Descending = append(args, guard(t.value(s, by.Node))), strings.HasPrefix(direction(by), " DESC")
		case name == "count" && call.AggDistinct && len(call.Args) == 1 && len(call.Args[0].GetRowExpr().GetArgs()) > 0:
			keys := scalar.Map(t.operands(s, call.Args[0]), func(e scalar.Expr) scalar.Expr { return t.EqualityKey(t.Known(guard(e))) })
			args = []scalar.Expr{{SQL: "row(" + commas(scalar.SQLOf(keys)) + ")", Type: datum.Bytea}}
		default:
			args, order = scalar.Map(t.arguments(s, name, call), guard), t.orderBy(s, call.AggOrder, guard)
		}
	})
	t.location = call.Location
	if len(s.uses) == mark && s.escapes > escapes {
		scalar.Refuse("an aggregate over only the columns of an outer query")
	}
	if restriction != "" {
		scalar.Failf(pgerror.GroupingError, "aggregate functions are not allowed in %s", restriction)
	}
	s.grouping.suspended, s.uses = suspended, s.uses[:mark]
	if call.AggDistinct {
		prefix = "DISTINCT "
		group.EmitUnordered = func(function, arguments string) string {
			return t.aggregateColumn(s, function+"("+prefix+arguments+")"+filter)
		}
		group.EmitAll = func(function, arguments string) string {
			return t.aggregateColumn(s, function+"("+arguments+s.order.clause()+")"+filter)
		}
	}
	if call.AggDistinct && group.Ordered {
		words := direction(call.AggOrder[0].GetSortBy())
		group.Descending = strings.HasPrefix(words, " DESC")
		group.NullsFirst = strings.HasSuffix(words, " FIRST")
	}
	group.Emit = func(function, arguments string) string {
		return t.aggregateColumn(s, function+"("+prefix+arguments+order.clause()+")"+filter)
	}
	group.EmitLast = func(value, key string) string {
		first := orderKey{sql: func() string { return key }}
		return t.aggregateColumn(s, "last("+value+slices.Concat(rowOrder{first}, s.order).clause()+")"+filter)
	}
	group.EmitInOrder = func(function, arguments string) string {
		ties := s.order.ifAtLeast(likely)
		if call.AggDistinct || len(order) > 0 && ties.certainty() < stated {
			ties = nil
		}
		return t.aggregateColumn(s, function+"("+prefix+arguments+slices.Concat(order, ties).clause()+")"+filter)
	}
	return builtin.Call(t.Builder, name, args, group)
}

// filter returns the FILTER clause, and a guard for the arguments. DuckDB computes those on all rows, which may fail,
// and once for each of its own aggregates that a call becomes.
func (t *translator) filter(s *scope, step *rowStep, call *pg_query.FuncCall) (string, func(scalar.Expr) scalar.Expr) {
	once := func(e scalar.Expr) scalar.Expr { return t.once(s, step, e) }
	if call.AggFilter == nil {
		return "", once
	}
	condition := once(t.Require(t.value(s, call.AggFilter), datum.Bool, "FILTER"))
	return " FILTER (WHERE " + condition.SQL + ")", func(e scalar.Expr) scalar.Expr {
		if e.Constant || !strings.Contains(e.SQL, "(") {
			return e
		}
		guarded := t.Choose("FILTER", []scalar.Expr{e}, func(values []string) string {
			return "(CASE WHEN " + t.Repeat(condition.SQL) + " THEN " + values[0] + " END)"
		})
		guarded.FromRow = e.FromRow
		return once(guarded)
	}
}

// orderBy translates the ORDER BY of an aggregate or a window.
func (t *translator) orderBy(s *scope, nodes []*pg_query.Node, guard func(scalar.Expr) scalar.Expr) rowOrder {
	return scalar.Map(nodes, func(node *pg_query.Node) orderKey {
		value := t.Known(guard(t.value(s, node.GetSortBy().Node)))
		scalar.CheckOrder(value.Type)
		return t.keyByValue(value, direction(node.GetSortBy()), implied)
	})
}
