package mysql

import (
	"bufio"
	"bytes"
	"io"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	packetHeaderBytes = 4
	readBytes         = 256 << 10
	// keptBytes is the largest packet whose buffer is kept for the next.
	keptBytes = 8 << 20
)

// packets reads a long answer in place, where the library would copy each packet twice.
type packets struct {
	from     *bufio.Reader
	sequence byte
	// large holds a packet that does not fit into the reader.
	large []byte
}

// send starts a command, which must have room for the packet's header. Its whole answer must be taken with receive.
func (c *connection) send(command []byte) error {
	if c.answer.from == nil {
		c.answer.from = bufio.NewReaderSize(c.Conn.Conn.Conn, readBytes)
	}
	c.ResetSequence()
	err := c.WritePacket(command)
	c.answer.sequence = c.Sequence
	return serverError(err)
}

// receive returns a packet that is valid until the next.
func (c *connection) receive() ([]byte, error) {
	packet, err := c.answer.next()
	if err != nil {
		return nil, serverError(err)
	}
	if len(packet) == 0 {
		return nil, errProtocol
	}
	if packet[0] == mysql.ERR_HEADER {
		return nil, serverError(c.HandleErrorPacket(bytes.Clone(packet)))
	}
	return slices.Clip(packet), nil
}

func (p *packets) next() ([]byte, error) {
	if p.large = p.large[:0]; cap(p.large) > keptBytes {
		p.large = nil
	}
	for {
		header, err := p.take(packetHeaderBytes)
		if err != nil {
			return nil, err
		}
		if header[3] != p.sequence {
			return nil, mysql.ErrMalformPacket
		}
		length, start := int(mysql.FixedLengthInt(header[:3])), len(p.large)
		if p.sequence++; start == 0 && length <= readBytes {
			return p.take(length)
		}
		p.large = slices.Grow(p.large, length)[:start+length]
		// A part of the greatest length is followed by another.
		if _, err := io.ReadFull(p.from, p.large[start:]); err != nil || length < mysql.MaxPayloadLen {
			return p.large, err
		}
	}
}

func (p *packets) take(length int) ([]byte, error) {
	content, err := p.from.Peek(length)
	if err == nil {
		_, err = p.from.Discard(length)
	}
	return content, err
}
