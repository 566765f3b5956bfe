package convert

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/jackc/pgx/v5/pgtype"
)

// ErrNotUnicode describes a value for which ToUTF8 was not exact.
const ErrNotUnicode = Unrepresentable("text with bytes that have no UTF-8 form")

// IsText reports whether values may have any characters. A numeric is stored as a string too, but is none in binary.
func (c *Codec) IsText() bool { return c.isText }

// NeedsDecoding reports whether a value has to go through ToUTF8 before the codec reads it.
func (c *Codec) NeedsDecoding(from *Encoding, value []byte) bool {
	return c.IsText() && !from.IsPlain(value)
}

// ToUTF8 appends the value as a UTF-8 database would have sent it. It is exact unless it has used stand-ins.
func (c *Codec) ToUTF8(from *Encoding, to, value []byte, isBinary bool) (_ []byte, exact bool, _ error) {
	// An enum's labels are looked up among those from the catalogs, which are decoded as names are.
	reversible := c.of.Enum
	if !isBinary || !c.of.List {
		to, exact = from.appendUTF8(to, value, reversible)
		return to, exact, nil
	}
	if len(value) < arrayHeaderBytes {
		return nil, false, errMalformed
	}
	start := arrayHeaderBytes + arrayDimensionBytes*int(binary.BigEndian.Uint32(value))
	if start > len(value) {
		return nil, false, errMalformed
	}
	to = append(to, value[:start]...)
	exact = true
	for rest := value[start:]; len(rest) > 0; {
		element, after, err := SplitPrefixed(rest)
		if err != nil {
			return nil, false, err
		}
		to = append(to, rest[:4]...)
		rest = after
		if element == nil {
			continue
		}
		mark := len(to)
		var elementExact bool
		to, elementExact = from.appendUTF8(to, element, reversible)
		binary.BigEndian.PutUint32(to[mark-4:], uint32(len(to)-mark))
		exact = exact && elementExact
	}
	return to, exact, nil
}

// SpellBytes returns the bytes of a value's text as a bytea is written, or nil if only the publisher can tell them.
func (c *Codec) SpellBytes(value []byte, isBinary bool) []byte {
	switch {
	case isBinary && c.of.List:
		return nil
	case isBinary && c.of.OID == pgtype.JSONBOID:
		value = value[1:] // the version
	}
	return hex.AppendEncode([]byte(`\x`), value)
}
