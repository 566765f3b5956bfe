package builtin

import (
	"fmt"
	"math"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
)

// narrowDigits is the most that DuckDB computes on in 64 bits. It does not widen a result on its own.
const narrowDigits = 18

func onDecimal(f func(datum.Decimal) datum.Decimal) duck.Function {
	return try1(func(text string) (any, error) { return f(datum.MustDecimal(text)).Text() })
}

func onDecimals(f func(a, b datum.Decimal) (datum.Decimal, error)) duck.Function {
	return try2(func(a, b string) (any, error) {
		result, err := f(datum.MustDecimal(a), datum.MustDecimal(b))
		if err != nil {
			return nil, err
		}
		return result.Text()
	})
}

// numericArithmetic runs in DuckDB when the operands are fixed and no result can overflow.
func numericArithmetic(operator string, operation func(a, b datum.Decimal) datum.Decimal) implementation {
	f := onDecimals(func(a, b datum.Decimal) (datum.Decimal, error) { return operation(a, b), nil })
	return func(c call) scalar.Expr {
		a := c.args[0].Type
		b := c.args[1].Type
		scale := max(a.Scale, b.Scale)
		result := datum.Fixed(max(a.Digits-a.Scale, b.Digits-b.Scale)+1+scale, scale)
		if operator == "*" {
			result = datum.Fixed(a.Digits+b.Digits, a.Scale+b.Scale)
		}
		switch {
		case !a.IsFixed() || !b.IsFixed() || !result.IsFixed() || result.Scale == datum.MaxDigits:
			return c.computed(f)
		case result.Digits > narrowDigits:
			return c.returning(result).
				either(fmt.Sprintf("CAST($1 AS DECIMAL(%d,%d)) %s $2", datum.MaxDigits, a.Scale, operator), f)
		}
		return c.returning(result).either("$1 "+operator+" $2", f)
	}
}

// keepingDigits implements a function that changes only the sign, so that a fixed decimal keeps its digits and scale.
func keepingDigits(template string, f func(datum.Decimal) datum.Decimal) implementation {
	return func(c call) scalar.Expr {
		if t := c.args[0].Type; t.IsFixed() {
			return c.returning(datum.Fixed(t.Digits, t.Scale)).either(template, onDecimal(f))
		}
		return c.computed(onDecimal(f))
	}
}

// rounding implements a function that rounds a numeric in some mode. template is the SQL that rounds $1 to a number of
// places.
func rounding(template string, mode datum.Rounding) implementation {
	f := try2(func(text string, places int64) (any, error) {
		return datum.MustDecimal(text).Round(int(places), mode).Text()
	})
	return withDefaults(2, func(c call) scalar.Expr {
		number := c.args[0].Quantity()
		places, isKnown := c.args[1].Value.(int64)
		result := datum.Fixed(number.Type.Digits-number.Type.Scale+1+int(places), int(places))
		if !isKnown || places < 0 || number.Constant || !number.Type.IsFixed() || !result.IsFixed() {
			return c.computed(f)
		}
		if int(places) >= number.Type.Scale {
			return scalar.Stored(number.SQL, result)
		}
		return scalar.Stored(c.with(number, c.args[1]).native(template).SQL, result)
	}, scalar.Integer(0))
}

func widthBucket(args []any) (any, error) {
	value := datum.MustDecimal(as[string](args[0]))
	low := datum.MustDecimal(as[string](args[1]))
	high := datum.MustDecimal(as[string](args[2]))
	count := as[int64](args[3])
	width := high.Add(low.Negate())
	if count <= 0 || value.IsNaN() || !width.IsFinite() || width.Sign() == 0 {
		return nil, errBuckets()
	}
	offset := value.Add(low.Negate())
	switch {
	case offset.Sign()*width.Sign() < 0:
		return int64(0), nil
	case value.Add(high.Negate()).Sign()*width.Sign() >= 0:
		return datum.CheckInteger(datum.Int4, count+1)
	}
	bucket, err := offset.Multiply(datum.DecimalOf(count, 0)).DivideTo(width, 0, datum.TowardZero)
	return bucket.Unscaled().Int64() + 1, err
}

