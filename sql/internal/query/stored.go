package query

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate"
)

// declaredColumns returns the columns of a table that could store a query's rows.
func declaredColumns(b *scalar.Builder, columns []translate.Column) []row.Column {
	var fallback row.Collation
	if tables, hasTables := b.Source.(*source); hasTables {
		fallback = tables.openedDefault()
	}
	return scalar.Map(columns, func(c translate.Column) row.Column {
		column := columnOf(c)
		column.Postgres.Declared = true
		column.Postgres.DefaultCollation = fallback
		switch collation := c.Type.Collation; {
		case collation == nil || collation.Derivation == datum.Conflicting:
		case collation.Name == "":
			column.Postgres.DefaultCollation = collation.Collation
		default:
			column.Postgres.Collation = collation.Collation
		}
		if c.Type.HasOwnOID() {
			column.Postgres.Base = c.Type.Opaque
		}
		if c.Type.Enum != nil {
			column.Postgres.Labels = c.Type.Enum.Labels
		}
		return column
	})
}

// columnOf returns the column that a replica would have for a type.
func columnOf(c translate.Column) row.Column {
	t := c.Type
	column := row.Column{Name: c.Name, Type: row.Type{Kind: row.String}, Postgres: row.PostgresType{Name: t.Spelled(), Modifier: t.Modifier}}
	if t.OID != 0 {
		column.Postgres.OID, _ = t.Described()
	}
	for kind, types := range kindTypes {
		if t.Element().Is(types...) && !t.Element().Is(datum.Numeric) {
			column.Type.Kind = kind
		}
	}
	if t.Element().Is(datum.Numeric) && t.Modifier >= 0 {
		column.Type = row.NumericType(datum.NumericModifier(t.Modifier))
	}
	if t.Array {
		column.Type = row.ListOf(column.Type)
	}
	return column
}

// packer puts values into the packed form of some columns.
type packer struct {
	columns []row.Column
	types   []datum.Type
	row     row.Row
}

func newPacker(columns []row.Column) packer {
	return packer{columns: columns, types: scalar.Map(columns, typeOf)}
}

// pack returns a row that is valid until the next call.
func (p *packer) pack(valueOf func(column int) (any, error)) (row.Row, error) {
	p.row = p.row[:0]
	for i, column := range p.columns {
		value, err := valueOf(i)
		if err == nil {
			p.row, err = appendCell(p.row, column.Type, p.types[i], value)
		}
		if report, ok := errors.AsType[*pgerror.Error](err); ok {
			report.Context = "column " + column.Name
		}
		if err != nil {
			return nil, err
		}
	}
	return p.row, nil
}

func appendCell(r row.Row, stored row.Type, t datum.Type, value any) (_ row.Row, err error) {
	if value == nil {
		return r.AppendNull(), nil
	}
	r, mark := r.Open()
	if stored.IsList() {
		r, err = appendList(r, stored, t, value)
	} else if value, err = scalar.Fit(t, value); err == nil {
		r, err = appendScalar(r, stored, t, value)
	}
	if err != nil {
		return nil, err
	}
	r.Close(mark)
	return r, nil
}

func appendList(r row.Row, stored row.Type, t datum.Type, value any) (_ row.Row, err error) {
	if text, isText := value.(string); isText {
		// Queries see an array of a type that Serac does not compute on as one text.
		if t.OID == pgtype.BoxArrayOID {
			return nil, pgerror.Unsupported("writing an array of boxes")
		}
		t = datum.Text.List()
		value, err = datum.Parse(t, text, datum.Clock{})
	}
	stored = stored.Element()
	elements, _ := value.([]any)
	for i := 0; i < len(elements) && err == nil; i++ {
		r, err = appendCell(r, stored, t.Element(), elements[i])
	}
	return r, err
}

func errNoStoredForm(t datum.Type, value any) error {
	return pgerror.New(pgerror.FeatureNotSupported, "a column of type %s cannot hold %s", t.Spelled(), datum.Format(t, value, time.UTC)).
		WithDetail("Iceberg has no such value.")
}

func appendScalar(r row.Row, stored row.Type, t datum.Type, value any) (row.Row, error) {
	integer, _ := value.(int64)
	float, _ := value.(float64)
	text, _ := value.(string)
	switch stored.Kind {
	case row.Boolean:
		return datum.AppendBinary(r, t, value)
	case row.Float:
		return binary.BigEndian.AppendUint32(r, math.Float32bits(float32(float))), nil
	case row.Double:
		return binary.BigEndian.AppendUint64(r, math.Float64bits(float)), nil
	case row.Int, row.Date:
		return binary.BigEndian.AppendUint32(r, uint32(integer)), nil
	case row.Decimal:
		return appendDecimal(r, stored, t, text)
	case row.UUID:
		id, err := uuid.Parse(text)
		return append(r, id[:]...), err
	case row.Binary:
		return append(r, text...), nil
	case row.String:
		return datum.AppendText(r, t, value, time.UTC), nil
	}
	if stored.Kind == row.Time && integer == datum.Day {
		return nil, errNoStoredForm(t, value)
	}
	return binary.BigEndian.AppendUint64(r, uint64(integer)), nil
}

var twoTo128 = new(big.Int).Lsh(big.NewInt(1), 128)

func appendDecimal(r row.Row, stored row.Type, t datum.Type, text string) (row.Row, error) {
	// A table that another engine made has a precision, yet no modifier.
	number := datum.MustDecimal(text).Round(stored.Scale, datum.Nearest)
	if !number.IsFinite() || number.WholeDigits() > stored.Precision-stored.Scale {
		return nil, errNoStoredForm(t, text)
	}
	var cell [16]byte
	return append(r, new(big.Int).Mod(number.Unscaled(), twoTo128).FillBytes(cell[:])...), nil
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
		position, values = uint32(ordinal), values[2:]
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

// Parse takes nil for NULL, and returns a row that is valid until the next call.
func (p *RowParser) Parse(wire [][]byte) (_ row.Row, err error) {
	defer duck.Recover(&err)
	return p.pack(func(column int) (any, error) { return Argument{wire[column], p.binary}.read(p.types[column], p.clock) })
}
