package builtin

import (
	"math/big"
	"strconv"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// sumDigits is what a sum can add to its terms' digits: no query gets through 10^13 rows.
const sumDigits = 13

func sum(c call) scalar.Expr {
	arg := c.args[0]
	c.checkDistinct(arg)
	switch t := arg.Type; {
	case t.Is(datum.Duration):
		return sumIntervals(c)
	case t.IsFixed():
		return c.over(datum.Fixed(min(t.Digits+sumDigits, datum.MaxDigits), t.Scale), "sum", arg)
	case arg.FixedForm != nil:
		scale := c.over(datum.Int4, "max", scalar.Expr{SQL: arg.FixedForm.Scale})
		return Call(c.Builder, "round", []scalar.Expr{sum(c.with(arg.FixedForm.Value)), scale}, nil)
	case t.IsLoose():
		return sumLoose(c)
	case c.result.Is(datum.Numeric):
		c.result = datum.Fixed(19+sumDigits, 0)
	}
	return scalar.Stored(c.over(c.result, "sum", arg).SQL, c.result)
}

func sumIntervals(c call) scalar.Expr {
	// The last two parts count the infinities of each sign.
	parts := c.returning(datum.Int8.List()).computed(pure1(func(v datum.Interval) []any {
		if sign := v.InfiniteSign(); sign != 0 {
			return boxed([]int64{0, 0, 0, max(sign, 0), max(-sign, 0)})
		}
		return boxed([]int64{int64(v.Months), int64(v.Days), v.Micros, 0, 0})
	}))
	totals := scalar.Map([]int{1, 2, 3, 4, 5}, func(i int) scalar.Expr {
		return scalar.Stored(c.over(datum.Int8, "sum", Subscript(c.Builder, parts, scalar.Integer(i))).SQL, datum.Int8)
	})
	return c.with(totals...).computed(func(args []any) (any, error) {
		total := scalar.Map(args, as[int64])
		sign, err := datum.SumOfSigns(datum.Duration, min(total[3], 1), -min(total[4], 1))
		if sign != 0 || err != nil {
			return datum.InfiniteInterval(sign), err
		}
		return datum.NewInterval(total[0], total[1], total[2])
	})
}

func average(c call) scalar.Expr {
	if c.result.Is(datum.Float8) {
		return c.over(c.result, "avg", c.args[0])
	}
	return Operator(c.Builder, "/", sum(c), count(c))
}

// A loose numeric is cut into limbs, whose sums DuckDB keeps in 128 bits. Half of them are after the point.
const (
	limbDigits = 18
	limbs      = 6
	sideDigits = limbDigits * limbs / 2
)

var notFinite = []string{"NaN", "Infinity", "-Infinity"}

// cutIntoLimbs returns the limbs, and then a bit for the number's scale or for its index in notFinite.
func cutIntoLimbs(text string) ([]any, error) {
	parts := make([]any, limbs+1)
	for i := range parts {
		parts[i] = int64(0)
	}
	for i, word := range notFinite {
		if text == word {
			parts[limbs] = int64(1) << (sideDigits + 1 + i)
			return parts, nil
		}
	}
	unsigned, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	if len(whole) > sideDigits || len(fraction) > sideDigits {
		return nil, pgerror.New(pgerror.NumericValueOutOfRange,
			"a sum takes numerics of at most %d digits on each side of the point", sideDigits).
			WithHint("Round them first.")
	}
	const zeros = "000000000000000000000000000000000000000000000000000000"
	digits := zeros[len(whole):] + whole + fraction + zeros[len(fraction):]
	for i := range limbs {
		if group := digits[i*limbDigits:][:limbDigits]; group != zeros[:limbDigits] {
			limb, _ := strconv.ParseInt(group, 10, 64)
			if negative {
				limb = -limb
			}
			parts[i] = limb
		}
	}
	parts[limbs] = int64(1) << len(fraction)
	return parts, nil
}

func joinLimbs(sums []any) (any, error) {
	total := datum.DecimalOf(0, 0)
	seen := big.NewInt(as[int64](sums[limbs]))
	for i, limb := range sums[:limbs] {
		total = total.Add(datum.NewDecimal(datum.MustDecimal(as[string](limb)).Unscaled(), (i+1)*limbDigits-sideDigits))
	}
	for i, word := range notFinite {
		if seen.Bit(sideDigits+1+i) == 1 {
			total = total.Add(datum.MustDecimal(word))
		}
	}
	return total.Round(seen.BitLen()-1, datum.TowardZero).Text()
}

func sumLoose(c call) scalar.Expr {
	parts := c.returning(datum.Int8.List()).computed(try1(cutIntoLimbs))
	sums := make([]scalar.Expr, limbs+1)
	for i := range sums {
		function := "sum"
		if i == limbs {
			function = "bit_or"
		}
		c.Repeat(parts.SQL)
		sums[i] = c.over(datum.Numeric, function, Subscript(c.Builder, parts, scalar.Integer(i+1)))
	}
	return c.with(sums...).returning(datum.Numeric).computed(joinLimbs)
}
