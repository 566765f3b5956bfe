package query

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/duck"
)

const smallMemory = 64 << 20

func (f *fixture) rows(sql string) []string {
	rows, err := f.answer(sql)
	require.NoError(f.t, err, "%.200s", sql)
	return rows
}

// code returns a query's SQLSTATE, or "".
func (f *fixture) code(sql string, arguments ...Argument) string {
	if _, err := f.answer(sql, arguments...); err != nil {
		return pgerror.From(err, "no code").Code
	}
	return ""
}

// storeNumbers makes a table without Postgres types, with the numbers 0 to 299 in three files.
func (f *fixture) storeNumbers() {
	columns := []row.Column{
		{Name: "n", Type: row.Type{Kind: row.Long}}, {Name: "word", Type: row.Type{Kind: row.String}},
	}
	batches := make([][]row.Row, 3)
	for n := range 300 {
		batches[n/100] = append(batches[n/100],
			f.pack(columns, [][]byte{fmt.Append(nil, n), fmt.Appendf(nil, "w%03d", n)}))
	}
	f.store("numbers", columns, batches...)
}

func TestFilesOutsideTheBoundsAreNotRead(t *testing.T) {
	f := newFixture(t, smallMemory)
	f.storeNumbers()
	data, deletes, err := f.tables["numbers"].Files(t.Context())
	require.NoError(t, err)
	for _, file := range data {
		if low, _ := file.Bounds(f.tables["numbers"].Columns[0]); low != int64(100) {
			require.NoError(t, os.Remove(strings.TrimPrefix(file.Location(), "file://")))
		}
	}
	require.Len(t, deletes, 3)
	assert.Equal(t, []string{`"100"`}, f.rows("SELECT count(*) FROM numbers WHERE n BETWEEN 100 AND 199"))
	assert.Equal(t, []string{`"110"`, `"150"`},
		f.rows("SELECT n FROM numbers WHERE word IN ('w110', 'w150') ORDER BY 1"))
	assert.Equal(t, pgerror.IOError, f.code("SELECT count(*) FROM numbers WHERE n >= 199"))
}

func TestRowsStreamUntilCancelled(t *testing.T) {
	f := newFixture(t, smallMemory)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rows, err := f.engine.Run(ctx, f,
		parseSelect(t, "SELECT g, repeat('x', 100) FROM generate_series(1, 100000000000) g"), nil, nil, nil)
	require.NoError(t, err)
	defer rows.Close()
	for i := range 100_000 {
		values, err := rows.Next()
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(i+1), string(values[0]))
	}
	cancel()
	assert.ErrorIs(t, skipRows(rows, math.MaxInt), context.Canceled)
}

func TestCancelEndsAnEndlessQuery(t *testing.T) {
	f := newFixture(t, smallMemory)
	endless := parseSelect(t, "SELECT max(g % 7) FROM generate_series(1, 1000000000000000) g")
	// The deadlines fall in translation, planning and execution.
	for wait := time.Microsecond; wait < 100*time.Millisecond; wait += wait / 2 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		_, err := f.engine.Run(ctx, f, endless, nil, nil, nil)
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
}

func TestAnErrorAfterManyRowsIsNotTheEnd(t *testing.T) {
	f := newFixture(t, smallMemory)
	assert.Equal(t, pgerror.DivisionByZero, f.code("SELECT 1 / (600000 - g) FROM generate_series(1, 700000) g"))
}

func TestLargeQueriesSpillOrFail(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	f := newFixture(t, smallMemory)
	assert.Equal(t, []string{`"4000000"`},
		f.rows("SELECT count(*) FROM (SELECT DISTINCT g, g + 1 FROM generate_series(1, 4000000) g) t"))
	assert.Equal(t, pgerror.OutOfMemory,
		f.code("SELECT cardinality(array_agg(g)) FROM generate_series(1, 100000000) g"))
	assert.Equal(t, []string{`"1"`}, f.rows("SELECT 1"))
}

