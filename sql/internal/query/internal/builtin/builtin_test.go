package builtin

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/scalar/scalartest"
)

var (
	column  = scalartest.Column
	untyped = scalartest.Untyped
)

// A misspelt type in a signature would make an overload that nothing matches.
func TestEverySignatureNamesKnownTypes(t *testing.T) {
	for _, f := range functions {
		for _, o := range f.overloads {
			for _, of := range append([]datum.Type{o.result}, o.parameters...) {
				assert.True(t, of.OID != 0 || of.Opaque != "", o.signature)
			}
		}
	}
}

func TestOverloadsAreChosenAsInPostgres(t *testing.T) {
	b := scalartest.NewBuilder()
	for _, c := range []struct {
		operator          string
		left, right, want datum.Type
	}{
		{"+", datum.Int2, datum.Int8, datum.Int8},
		{"*", datum.Int4, datum.Numeric, datum.Numeric},
		{"/", datum.Float4, datum.Numeric, datum.Float8},
		{"-", datum.Date, datum.Date, datum.Int4},
		{"+", datum.Date, datum.Duration, datum.Timestamp},
		{"||", datum.Int4, datum.Text, datum.Text},
		{"||", datum.Int4.List(), datum.Int8, datum.Int8.List()},
	} {
		result := Operator(b, c.operator, column("l", c.left), column("r", c.right))
		assert.Equal(t, c.want.String(), result.Type.String(), c)
	}
	assert.True(t, Call(b, "round", []scalar.Expr{column("n", datum.Int4)}, nil).Type.Is(datum.Float8))
}

func TestAMissingFunctionIsToldFromAMisspeltOne(t *testing.T) {
	b := scalartest.NewBuilder()
	code := func(name string, args ...scalar.Expr) string {
		return scalartest.Code(func() { Call(b, name, args, nil) })
	}
	assert.Equal(t, pgerror.UndefinedFunction, code("no_such_function", untyped("a")))
	assert.Equal(t, pgerror.UndefinedFunction, code("length", scalar.Integer(1)))
	assert.Equal(t, pgerror.FeatureNotSupported, code("to_tsvector", untyped("a")))
	assert.Equal(t, pgerror.AmbiguousFunction, code("date_trunc", untyped("day"), untyped("2020-01-01")))
}

func TestCallsOnConstantsAreComputedAtOnce(t *testing.T) {
	b := scalartest.NewBuilder()
	// Each call is a name and its arguments.
	for call, want := range map[string]string{
		"lpad|é|3|xy":                    "xyé",
		"initcap|hello wORLD":            "Hello World",
		"split_part|a,b,c|,|-1":          "c",
		"format|%2$s, %%%1$-3I%L!|A|b":   `b, %"A"'b'!`,
		"regexp_replace|aXb|x|<\\&>|i":   "a<X>b",
		"quote_ident|select":             `"select"`,
		"jsonb_set|[1]|{5}|2":            "[1, 2]",
		"make_date|2024|2|29":            "2024-02-29",
		"string_to_array|a,,b|,|":        "{a,NULL,b}",
		"json_build_object|a|1":          `{"a" : "1"}`,
		"justify_interval|35 days -1:00": "1 mon 4 days 23:00:00",
	} {
		parts := strings.Split(call, "|")
		result := Call(b, parts[0], scalar.Map(parts[1:], untyped), nil)
		require.True(t, result.Constant, call)
		assert.Equal(t, want, datum.Format(result.Type, result.Value, time.UTC), call)
	}
}

func TestAnErrorInAConstantWaitsForItsRow(t *testing.T) {
	assert.False(t, Operator(scalartest.NewBuilder(), "/", scalar.Integer(1), scalar.Integer(0)).Constant)
}

func TestAnAggregateMayBecomeSeveralOfDuckDB(t *testing.T) {
	var emitted []string
	group := &Group{Emit: func(function, arguments string) string {
		emitted = append(emitted, function+" "+arguments)
		return `"a"`
	}}
	average := Call(scalartest.NewBuilder(), "avg", []scalar.Expr{column("n", datum.Int4)}, group)
	assert.True(t, average.Type.Is(datum.Numeric))
	assert.Equal(t, []string{`sum "n"`, `count "n"`}, emitted)
}

func TestACatalogFunctionRunsInAdvanceUnlessItIsVolatile(t *testing.T) {
	b := scalartest.NewBuilder()
	b.Catalog = func(name string) *scalar.CatalogFunction {
		signals := name == "signal"
		call := func([]any) (any, error) { return true, nil }
		return &scalar.CatalogFunction{Signatures: "(int4) bool", Call: call, Volatile: signals, HasEffect: signals}
	}
	args := []scalar.Expr{scalar.Integer(1)}
	assert.Equal(t, true, Call(b, "read", args, nil).Value)
	assert.True(t, Call(b, "signal", args, nil).IsVolatile())
	assert.True(t, HasEffect(b, "signal"))
	assert.False(t, HasEffect(b, "random"))
}
