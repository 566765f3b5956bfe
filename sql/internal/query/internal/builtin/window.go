package builtin

import (
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
)

// picking is for a function that returns its first argument from one of the rows.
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
