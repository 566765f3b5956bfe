package binlog

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"serac/replication/source/mysql/internal/wire"
)

const (
	// maxWindowBytes bounds the memory that a compressed transaction can ask of the decompressor.
	// MySQL's highest level of compression needs half of it.
	maxWindowBytes = 256 << 20
	// firstReadBytes is the most that is allocated for a claimed size before any of its bytes have come.
	firstReadBytes = 64 << 10
)

// payload unpacks a compressed transaction of MySQL's, one event at a time.
type payload struct {
	// events is nil between two transactions.
	events  io.Reader
	decoder *zstd.Decoder
	buffer  []byte
}

func (p *payload) isOpen() bool { return p.events != nil }

func (p *payload) open(body []byte) error {
	if p.isOpen() {
		return damaged("a compressed transaction holds another")
	}
	content, compressed, err := parsePayload(body)
	if err != nil {
		return err
	}
	if !compressed {
		p.events = bytes.NewReader(content)
		return nil
	}
	if p.decoder == nil {
		p.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err != nil {
			return err
		}
	}
	p.events = p.decoder
	return p.decoder.Reset(bytes.NewReader(content))
}

// parsePayload reads the fields in front of the content. Each has a type, a length and a value.
func parsePayload(body []byte) (content []byte, compressed bool, err error) {
	in := wire.NewCursor(body)
	compressed = true
	for {
		field := in.PackedUint()
		if in.Failed() {
			return nil, false, damaged("the header of a compressed transaction is cut short")
		}
		if field == replication.OTW_PAYLOAD_HEADER_END_MARK {
			return in.Rest(), compressed, nil
		}
		value := wire.NewCursor(in.PackedBytes())
		if field == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD {
			compressed = value.PackedUint() != replication.NONE
		}
	}
}

// next returns nil after the last event.
func (p *payload) next() (rawEvent, error) {
	p.buffer = slices.Grow(p.buffer[:0], headerBytes)[:headerBytes]
	_, err := io.ReadFull(p.events, p.buffer)
	if errors.Is(err, io.EOF) {
		p.events = nil
		return nil, nil
	}
	if err != nil {
		return nil, cannotUnpack(err)
	}
	size := rawEvent(p.buffer).size()
	if size < headerBytes {
		return nil, damaged("an event is shorter than its header")
	}
	p.buffer, err = fill(p.buffer, p.events, uint64(size))
	return slices.Clip(p.buffer), err
}

func (p *payload) close() {
	if p.decoder != nil {
		p.decoder.Close()
	}
}

// inflate unpacks the end of a compressed event of MariaDB's. Its first byte says how many bytes the unpacked size has.
func inflate(packed []byte) ([]byte, error) {
	const sizeBytesMask = 0x07
	in := wire.NewCursor(packed)
	size := mysql.BFixedLengthInt(in.Bytes(in.Uint(1) & sizeBytesMask))
	if in.Failed() {
		return nil, damaged("a compressed event is cut short")
	}
	unpacked, err := zlib.NewReader(bytes.NewReader(in.Rest()))
	if err != nil {
		return nil, cannotUnpack(err)
	}
	defer unpacked.Close()
	return fill(nil, unpacked, size)
}

// fill reads until a buffer has the size that the log claims. The buffer grows only as the bytes come.
func fill(buffer []byte, from io.Reader, size uint64) ([]byte, error) {
	if size > MaxEventBytes {
		return nil, damaged(fmt.Sprintf("an event would unpack to %d bytes, and the limit is %d", size, MaxEventBytes))
	}
	for len(buffer) < int(size) {
		start := len(buffer)
		step := min(int(size)-start, max(start, firstReadBytes))
		buffer = slices.Grow(buffer, step)[:start+step]
		if _, err := io.ReadFull(from, buffer[start:]); err != nil {
			return nil, cannotUnpack(err)
		}
	}
	return buffer, nil
}

func cannotUnpack(cause error) error { return damaged("an event cannot be unpacked: " + cause.Error()) }
