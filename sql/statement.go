package sql

import (
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"serac/internal/pgerror"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

// maxPrepared bounds a session's named statements.
const maxPrepared = 10_000

type (
	// Field describes a column of a result.
	Field = query.Field
	// Argument is the value of a parameter, as the client sent it.
	Argument = query.Argument
)

// Statement is a parsed statement. The empty statement has no tree.
type Statement struct {
	// Parameters and Fields are set for a prepared statement. Fields is nil if it returns no rows.
	Parameters []uint32
	Fields     []Field

	syntax.Statement
	text string
	// together marks one of several statements in a text, which share a transaction.
	together bool
}

// Parse splits a simple query into statements.
func Parse(text string) ([]*Statement, error) {
	parsed, err := syntax.Parse(text)
	var statements []*Statement
	for _, one := range parsed {
		statements = append(statements, &Statement{Statement: one, text: text, together: len(parsed) > 1})
	}
	if len(statements) == 0 {
		statements = append(statements, &Statement{})
	}
	return statements, err
}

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
		return pgerror.New(pgerror.ProgramLimitExceeded, "a session can have at most %d prepared statements", maxPrepared).
			WithHint("Close those that are no longer used, or run DEALLOCATE ALL.")
	}
	if err := s.Admit(statement); err != nil {
		return err
	}
	if err := statement.CheckDatabase(s.login.Database); err != nil {
		return err
	}
	description, err := s.describe(ctx, statement, slices.Clone(parameters))
	if err != nil {
		return err
	}
	statement.Parameters, statement.Fields = description.Parameters, description.Fields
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

// locate turns the byte offset of an error into the character position that clients expect.
func (st *Statement) locate(err error) error {
	if report, ok := errors.AsType[*pgerror.Error](err); ok && report.Position > 0 {
		report.Position = utf8.RuneCountInString(st.text[:min(report.Position-1, len(st.text))]) + 1
	}
	return err
}
