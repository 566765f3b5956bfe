package translate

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
)

// fakeTable has the integer columns id, which identifies its rows, and n.
type fakeTable string

func (f fakeTable) Name() (schema, name string) { return "public", string(f) }

func (fakeTable) Columns() []Column {
	return []Column{{Name: "id", Type: datum.Int4, Identifier: true}, {Name: "n", Type: datum.Int4}}
}

func (fakeTable) Read(_ *scalar.Builder, _ int, stored string) scalar.Expr {
	return scalar.Expr{SQL: stored, Type: datum.Int4}
}

var views = map[string]string{"v": "TABLE a", "broken": "SELECT 1, absent", "changed": "SELECT 1", "loop": "TABLE loop"}

func parse(t *testing.T, sql string) *pg_query.SelectStmt {
	tree, err := pg_query.Parse(sql)
	require.NoError(t, err)
	return tree.Stmts[0].Stmt.GetSelectStmt()
}

// describe translates a statement on the tables a and b, and on the views.
func describe(t *testing.T, sql string) (Output, error) {
	var find Finder
	find = func(_, name string) (Table, error) {
		switch {
		case name == "a" || name == "b":
			return fakeTable(name), nil
		case views[name] != "":
			return ViewTable{Table: fakeTable(name), Query: parse(t, views[name]), Find: find}, nil
		}
		return nil, nil
	}
	return Select(t.Context(), parse(t, sql), Input{Builder: scalartest.NewBuilder(), Table: find})
}

func mustDescribe(t *testing.T, sql string) Output {
	output, err := describe(t, sql)
	require.NoError(t, err, sql)
	return output
}

func TestResultsHavePostgresNamesAndTypes(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT * FROM a JOIN b x(id, m) USING (id)": "id integer, n integer, m integer",
		"SELECT n, count(*), 'x' FROM a GROUP BY id": "n integer, count bigint, ?column? text",
		"SELECT '1' AS x UNION SELECT 2.5":           "x numeric",
		"VALUES (1, NULL), (2::int8, now()) ORDER BY 1": "" +
			"column1 bigint, column2 timestamp with time zone",
		"SELECT * FROM unnest(ARRAY[true]) WITH ORDINALITY u":           "u boolean, ordinality bigint",
		"SELECT (SELECT max(n) FROM b WHERE id = v.id) FROM v":          "max integer",
		"WITH RECURSIVE a(i) AS (SELECT 1 UNION ALL TABLE a) TABLE a":   "i integer",
		"SELECT y.* FROM a, LATERAL (SELECT n::text ORDER BY id) AS y ": "n text",
	} {
		columns := scalar.Map(mustDescribe(t, sql).Columns, func(c Column) string {
			return c.Name + " " + c.Type.String()
		})
		assert.Equal(t, want, strings.Join(columns, ", "), sql)
	}
}

func TestNoNameOfTheUserGetsIntoTheSQL(t *testing.T) {
	const sql = `WITH evil AS (SELECT n AS evil FROM a evil) SELECT rank() OVER evil ` +
		`FROM evil WINDOW evil AS (ORDER BY evil)`
	assert.NotContains(t, mustDescribe(t, sql).SQL, "evil")
}

func TestAScanHasOnlyTheColumnsThatAreUsed(t *testing.T) {
	output := mustDescribe(t, "SELECT a.n FROM a, b")
	require.Len(t, output.Scans, 2)
	assert.Empty(t, output.Scans[0].Columns[0])
	assert.Contains(t, output.SQL, output.Scans[0].Columns[1]+" AS ")
	assert.Equal(t, []string{"", ""}, output.Scans[1].Columns)
	assert.Equal(t, []Table{fakeTable("v")}, mustDescribe(t, "TABLE v").Views)
}

func TestAConditionLimitsOnlyTheScansThatCanLoseRows(t *testing.T) {
	for sql, want := range map[string][]bool{
		"SELECT FROM a, b WHERE a.n = 1":                                 {true, false},
		"SELECT FROM a JOIN b ON a.n = 1 AND b.n = 1":                    {true, true},
		"SELECT FROM a LEFT JOIN b ON a.n = 1 AND b.n = 1":               {false, true},
		"SELECT FROM a FULL JOIN b ON a.n = 1 AND b.n = 1":               {false, false},
		"SELECT FROM v WHERE n = 1":                                      {true},
		"SELECT FROM (TABLE a LIMIT 5) x WHERE n = 1":                    {false},
		"SELECT FROM (SELECT n, count(*) OVER () FROM a) x WHERE n = 1 ": {false},
	} {
		isLimited := scalar.Map(mustDescribe(t, sql).Scans, func(scan *Scan) bool { return len(scan.Ranges) > 0 })
		assert.Equal(t, want, isLimited, sql)
	}
}

func TestAnErrorHasPostgresCodeAndPosition(t *testing.T) {
	// The ^ stands before the node that the error is about.
	for marked, code := range map[string]string{
		"SELECT FROM a, ^absent":                                           pgerror.UndefinedTable,
		"SELECT FROM a, a":                                                 pgerror.DuplicateAlias,
		"SELECT FROM a, (SELECT ^n) x":                                     pgerror.UndefinedColumn,
		"SELECT ^id FROM a GROUP BY n":                                     pgerror.GroupingError,
		"SELECT FROM a WHERE ^count(*) > 1":                                pgerror.GroupingError,
		"SELECT n FROM a ORDER BY ^2":                                      pgerror.InvalidColumnReference,
		"SELECT DISTINCT n FROM a ORDER BY ^id":                            pgerror.InvalidColumnReference,
		"WITH RECURSIVE r AS (TABLE ^r) TABLE r":                           pgerror.InvalidRecursion,
		"WITH RECURSIVE ^r AS (SELECT 1 UNION SELECT FROM r, r x) TABLE r": pgerror.InvalidRecursion,
		"SELECT FROM a, ^broken":                                           pgerror.UndefinedColumn,
		"SELECT FROM a, ^changed":                                          pgerror.InvalidObjectDefinition,
		"SELECT FROM a, ^loop":                                             pgerror.StatementTooComplex,
		"SELECT FROM a FOR UPDATE":                                         pgerror.FeatureNotSupported,
	} {
		_, err := describe(t, strings.Replace(marked, "^", "", 1))
		require.Error(t, err, marked)
		report := pgerror.From(err, "")
		assert.Equal(t, code, report.Code, marked)
		assert.Equal(t, strings.Index(marked, "^")+1, report.Position, marked)
	}
}
