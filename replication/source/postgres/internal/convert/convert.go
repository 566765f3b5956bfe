// Package convert maps Postgres types to Iceberg's, and turns values, as text or binary, into cells. The
// copy and the stream both go through it, so a value gives the same bytes whichever way it arrives.
package convert

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/row"
)

// Func appends the bytes of a cell, without its length, for a value that is not NULL. It is not safe for
// concurrent use.
type Func func(to row.Row, value []byte) (row.Row, error)

// Unrepresentable describes a value that has no Iceberg form.
type Unrepresentable string

func (u Unrepresentable) Error() string { return string(u) }

var errMalformed = errors.New("the publisher sent a malformed value")

// Type is a Postgres type with its domains resolved. It is part of a table's stored fingerprint.
type Type struct {
	// OID and Modifier are those of the elements, in a List.
	OID      uint32 `json:"oid"`
	Modifier int32  `json:"modifier"`
	Enum     bool   `json:"enum,omitempty"`
	// List marks an array that is declared with one dimension. Other arrays are text like any unknown type.
	List      bool   `json:"list,omitempty"`
	Delimiter string `json:"delimiter,omitempty"`
}

// Codec converts the values of one column.
type Codec struct {
	Type row.Type
	Text Func
	// Binary is nil if values can only be read as text.
	Binary Func

	of Type
	// isText is asked for every value, so it is worked out once.
	isText bool
}

// New returns the codec for a type. It shows each label of an enum to observe.
func New(t Type, observe func(label []byte)) Codec {
	codec := scalar(t)
	if t.Enum {
		codec.Text = func(to row.Row, label []byte) (row.Row, error) {
			observe(label)
			return append(to, label...), nil
		}
		codec.Binary = codec.Text
	}
	codec.of = t
	codec.isText = codec.Type.Kind == row.String && t.OID != pgtype.NumericOID
	if !t.List {
		return codec
	}
	list := Codec{of: t, Type: row.ListOf(codec.Type), Text: textArray(codec.Text.Cell, t.Delimiter[0])}
	list.isText = codec.isText
	if codec.Binary != nil {
		list.Binary = binaryArray(codec.Binary)
	}
	return list
}

func scalar(t Type) Codec {
	of := func(kind row.Kind, text, binary Func) Codec {
		return Codec{Type: row.Type{Kind: kind}, Text: text, Binary: binary}
	}
	switch t.OID {
	case pgtype.BoolOID:
		return of(row.Boolean, textBool, fixed(1))
	case pgtype.Int2OID:
		return of(row.Int, textInt, binarySmallint)
	case pgtype.Int4OID:
		return of(row.Int, textInt, fixed(4))
	case pgtype.Int8OID:
		return of(row.Long, textLong, fixed(8))
	case pgtype.OIDOID:
		return of(row.Long, textLong, binaryOID)
	case pgtype.Float4OID:
		return of(row.Float, textFloat, binaryFloat)
	case pgtype.Float8OID:
		return of(row.Double, textDouble, binaryDouble)
	case pgtype.NumericOID:
		return numeric(t.Modifier)
	case pgtype.DateOID:
		return of(row.Date, textDate, binaryDate)
	case pgtype.TimeOID:
		return of(row.Time, textTime, binaryTime)
	case pgtype.TimestampOID:
		return of(row.Timestamp, textTimestamp, binaryTimestamp)
	case pgtype.TimestamptzOID:
		return of(row.Timestamptz, textTimestamp, binaryTimestamp)
	case pgtype.UUIDOID:
		return of(row.UUID, textUUID, fixed(16))
	case pgtype.ByteaOID:
		return of(row.Binary, textBytea, verbatim)
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.JSONOID:
		return of(row.String, verbatim, verbatim)
	case pgtype.JSONBOID:
		return of(row.String, verbatim, binaryJSONB)
	}
	return of(row.String, verbatim, nil)
}

// Cell appends a whole cell.
func (f Func) Cell(to row.Row, value []byte) (row.Row, error) {
	to, mark := to.Open()
	to, err := f(to, value)
	if err != nil {
		return nil, err
	}
	to.Close(mark)
	return to, nil
}

func malformed(err error) error { return fmt.Errorf("%w: %w", errMalformed, err) }
