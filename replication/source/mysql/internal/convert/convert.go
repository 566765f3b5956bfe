// Package convert turns MySQL's values into cells. A value comes in one of two encodings: that of a rows event
// (logged.go), and that of a prepared statement's result (selected.go). Both give the same cell.
//
// A value that is cut short or malformed is an error. No reader allocates for a length that its input only claims.
package convert

import (
	"encoding/binary"
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/row"
)

var (
	// ErrShort means that a row ends in the middle of a value.
	ErrShort = errors.New("the row is cut short")

	errLength = errors.New("the value has a length that its type does not allow")
)

// Unrepresentable is a value that Iceberg cannot hold, as the source prints it.
// The reader has appended the nearest cell.
type Unrepresentable string

func (u Unrepresentable) Error() string { return string(u) }

// Reader appends the value at the start of from as a cell, and returns what follows the value.
// After an error other than Unrepresentable, its results mean nothing.
type Reader func(to row.Row, from []byte) (_ row.Row, rest []byte, _ error)

// appender appends a cell for a value that has been cut out of its row.
type appender func(to row.Row, value []byte) (row.Row, error)

func appendInt32(to row.Row, value int32) row.Row {
	to = append(to, 4, 0, 0, 0) // the cell's length
	return binary.BigEndian.AppendUint32(to, uint32(value))
}

func appendInt64(to row.Row, value int64) row.Row {
	to = append(to, 8, 0, 0, 0)
	return binary.BigEndian.AppendUint64(to, uint64(value))
}

func appendInt128(to row.Row, high, low uint64) row.Row {
	to = append(to, 16, 0, 0, 0)
	to = binary.BigEndian.AppendUint64(to, high)
	return binary.BigEndian.AppendUint64(to, low)
}

func bigEndian(from []byte) uint64 { return mysql.BFixedLengthInt(from) }

func littleEndian(from []byte) uint64 { return mysql.FixedLengthInt(from) }
