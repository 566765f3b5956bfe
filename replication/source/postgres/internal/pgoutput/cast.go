package pgoutput

import (
	"bytes"
	"encoding/binary"
	"math"
	"regexp"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
)

// cast turns the values of a column's former type into cells of its present one, for a table in doubt.
type cast struct {
	from, to convert.Codec
	encoding *convert.Encoding
}

func newCast(from, to convert.Type, encoding *convert.Encoding) *cast {
	ignoreLabel := func([]byte) {}
	return &cast{from: convert.New(from, ignoreLabel), to: convert.New(to, ignoreLabel), encoding: encoding}
}

// cell returns nil if the value cannot be promoted or parsed. It fails only if that needs the value as text.
func (c *cast) cell(value []byte, isBinary bool) (row.Row, error) {
	from := c.from.Type
	keepsValue := from == c.to.Type || from.PromotesTo(c.to.Type)
	read := c.from.Text
	if isBinary {
		read = c.from.Binary
	}
	// A string's cell is its text.
	if isBinary && (read == nil || !keepsValue && from.Kind != row.String) {
		return nil, source.ErrNeedsText
	}
	if c.from.NeedsDecoding(c.encoding, value) {
		value, _, _ = c.from.ToUTF8(c.encoding, nil, value, isBinary) // a malformed one fails below
	}
	if !keepsValue && !isBinary {
		return c.parse(value), nil
	}
	stored, err := read(nil, value)
	switch {
	case err != nil:
		return nil, nil
	case keepsValue:
		return row.Row{}.Append(promote(stored, from.Kind, c.to.Type.Kind)), nil
	default:
		return c.parse(stored), nil
	}
}

func promote(value []byte, from, to row.Kind) []byte {
	switch {
	case from == row.Int && to == row.Long:
		return binary.BigEndian.AppendUint64(nil, uint64(int32(binary.BigEndian.Uint32(value))))
	case from == row.Float && to == row.Double:
		number := math.Float32frombits(binary.BigEndian.Uint32(value))
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(float64(number)))
	default:
		return value
	}
}

const (
	dateForm = `\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])`
	timeForm = `([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?`
)

// forms guard the codecs that rely on Postgres to have checked their text.
var forms = map[row.Kind]*regexp.Regexp{
	row.Decimal:     regexp.MustCompile(`^-?\d+(\.\d+)?$`),
	row.Date:        regexp.MustCompile(`^` + dateForm + `$`),
	row.Time:        regexp.MustCompile(`^` + timeForm + `$`),
	row.Timestamp:   regexp.MustCompile(`^` + dateForm + ` ` + timeForm + `(\+00)?$`),
	row.Timestamptz: regexp.MustCompile(`^` + dateForm + ` ` + timeForm + `(\+00)?$`),
}

// parse returns nil unless the text is that of a value of the present type.
func (c *cast) parse(text []byte) row.Row {
	to := c.to.Type
	if c.from.Type.Kind == row.Date && (to.Kind == row.Timestamp || to.Kind == row.Timestamptz) {
		text = append(bytes.Clone(text), " 00:00:00"...)
	}
	if form := forms[to.Element().Kind]; form != nil && (to.IsList() || !form.Match(text)) {
		return nil
	}
	if to.Kind == row.Decimal {
		whole, _, _ := bytes.Cut(bytes.TrimLeft(text, "-0"), []byte("."))
		if len(whole) > to.Precision-to.Scale {
			return nil
		}
	}
	cell, _ := c.to.Text.Cell(nil, text) // nil at an error
	return cell
}
