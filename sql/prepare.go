package sql

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/syntax"
)

func (s *Session) prepare(ctx context.Context, command *pg_query.PrepareStmt, outer *Statement) error {
	var nulls []*pg_query.Node
	for _, declared := range command.Argtypes {
		nulls = append(nulls, syntax.Cast(syntax.Null(), declared.GetTypeName()))
	}
	types, err := s.executor().describeQuery(ctx, syntax.Select(nulls), nil)
	if err != nil {
		return err
	}
	var parameters []uint32
	for _, field := range types.Fields {
		parameters = append(parameters, field.OID)
	}
	return s.keep(ctx, command.Name, &Statement{
		Statement: syntax.Statement{Tree: command.Query, Name: outer.Name},
		text:      outer.text,
	}, parameters)
}

func typeName(oid uint32) *pg_query.TypeName {
	name := &pg_query.TypeName{Names: syntax.Strings("text"), Location: -1}
	if known, found := pgtype.NewMap().TypeForOID(oid); found {
		element, isArray := strings.CutPrefix(known.Name, "_")
		name.Names = syntax.Strings(element)
		if isArray {
			name.ArrayBounds = []*pg_query.Node{pg_query.MakeIntNode(-1)}
		}
	}
	return name
}

// withPrepared hands run the statement that an EXECUTE names, with its arguments.
func (s *Session) withPrepared(
	ctx context.Context, command *pg_query.ExecuteStmt, call Call, run func(context.Context, Call) (*Result, error),
) (*Result, error) {
	statement, err := s.Prepared(command.Name)
	switch {
	case err != nil:
		return nil, err
	case statement.Tree.GetExecuteStmt() != nil:
		return nil, pgerror.Unsupported("EXECUTE of an EXECUTE")
	case len(command.Params) != len(statement.Parameters):
		return nil, pgerror.New(pgerror.SyntaxError,
			"wrong number of parameters for prepared statement %q", command.Name).
			WithDetail("Expected %d parameters but got %d.", len(statement.Parameters), len(command.Params))
	}
	var casts []*pg_query.Node
	for i, value := range command.Params {
		casts = append(casts, syntax.Cast(value, typeName(statement.Parameters[i])))
	}
	values, err := s.executor().evaluate(ctx, casts, Call{Statement: call.Statement, Arguments: call.Arguments})
	if err != nil {
		return nil, err
	}
	inner := Call{Statement: statement, Binary: call.Binary, Input: call.Input}
	for _, value := range values {
		inner.Arguments = append(inner.Arguments, Argument{Value: value})
	}
	result, err := run(ctx, inner)
	if err != nil {
		pgerror.From(err, "").Position = 0 // it counts in another text
	}
	return result, err
}

func (s *Session) deallocate(statement *pg_query.DeallocateStmt) (*Result, error) {
	if statement.Name == "" {
		clear(s.prepared)
		return done("DEALLOCATE ALL", nil)
	}
	_, err := s.Prepared(statement.Name)
	s.Forget(statement.Name)
	return done("DEALLOCATE", err)
}

// maxPrepared bounds a session's named statements.
const maxPrepared = 10_000

// Prepare parses and describes a statement, and keeps it under a name. The unnamed one is replaced.
func (s *Session) Prepare(ctx context.Context, name, text string, parameters []uint32) error {
	delete(s.prepared, "")
	statements, err := Parse(text)
	switch {
	case err != nil:
		return err
	case len(statements) > 1:
		return pgerror.New(pgerror.SyntaxError, "cannot insert multiple commands into a prepared statement")
	default:
		return statements[0].locate(s.keep(ctx, name, statements[0], parameters))
	}
}

func (s *Session) keep(ctx context.Context, name string, statement *Statement, parameters []uint32) error {
	switch {
	case s.prepared[name] != nil:
		return pgerror.New(pgerror.DuplicatePreparedStatement, "prepared statement %q already exists", name)
	case len(s.prepared) >= maxPrepared:
		return pgerror.New(pgerror.ProgramLimitExceeded,
			"a session can have at most %d prepared statements", maxPrepared).
			WithHint("Close those that are no longer used, or run DEALLOCATE ALL.")
	}
	if err := s.Admit(statement); err != nil {
		return err
	}
	if err := statement.CheckDatabase(s.databaseName); err != nil {
		return err
	}
	description, err := s.describe(ctx, statement, slices.Clone(parameters))
	if err != nil {
		return err
	}
	statement.Parameters = description.Parameters
	statement.Fields = description.Fields
	s.prepared[name] = statement
	return nil
}

// Prepared finds a statement by its name.
func (s *Session) Prepared(name string) (*Statement, error) {
	if s.prepared[name] == nil {
		return nil, pgerror.New(pgerror.InvalidSQLStatementName, "prepared statement %q does not exist", name)
	}
	return s.prepared[name], nil
}

// Forget drops a prepared statement, if there is one of that name.
func (s *Session) Forget(name string) { delete(s.prepared, name) }
