package sql

import (
	"io"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/settings"
)

// Result is the outcome of a statement, whose rows may be yet to come.
type Result struct {
	// Fields is nil if the statement returns no rows.
	Fields []Field
	// Copy is set for COPY TO STDOUT. Each row then has one value, a piece of the data.
	Copy *CopyFormat
	tag  func(rows int) string
	rows rowSource
	// closed, if set, is called at each Close.
	closed func()
}

// CopyFormat describes the data of a COPY.
type CopyFormat struct {
	Columns int
	Binary  bool
}

type rowSource interface {
	Next() ([][]byte, error)
	Close()
}

// Next returns a row in wire format, which is valid until the next call, or io.EOF.
func (r *Result) Next() ([][]byte, error) {
	if r.rows == nil {
		return nil, io.EOF
	}
	return r.rows.Next()
}

// Close ends the statement. It may be called again.
func (r *Result) Close() {
	if r.rows != nil {
		r.rows.Close()
		r.rows = nil
	}
	if r.closed != nil {
		r.closed()
	}
}

// Tag returns the command tag after so many rows. It is empty for the empty statement.
func (r *Result) Tag(rows int) string { return r.tag(rows) }

func fixedTag(tag string) func(int) string { return func(int) string { return tag } }

func countingTag(command string) func(int) string {
	return func(rows int) string { return command + " " + strconv.Itoa(rows) }
}

// done is the outcome of a command that returns no rows.
func done(tag string, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	return &Result{tag: fixedTag(tag)}, nil
}

// knownRows are rows in wire format that need no query.
type knownRows [][][]byte

func (k *knownRows) Next() (values [][]byte, err error) {
	if len(*k) == 0 {
		return nil, io.EOF
	}
	values, *k = (*k)[0], (*k)[1:]
	return values, nil
}

func (k *knownRows) Close() {}

// textRows serves both wire formats, in which text reads the same.
func textRows(texts [][]string) *knownRows {
	rows := make(knownRows, len(texts))
	for i, row := range texts {
		for _, text := range row {
			rows[i] = append(rows[i], []byte(text))
		}
	}
	return &rows
}

func textFields(names ...string) (fields []Field) {
	for _, name := range names {
		fields = append(fields, Field{Name: name, OID: pgtype.TextOID, Size: -1, Modifier: -1})
	}
	return fields
}

func showFields(command *pg_query.VariableShowStmt) []Field {
	if command.Name == "all" {
		return textFields("name", "setting", "description")
	}
	return textFields(settings.ProperName(command.Name))
}
