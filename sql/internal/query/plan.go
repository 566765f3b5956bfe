package query

import (
	"context"
	"fmt"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg/cache"
	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate"
)

// plan is a statement that is ready for DuckDB. Its files are on the local disk until release is called.
type plan struct {
	sql     string
	columns []translate.Column
	builder *scalar.Builder
	// notes tell EXPLAIN what each scan reads.
	notes []func() string

	cache    *cache.Cache
	releases []func()
}

func (e *Engine) plan(ctx context.Context, scope Scope, statement *pg_query.SelectStmt, parameterOIDs []uint32, arguments []Argument) (*plan, error) {
	input, err := newInput(ctx, scope, parameterOIDs, len(arguments), true)
	if err != nil {
		return nil, err
	}
	if len(arguments) < len(parameterOIDs) {
		return nil, pgerror.New(pgerror.ProtocolViolation, "the statement takes %d parameters, and was given %d", len(parameterOIDs), len(arguments))
	}
	input.Argument = func(i int, t datum.Type) (any, error) { return arguments[i].read(t, input.Builder.Clock) }
	output, err := translate.Select(ctx, statement, input)
	if err == nil {
		err = authorize(output)
	}
	if err != nil {
		return nil, err
	}
	p := &plan{sql: output.SQL, columns: output.Columns, builder: input.Builder, cache: e.cache}
	var definitions []string
	for _, scan := range output.Scans {
		sql, err := p.scanWithPosition(ctx, scan)
		if err != nil {
			p.release()
			return nil, err
		}
		definitions = append(definitions, fmt.Sprintf("%s AS NOT MATERIALIZED (%s)", scan.Name, sql))
	}
	if definitions != nil {
		p.sql = "WITH " + strings.Join(definitions, ", ") + " SELECT * FROM (" + p.sql + ")"
	}
	return p, nil
}

// scanWithPosition adds the scan's Position, if it has one. Scans of Iceberg files and of parents have it
// at hand. The others are numbered by a window, which DuckDB moves no condition into.
func (p *plan) scanWithPosition(ctx context.Context, scan *translate.Scan) (string, error) {
	t, _ := scan.Table.(*table)
	if scan.Position == "" || t.members != nil || t.stored.Iceberg != nil && t.stored.Pending == nil {
		return p.scan(ctx, scan)
	}
	plain := *scan
	plain.Position = ""
	sql, err := p.scan(ctx, &plain)
	return fmt.Sprintf("SELECT *, row_number() OVER () AS %s FROM (%s)", scan.Position, sql), err
}

// filePosition returns the items of a select list for a scan's Position. Its files are listed from the newest.
func filePosition(scan *translate.Scan, fileIndex, rowNumber string) []string {
	const rowsPerFile = 1 << 40
	if scan.Position == "" {
		return nil
	}
	return []string{fmt.Sprintf("%s - CAST(%s AS BIGINT) * %d AS %s", rowNumber, fileIndex, rowsPerFile, scan.Position)}
}

// release may be called again.
func (p *plan) release() {
	for _, release := range p.releases {
		release()
	}
	p.releases = nil
}
