package dml

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/access"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/copyformat"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// Input asks the client for the data of a COPY.
type Input func(columns int, binary bool) io.Reader

// CopyFrom runs COPY FROM STDIN. The rows are collected first and then inserted, which supplies the defaults.
func (w *Writer) CopyFrom(ctx context.Context, statement *pg_query.CopyStmt, input Input) (int64, error) {
	table, err := w.findTable(ctx, statement.Relation, access.Insert)
	if err != nil {
		return 0, err
	}
	if statement.WhereClause != nil {
		return 0, pgerror.Unsupported("COPY with WHERE")
	}
	numbers, err := resolve.Columns(table, syntax.Names(statement.Attlist))
	if err != nil {
		return 0, err
	}
	var names []string
	var columns []row.Column
	for _, number := range numbers {
		names = append(names, table.Columns[number].Name)
		columns = append(columns, table.Columns[number])
	}
	format, err := copyformat.New(statement.Options, names, true)
	if err != nil {
		return 0, err
	}
	parser, err := query.NewRowParser(w.Scope, columns, format.Binary)
	if err != nil {
		return 0, err
	}
	scratch, err := w.Scope.NewScratch(columns)
	if err != nil {
		return 0, err
	}
	defer scratch.Discard(ctx)
	if err := collect(ctx, format.NewDecoder(input(len(columns), format.Binary)), parser, scratch, table); err != nil {
		return 0, err
	}
	collected, err := scratch.Finish(table.Name)
	if err != nil {
		return 0, err
	}
	p, err := w.planRows(ctx, table, names, syntax.SelectColumns(names, w.Scope.Lend(collected)), nil)
	if err != nil {
		return 0, err
	}
	return w.execute(ctx, p, nil)
}

func collect(
	ctx context.Context,
	decoder *copyformat.Decoder,
	parser *query.RowParser,
	into *relations.Scratch,
	table *relations.Relation,
) error {
	for ctx.Err() == nil {
		values, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var parsed row.Row
		if err == nil {
			parsed, err = parser.Parse(values)
		}
		if report, ok := errors.AsType[*pgerror.Error](err); ok {
			where := *report
			where.Context = strings.TrimSuffix(
				fmt.Sprintf("COPY %s, line %d, %s", table.Name.Table, decoder.Line, report.Context), ", ")
			return &where
		}
		if err == nil {
			err = into.Write(ctx, parsed)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
