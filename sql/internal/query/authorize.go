package query

import (
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/translate"
)

// Authorize asks a statement's relations as Run would, and runs nothing.
func (e *Engine) Authorize(
	ctx context.Context, scope Scope, statement *pg_query.SelectStmt, parameterOIDs []uint32,
) (err error) {
	defer duck.Recover(&err)
	input, err := newInput(ctx, scope, parameterOIDs, 0, false)
	if err != nil {
		return err
	}
	output, err := translate.Select(ctx, statement, input)
	if err != nil {
		return err
	}
	return authorize(output)
}

func authorize(output translate.Output) error {
	for _, view := range output.Views {
		if err := view.(*table).authorize(nil); err != nil {
			return err
		}
	}
	for _, scan := range output.Scans {
		var used []string
		for i, column := range scan.Table.Columns() {
			if scan.Columns[i] != "" {
				used = append(used, column.Name)
			}
		}
		if err := scan.Table.(*table).authorize(used); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) authorize(columns []string) error {
	if t.stored.Authorize == nil {
		return nil
	}
	return t.stored.Authorize(columns)
}
