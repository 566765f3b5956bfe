package builtin

import (
	"math"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
)

const integers = "int2 int4 int8"

// integerOperation returns a result, and whether it fits 64 bits.
type integerOperation func(a, b int64) (int64, bool)

func (c call) checked(operation integerOperation) duck.Function {
	return func(args []any) (any, error) {
		result, fits := operation(as[int64](args[0]), as[int64](args[len(args)-1]))
		if !fits {
			return nil, datum.OutOfRange(c.result)
		}
		return datum.CheckInteger(c.result, result)
	}
}

// checkedNatively implements an integer operation that DuckDB itself checks for overflow, so that only a call on
// constants is computed in Go.
func checkedNatively(template string, operation integerOperation) implementation {
	return func(c call) scalar.Expr { return c.either(template, c.checked(operation)) }
}

func absolute(a, _ int64) (int64, bool) { return max(a, -a), a != math.MinInt64 }

func greatestDivisor(a, b int64) (int64, bool) {
	for b != 0 {
		a, b = b, a%b
	}
	return absolute(a, 0)
}

func integerDivision(template string, operation integerOperation) implementation {
	return func(c call) scalar.Expr {
		divide := c.checked(operation)
		f := func(args []any) (any, error) {
			if as[int64](args[1]) == 0 {
				return nil, datum.ErrDivisionByZero()
			}
			return divide(args)
		}
		if as[int64](c.args[1].Value) > 0 {
			return c.either(template, f)
		}
		return c.guarded("$2 > 0", template, f)
	}
}

// shift implements << and >>, which wrap around as in C. A smallint is shifted as an integer.
func shift(c call) scalar.Expr {
	return c.computed(pure2(func(number, by int64) int64 {
		by &= 63
		if !c.result.Is(datum.Int8) {
			by &= 31
		}
		if c.name == ">>" {
			return number >> by
		}
		_, size := c.result.Described()
		unused := 64 - 8*size
		return number << by << unused >> unused
	}))
}

func integerFunctions(c catalog) {
	binary := func(name string) string { return forTypes(integers, name+"(X,X) X") }
	unary := func(name string) string { return forTypes(integers, name+"(X) X") }
	c.add(binary("+"), checkedNatively("$1 + $2", datum.AddExact))
	c.add(binary("-"), checkedNatively("$1 - $2", datum.SubtractExact))
	c.add(binary("*"), checkedNatively("$1 * $2", datum.MultiplyExact))
	c.add(binary("/"), integerDivision("$1 // $2", func(a, b int64) (int64, bool) {
		return a / b, a != math.MinInt64 || b != -1
	}))
	c.add(binary("% mod"), integerDivision("$1 % $2", func(a, b int64) (int64, bool) { return a % b, true }))
	c.add(unary("+"), identity)
	c.add(unary("-"), checkedNatively("- $1", func(a, _ int64) (int64, bool) { return datum.SubtractExact(0, a) }))
	c.add(unary("@ abs"), checkedNatively("abs($1)", absolute))
	c.add(unary("~"), native("~ $1"))
	c.add(binary("&"), native("$1 & $2"))
	c.add(binary("|"), native("$1 | $2"))
	c.add(binary("#"), native("xor($1, $2)"))
	c.add(forTypes(integers, "<< >>(X,int4) X"), shift)
	c.add(forTypes("int4 int8", "gcd(X,X) X"), func(c call) scalar.Expr {
		return c.computed(c.checked(greatestDivisor))
	})
	c.add(forTypes("int4 int8", "lcm(X,X) X"), func(c call) scalar.Expr {
		return c.computed(c.checked(func(a, b int64) (int64, bool) {
			if a == 0 || b == 0 {
				return 0, true
			}
			divisor, _ := greatestDivisor(a, b)
			product, fits := datum.MultiplyExact(a/divisor, b)
			return max(product, -product), fits && product != math.MinInt64
		}))
	})
}
