package sql

import (
	"errors"
	"io"
	"unicode/utf8"

	"serac/internal/pgerror"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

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
	// text is all that the client sent, in which the positions of errors count.
	text string
}

// Parse splits a simple query into statements.
func Parse(text string) ([]*Statement, error) {
	parsed, err := syntax.Parse(text)
	var statements []*Statement
	for _, one := range parsed {
		statements = append(statements, &Statement{Statement: one, text: text})
	}
	if len(statements) == 0 {
		statements = append(statements, &Statement{})
	}
	return statements, err
}

// locate turns the byte offset of an error into the character position that clients expect.
func (st *Statement) locate(err error) error {
	if report, ok := errors.AsType[*pgerror.Error](err); ok && report.Position > 0 {
		report.Position = utf8.RuneCountInString(st.text[:min(report.Position-1, len(st.text))]) + 1
	}
	return err
}

// Call is a statement with its arguments.
type Call struct {
	*Statement
	Arguments []Argument
	// Binary has the wire format of each column, or is nil for text.
	Binary []bool
	// Input asks the client for the data of COPY FROM STDIN.
	Input func(columns int, binary bool) io.Reader
}