func TestOpenRowsDoNotBlockOtherQueries(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	f := newFixture(t, 4*smallMemory)
	f.storeNumbers()
	for range 8 {
		rows, err := f.engine.Run(t.Context(), f,
			parseSelect(t, "SELECT a.n / 3.0 FROM numbers a, numbers b, numbers c, numbers d"), nil, nil, nil)
		require.NoError(t, err)
		defer rows.Close()
		_, err = rows.Next()
		require.NoError(t, err)
	}
	var clients sync.WaitGroup
	for i := range 8 {
		clients.Go(func() {
			rows, err := f.answer(fmt.Sprintf("SELECT n, initcap(word) FROM numbers WHERE n = %d", 100+i))
			assert.NoError(t, err)
			assert.Equal(t, []string{fmt.Sprintf(`"10%d" "W10%[1]d"`, i)}, rows)
		})
	}
	clients.Wait()
}

// The translator never writes such statements; this is the second line of defence.
func TestDuckDBIsLockedDown(t *testing.T) {
	f := newFixture(t, smallMemory)
	outside := filepath.Join(t.TempDir(), "outside.csv")
	require.NoError(t, os.WriteFile(outside, []byte("a\n1\n"), 0o600))
	for sql, reason := range map[string]string{
		"SELECT * FROM read_text(" + duck.Quote(outside) + ")": "disabled by configuration",
		"COPY (SELECT 2) TO " + duck.Quote(outside):            "disabled by configuration",
		"SET enable_external_access = true":                    "locked",
		"SET memory_limit = '1TB'":                             "locked",
	} {
		_, err := f.engine.db.Query(t.Context(), sql, duck.NewFunctions())
		assert.ErrorContains(t, err, reason, sql)
	}
}

func nest(form, innermost string, depth int) string {
	before, after, _ := strings.Cut(form, "@")
	return strings.Repeat(before, depth) + innermost + strings.Repeat(after, depth)
}

// Each of these needs its operand twice, and would double in size with every level.
func TestNestingDoesNotMultiplyWork(t *testing.T) {
	f := newFixture(t, 4*smallMemory)
	f.storeNumbers()
	for _, form := range []string{
		"nullif(@, 0)", "(@ / (n - 6))", "(@ * 1::float8)",
		"sqrt(@ * 7.0::float8)", "length(upper(repeat('x', (@)::int)))",
		"CASE @ WHEN 1 THEN 1 WHEN 7 THEN 7 END", "(((@) BETWEEN 1 AND 9)::int * 7)", "(((@) IN (1, 7, 2.5))::int * 7)",
		"coalesce(CASE WHEN n > 0 THEN @ ELSE 0.5 END, 1)", "(((@) = ANY (ARRAY[n]))::int * 7)", "greatest(@, 1)",
	} {
		assert.Equal(t, []string{`"7"`}, f.rows("SELECT "+nest(form, "n", 28)+" FROM numbers WHERE n = 7"), form)
	}
	chain := "WITH w0 AS (SELECT n FROM numbers)"
	for i := range 60 {
		chain += fmt.Sprintf(", w%d AS (SELECT n FROM w%d GROUP BY n)", i+1, i)
	}
	assert.Equal(t, []string{`"300"`}, f.rows(chain+" SELECT count(*) FROM w60"))
	assert.Len(t, f.rows(nest("@ UNION ALL SELECT 1", "SELECT 1", 499)), 500)
}

func TestDeepNestingIsRefused(t *testing.T) {
	f := newFixture(t, 4*smallMemory)
	f.storeNumbers()
	for _, sql := range []string{
		"SELECT " + nest("@ + 1", "n", 990) + " FROM numbers",
		"SELECT " + nest("(SELECT @)", "1", 17),
		"SELECT " + nest("(SELECT sum(@ / 3.0))", "1", 7),
		"SELECT " + nest("((@, 1) IN (SELECT 1, 1))::int", "1", 40),
		nest("SELECT n FROM (@) t GROUP BY n", "SELECT n FROM numbers", 17),
		nest("SELECT * FROM (@) t", "SELECT 1", 990),
	} {
		assert.Equal(t, pgerror.StatementTooComplex, f.code(sql), sql[:40])
	}
}

