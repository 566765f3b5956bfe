package query

import (
	"errors"
	"strings"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/storage"
)

// packer puts values into the packed form of some columns.
type packer struct {
	columns []row.Column
	types   []datum.Type
	row     row.Row
}

func newPacker(columns []row.Column) packer {
	return packer{columns: columns, types: scalar.Map(columns, storage.TypeOf)}
}

// pack returns a row that is valid until the next call.
func (p *packer) pack(valueOf func(column int) (any, error)) (row.Row, error) {
	p.row = p.row[:0]
	for i, column := range p.columns {
		value, err := valueOf(i)
		if err != nil {
			return nil, inColumn(err, column.Name)
		}
		if p.row, err = storage.AppendCell(p.row, column.Type, p.types[i], value); err != nil {
			return nil, inColumn(err, column.Name)
		}
	}
	return p.row, nil
}

func inColumn(err error, name string) error {
	if report, ok := errors.AsType[*pgerror.Error](err); ok {
		report.Context = "column " + name
	}
	return err
}

// StoredRows are the rows of a query in the packed form of a table.
type StoredRows struct {
	packer
	rows      *Rows
	addressed bool
	// file is a copy of the latest row's, which points into DuckDB's memory.
	file string
}

// Stored reads the rows as values for some columns. If addressed, a row's address comes before them.
func (r *Rows) Stored(columns []row.Column, addressed bool) *StoredRows {
	return &StoredRows{packer: newPacker(columns), rows: r, addressed: addressed}
}

// Next returns a row that is valid until the next call, or io.EOF.
func (s *StoredRows) Next() (file string, position uint32, _ row.Row, err error) {
	defer duck.Recover(&err)
	values := s.rows.values
	if err := s.rows.result.Next(values); err != nil {
		return "", 0, nil, err
	}
	if s.addressed {
		location, _ := values[0].(string)
		ordinal, _ := values[1].(int64)
		if location != s.file {
			s.file = strings.Clone(location)
		}
		position = uint32(ordinal)
		values = values[2:]
	}
	packed, err := s.pack(func(column int) (any, error) { return values[column], nil })
	return s.file, position, packed, err
}

// RowParser reads the values of COPY.
type RowParser struct {
	packer
	clock  datum.Clock
	binary bool
}

// NewRowParser returns a parser for values of some columns, in text or binary form.
func NewRowParser(scope Scope, columns []row.Column, binary bool) (*RowParser, error) {
	clock, err := newClock(scope)
	return &RowParser{newPacker(columns), clock, binary}, err
}

// Parse converts the client's values, with nil for NULL, into a row that is valid until the next call.
func (p *RowParser) Parse(wire [][]byte) (_ row.Row, err error) {
	defer duck.Recover(&err)
	return p.pack(func(column int) (any, error) {
		return Argument{wire[column], p.binary}.read(p.types[column], p.clock)
	})
}
