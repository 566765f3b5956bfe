package sql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/command/ddl"
	"serac/sql/internal/copyformat"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

func (e *executor) copy(ctx context.Context, command *pg_query.CopyStmt, call Call) (*Result, error) {
	switch {
	case command.Filename != "" || command.IsProgram:
		return nil, pgerror.New(pgerror.InsufficientPrivilege, "COPY cannot use the server's files or programs").
			WithHint(`Use STDIN or STDOUT, as psql's \copy does.`)
	case !command.IsFrom:
		return e.copyTo(ctx, command, call)
	}
	var count int64
	_, err := e.change(ctx, call, func(r *ddl.Runner) (err error) {
		count, err = r.Rows.CopyFrom(ctx, command, call.Input)
		return err
	})
	return done(fmt.Sprint("COPY ", count), err)
}

func (e *executor) copyTo(ctx context.Context, command *pg_query.CopyStmt, call Call) (*Result, error) {
	statement := command.Query.GetSelectStmt()
	if command.Relation != nil {
		// As in Postgres, COPY of a table leaves out the rows of its children.
		command.Relation.Inh = false
		statement = syntax.SelectColumns(syntax.Names(command.Attlist), command.Relation)
	}
	if statement == nil {
		return nil, pgerror.Unsupported("COPY of a statement that changes data")
	}
	rows, err := e.startQuery(ctx, statement, call)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, field := range rows.Fields() {
		names = append(names, field.Name)
	}
	format, err := copyformat.New(command.Options, names, false)
	if err != nil {
		rows.Close()
		return nil, err
	}
	rows.SetFormats(slices.Repeat([]bool{format.Binary}, len(names)))
	output := &copyOutput{Rows: rows, format: format, start: format.Start()}
	return &Result{
		Copy: &CopyFormat{len(names), format.Binary},
		tag:  func(int) string { return fmt.Sprint("COPY ", output.count) },
		rows: output,
	}, nil
}

// copyOutput splits the data of COPY TO into messages as Postgres does, which drivers rely on: one for each line, with
// the binary header at the start of the first.
type copyOutput struct {
	*query.Rows
	format *copyformat.Format
	start  []byte
	piece  [1][]byte
	count  int
	ended  bool
}

func (o *copyOutput) Next() ([][]byte, error) {
	if o.ended {
		return nil, io.EOF
	}
	o.piece[0] = append(o.piece[0][:0], o.start...)
	o.start = nil
	if len(o.piece[0]) > 0 && !o.format.Binary {
		return o.piece[:], nil
	}
	values, err := o.Rows.Next()
	switch {
	case errors.Is(err, io.EOF) && o.format.Binary:
		o.piece[0] = append(o.piece[0], o.format.End()...)
		o.ended = true
	case err != nil:
		return nil, err
	default:
		o.piece[0] = o.format.AppendRow(o.piece[0], values)
		o.count++
	}
	return o.piece[:], nil
}
