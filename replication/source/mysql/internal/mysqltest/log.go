package mysqltest

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"
	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source/mysql/internal/binlog"
)

const (
	logName = "binlog.000001"
	// EventTime is that of every event, in Unix seconds. The clock stands a minute later.
	EventTime = 1_000_000
)

// binaryLog is a single file without checksums.
type binaryLog struct {
	created uint32
	size    int
	events  [][]byte
}

func newEvent(kind replication.EventType, timestamp uint32, end int, body []byte) []byte {
	event := append(binary.LittleEndian.AppendUint32(nil, timestamp), byte(kind), 1, 0, 0, 0)
	event = binary.LittleEndian.AppendUint32(event, uint32(replication.EventHeaderSize+len(body)))
	event = binary.LittleEndian.AppendUint32(event, uint32(end))
	return slices.Concat(event, []byte{0, 0}, body)
}

// ResetLog replaces the log by an empty file of the same name, made at another time.
func (s *Server) ResetLog(created uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = binaryLog{created: created, size: binlog.FirstOffset}
}

// LogEnd is where the next event will start.
func (s *Server) LogEnd() binlog.Coordinates {
	s.mu.Lock()
	defer s.mu.Unlock()
	return binlog.Coordinates{File: 1, Offset: int64(s.log.size)}
}

// LogEvent appends an event of any kind.
func (s *Server) LogEvent(kind replication.EventType, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.size += replication.EventHeaderSize + len(body)
	s.log.events = append(s.log.events, newEvent(kind, EventTime, s.log.size, body))
}

// LogStatement appends one that ran in Database.
func (s *Server) LogStatement(sql string) {
	s.LogEvent(replication.QUERY_EVENT,
		slices.Concat([]byte{8: byte(len(Database)), 12: 0}, []byte(Database+"\x00"+sql)))
}

// The kinds of change for LogRows and Commit.
const (
	Insert = replication.WRITE_ROWS_EVENTv1
	Update = replication.UPDATE_ROWS_EVENTv1
	Delete = replication.DELETE_ROWS_EVENTv1
)

// LogRows appends a table map with the columns that the table has now, up to eight, and a rows event. An update takes
// two images for each row.
func (s *Server) LogRows(kind replication.EventType, name string, images ...[]int32) {
	s.mu.Lock()
	columns := s.tables[name].columns
	s.mu.Unlock()
	postHeader := []byte{1, 7: 0}
	s.LogEvent(replication.TABLE_MAP_EVENT, slices.Concat(
		postHeader, textRow([]string{Database}), []byte{0}, textRow([]string{name}), []byte{0},
		mysql.PutLengthEncodedString(bytes.Repeat([]byte{mysql.MYSQL_TYPE_LONG}, len(columns))),
		[]byte{0, 0xff, replication.TABLE_MAP_OPT_META_COLUMN_NAME}, mysql.PutLengthEncodedString(textRow(columns)),
	))
	body := slices.Concat(postHeader, []byte{byte(len(columns)), 0xff})
	if kind == Update {
		body = append(body, 0xff)
	}
	for _, image := range images {
		body = append(body, 0) // no NULLs
		for _, value := range image {
			body = binary.LittleEndian.AppendUint32(body, uint32(value))
		}
	}
	s.LogEvent(kind, body)
}

// Commit appends a whole transaction with one rows event.
func (s *Server) Commit(kind replication.EventType, name string, images ...[]int32) {
	s.LogStatement("BEGIN")
	s.LogRows(kind, name, images...)
	s.LogEvent(replication.XID_EVENT, make([]byte, 8))
}

func (s *Server) currentLog() binaryLog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log
}

// dump serves COM_BINLOG_DUMP.
func (s *Server) dump(conn *packet.Conn, command []byte) {
	sendEvent := func(event []byte) bool { return send(conn, append([]byte{mysql.OK_HEADER}, event...)) }
	sent := binary.LittleEndian.Uint32(command[1:])
	finite := uint16(command[5])&replication.BINLOG_DUMP_NON_BLOCK != 0
	if string(command[11:]) != logName {
		send(conn, errorPacket(mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG))
		return
	}
	sendEvent(newEvent(replication.ROTATE_EVENT, 0, 0,
		append(binary.LittleEndian.AppendUint64(nil, uint64(sent)), logName...)))
	sendEvent(newEvent(replication.FORMAT_DESCRIPTION_EVENT, s.currentLog().created, 0, make([]byte, 5)))
	for {
		for _, event := range s.currentLog().events {
			if end := binary.LittleEndian.Uint32(event[13:]); end > sent {
				sendEvent(event)
				sent = end
			}
		}
		if finite {
			send(conn, eofPacket)
			return
		}
		if !sendEvent(newEvent(replication.HEARTBEAT_EVENT, 0, 0, nil)) {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
