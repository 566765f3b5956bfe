package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// payload unpacks a compressed transaction of MySQL's, one event at a time.
type payload struct {
	// events is nil between two.
	events  io.Reader
	decoder *zstd.Decoder
	buffer  []byte
}

func (p *payload) open(body []byte) (err error) {
	number := func() uint64 {
		value, _, size := mysql.LengthEncodedInt(body)
		body = body[size:]
		return value
	}
	compressed := true
	for field := number(); field != replication.OTW_PAYLOAD_HEADER_END_MARK; field = number() {
		if length := number(); field == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD {
			compressed = number() != replication.NONE
		} else {
			body = body[length:]
		}
	}
	if p.events = bytes.NewReader(body); !compressed {
		return nil
	}
	if p.decoder == nil {
		if p.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return err
		}
	}
	err, p.events = p.decoder.Reset(p.events), p.decoder
	return err
}

// next returns nil after the last event.
func (p *payload) next() ([]byte, error) {
	if p.events == nil {
		return nil, nil
	}
	p.buffer = slices.Grow(p.buffer[:0], headerBytes)[:headerBytes]
	_, err := io.ReadFull(p.events, p.buffer)
	if errors.Is(err, io.EOF) {
		p.events = nil
		return nil, nil
	}
	if size := int(binary.LittleEndian.Uint32(p.buffer[9:])); err == nil {
		p.buffer = slices.Grow(p.buffer, size-headerBytes)[:size]
		_, err = io.ReadFull(p.events, p.buffer[headerBytes:])
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return p.buffer, nil
}

func (p *payload) close() {
	if p.decoder != nil {
		p.decoder.Close()
	}
}

// inflate unpacks the end of a compressed event of MariaDB's.
func inflate(packed []byte) ([]byte, error) {
	content, err := mysql.DecompressMariadbData(packed)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return content, nil
}
