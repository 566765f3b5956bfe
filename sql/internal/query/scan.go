package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"serac/iceberg"
	"serac/iceberg/cache"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate"
)

// scan returns a query of a table's live rows.
func (p *plan) scan(ctx context.Context, scan *translate.Scan) (string, error) {
	t, _ := scan.Table.(*table)
	if t.members != nil {
		return p.scanMembers(ctx, t, scan)
	}
	return p.scanRestored(ctx, t, scan)
}

// scanStored returns a query of the rows with their values as they are stored.
func (p *plan) scanStored(ctx context.Context, t *table, scan *translate.Scan) (string, error) {
	names, address := scan.Columns[:len(t.stored.Columns)], scan.Columns[len(t.stored.Columns):]
	switch {
	case t.stored.Values != nil:
		return p.scanValues(ctx, t, scan)
	case t.stored.Pending != nil:
		return p.scanPending(ctx, t, scan, names)
	case t.stored.Heap != nil:
		return t.stored.Heap.scan(t.stored.Columns, names, address), nil
	case t.stored.Iceberg != nil:
		return p.scanIceberg(ctx, t, scan, names, address)
	case len(t.stored.Files) > 0:
		return "SELECT " + selectList(names) + " FROM " + readParquet(t.stored.Files, unknownRows, parquetFields(t.stored.Columns, names)), nil
	}
	return scanNothing(t, names, address), nil
}

// selectList ends with a constant, since it may not be empty.
func selectList(values ...[]string) string {
	return strings.Join(append(slices.DeleteFunc(slices.Concat(values...), func(value string) bool { return value == "" }), "true"), ", ")
}

// addressValues returns the items of a select list for FileColumn and RowColumn, given their names or "".
func addressValues(address []string, file, position string) (values []string) {
	for i, name := range address {
		if name != "" {
			values = append(values, []string{file, position}[i]+" AS "+name)
		}
	}
	return values
}

func scanNothing(t *table, names, address []string, more ...string) string {
	nulls := addressValues(address, "''", "CAST(0 AS BIGINT)")
	for i, c := range t.stored.Columns {
		if names[i] != "" {
			nulls = append(nulls, fmt.Sprintf("CAST(NULL AS %s) AS %s", duck.TypeName(storedType(c)), names[i]))
		}
	}
	return "SELECT " + selectList(nulls, more) + " WHERE false"
}

func (t *table) fetchFailure(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, cache.ErrFull):
		return pgerror.From(err, pgerror.ConfigurationLimitExceeded)
	}
	return pgerror.New(pgerror.IOError, "could not fetch the files of table %q: %v", t.stored.Name, err)
}

func (p *plan) scanIceberg(ctx context.Context, t *table, scan *translate.Scan, names, address []string) (string, error) {
	data, deletes := p.prune(t, scan)
	if len(data) == 0 {
		return scanNothing(t, names, address, filePosition(scan, "0", "0")...), nil
	}
	paths, release, err := p.cache.Pin(ctx, data)
	if err != nil {
		return "", t.fetchFailure(ctx, err)
	}
	p.releases = append(p.releases, release)
	rows, filter := countRows(data), " WHERE true"
	// Given a schema, DuckDB reads a lone file on one thread. So it gets the file twice, and skips the second.
	if len(paths) == 1 && rows > oneThreadRows {
		paths, rows, filter = []string{paths[0], paths[0]}, rows*filterShrinkage, " WHERE data.file_index < 1"
	}
	if len(deletes) > 0 || t.stored.Pending != nil {
		deleted, err := p.cache.DeletedPositions(ctx, data, deletes)
		if err != nil {
			return "", t.fetchFailure(ctx, err)
		}
		t.addRemoved(data, deleted)
		deleted = slices.Repeat(deleted, len(paths)/len(data))
		rows, filter = rows*filterShrinkage, filter+" AND "+p.builder.Functions.IsLive(deleted, "data.file_index", "data.file_row_number")
	}
	location := quoteList(scalar.Map(data, iceberg.File.Location)) + "[CAST(data.file_index AS BIGINT) + 1]"
	position := filePosition(scan, "data.file_index", "data.file_row_number")
	return "SELECT " + selectList(names, addressValues(address, location, "data.file_row_number"), position) +
		" FROM " + readParquet(paths, rows, parquetFields(t.stored.Columns, names)) + " AS data" + filter, nil
}

// unknownRows is a guess for files that are in no manifest.
const unknownRows = 100_000

// oneThreadRows are too few to share out.
const oneThreadRows = 1 << 18

// filterShrinkage makes up for DuckDB's guess that a filter keeps a fifth of the rows.
const filterShrinkage = 5

// deleteFields have the ids that Iceberg reserves for position deletes.
var deleteFields = []string{parquetField(2147483546, "path", "VARCHAR"), parquetField(2147483545, "position", "BIGINT")}

func quoteList(texts []string) string {
	return "[" + strings.Join(scalar.Map(texts, duck.Quote), ", ") + "]"
}

func parquetField(id int, name, duckType string) string {
	return fmt.Sprintf("%d: {name: '%s', type: '%s', default_value: NULL}", id, name, duckType)
}

// parquetFields describes the columns that have a name. A schema may not be empty.
func parquetFields(columns []row.Column, names []string) (fields []string) {
	for i, c := range columns {
		if names[i] != "" {
			fields = append(fields, parquetField(c.FieldID, strings.Trim(names[i], `"`), duck.TypeName(storedType(c))))
		}
	}
	if fields == nil {
		return []string{parquetField(0, "unused", "BOOLEAN")}
	}
	return fields
}

func countRows(files []iceberg.File) (rows int64) {
	for _, file := range files {
		rows += file.Rows()
	}
	return rows
}

// readParquet states the number of rows: given a schema, DuckDB would order joins as if each file had 1000.
func readParquet(paths []string, rows int64, fields []string) string {
	return fmt.Sprintf("read_parquet(%s, hive_partitioning = false, explicit_cardinality = %d, schema = MAP {%s})", quoteList(paths), rows, strings.Join(fields, ", "))
}
