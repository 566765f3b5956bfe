package sql

import (
	"context"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
	"serac/sql/internal/units"
)

var explainFlags = []string{"analyze", "costs", "verbose", "buffers", "timing", "summary", "settings", "wal"}

func explainFields() []Field { return textFields("QUERY PLAN") }

func readExplain(
	tree *pg_query.Node, list []*pg_query.Node,
) (statement *pg_query.SelectStmt, options query.ExplainOptions, err error) {
	statement = tree.GetSelectStmt()
	if statement == nil {
		return nil, options, pgerror.Unsupported("EXPLAIN of anything but a query")
	}
	options.Estimates = true
	for _, node := range list {
		name := node.GetDefElem().Defname
		value := syntax.Text(node.GetDefElem().Arg)
		on, isBool := units.Bool(value)
		on = on || value == ""
		switch {
		case name == "format" && strings.EqualFold(value, "text"):
		case name == "format":
			return nil, options, pgerror.Unsupported("EXPLAIN in the format %s", value)
		case !slices.Contains(explainFlags, name):
			return nil, options, pgerror.New(pgerror.SyntaxError, "unrecognized EXPLAIN option %q", name)
		case !isBool && value != "":
			return nil, options, pgerror.New(pgerror.SyntaxError, "%s requires a Boolean value", name)
		case name == "analyze":
			options.Run = on
		case name == "costs":
			options.Estimates = on
		}
	}
	return statement, options, nil
}

func (e *executor) describeExplain(
	ctx context.Context, command *pg_query.ExplainStmt, parameters []uint32,
) (query.Description, error) {
	if command.Query.GetExecuteStmt() != nil {
		return query.Description{Parameters: parameters, Fields: explainFields()}, nil
	}
	statement, _, err := readExplain(command.Query, command.Options)
	if err != nil {
		return query.Description{}, err
	}
	description, err := e.describeQuery(ctx, statement, parameters)
	description.Fields = explainFields()
	return description, err
}

func (e *executor) explain(
	ctx context.Context, tree *pg_query.Node, list []*pg_query.Node, call Call,
) (*Result, error) {
	statement, options, err := readExplain(tree, list)
	if err != nil {
		return nil, err
	}
	scope, err := e.newScope(ctx)
	if err != nil {
		return nil, err
	}
	lines, err := e.database.engine.Explain(ctx, scope, statement, call.Parameters, call.Arguments, options)
	if err != nil {
		return nil, err
	}
	if options.Run {
		if err := e.warnOfStaleTables(ctx, scope); err != nil {
			return nil, err
		}
	}
	var rows [][]string
	for _, line := range lines {
		rows = append(rows, []string{line})
	}
	return &Result{Fields: explainFields(), tag: fixedTag("EXPLAIN"), rows: textRows(rows)}, nil
}
