// Package digest hashes rows, in SQL and in Go, so that both give the same number for the same values.
//
// The hash is the first 64 bits of SHA-256 over what record_send makes of a row: the number of fields, and then each
// field's type, length and bytes. So no two rows have the same form, and the publisher makes it in one call. A field is
// the value's binary form where a cell can be turned back into that, and otherwise its text.
package digest

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
)

// nullLength stands in place of the length of a NULL.
const nullLength = math.MaxUint32

type builtin struct {
	name string
	oid  uint32
}

// binaryTypes has the type in whose binary form the values of a kind are hashed. The others are hashed as text.
var binaryTypes = map[row.Kind]builtin{
	row.Boolean:     {"bool", pgtype.BoolOID},
	row.Int:         {"int4", pgtype.Int4OID},
	row.Long:        {"int8", pgtype.Int8OID},
	row.Float:       {"float4", pgtype.Float4OID},
	row.Double:      {"float8", pgtype.Float8OID},
	row.Date:        {"date", pgtype.DateOID},
	row.Time:        {"time", pgtype.TimeOID},
	row.Timestamp:   {"timestamp", pgtype.TimestampOID},
	row.Timestamptz: {"timestamptz", pgtype.TimestamptzOID},
	row.UUID:        {"uuid", pgtype.UUIDOID},
	row.Binary:      {"bytea", pgtype.ByteaOID},
}

// field is a column as it is hashed.
type field struct {
	column int
	codec  convert.Codec
	// sql gives a value of the type oid.
	sql    string
	oid    uint32
	isText bool
}

// standIns has the arms of a CASE that adjusts the values which some tables have in most of their rows.
var standIns = map[row.Kind]string{
	row.Date:        infinityStandIns,
	row.Timestamp:   infinityStandIns,
	row.Timestamptz: infinityStandIns,
	row.Decimal:     "WHEN 'NaN' THEN NULL",
}

const infinityStandIns = "WHEN 'infinity' THEN '9999-12-31 23:59:59.999999' WHEN '-infinity' THEN '0001-01-01'"

func newField(table *fingerprint.Table, column int, adjust bool) field {
	c := table.Columns[column]
	f := field{column: column, codec: convert.New(c.Resolved, nil)}
	name := quote.Name(c.Name)
	kind := f.codec.Type.Element().Kind
	as, isBinary := binaryTypes[kind]
	// A NaN may have any bits at the publisher, and always has the same in a cell.
	hasNaN := kind == row.Float || kind == row.Double
	switch {
	case !isBinary:
		f.sql = Text(c)
		f.oid = pgtype.TextOID
		f.isText = true
	case c.Resolved.List:
		array := name + "::" + as.name + "[]"
		if hasNaN {
			array = "array_replace(" + array + ", 'NaN', 'NaN')"
		}
		// This cuts out the element type, and a flag that tells whether the array has ever had a NULL.
		f.sql = "overlay(array_send(" + array + ") PLACING '' FROM 5 FOR 8)"
		f.oid = pgtype.ByteaOID
	case hasNaN:
		f.sql = fmt.Sprintf("CASE %[1]s WHEN 'NaN' THEN 'NaN' ELSE %[1]s END", name+"::"+as.name)
		f.oid = as.oid
	default:
		f.sql = name + "::" + as.name
		f.oid = as.oid
	}
	if arms := standIns[kind]; adjust && arms != "" && !c.Resolved.List {
		f.sql = fmt.Sprintf("CASE %s %s ELSE %s END", name, arms, f.sql)
	}
	return f
}

// Text is SQL for a column's value as its type prints it. A cast to text may differ from that, as for inet and bpchar,
// and may run a function of the user's.
func Text(c fingerprint.Column) string {
	name := quote.Name(c.Name)
	if !c.Resolved.List {
		switch c.Resolved.OID {
		case pgtype.TextOID, pgtype.VarcharOID, pgtype.NumericOID, pgtype.JSONOID, pgtype.JSONBOID:
			return name + "::text"
		}
	}
	// IS NOT NULL would look at the fields of a composite.
	return fmt.Sprintf("CASE WHEN %[1]s IS DISTINCT FROM NULL THEN concat(%[1]s) END", name)
}

