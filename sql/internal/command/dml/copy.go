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
	decoder := format.NewDecoder(input(len(columns), format.Binary))
	if err := collect(ctx, decoder, parser, scratch, table.Name.Table); err != nil {
		return 0, err
	}
	collected, err := scratch.Finish(table.Name)
	if err != nil {
		return 0, err
	}
	p, err := w.planRows(ctx, table, names, syntax.SelectColumns(names, w.Scope.Register(collected)), nil)
	if err != nil {
		return 0, err
	}
	return w.execute(ctx, p, nil)
}

// collect parses the client's rows into scratch files.
func collect(
	ctx context.Context, decoder *copyformat.Decoder, parser *query.RowParser, into *relations.Scratch, table string,
) error {
	for ctx.Err() == nil {
		values, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return atLine(err, table, decoder.Line)
		}
		parsed, err := parser.Parse(values)
		if err != nil {
			return atLine(err, table, decoder.Line)
		}
		if err := into.Write(ctx, parsed); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// atLine adds to an error where in the data it arose.
func atLine(err error, table string, line int) error {
	report, ok := errors.AsType[*pgerror.Error](err)
	if !ok {
		return err
	}
	located := *report
	located.Context = strings.TrimSuffix(fmt.Sprintf("COPY %s, line %d, %s", table, line, report.Context), ", ")
	return &located
}
