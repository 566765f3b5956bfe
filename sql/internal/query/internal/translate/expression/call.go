package expression

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

// maxArguments is Postgres's limit.
const maxArguments = 100

// functionCall is a call being translated in a scope.
type functionCall struct {
	*pg_query.FuncCall
	name string
	x    *Binder
	s    *scope.Scope
}

func (x *Binder) call(s *scope.Scope, call *pg_query.FuncCall) functionCall {
	x.cursor.Location = call.Location
	return functionCall{call, syntax.BuiltinName("function", call.Funcname), x, s}
}

// PlainArguments translates the arguments of a function in FROM, and fails if it is called like an aggregate.
func (x *Binder) PlainArguments(s *scope.Scope, name string, call *pg_query.FuncCall) []scalar.Expr {
	c := functionCall{call, name, x, s}
	c.checkPlain()
	return c.arguments()
}

func (c functionCall) checkPlain() {
	if c.AggStar || c.AggDistinct || c.AggWithinGroup || len(c.AggOrder) > 0 || c.AggFilter != nil || c.Over != nil {
		scalar.Failf(pgerror.WrongObjectType, "%s is neither an aggregate function nor a window function", c.name)
	}
}

func (c functionCall) bind() scalar.Expr {
	switch kind := builtin.KindOf(c.name); {
	case c.name == "make_interval":
		return builtin.Call(c.x.b, c.name, c.intervalArguments(), nil)
	case kind == builtin.Plain:
		return c.plain()
	case kind == builtin.SetReturning:
		return builtin.RowOf(c.x.b, c.name, c.setElement())
	case c.AggWithinGroup && kind != builtin.OrderedSet:
		scalar.Refuse("WITHIN GROUP for %s", c.name)
	case kind == builtin.OrderedSet && (!c.AggWithinGroup || len(c.AggOrder) != 1):
		scalar.Failf(pgerror.WrongObjectType,
			"WITHIN GROUP with one expression is required for ordered-set aggregate %s", c.name)
	case kind == builtin.Window && c.Over == nil:
		scalar.Failf(pgerror.WrongObjectType, "window function %s requires an OVER clause", c.name)
	case c.name == "count" && len(c.Args) == 0 && !c.AggStar:
		scalar.Failf(pgerror.WrongObjectType, "count(*) must be used to call a parameterless aggregate function")
	case c.Over != nil:
		return c.overWindow()
	}
	return c.aggregate()
}

// plain is a function of single values, or a cast that is written as one.
func (c functionCall) plain() scalar.Expr {
	args := c.arguments()
	if target, isType := datum.ByName(c.name); isType && len(args) == 1 && !target.Is(datum.Unknown) {
		c.checkPlain()
		return c.x.b.Cast(args[0], target)
	}
	result := builtin.Call(c.x.b, c.name, args, nil)
	c.checkPlain()
	if result.IsVolatile() && !slices.ContainsFunc(args, scalar.Expr.IsVolatile) {
		c.x.Calls.Volatile++
		c.s.Calls.Volatile++
	}
	if result.IsVolatile() && builtin.HasEffect(c.x.b, c.name) {
		c.x.Calls.Effects++
		c.s.Calls.Effects++
	}
	return result
}

func (c functionCall) arguments() []scalar.Expr {
	if len(c.Args) > maxArguments {
		scalar.Failf(pgerror.TooManyArguments, "cannot pass more than %d arguments to a function", maxArguments)
	}
	if c.FuncVariadic ||
		slices.ContainsFunc(c.Args, func(arg *pg_query.Node) bool { return arg.GetNamedArgExpr() != nil }) {
		scalar.Refuse("VARIADIC or a named argument in %s", c.name)
	}
	args := scalar.Map(c.Args, func(arg *pg_query.Node) scalar.Expr {
		inner := arg.GetFuncCall()
		if builtin.TakesArraysOfRows(c.name) && syntax.LastName(inner.GetFuncname()) == "array_agg" {
			c.x.arraysForJSON[inner] = true
		}
		if (builtin.TakesRows(c.name) || c.x.arraysForJSON[c.FuncCall]) && !c.AggDistinct {
			return c.x.valueOrRow(c.s, arg)
		}
		return c.x.Value(c.s, arg)
	})
	c.x.cursor.Location = c.Location
	return args
}

// intervalArguments serves make_interval, whose arguments are usually named.
func (c functionCall) intervalArguments() []scalar.Expr {
	c.checkPlain()
	names := []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}
	args := slices.Repeat([]scalar.Expr{scalar.Integer(0)}, len(names))
	given := map[int]bool{}
	for i, arg := range c.Args {
		if named := arg.GetNamedArgExpr(); named != nil {
			i = slices.Index(names, named.Name)
			arg = named.Arg
		}
		if i < 0 || i >= len(names) || given[i] {
			c.x.cursor.FailAt(c.Location, pgerror.UndefinedFunction,
				"function make_interval does not take these arguments")
		}
		args[i] = c.x.Value(c.s, arg)
		given[i] = true
	}
	return args
}

// setElement returns the column with the elements of a set-returning function outside FROM.
func (c functionCall) setElement() scalar.Expr {
	s := c.s
	c.checkPlain()
	if s.Bans.Sets != "" {
		scalar.Failf(pgerror.FeatureNotSupported, "set-returning functions are not supported in %s", s.Bans.Sets)
	}
	grouped := s.Plan.Sets.FindGrouped(func() scalar.Expr {
		ungrouped := len(s.Ungrouped)
		wasInAggregate := s.InAggregate
		s.InAggregate = true
		list := builtin.Set(c.x.b, c.name, c.arguments())
		s.InAggregate = wasInAggregate
		s.Ungrouped = s.Ungrouped[:ungrouped]
		return list
	})
	if grouped.SQL != "" {
		// GROUP BY has made the same call. Like a column, it must then be part of a key.
		s.Ungrouped = append(s.Ungrouped, scope.Reference{Name: c.name, Location: c.Location})
		return grouped
	}
	list := builtin.Set(c.x.b, c.name, c.arguments())
	return scalar.Expr{SQL: s.Plan.Sets.Add(list, s.MatchesTargets), Type: list.Type.Element().Base()}
}
