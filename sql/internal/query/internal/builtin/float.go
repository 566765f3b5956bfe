package builtin

import (
	"math"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

const floats = "float4 float8"

func isInfinite(x float64) bool { return math.IsInf(x, 0) }

// floatArithmetic leaves to Go the results that may be an overflow or an underflow, which DuckDB lets pass.
func floatArithmetic(operator string, operation func(a, b float64) float64) implementation {
	return func(c call) scalar.Expr {
		c = c.with(c.Coerce(c.args[0], c.result), c.Coerce(c.args[1], c.result))
		template := "$1 " + operator + " $2"
		test := "isfinite(" + template + ")"
		if operator == "*" || operator == "/" {
			test += " AND (" + template + " <> 0 OR $1 = 0)"
		}
		return c.guarded(test, template, try2(func(a, b float64) (any, error) {
			if operator == "/" && b == 0 && !math.IsNaN(a) {
				return nil, datum.ErrDivisionByZero()
			}
			result := operation(a, b)
			if c.result.Is(datum.Float4) {
				result = float64(float32(result))
			}
			mayBeZero := operator == "+" || operator == "-" || a == 0 || b == 0 || isInfinite(b)
			return scalar.CheckFloat(result, isInfinite(a) || isInfinite(b), mayBeZero)
		}))
	}
}

func floatPower(base, exponent float64) (any, error) {
	if err := datum.CheckPower(base, exponent, math.Floor(exponent) == exponent || math.IsNaN(exponent)); err != nil {
		return nil, err
	}
	endless := isInfinite(base) || isInfinite(exponent)
	return scalar.CheckFloat(math.Pow(base, exponent), endless, endless || base == 0)
}

func logarithm(template string) implementation {
	return inLibrary("$1 > 0", template, try1(func(x float64) (any, error) { return nil, datum.CheckLogarithm(x) }))
}

// inLibrary computes an inexact function in DuckDB, which uses the C library as Postgres does; Go's last digit
// may differ. Go gets only the arguments that fail the test, which end in an error or an exact result.
func inLibrary(test, template string, odd func([]any) (any, error)) implementation {
	return func(c call) scalar.Expr {
		placeholders := []scalar.Expr{{SQL: "$1", Type: datum.Float8}, {SQL: "$2", Type: datum.Float8}}
		return c.native("CASE WHEN " + test + " THEN " + template + " ELSE " +
			c.with(placeholders[:len(c.args)]...).computed(odd).SQL + " END")
	}
}

func outsideDomain(x float64) (any, error) {
	if math.IsNaN(x) {
		return x, nil
	}
	return nil, pgerror.New(pgerror.NumericValueOutOfRange, "input is out of range")
}

func floatFunctions(c catalog) {
	for operator, operation := range map[string]func(a, b float64) float64{
		"+": func(a, b float64) float64 { return a + b }, "-": func(a, b float64) float64 { return a - b },
		"*": func(a, b float64) float64 { return a * b }, "/": func(a, b float64) float64 { return a / b },
	} {
		c.add(operator+"(float4,float4) float4; "+operator+"(float4,float8) float8; "+
			forTypes(floats, operator+"(float8,X) float8"), floatArithmetic(operator, operation))
	}
	c.add(forTypes(floats, "+(X) X"), identity)
	c.add(forTypes(floats, "-(X) X"), either("- $1", pure1(func(x float64) float64 { return -x })))
	c.add(forTypes(floats, "@ abs(X) X"), native("abs($1)"))
	c.add("round(float8) float8", computed(pure1(math.RoundToEven)))
	c.add("trunc(float8) float8", native("trunc($1)"))
	c.add("ceil ceiling(float8) float8", native("ceil($1)"))
	c.add("floor(float8) float8", native("floor($1)"))
	c.add("sign(float8) float8", native("CAST(sign($1) AS DOUBLE)"))
	c.add("cbrt(float8) float8", native("cbrt($1)"))
	c.add("sqrt |/(float8) float8", inLibrary("$1 >= 0", "sqrt($1)", func([]any) (any, error) {
		return nil, pgerror.New(pgerror.InvalidArgumentForPower, "cannot take square root of a negative number")
	}))
	c.add("^ power pow(float8,float8) float8",
		inLibrary("isfinite(pow($1, $2)) AND pow($1, $2) <> 0 AND isfinite($1)", "pow($1, $2)", try2(floatPower)))
	c.add("exp(float8) float8",
		inLibrary("isfinite(exp($1)) AND exp($1) <> 0", "exp($1)", try1(func(x float64) (any, error) {
			return scalar.CheckFloat(math.Exp(x), isInfinite(x), isInfinite(x))
		})))
	c.add("ln(float8) float8", logarithm("ln($1)"))
	c.add("log log10(float8) float8", logarithm("log10($1)"))
	for _, name := range []string{"sin", "cos", "tan"} {
		c.add(name+"(float8) float8", inLibrary("isfinite($1)", name+"($1)", try1(outsideDomain)))
	}
	for _, name := range []string{"asin", "acos"} {
		c.add(name+"(float8) float8", inLibrary("abs($1) <= 1", name+"($1)", try1(outsideDomain)))
	}
	c.add("atan(float8) float8", native("atan($1)"))
	c.add("atan2(float8,float8) float8", native("atan2($1, $2)"))
	perDegree := scalar.Literal(datum.Float8, math.Pi/180)
	c.add("radians(float8) float8", func(c call) scalar.Expr { return Operator(c.Builder, "*", c.args[0], perDegree) })
	c.add("degrees(float8) float8", func(c call) scalar.Expr { return Operator(c.Builder, "/", c.args[0], perDegree) })
	c.add("pi() float8", func(c call) scalar.Expr { return scalar.Literal(c.result, math.Pi) })
}
