// Package icebergtest makes tables for the tests of iceberg and the packages under it. Most have one column of words.
package icebergtest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/layout"
	"serac/iceberg/warehouse"
	"serac/internal/row"
)

// WordColumns are those of a table of words.
var WordColumns = []row.Column{{Name: "word", Type: row.Type{Kind: row.String}}}

// Name returns a name in the namespace n.
func Name(table string) iceberg.Name { return iceberg.Name{Namespace: "n", Table: table} }

// Open opens a warehouse for the length of a test.
func Open(t *testing.T, address string) *warehouse.Warehouse {
	w, err := warehouse.Open(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	return w
}

// NewWith stores the first version of a table, which is in no catalog.
func NewWith(t *testing.T, w *warehouse.Warehouse, columns []row.Column, wanted layout.Layout) *iceberg.Table {
	table, err := iceberg.NewTableWith(w, Name("t"), columns, wanted)
	require.NoError(t, err)
	table, err = table.Store(t.Context(), table.Metadata)
	require.NoError(t, err)
	return table
}

// New is NewWith for a table of words in a folder of its own.
func New(t *testing.T) *iceberg.Table {
	return NewWith(t, Open(t, t.TempDir()), WordColumns, layout.Layout{})
}

// Reload reads a version from the warehouse, as another process would.
func Reload(t *testing.T, table *iceberg.Table) *iceberg.Table {
	table, err := iceberg.Load(t.Context(), table.Warehouse, table.Name, table.MetadataLocation())
	require.NoError(t, err)
	return table
}

// Stage returns the version that a change makes.
func Stage(t *testing.T, change iceberg.Change) *iceberg.Table {
	table, err := change.Stage(t.Context())
	require.NoError(t, err)
	return table
}

// AddingRows writes rows, and returns the change that adds them.
func AddingRows(t *testing.T, table *iceberg.Table, rows ...row.Row) iceberg.Change {
	writer := table.NewWriter()
	for _, r := range rows {
		_, _, err := writer.Write(t.Context(), r)
		require.NoError(t, err)
	}
	files, err := writer.Flush()
	require.NoError(t, err)
	return iceberg.Change{Table: table, Data: files, Properties: map[string]string{"test": "yes"}}
}

// Adding is AddingRows for a table of words.
func Adding(t *testing.T, table *iceberg.Table, words ...string) iceberg.Change {
	var rows []row.Row
	for _, word := range words {
		rows = append(rows, row.Row{}.Append([]byte(word)))
	}
	return AddingRows(t, table, rows...)
}

// Words returns those that are not deleted.
func Words(t *testing.T, table *iceberg.Table) (found []string) {
	require.NoError(t, table.Scan(t.Context(), table.Columns, func(_ string, _ uint32, r row.Row) error {
		found = append(found, string(row.Cell(r).Value()))
		return nil
	}))
	return found
}

// Files returns those of the current snapshot.
func Files(t *testing.T, table *iceberg.Table) (data, deletes []iceberg.File) {
	data, deletes, err := table.Files(t.Context())
	require.NoError(t, err)
	return data, deletes
}
