package sql

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/syntax"
)

func isSetConfig(target *pg_query.Node) bool {
	names := syntax.Names(target.GetResTarget().GetVal().GetFuncCall().GetFuncname())
	return slices.Equal(names, []string{"set_config"}) || slices.Equal(names, []string{"pg_catalog", "set_config"})
}

// setConfig runs a bare SELECT that calls set_config. It computes one value after another, so that each sees the
// settings that those before it have made.
func (e *executor) setConfig(ctx context.Context, statement *pg_query.SelectStmt, call Call) (*Result, error) {
	description, err := e.describeQuery(ctx, statement, call.Parameters)
	if err != nil {
		return nil, err
	}
	values := make([][]byte, len(statement.TargetList))
	for i, target := range statement.TargetList {
		one := call
		value := target.GetResTarget().Val
		one.Binary = nil
		if isSetConfig(target) {
			values[i], err = e.applySetConfig(ctx, value.GetFuncCall().Args, one)
		} else {
			one.Binary = []bool{i < len(call.Binary) && call.Binary[i]}
			var row [][]byte
			row, err = e.evaluate(ctx, []*pg_query.Node{value}, one)
			copy(values[i:], row)
		}
		if err != nil {
			return nil, err
		}
	}
	return &Result{Fields: description.Fields, tag: countingTag("SELECT"), rows: &knownRows{values}}, nil
}

func (e *executor) applySetConfig(ctx context.Context, arguments []*pg_query.Node, call Call) ([]byte, error) {
	values, err := e.evaluate(ctx, []*pg_query.Node{
		syntax.Cast(arguments[0], typeName(pgtype.TextOID)), syntax.Cast(arguments[1], typeName(pgtype.TextOID)),
		syntax.Cast(arguments[2], typeName(pgtype.BoolOID)),
	}, call)
	if err != nil {
		return nil, err
	}
	name := string(values[0])
	local := string(values[2]) == "t"
	if values[1] == nil {
		err = e.variables.Reset(name, local)
	} else {
		err = e.variables.Set(e.transaction.Transaction, name, string(values[1]), local)
	}
	return append([]byte{}, e.variables.Values.Get(name)...), err
}
