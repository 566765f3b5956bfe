package builtin

import (
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// maxSeries bounds a series that is made as a list.
const maxSeries = 1 << 20

// Column is a column of a function in FROM. Name is empty unless the function gives it one.
type Column struct {
	Name string
	// List has the column's values.
	List scalar.Expr
}

// Columns translates a set-returning function in FROM.
func Columns(b *scalar.Builder, name string, args []scalar.Expr) []Column {
	prefix, suffix, _ := strings.Cut(name, "_")
	switch {
	case name == "unnest" && len(args) > 1:
		return scalar.Map(args, func(arg scalar.Expr) Column {
			return Column{name, Call(b, name, []scalar.Expr{arg}, nil)}
		})
	case HasSeveralColumns(name):
		values := Call(b, name, args, nil)
		b.Repeat(values.SQL)
		return []Column{{"key", Call(b, prefix+"_object_keys", args, nil)}, {"value", values}}
	case strings.HasPrefix(suffix, "array_elements"):
		return []Column{{"value", Call(b, name, args, nil)}}
	}
	return []Column{{"", Call(b, name, args, nil)}}
}

// Set translates a set-returning function outside FROM to a list, whose elements RowOf reads.
func Set(b *scalar.Builder, name string, args []scalar.Expr) scalar.Expr {
	if !HasSeveralColumns(name) {
		return Call(b, name, args, nil)
	}
	columns := Columns(b, name, args)
	return members(b, columns[0].List, columns[1].List)
}

// RowOf returns the value that a set-returning function gives for an element of its list.
func RowOf(b *scalar.Builder, name string, element scalar.Expr) scalar.Expr {
	if name == "regexp_matches" {
		return b.Cast(element, datum.Text.List())
	}
	return element
}

// HasSeveralColumns reports whether a set-returning function returns rows.
func HasSeveralColumns(name string) bool { return strings.Contains(name, "_each") }

// Series is generate_series on integers, which needs no list.
type Series struct {
	// From is an item of FROM, and Value its column.
	From       string
	Value      scalar.Expr
	Descending bool
	// Rows is about their number, or 0 if that is not known in advance.
	Rows float64
}

// IntegerSeries returns the Series for the arguments of generate_series. It reports false unless they are integers and
// the step is a constant other than 0.
func IntegerSeries(b *scalar.Builder, args []scalar.Expr) (_ Series, ok bool) {
	t, _, code := scalar.CommonType(args)
	step := int64(1)
	if len(args) == 3 {
		step = as[int64](args[2].Value)
	}
	if code != "" || !t.Is(datum.Int4, datum.Int8) || len(args) < 2 || len(args) > 3 || step == 0 {
		return Series{}, false
	}
	args = scalar.Map(args, func(arg scalar.Expr) scalar.Expr { return b.Coerce(arg, t) })
	var rows float64
	if args[0].Constant && args[1].Constant {
		rows = (float64(as[int64](args[1].Value)) - float64(as[int64](args[0].Value))) / float64(step)
	}
	return Series{
		Rows:       rows,
		From:       "generate_series(" + strings.Join(scalar.SQLOf(args), ", ") + ")",
		Value:      scalar.Stored("generate_series", t),
		Descending: step < 0,
	}, true
}

// series is generate_series as a list, from a start, an end and a step. add returns nil once it overflows.
func series(add func(c call, value, step any) (any, error), zero any) implementation {
	return withDefaults(3, func(c call) scalar.Expr {
		t := c.result.Element()
		return c.computed(finite(func(args []any) (_ any, err error) {
			direction := strings.Compare(datum.Key(c.args[2].Type, args[2]), datum.Key(c.args[2].Type, zero))
			if direction == 0 {
				return nil, invalidParameter("step size cannot equal zero")
			}
			var values []any
			end := datum.Key(t, args[1])
			value := args[0]
			for value != nil && strings.Compare(datum.Key(t, value), end) != direction {
				if values = append(values, value); len(values) > maxSeries {
					return nil, pgerror.New(pgerror.ProgramLimitExceeded,
						"this series may have at most %d rows", maxSeries)
				}
				if value, err = add(c, value, args[2]); err != nil {
					return nil, err
				}
			}
			return values, nil
		}))
	}, scalar.Integer(1))
}

func setFunctions(c catalog) {
	c.define(SetReturning, "unnest(T[]) T[]", func(c call) scalar.Expr { return c.args[0] })
	c.define(SetReturning, "generate_subscripts(T[],int4) int4[]",
		withOrigin("CASE WHEN $2 = 1 THEN CAST(generate_series($3, len($1) + $3 - 1) AS INTEGER[]) END"))
	c.define(SetReturning, forTypes("int4 int8", "generate_series(X,X) X[]; generate_series(X,X,X) X[]"),
		series(func(_ call, value, step any) (any, error) {
			if next, fits := datum.AddExact(as[int64](value), as[int64](step)); fits {
				return next, nil
			}
			return nil, nil
		}, int64(0)))
	numbers := series(func(_ call, value, step any) (any, error) {
		return datum.MustDecimal(as[string](value)).Add(datum.MustDecimal(as[string](step))).Text()
	}, "0")
	c.define(SetReturning,
		"generate_series(numeric,numeric) numeric[]; generate_series(numeric,numeric,numeric) numeric[]",
		withDefaults(3, numbers, scalar.Literal(datum.Numeric, "1")))
	c.define(SetReturning, forTypes(timestamps, "generate_series(X,X,interval) X[]"),
		series(func(c call, value, step any) (any, error) {
			return as[datum.Interval](step).AddTo(as[int64](value), c.zoneOf(c.result.Element()))
		}, datum.Interval{}))
}