func errBuckets() error {
	return pgerror.New(pgerror.InvalidArgumentForWidthBucket,
		"width_bucket needs a positive count and two finite bounds that differ")
}

func floatBucket(args []any) (any, error) {
	value := as[float64](args[0])
	low := as[float64](args[1])
	high := as[float64](args[2])
	count := as[int64](args[3])
	if low > high {
		value = -value
		low = -low
		high = -high
	}
	switch {
	case count <= 0 || math.IsNaN(value) || !(low < high) || math.IsInf(low, 0) || math.IsInf(high, 0):
		return nil, errBuckets()
	case value < low:
		return int64(0), nil
	case value >= high:
		return datum.CheckInteger(datum.Int4, count+1)
	case math.IsInf(high-low, 0):
		value /= 2
		low /= 2
		high /= 2
	}
	return min(int64(float64(count)*((value-low)/(high-low))), count-1) + 1, nil
}

func numericFunctions(c catalog) {
	const binary, unary = "(numeric,numeric) numeric", "(numeric) numeric"
	c.add("+"+binary, numericArithmetic("+", datum.Decimal.Add))
	c.add("-"+binary, numericArithmetic("-", func(a, b datum.Decimal) datum.Decimal { return a.Add(b.Negate()) }))
	c.add("*"+binary, numericArithmetic("*", datum.Decimal.Multiply))
	c.add("/"+binary, computed(onDecimals(datum.Decimal.Divide)))
	c.add("% mod"+binary, computed(onDecimals(datum.Decimal.Remainder)))
	c.add("^ power pow"+binary, computed(onDecimals(datum.Decimal.Power)))
	c.add("div"+binary, computed(onDecimals(func(a, b datum.Decimal) (datum.Decimal, error) {
		return a.DivideTo(b, 0, datum.TowardZero)
	})))
	c.add("+"+unary, identity)
	c.add("-"+unary, keepingDigits("- $1", datum.Decimal.Negate))
	c.add("@ abs"+unary, keepingDigits("abs($1)", func(d datum.Decimal) datum.Decimal {
		if d.Sign() < 0 {
			return d.Negate()
		}
		return d
	}))
	c.add("round"+unary+"; round(numeric,int4) numeric", rounding("round($1, $2)", datum.Nearest))
	c.add("trunc"+unary+"; trunc(numeric,int4) numeric", rounding("trunc($1, $2)", datum.TowardZero))
	c.add("ceil ceiling"+unary, rounding("ceil($1)", datum.Up))
	c.add("floor"+unary, rounding("floor($1)", datum.Down))
	c.add("trim_scale"+unary, computed(onDecimal(datum.Decimal.Trim)))
	c.add("sign"+unary, computed(onDecimal(func(d datum.Decimal) datum.Decimal {
		if math.IsNaN(d.Sign()) {
			return d
		}
		return datum.DecimalOf(int64(d.Sign()), 0)
	})))
	c.add("scale(numeric) int4", computed(pure1(func(text string) any {
		if d := datum.MustDecimal(text); d.IsFinite() {
			return int64(d.Scale())
		}
		return nil
	})))
	for name, f := range map[string]func(datum.Decimal) (datum.Decimal, error){
		"sqrt":      datum.Decimal.Sqrt,
		"exp":       datum.Decimal.Exp,
		"ln":        datum.Decimal.Ln,
		"log log10": datum.DecimalOf(10, 0).Log,
	} {
		c.add(name+unary, computed(try1(func(text string) (any, error) {
			result, err := f(datum.MustDecimal(text))
			return result.String(), err
		})))
	}
	c.add("log"+binary, computed(onDecimals(datum.Decimal.Log)))
	c.add("width_bucket(numeric,numeric,numeric,int4) int4", computed(widthBucket))
	c.add("width_bucket(float8,float8,float8,int4) int4", computed(floatBucket))
	c.add("gcd lcm"+binary, unsupported)
}
