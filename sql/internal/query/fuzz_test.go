package query

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
)

// storeSamples makes tables with the names and types that most test queries use.
func (f *fixture) storeSamples() {
	var columns []row.Column
	var texts [][]byte
	for _, c := range []struct {
		name, typeName string
		kind           row.Kind
		text           string
	}{
		{"id", "int4", row.Int, "1"}, {"b", "bool", row.Boolean, "t"},
		{"s", "int2", row.Int, "2"}, {"i", "int4", row.Int, "0"},
		{"l", "int8", row.Long, "-5"}, {"f", "float4", row.Float, "1.5"},
		{"d", "float8", row.Double, "NaN"}, {"n", "numeric", row.Decimal, "1.250"},
		{"loose", "numeric", row.String, "0.10"}, {"x", "text", row.String, "é x"},
		{"vc", "varchar", row.String, ""}, {"c", "bpchar", row.String, "a "},
		{"bytes", "bytea", row.Binary, `\x00`},
		{"day", "date", row.Date, "2020-01-01"}, {"tm", "time", row.Time, "01:02"},
		{"ts", "timestamp", row.Timestamp, "2020-01-01"},
		{"tz", "timestamptz", row.Timestamptz, "2020-01-01"}, {"span", "interval", row.String, "1 day"},
		{"j", "json", row.String, `{"a": [1]}`}, {"jb", "jsonb", row.String, `[1]`},
		{"ints", "int4", row.Int, "{1,NULL}"}, {"tags", "text", row.String, "{a}"},
	} {
		t, _ := datum.ByName(c.typeName)
		t.Array = c.name == "ints" || c.name == "tags"
		oid, _ := t.Described()
		stored := row.Type{Kind: c.kind}
		if c.kind == row.Decimal {
			stored.Precision = 12
			stored.Scale = 3
		}
		if t.Array {
			stored = row.ListOf(stored)
		}
		columns = append(columns, row.Column{
			Name:     c.name,
			Type:     stored,
			Postgres: row.PostgresType{Name: c.typeName, OID: oid, Modifier: -1},
		})
		texts = append(texts, []byte(c.text))
	}
	f.store("vals", columns, []row.Row{f.pack(columns, texts), f.pack(columns, make([][]byte, len(columns)))})
}

// FuzzSelect checks that any statement ends in rows or in a proper error: no panic, and no SQL that DuckDB cannot
// parse.
func FuzzSelect(f *testing.F) {
	paths, err := filepath.Glob("../../../regress/queries/testdata/answers/*.sql")
	require.NoError(f, err)
	require.NotEmpty(f, paths)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(f, err)
		for i, line := range strings.Split(string(content), "\n") {
			if testing.Short() && i%20 != 1 {
				continue
			}
			sql, _, _ := strings.Cut(line, ` \bind `)
			f.Add(sql, []byte("1"), false)
		}
	}
	fixture := newFixture(f, 4*smallMemory)
	fixture.storeSamples()
	f.Fuzz(func(t *testing.T, sql string, argument []byte, binary bool) {
		// The server bounds nesting before it parses; here the length does.
		if len(sql) > 1000 {
			return
		}
		tree, err := pg_query.Parse(sql)
		if err != nil || len(tree.Stmts) == 0 || tree.Stmts[0].Stmt.GetSelectStmt() == nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		err = fixture.drain(ctx, tree.Stmts[0].Stmt.GetSelectStmt(), Argument{argument, binary})
		if err != nil && ctx.Err() == nil {
			require.NotEqual(t, pgerror.InternalError, pgerror.From(err, pgerror.InternalError).Code,
				"%s: %v", sql, err)
		}
	})
}

// drain runs a statement with the same argument for each parameter, and reads its first rows.
func (f *fixture) drain(ctx context.Context, statement *pg_query.SelectStmt, argument Argument) error {
	described, err := f.engine.Describe(ctx, f, statement, nil)
	if err != nil {
		return err
	}
	rows, err := f.engine.Run(ctx, f, statement, described.Parameters,
		slices.Repeat([]Argument{argument}, len(described.Parameters)),
		slices.Repeat([]bool{argument.Binary}, len(described.Fields)))
	if err != nil {
		return err
	}
	defer rows.Close()
	if err := skipRows(rows, 100); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func skipRows(rows *Rows, count int) error {
	for range count {
		if _, err := rows.Next(); err != nil {
			return err
		}
	}
	return nil
}
