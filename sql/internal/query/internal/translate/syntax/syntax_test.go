package syntax

import (
	"testing"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/scalar/scalartest"
)

func parse(t *testing.T, sql string) *pg_query.SelectStmt {
	tree, err := pg_query.Parse(sql)
	require.NoError(t, err)
	return tree.Stmts[0].Stmt.GetSelectStmt()
}

func TestColumnsGetPostgresNames(t *testing.T) {
	for expression, want := range map[string]string{
		"t.a": "a", "a[1]": "a", "lower(a)::int": "lower", "1::int": "int4", "a + 1": "?column?",
		"CASE WHEN a THEN b END": "case", "CASE WHEN a THEN b ELSE c END": "c",
		"EXISTS (SELECT)": "exists", "localtime(2)": "localtime", "least(a)": "least",
	} {
		name, _ := ColumnNamer{}.Name(parse(t, "SELECT "+expression).TargetList[0].GetResTarget().Val)
		assert.Equal(t, want, name, expression)
	}
}

func TestADirectionSaysWhereNullsGo(t *testing.T) {
	for words, want := range map[string]string{
		"": " ASC NULLS LAST", "DESC": " DESC NULLS FIRST", "USING > NULLS LAST": " DESC NULLS LAST",
	} {
		assert.Equal(t, want, Direction(parse(t, "SELECT ORDER BY a "+words).SortClause[0].GetSortBy()))
	}
}

func TestOnlyPgCatalogHasBuiltins(t *testing.T) {
	refusal := func(kind string, parts ...string) string {
		return scalartest.Code(func() { BuiltinName(kind, scalar.Map(parts, pg_query.MakeStrNode)) })
	}
	assert.Equal(t, "abs", BuiltinName("function", scalar.Map([]string{"pg_catalog", "abs"}, pg_query.MakeStrNode)))
	assert.Equal(t, pgerror.UndefinedFunction, refusal("function", "public", "abs"))
	assert.Equal(t, pgerror.UndefinedObject, refusal("type", "public", "int4"))
	assert.Equal(t, pgerror.FeatureNotSupported, refusal("function", "serac", "sync"))
}
