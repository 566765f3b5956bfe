package builtin

import (
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// exactVariance serves variances and standard deviations of integers and numerics.
func exactVariance(c call) scalar.Expr {
	if c.group.Distinct {
		scalar.Refuse("DISTINCT in %s", c.name)
	}
	c = c.with(c.Coerce(c.args[0], datum.Numeric))
	squares := Operator(c.Builder, "*", c.args[0], c.args[0])
	c.Repeat(squares.SQL)
	return c.with(count(c), sum(c), sum(c.with(squares))).
		computed(try3(func(rows int64, total, squares string) (any, error) {
			n := datum.DecimalOf(rows, 0)
			sum := datum.MustDecimal(total)
			divisor := rows - 1
			if strings.HasSuffix(c.name, "_pop") {
				divisor = rows
			}
			spread := n.Multiply(datum.MustDecimal(squares)).Add(sum.Multiply(sum).Negate())
			switch {
			case divisor == 0:
				return nil, nil
			case spread.Sign() <= 0:
				return "0", nil
			}
			variance, err := spread.Divide(n.Multiply(datum.DecimalOf(divisor, 0)))
			if strings.HasPrefix(c.name, "stddev") {
				variance = variance.SqrtTo(variance.Scale())
			}
			return variance.String(), err
		}))
}

// zeroUnlessFinite returns the call with 0 in the place of NaN and the infinities, on which DuckDB's statistics fail.
func (c call) zeroUnlessFinite() call {
	return c.with(scalar.Map(c.args, func(arg scalar.Expr) scalar.Expr {
		return c.SQL(datum.Float8, "CASE WHEN NOT isfinite($1) THEN 0 ELSE $1 END", arg)
	})...)
}

// hasNonFinite tells whether an argument is NaN or infinite in any row where none is NULL.
func (c call) hasNonFinite(arg scalar.Expr) scalar.Expr {
	const template = "CASE WHEN $2 IS NOT NULL AND $3 IS NOT NULL THEN NOT isfinite($1) END"
	test := c.SQL(datum.Bool, template, arg, c.args[0], c.args[len(c.args)-1])
	c.Repeat(test.SQL)
	return c.over(datum.Bool, "bool_or", test)
}

// floatStatistic is a variance, deviation or covariance of floats. It is NaN if any value is not finite.
func floatStatistic(c call) scalar.Expr {
	result := plain(c.zeroUnlessFinite())
	first := c.hasNonFinite(c.args[0])
	last := c.hasNonFinite(c.args[len(c.args)-1])
	return c.with(result, first, last).
		native("CASE WHEN $1 IS NOT NULL AND ($2 OR $3) THEN CAST('NaN' AS DOUBLE) ELSE $1 END")
}

// regression serves functions of y and x that are NULL where x does not vary, or for corr either of them.
func regression(c call) scalar.Expr {
	finite := c.zeroUnlessFinite()
	oddY := c.hasNonFinite(c.args[0])
	oddX := c.hasNonFinite(c.args[1])
	varies := func(function string, isOdd scalar.Expr) scalar.Expr {
		return c.SQL(datum.Bool, "$1 OR $2 <> 0", isOdd, c.over(datum.Float8, function, finite.args...))
	}
	isDefined := varies("regr_sxx", oddX)
	if c.name == "corr" {
		isDefined = scalar.And(isDefined, varies("regr_syy", oddY))
	}
	const template = "CASE WHEN $1 THEN CASE WHEN $2 OR $3 THEN CAST('NaN' AS DOUBLE) ELSE $4 END END"
	return c.with(isDefined, oddY, oddX, plain(finite)).native(template)
}

// sorted returns the values of WITHIN GROUP in order with NULLs last, and the number of the others.
func (c call) sorted() (list, length scalar.Expr) {
	arg := c.args[len(c.args)-1]
	direction := " ASC"
	if c.group.Descending {
		direction = " DESC"
	}
	list.SQL = c.group.Emit("list", arg.SQL+" ORDER BY "+c.Repeat(c.OrderKey(arg).SQL)+direction+" NULLS LAST")
	return list, c.over(datum.Int8, "count", arg)
}

func percentile(template string) implementation {
	return func(c call) scalar.Expr {
		fraction := c.with(c.args[0]).returning(datum.Float8).computed(try1(func(fraction float64) (float64, error) {
			if !(fraction >= 0 && fraction <= 1) {
				return 0, pgerror.New(pgerror.NumericValueOutOfRange,
					"percentile value %g is not between 0 and 1", fraction)
			}
			return fraction, nil
		}))
		list, length := c.sorted()
		c.result = c.args[1].Type
		c.result.Modifier = -1
		return c.with(fraction, list, length).native(template)
	}
}

// forEachFraction gives an array of percentiles, or NULL if there are no values.
func forEachFraction(one implementation) implementation {
	return func(c call) scalar.Expr {
		element := c.args[1].Type.Base()
		c.result = Array(c.Builder, element, nil).Type
		if c.args[0].Value == nil {
			return c.with(count(c.with(c.args[1]))).refusedWhenRun("a list of fractions that is NULL or varies")
		}
		percentiles := scalar.Map(as[[]any](c.args[0].Value), func(fraction any) scalar.Expr {
			return one(c.with(scalar.Literal(datum.Float8, fraction), c.args[1]))
		})
		return c.with(count(c.with(c.args[1])), Array(c.Builder, element, percentiles)).
			native("CASE WHEN $1 > 0 THEN $2 END")
	}
}

// mode returns the first of the most frequent values.
func mode(c call) scalar.Expr {
	list, length := c.sorted()
	t := scalar.ForOrder(c.Source, c.args[0].Type)
	c.signature += t.String()
	return c.with(list, length).returning(t.Base()).computed(pure2(func(values []any, length int64) (best any) {
		longest := 0
		for start, end := 0, 0; start < int(length); start = end {
			for key := datum.Key(t, values[start]); end < int(length) && datum.Key(t, values[end]) == key; {
				end++
			}
			if end-start > longest {
				best = values[start]
				longest = end - start
			}
		}
		return best
	}))
}

func statisticFunctions(c catalog) {
	const variances = "variance var_samp var_pop stddev stddev_samp stddev_pop"
	c.define(Aggregate, forTypes("numeric "+integers, variances+"(X) numeric"), exactVariance)
	c.define(Aggregate, forTypes(floats, variances+"(X) float8")+"; covar_pop covar_samp(float8,float8) float8",
		floatStatistic)
	c.define(Aggregate, "regr_count(float8,float8) int8", plain)
	c.define(Aggregate, "corr regr_slope regr_intercept(float8,float8) float8", regression)
	at := func(round string) string { return "list_extract($2, 1 + CAST(" + round + "($1 * ($3 - 1)) AS BIGINT))" }
	continuous := percentile("CASE WHEN floor($1 * ($3 - 1)) = $1 * ($3 - 1) THEN " + at("floor") +
		" ELSE " + at("floor") + " + ($1 * ($3 - 1) - floor($1 * ($3 - 1))) * (" + at("ceil") + " - " +
		at("floor") + ") END")
	discrete := percentile("CASE WHEN $1 >= 0 THEN list_extract($2, greatest(CAST(ceil($1 * $3) AS BIGINT), 1)) END")
	c.define(OrderedSet, "percentile_cont(float8,float8) float8", continuous)
	c.define(OrderedSet, "percentile_disc(float8,any) any", discrete)
	c.define(OrderedSet, "percentile_cont(float8[],float8) float8[]", forEachFraction(continuous))
	c.define(OrderedSet, "percentile_disc(float8[],any) any", forEachFraction(discrete))
	c.define(OrderedSet, "percentile_cont(float8,interval) any; percentile_cont(float8[],interval) any", unsupported)
	c.define(OrderedSet, "mode(any) any", mode)
}
