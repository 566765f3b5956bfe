package expression

import (
	"strings"
	"testing"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/scalar/scalartest"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

// fixture binds expressions on a table with the integer n and the text s. It allows no subqueries.
type fixture struct {
	*Binder
	t *testing.T
	s *scope.Scope
}

func newFixture(t *testing.T) fixture {
	b := scalartest.NewBuilder()
	planner := plan.NewPlanner(t.Context(), b)
	s := scope.New(planner, nil)
	s.Relations = []*scope.Relation{scope.NewRelation("t", []plan.Column{
		{Name: "n", Expr: scalartest.Column("n", datum.Int4)},
		{Name: "s", Expr: scalartest.Column("s", datum.Text)},
	})}
	return fixture{NewBinder(b, planner, &syntax.Cursor{}, NewParameters(nil, nil), nil), t, s}
}

func (f fixture) bind(expression string) scalar.Expr {
	tree, err := pg_query.Parse("SELECT " + expression)
	require.NoError(f.t, err)
	return f.Value(f.s, tree.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget().Val)
}

func TestExpressionsHavePostgresTypes(t *testing.T) {
	for expression, want := range map[string]string{
		"2147483648":                       "bigint",
		"n + 1.5":                          "numeric",
		"'1'":                              "unknown",
		"s::varchar(3)[]":                  "character varying(3)[]",
		"CASE n WHEN 1 THEN 2::int8 END":   "bigint",
		"(ARRAY[n, 2.5::real])[1]":         "real",
		"(n, s) < (1, 'a')":                "boolean",
		"nullif(n, 2::int8)":               "integer",
		"current_timestamp(2)":             "timestamp(2) with time zone",
		"make_interval(days => n)":         "interval",
		"sum(n) FILTER (WHERE s LIKE 'a')": "bigint",
		"lag(s) OVER (ORDER BY n)":         "text",
		"generate_series(1, n)":            "integer",
	} {
		assert.Equal(t, want, newFixture(t).bind(expression).Type.Spelled(), expression)
	}
}

func TestBadExpressionsHavePostgresCodes(t *testing.T) {
	for expression, code := range map[string]string{
		"n + s":                             pgerror.UndefinedFunction,
		"NOT n":                             pgerror.DatatypeMismatch,
		"(n, s) = (1, 'a', 2)":              pgerror.SyntaxError,
		"ARRAY[]":                           pgerror.IndeterminateDatatype,
		"n::nothing":                        pgerror.UndefinedObject,
		"n::money":                          pgerror.FeatureNotSupported,
		"sum(max(n))":                       pgerror.GroupingError,
		"rank()":                            pgerror.WrongObjectType,
		"abs(DISTINCT n)":                   pgerror.WrongObjectType,
		"rank() OVER w":                     pgerror.UndefinedObject,
		"sum(n) OVER (ROWS n PRECEDING)":    pgerror.InvalidColumnReference,
		"coalesce(generate_series(1, 2))":   pgerror.FeatureNotSupported,
		"n" + strings.Repeat(" + 1", 1_000): pgerror.StatementTooComplex,
	} {
		assert.Equal(t, code, scalartest.Code(func() { newFixture(t).bind(expression) }), "%.40s", expression)
	}
}

func TestAParameterTakesTheTypeOfItsFirstUse(t *testing.T) {
	f := newFixture(t)
	f.bind("n = $1 AND $2 = ANY (ARRAY[s]) AND $1 < 2.5")
	assert.Equal(t, []datum.Type{datum.Int4, datum.Text}, f.parameters.Types(f.cursor))
	f.bind("$4::int")
	assert.Equal(t, pgerror.IndeterminateDatatype, scalartest.Code(func() { f.parameters.Types(f.cursor) }))
}

func TestAnAggregateAccountsForItsColumns(t *testing.T) {
	f := newFixture(t)
	f.bind("max(n) + length(s)")
	assert.True(t, f.s.Plan.Grouping.IsGrouped)
	assert.Equal(t, []scope.Reference{{Name: "s", Location: 23}}, f.s.Ungrouped)
}

func TestEachVolatileCallCountsOnce(t *testing.T) {
	f := newFixture(t)
	f.bind("abs(random()) + random()")
	assert.Equal(t, scope.Calls{Volatile: 2}, f.Calls)
}
