package builtin

import (
	"slices"
	"strconv"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
)

// Group stands for the rows that an aggregate or window function is called on.
type Group struct {
	// Emit returns the SQL for a function of DuckDB over those rows, with the call's DISTINCT, ORDER BY, FILTER and
	// OVER.
	Emit func(function, arguments string) string
	// EmitInOrder returns the SQL for a call of a function whose result depends on the order in which it gets the rows.
	EmitInOrder func(function, arguments string) string
	// EmitLast returns the value of the last row by a sort key with its direction. It is nil for a window.
	EmitLast func(value, key string) string
	// EmitUnordered leaves out the ORDER BY. It is only set with Distinct.
	EmitUnordered func(function, arguments string) string
	// EmitAll leaves out DISTINCT too, and takes the rows as they are stored. It is only set with Distinct.
	EmitAll           func(function, arguments string) string
	Distinct, Ordered bool
	// Descending is the direction of WITHIN GROUP, whose expression is the last argument, or that of DISTINCT.
	Descending, NullsFirst bool
}

// over calls one of DuckDB's aggregates.
func (c call) over(result datum.Type, function string, args ...scalar.Expr) scalar.Expr {
	return scalar.Expr{SQL: c.group.Emit(function, strings.Join(scalar.SQLOf(args), ", ")), Type: result}
}

// checkDistinct refuses DISTINCT where DuckDB would take equal values for different ones.
func (c call) checkDistinct(arg scalar.Expr) {
	if c.group.Distinct && c.EqualityKey(arg).SQL != arg.SQL {
		scalar.Refuse("%s(DISTINCT) on these values of type %s", c.name, arg.Type)
	}
}

// sortsInGo reports DISTINCT on values that sort by a key. DuckDB would sort those only by the values themselves.
func (c call) sortsInGo(arg scalar.Expr) bool {
	if !c.group.Distinct || arg.Type.Array {
		return false
	}
	return arg.Type.HasOwnOID() || arg.Type.IsLoose() ||
		arg.Type.Category() == datum.String && scalar.ForOrder(c.Source, arg.Type).Collation.UsesICU()
}

// hasTies reports a type of which different texts can be equal.
func hasTies(t datum.Type) bool { return t.Collation.IsNondeterministic() || t.IsCitext() }

// inOrder calls an aggregate whose result shows the order of its rows. With DISTINCT, Postgres has sorted them.
func (c call) inOrder(result datum.Type, function string, args ...scalar.Expr) scalar.Expr {
	if c.sortsInGo(args[0]) {
		emit := c.group.EmitUnordered
		// Of values that are equal but not the same, the first is shown.
		if hasTies(args[0].Type) || args[0].Type.IsLoose() {
			emit = c.group.EmitAll
		}
		list := scalar.Expr{SQL: emit(function, args[0].SQL), Type: result}
		return c.SortDistinct(list, args[0].Type, c.group.Descending, c.group.NullsFirst)
	}
	c.checkDistinct(args[0])
	arguments := strings.Join(scalar.SQLOf(args), ", ")
	if c.group.Distinct && !c.group.Ordered {
		arguments += " ORDER BY " + c.Repeat(args[0].SQL)
	}
	return scalar.Expr{SQL: c.group.EmitInOrder(function, arguments), Type: result}
}

// collect returns a list of the values, for Go to read.
func (c call) collect(arg scalar.Expr) scalar.Expr {
	list := arg.Type.List()
	list.Opaque = arg.Type.String() + " values"
	return c.inOrder(list, "list", arg)
}

func count(c call) scalar.Expr {
	if len(c.args) > 0 && c.group.Distinct {
		return c.over(datum.Int8, "count", c.EqualityKey(c.args[0]))
	}
	return c.over(datum.Int8, "count", scalar.Map(c.args, scalar.Expr.Quantity)...)
}

func extreme(c call) scalar.Expr {
	arg := c.args[0]
	if arg.Type.Is(datum.Varchar, datum.Name) {
		arg = c.Coerce(arg, datum.Text)
	}
	if arg.Type.Is(datum.Bool, datum.UUID, datum.JSON, datum.JSONB) {
		scalar.Fail(noFunction(c.name, c.args))
	}
	result := arg.Type
	result.Modifier = -1
	key := c.OrderKey(arg)
	switch {
	case key.SQL == arg.SQL:
		return c.over(result, c.name, arg)
	case hasTies(arg.Type) && c.group.EmitLast != nil:
		// Of texts that are equal but not the same, Postgres keeps the last.
		direction := map[string]string{"min": " DESC", "max": " ASC"}[c.name]
		return scalar.Expr{SQL: c.group.EmitLast(arg.SQL, key.SQL+direction+" NULLS FIRST"), Type: result}
	}
	return c.over(result, "arg_"+c.name, arg, key)
}

