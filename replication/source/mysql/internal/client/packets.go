package client

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	packetHeaderBytes = 4
	readBytes         = 256 << 10
	// keptBytes is the largest packet whose buffer is kept for the next.
	keptBytes = 8 << 20
	// maxPacketBytes bounds a row or an event. The length of either has 32 bits in the places where it is stored.
	maxPacketBytes = 4 << 30
	// errorHeaderBytes is a marker, a code, a number sign and an SQLSTATE.
	errorHeaderBytes = 9
)

// packets reads a long answer in place, where go-mysql would copy each packet twice.
type packets struct {
	from     *bufio.Reader
	sequence byte
	// large holds a packet that does not fit into the reader.
	large []byte
}

// Send starts a command, which must have room for the packet's header. Its whole answer must be taken with Receive.
func (c *Conn) Send(command []byte) error {
	if c.answer.from == nil {
		c.answer.from = bufio.NewReaderSize(c.driver.Conn.Conn, readBytes)
	}
	c.driver.ResetSequence()
	err := c.driver.WritePacket(command)
	c.answer.sequence = c.driver.Sequence
	return serverError(err)
}

// Receive returns the next packet of an answer. It is never empty, and is valid until the next call.
func (c *Conn) Receive() ([]byte, error) {
	packet, err := c.answer.next()
	if err != nil {
		return nil, serverError(err)
	}
	if len(packet) == 0 {
		return nil, ErrProtocol
	}
	if packet[0] != mysql.ERR_HEADER {
		return slices.Clip(packet), nil
	}
	if len(packet) < errorHeaderBytes {
		return nil, ErrProtocol
	}
	return nil, serverError(c.driver.HandleErrorPacket(bytes.Clone(packet)))
}

// next joins the parts in which a long packet comes.
func (p *packets) next() ([]byte, error) {
	p.large = p.large[:0]
	if cap(p.large) > keptBytes {
		p.large = nil
	}
	for {
		length, err := p.readHeader()
		if err != nil {
			return nil, err
		}
		start := len(p.large)
		if start == 0 && length <= readBytes {
			return p.take(length)
		}
		if start+length > maxPacketBytes {
			return nil, fmt.Errorf("a packet is larger than %d bytes", maxPacketBytes)
		}
		p.large = slices.Grow(p.large, length)[:start+length]
		if _, err := io.ReadFull(p.from, p.large[start:]); err != nil {
			return nil, err
		}
		// Only a part of the greatest length is followed by another.
		if length < mysql.MaxPayloadLen {
			return p.large, nil
		}
	}
}

func (p *packets) readHeader() (length int, err error) {
	header, err := p.take(packetHeaderBytes)
	if err != nil {
		return 0, err
	}
	if header[3] != p.sequence {
		return 0, mysql.ErrMalformPacket
	}
	p.sequence++
	return int(mysql.FixedLengthInt(header[:3])), nil
}

// take consumes bytes, and returns them in the reader's own buffer.
func (p *packets) take(length int) ([]byte, error) {
	content, err := p.from.Peek(length)
	if err != nil {
		return nil, err
	}
	_, err = p.from.Discard(length)
	return content, err
}
