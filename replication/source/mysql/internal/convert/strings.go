package convert

import (
	"net/netip"

	"serac/internal/row"
)

// stringAppender returns the appender for a type whose values have the same bytes in the log and in a query's result.
func (t Type) stringAppender(charset *Charset) appender {
	switch {
	case t.Name == "inet4" || t.Name == "inet6":
		return appendAddress
	case t.Name == "uuid":
		return appendUUID
	case t.Stored().Kind == row.String:
		return charset.appendCell
	default:
		return appendBytes
	}
}

func appendBytes(to row.Row, value []byte) (row.Row, error) { return to.Append(value), nil }

func appendUUID(to row.Row, value []byte) (row.Row, error) {
	const uuidBytes = 16
	if len(value) != uuidBytes {
		return to, errLength
	}
	return to.Append(value), nil
}

func appendAddress(to row.Row, value []byte) (row.Row, error) {
	address, ok := netip.AddrFromSlice(value)
	if !ok {
		return to, errLength
	}
	to, mark := to.Open()
	to = address.AppendTo(to)
	to.Close(mark)
	return to, nil
}
