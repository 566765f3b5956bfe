package binlog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"
)

// readFixture returns the events of a log that a real server has written. testdata/README.md has its statements.
func readFixture(t testing.TB, name string) [][]byte {
	const magicBytes = 4
	content, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return splitEvents(content[magicBytes:])
}

// splitEvents goes by the size in each header. Where that does not fit, all the rest is the last event.
func splitEvents(log []byte) [][]byte {
	var events [][]byte
	for len(log) > 0 {
		size := len(log)
		if size >= headerBytes {
			size = min(size, max(headerBytes, int(binary.LittleEndian.Uint32(log[9:]))))
		}
		events = append(events, log[:size:size])
		log = log[size:]
	}
	return events
}

// newReader gets io.EOF after the last event.
func newReader(events [][]byte) *Reader {
	return &Reader{
		Decode: func(_ uint16, text []byte) (string, error) { return string(text), nil },
		Packet: func() ([]byte, error) {
			if len(events) == 0 {
				return nil, io.EOF
			}
			event := events[0]
			events = events[1:]
			return event, nil
		},
	}
}

var fixtures = []string{"mysql.binlog", "mysql-compressed.binlog", "mariadb.binlog"}

// newEvent has no checksum, which a reader expects only after the description of a file.
func newEvent(kind replication.EventType, body []byte) []byte {
	event := make([]byte, headerBytes)
	event[4] = byte(kind)
	binary.LittleEndian.PutUint32(event[9:], uint32(headerBytes+len(body)))
	return append(event, body...)
}

// uncheckedEvents returns a fixture's events without their checksums, so that damage to one reaches its decoder.
func uncheckedEvents(t testing.TB, name string) [][]byte {
	var events [][]byte
	for _, raw := range readFixture(t, name) {
		kind := rawEvent(raw).eventType()
		if kind != replication.FORMAT_DESCRIPTION_EVENT {
			events = append(events, newEvent(kind, raw[headerBytes:len(raw)-crc32.Size]))
		}
	}
	return events
}

// readAll calls all that a stream would for each event, and returns the first error.
func readAll(events ...[]byte) error {
	reader := newReader(events)
	defer reader.Close()
	for {
		event, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		reader.Transaction.GTID.Range(2)
		switch event.Kind {
		case TableMap:
			event.TableID()
			event.TableName()
			event.Definition()
			_, _, err = event.Columns()
		case Rows:
			event.TableID()
			event.HidesCascades()
			_, err = event.Images()
		}
		if err != nil {
			return err
		}
	}
}