// bytesCastMajor is the first release that casts a bytea to an integer.
const bytesCastMajor = 18

// SQL returns an int8 expression for the hash of some columns. With adjust, an infinity is hashed as its stand-in.
func SQL(table *fingerprint.Table, columns []int, major int, adjust bool) string {
	var fields []string
	for _, column := range columns {
		fields = append(fields, newField(table, column, adjust).sql)
	}
	hash := "substr(sha256(record_send(ROW(" + strings.Join(fields, ", ") + "))), 1, 8)"
	if major >= bytesCastMajor {
		return hash + "::int8"
	}
	return "('x' || encode(" + hash + ", 'hex'))::bit(64)::int8"
}

// NewHasher returns what SQL computes in a database with an encoding.
func NewHasher(table *fingerprint.Table, columns []int, encoding *convert.Encoding) source.Hasher {
	h := &hasher{encoding: encoding}
	for _, column := range columns {
		h.fields = append(h.fields, newField(table, column, false))
	}
	return h.hash
}

type hasher struct {
	fields   []field
	encoding *convert.Encoding
	form     []byte
}

// keptBytes is the size of the largest form whose buffer is kept for the next.
const keptBytes = 8 << 20

func (h *hasher) hash(cells []row.Cell) uint64 {
	form := binary.BigEndian.AppendUint32(h.form[:0], uint32(len(h.fields)))
	for i := range h.fields {
		f := &h.fields[i]
		form = h.appendField(form, f, cells[f.column])
	}
	if cap(form) <= keptBytes {
		h.form = form
	}
	sum := sha256.Sum256(form)
	return binary.BigEndian.Uint64(sum[:])
}

func (h *hasher) appendField(form []byte, f *field, cell row.Cell) []byte {
	typeAt := len(form)
	form = binary.BigEndian.AppendUint32(form, f.oid)
	form = binary.BigEndian.AppendUint32(form, nullLength)
	start := len(form)
	switch {
	case cell.IsNull():
		return form
	case f.isText:
		form = f.codec.Format(form, cell.Value())
		encoded, ok := f.codec.FromUTF8(h.encoding, form[start:])
		if ok {
			form = append(form[:start], encoded...)
		} else {
			// No value of the publisher's gives this cell, and none has the type 0.
			binary.BigEndian.PutUint32(form[typeAt:], 0)
		}
	case f.codec.Type.IsList():
		form = appendArray(form, f.codec.Type.Element().Kind, cell.Value())
	default:
		form = convert.AppendBinary(form, f.codec.Type.Kind, cell.Value())
	}
	binary.BigEndian.PutUint32(form[start-4:], uint32(len(form)-start))
	return form
}

// appendArray appends the number of dimensions, the length and lower bound of each, and the elements.
func appendArray(form []byte, kind row.Kind, elements row.Row) []byte {
	if len(elements) == 0 {
		return binary.BigEndian.AppendUint32(form, 0)
	}
	form = binary.BigEndian.AppendUint32(form, 1)
	countAt := len(form)
	form = binary.BigEndian.AppendUint32(form, 0)
	form = binary.BigEndian.AppendUint32(form, 1)
	var count uint32
	for ; len(elements) > 0; count++ {
		var element row.Cell
		element, elements = elements.Next()
		if element.IsNull() {
			form = binary.BigEndian.AppendUint32(form, nullLength)
			continue
		}
		form = binary.BigEndian.AppendUint32(form, uint32(len(element.Value())))
		form = convert.AppendBinary(form, kind, element.Value())
	}
	binary.BigEndian.PutUint32(form[countAt:], count)
	return form
}