func arrayAgg(c call) scalar.Expr {
	arg := c.args[0]
	result := Array(c.Builder, arg.Type.Base(), nil).Type
	if arg.Type.IsFixed() {
		return c.Relabel(c.collect(arg), result)
	}
	return c.inOrder(result, "list", arg)
}

func stringAgg(c call) scalar.Expr {
	if separator := c.args[1]; separator.Constant && !c.sortsInGo(c.args[0]) {
		return c.inOrder(c.result, "string_agg", c.args[0], scalar.Expr{SQL: duck.Quote(as[string](separator.Value))})
	}
	if c.args[1].Constant {
		return c.with(c.collect(c.args[0]), c.args[1]).
			computedWithNulls(try2(func(texts []any, separator string) (any, error) {
				if !slices.ContainsFunc(texts, func(text any) bool { return text != nil }) {
					return nil, nil
				}
				return join(texts, separator)
			}))
	}
	c.signature += strconv.FormatBool(c.group.Distinct)
	return c.with(c.collect(c.args[0]), c.collect(c.args[1])).computed(try2(func(texts, separators []any) (any, error) {
		if c.group.Distinct {
			return nil, pgerror.Unsupported("string_agg(DISTINCT) with a separator that varies")
		}
		var parts []any
		for i, text := range texts {
			if text != nil && len(parts) > 0 {
				parts = append(parts, separators[i])
			}
			if text != nil {
				parts = append(parts, text)
			}
		}
		if parts == nil {
			return nil, nil
		}
		return join(parts, "")
	}))
}

// plain is an aggregate or window function that DuckDB has too.
func plain(c call) scalar.Expr {
	return scalar.Stored(c.over(c.result, c.name, c.args...).SQL, c.result)
}

func aggregateFunctions(c catalog) {
	add := func(signatures string, build implementation) { c.define(Aggregate, signatures, build) }
	add("count() int8; count(any) int8", count)
	add(forTypes("int2 int4", "sum(X) int8")+"; sum(int8) numeric; "+forTypes("numeric interval "+floats, "sum(X) X"),
		sum)
	add(forTypes("numeric "+integers, "avg(X) numeric")+"; avg(interval) interval; "+forTypes(floats, "avg(X) float8"),
		average)
	add("min max(any) any", extreme)
	add("any_value(any) any", picking)
	add("bool_and bool_or(bool) bool; "+forTypes(integers, "bit_and bit_or bit_xor(X) X"), plain)
	add("every(bool) bool", func(c call) scalar.Expr { return c.over(c.result, "bool_and", c.args...) })
	add("array_agg(any) any", arrayAgg)
	add("string_agg(text,text) text", stringAgg)
}

// picking implements an aggregate that returns its first argument from one of the rows.
func picking(c call) scalar.Expr {
	result := c.args[0].Type
	result.Modifier = -1
	return scalar.Expr{SQL: c.group.EmitInOrder(c.name, strings.Join(scalar.SQLOf(c.args), ", ")), Type: result}
}

// positive checks an argument for which DuckDB would give NULL or an error of its own.
func (c call) positive(arg scalar.Expr, code string) scalar.Expr {
	return c.with(arg).returning(arg.Type).computed(try1(func(n int64) (int64, error) {
		if n <= 0 {
			return 0, pgerror.New(code, "argument of %s must be greater than zero", c.name)
		}
		return n, nil
	}))
}

func windowFunctions(c catalog) {
	c.define(Window, "row_number rank dense_rank() int8; percent_rank cume_dist() float8", plain)
	c.define(Window, "ntile(int4) int4", func(c call) scalar.Expr {
		if !c.args[0].Constant {
			return c.refusedWhenRun("ntile of a number that varies")
		}
		return plain(c.with(c.positive(c.args[0], pgerror.InvalidArgumentForNtile)))
	})
	c.define(Window, "first_value last_value lag lead(any) any; lag lead(any,int4) any", picking)
	c.define(Window, "nth_value(any,int4) any", func(c call) scalar.Expr {
		return picking(c.with(c.args[0], c.positive(c.args[1], pgerror.InvalidArgumentForNthValue)))
	})
	c.define(Window, "lag lead(T,int4,T) T", func(c call) scalar.Expr {
		// DuckDB casts the default to the type of the value, so that must hold both.
		common, values := c.Unify(c.name, []scalar.Expr{c.args[0], c.args[2]})
		return picking(c.with(scalar.Stored(values[0].SQL, common), c.args[1], values[1]))
	})
}