func TestDeletedRowsCauseNoErrors(t *testing.T) {
	f := newFixture(t, smallMemory)
	columns := []row.Column{
		{Name: "n", Type: row.Type{Kind: row.Int}}, {Name: "word", Type: row.Type{Kind: row.String}},
	}
	var batch []row.Row
	for range 3000 {
		batch = append(batch, f.pack(columns, [][]byte{[]byte("5"), []byte("12")}))
	}
	table := f.store("t", columns, batch)
	var deletes iceberg.Deletes
	writer := table.NewWriter()
	for i, r := range slices.Concat(batch, []row.Row{
		f.pack(columns, [][]byte{[]byte("0"), []byte("junk")}), f.pack(columns, [][]byte{[]byte("2147483647"), nil}),
	}) {
		location, position, err := writer.Write(t.Context(), r)
		require.NoError(t, err)
		if i >= len(batch) {
			deletes.Add(location, position)
		}
	}
	f.commit(table, writer, deletes)
	for _, condition := range []string{
		"10 / n = 2", "word::int = 12", "n * n = 25", "n::int2 = 5",
		"n + n IN (SELECT 10)", "ln(n) > 0", "word::int = 12 OR n = 5",
	} {
		assert.Equal(t, []string{`"6000"`}, f.rows("SELECT count(*) FROM t WHERE "+condition), condition)
	}
	assert.Equal(t, []string{`"72000"`}, f.rows("SELECT sum(word::int) FROM t"))
	assert.Equal(t, []string{`"6000"`},
		f.rows("SELECT count(*) FROM (SELECT lower(word)::int AS k FROM t) u WHERE k > 0"))
	assert.Equal(t, []string{`"12" "6000"`}, f.rows("SELECT word::int, count(*) FROM t GROUP BY 1"))
	assert.Equal(t, []string{`"12"`}, f.rows("SELECT word::int FROM t ORDER BY 1 LIMIT 1"))
	assert.Equal(t, []string{`"6000"`}, f.rows("SELECT count(*) FROM t JOIN (SELECT 12 AS k) u ON k = word::int"))
}

func TestErrorsPointAtTheirNode(t *testing.T) {
	f := newFixture(t, smallMemory)
	f.storeNumbers()
	for sql, culprit := range map[string]string{
		"SELECT 'é', absent FROM numbers":    "absent",
		"SELECT 1 FROM numbers, nowhere":     "nowhere",
		"SELECT n + word FROM numbers":       "+",
		"SELECT 1, shout(n) FROM numbers":    "shout",
		"SELECT count(*), word FROM numbers": "word",
		"SELECT 1 + 'one'::int":              "'one'",
	} {
		_, err := f.engine.Describe(t.Context(), f, parseSelect(t, sql), nil)
		require.Error(t, err, sql)
		assert.Equal(t, strings.Index(sql, culprit)+1, pgerror.From(err, "").Position, sql)
	}
}

func TestMalformedArguments(t *testing.T) {
	f := newFixture(t, smallMemory)
	for _, c := range []struct {
		typeName string
		argument Argument
		code     string
	}{
		{"text", Argument{Value: []byte("a\x00b")}, pgerror.CharacterNotInRepertoire},
		{"text", Argument{Value: []byte("\xff"), Binary: true}, pgerror.CharacterNotInRepertoire},
		{"int4", Argument{Value: []byte{1}, Binary: true}, pgerror.InvalidBinaryRepresentation},
		{"numeric", Argument{Value: []byte{0, 9, 0, 0, 0, 0, 0, 0}, Binary: true}, pgerror.InvalidBinaryRepresentation},
		{"int4[]", Argument{
			Value:  []byte{0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 23, 127, 0, 0, 0, 0, 0, 0, 1},
			Binary: true,
		}, pgerror.InvalidBinaryRepresentation},
	} {
		assert.Equal(t, c.code, f.code("SELECT $1::"+c.typeName, c.argument), c.typeName)
	}
}
