// Package wire reads the integers and strings that MySQL's protocol and its binary log are made of.
package wire

import "github.com/go-mysql-org/go-mysql/mysql"

// Cursor reads from the front of some bytes, and never beyond them. Once a read has failed, it and all later ones
// return zero values. So a decoder can read a run of fields, and then ask Failed once.
type Cursor struct {
	rest   []byte
	failed bool
}

// NewCursor starts at the first byte.
func NewCursor(data []byte) Cursor { return Cursor{rest: data} }

// Failed reports whether a read has gone beyond the end, or met an invalid length.
func (c *Cursor) Failed() bool { return c.failed }

// Len returns how many bytes are left.
func (c *Cursor) Len() int { return len(c.rest) }

// Rest returns the bytes that are left, and does not consume them.
func (c *Cursor) Rest() []byte { return c.rest }

// Fail marks the cursor as failed and drops its remaining bytes. A decoder calls it at a value that it cannot accept.
func (c *Cursor) Fail() { *c = Cursor{failed: true} }

// Bytes returns a part of the input, not a copy.
func (c *Cursor) Bytes(count uint64) []byte {
	if count > uint64(len(c.rest)) {
		c.Fail()
		return nil
	}
	taken := c.rest[:count:count]
	c.rest = c.rest[count:]
	return taken
}

// Skip passes over some bytes.
func (c *Cursor) Skip(count uint64) { c.Bytes(count) }

// Byte reads one.
func (c *Cursor) Byte() byte {
	if len(c.rest) == 0 {
		c.Fail()
		return 0
	}
	first := c.rest[0]
	c.rest = c.rest[1:]
	return first
}

// Uint reads a little-endian integer of up to eight bytes.
func (c *Cursor) Uint(width uint64) uint64 { return mysql.FixedLengthInt(c.Bytes(width)) }

// PackedUint reads what the protocol calls a length-encoded integer. The marker of a NULL is invalid here.
func (c *Cursor) PackedUint() uint64 {
	first := c.Byte()
	switch first {
	case 0xfc:
		return c.Uint(2)
	case 0xfd:
		return c.Uint(3)
	case 0xfe:
		return c.Uint(8)
	case 0xfb, 0xff:
		c.Fail()
		return 0
	default:
		return uint64(first)
	}
}

// PackedBytes reads a length-encoded string.
func (c *Cursor) PackedBytes() []byte { return c.Bytes(c.PackedUint()) }
