package query

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/cache"
	"serac/iceberg/catalog"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/storage"
)

// fixture is an engine with a warehouse of its own, and the Scope of its queries.
type fixture struct {
	t        testing.TB
	engine   *Engine
	catalog  *catalog.Catalog
	tables   map[string]*iceberg.Table
	settings map[string]string
}

func newFixture(t testing.TB, memoryBytes int64) *fixture {
	dir := t.TempDir()
	db, err := catalogdb.Open(t.Context(), filepath.Join(dir, "catalog.db"))
	require.NoError(t, err)
	warehouse, err := warehouse.Open(t.Context(), filepath.Join(dir, "ware'house"))
	require.NoError(t, err)
	cache, err := cache.New(warehouse, filepath.Join(dir, "cache"), 0)
	require.NoError(t, err)
	engine, err := Open(t.Context(), cache, filepath.Join(dir, "spill"), filepath.Join(dir, "heap"), memoryBytes)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, engine.Close())
		require.NoError(t, db.Close())
	})
	return &fixture{t, engine, catalog.New(db, warehouse), map[string]*iceberg.Table{}, map[string]string{
		"timezone":         "UTC",
		"current_user":     "postgres",
		"session_user":     "postgres",
		"current_database": "oracle",
		"current_schema":   "public",
	}}
}

func (f *fixture) Table(_ context.Context, schema, name string) (*Relation, error) {
	table := f.tables[name]
	if table == nil || schema != "" && schema != "public" {
		return nil, nil
	}
	return &Relation{Name: table.Name, Columns: table.Columns, Iceberg: table}, nil
}

func (f *fixture) Function(context.Context, string) (*Function, error) { return nil, nil }

func (f *fixture) Setting(name string) (string, bool) {
	value, found := f.settings[name]
	return value, found
}

func nothingElse(*sql.Tx) error { return nil }

// store makes a table with one file for each batch of rows. Every tenth row is written twice, and deleted once.
func (f *fixture) store(name string, columns []row.Column, batches ...[]row.Row) *iceberg.Table {
	ctx := f.t.Context()
	table, err := iceberg.NewTable(f.catalog.Warehouse, iceberg.Name{Namespace: "public", Table: name}, columns)
	require.NoError(f.t, err)
	require.NoError(f.t, f.catalog.Create(ctx, []*iceberg.Table{table}, nothingElse))
	view, err := f.catalog.State(ctx)
	require.NoError(f.t, err)
	table, err = view.Table(ctx, table.Name)
	require.NoError(f.t, err)
	for _, batch := range batches {
		var deletes iceberg.Deletes
		writer := table.NewWriter()
		for i, r := range batch {
			location, position, err := writer.Write(ctx, r)
			if i%10 == 0 && err == nil {
				deletes.Add(location, position)
				_, _, err = writer.Write(ctx, r)
			}
			require.NoError(f.t, err)
		}
		table = f.commit(table, writer, deletes)
	}
	f.tables[name] = table
	return table
}

func (f *fixture) commit(table *iceberg.Table, writer *iceberg.Writer, deletes iceberg.Deletes) *iceberg.Table {
	data, err := writer.Flush()
	require.NoError(f.t, err)
	deleteFiles, err := table.WriteDeletes(f.t.Context(), deletes)
	require.NoError(f.t, err)
	next, err := f.catalog.Commit(f.t.Context(), []iceberg.Change{
		{Table: table, Data: data, Deletes: deleteFiles},
	}, nothingElse)
	require.NoError(f.t, err)
	f.tables[table.Name.Table] = next[0]
	return next[0]
}

// pack makes a row from the text that Postgres prints for each column.
func (f *fixture) pack(columns []row.Column, texts [][]byte) (r row.Row) {
	for i, c := range columns {
		if texts[i] == nil {
			r = r.AppendNull()
			continue
		}
		parsed := storage.ParquetType(c).Base()
		parsed.Array = c.Type.IsList()
		value, err := datum.Parse(parsed, string(texts[i]), datum.Clock{Zone: time.UTC})
		require.NoError(f.t, err)
		r, err = storage.AppendCell(r, c.Type, parsed, value)
		require.NoError(f.t, err)
	}
	return r
}

func parseSelect(t testing.TB, text string) *pg_query.SelectStmt {
	tree, err := pg_query.Parse(text)
	require.NoError(t, err, text)
	return tree.Stmts[0].Stmt.GetSelectStmt()
}

// answer runs a query, and returns its rows with each value in quotes.
func (f *fixture) answer(sql string, arguments ...Argument) (printed []string, err error) {
	rows, err := f.engine.Run(f.t.Context(), f, parseSelect(f.t, sql), nil, arguments, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for {
		values, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return printed, nil
		} else if err != nil {
			return nil, err
		}
		printed = append(printed, strings.Trim(fmt.Sprintf("%q", values), "[]"))
	}
}
