// Package mysqltest is a fake MySQL server for tests, in the test's own process. It speaks the real protocol on a
// loopback port, answers queries from a script, and sends a binary log that the test writes. It runs no SQL.
package mysqltest

import (
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"
	"github.com/stretchr/testify/require"

	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
)

// Database is the one that the server has, and that Config publishes.
const Database = "shop"

// Rows is a result. A statement that has no rows gets OK.
type Rows = [][]string

// Server starts as MySQL 8.4 with GTIDs off, settings that Serac accepts, no table and an empty log.
type Server struct {
	t       testing.TB
	address string

	mu        sync.Mutex
	version   string
	rules     []rule
	received  []string
	variables map[string]string
	tables    map[string]*table
	log       binaryLog
}

// rule answers the statements that contain a text, with rows or with an error number other than 0.
type rule struct {
	text   string
	answer func(sql string) (Rows, uint16)
}

// Start listens until the test ends.
func Start(t testing.TB) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	s := &Server{t: t, address: listener.Addr().String(), version: "8.4.0", tables: map[string]*table{}}
	s.ResetLog(1)
	s.answerDefaults()
	task.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			task.Go(func() { s.serve(conn) })
		}
	})
	return s
}

// Config is that of a subscription to the server.
func (s *Server) Config() source.Config {
	return source.Config{Connection: "mysql://serac:secret@" + s.address, Publications: []string{Database}}
}

// Open describes the server as it is now. The connection is closed when the test ends.
func (s *Server) Open() (*publisher.Server, *client.Conn) {
	dialer, err := client.NewDialer(s.Config())
	require.NoError(s.t, err)
	server, conn, err := publisher.Open(s.t.Context(), dialer, publisher.NewCharsets(dialer))
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	return server, conn
}

// SetVersion takes effect for new connections.
func (s *Server) SetVersion(version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version = version
}

// AnswerFunc answers the statements that contain a text. The latest rule that fits wins.
func (s *Server) AnswerFunc(text string, answer func(sql string) (_ Rows, errorNumber uint16)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = append(s.rules, rule{text, answer})
}

// Answer is AnswerFunc for fixed rows.
func (s *Server) Answer(text string, rows ...[]string) {
	s.AnswerFunc(text, func(string) (Rows, uint16) { return rows, 0 })
}

// Fail is AnswerFunc for an error.
func (s *Server) Fail(text string, number uint16) {
	s.AnswerFunc(text, func(string) (Rows, uint16) { return nil, number })
}

// Once runs an action just before the next statement that contains a text is answered.
func (s *Server) Once(text string, action func()) {
	var once sync.Once
	earlier := s.currentRules()
	s.AnswerFunc(text, func(sql string) (Rows, uint16) {
		once.Do(action)
		return apply(earlier, sql)
	})
}

// Count returns how many of the statements so far contain a text.
func (s *Server) Count(text string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sql := range s.received {
		if strings.Contains(sql, text) {
			count++
		}
	}
	return count
}

func (s *Server) currentRules() []rule {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rules)
}

func apply(rules []rule, sql string) (Rows, uint16) {
	for _, r := range slices.Backward(rules) {
		if strings.Contains(sql, r.text) {
			return r.answer(sql)
		}
	}
	return nil, 0
}

func (s *Server) run(sql string) (Rows, uint16) {
	s.mu.Lock()
	s.received = append(s.received, sql)
	s.mu.Unlock()
	return apply(s.currentRules(), sql)
}

var (
	okPacket  = []byte{mysql.OK_HEADER, 0, 0, 0, 0, 0, 0}
	eofPacket = []byte{mysql.EOF_HEADER, 0, 0, 0, 0}
)

func errorPacket(number uint16) []byte {
	return append(binary.LittleEndian.AppendUint16([]byte{mysql.ERR_HEADER}, number), "#HY000a scripted error"...)
}

func (s *Server) greeting() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	capabilities := binary.LittleEndian.AppendUint32(nil,
		mysql.CLIENT_PROTOCOL_41|mysql.CLIENT_SECURE_CONNECTION|mysql.CLIENT_PLUGIN_AUTH)
	return slices.Concat([]byte("\x0a"+s.version+"\x00"+"conn"+"8 salted\x00"), capabilities[:2], []byte{0, 0, 0},
		capabilities[2:], []byte{21, 10: 0}, []byte("12 more salt\x00mysql_native_password\x00"))
}

// send reports whether the client is still there.
func send(conn *packet.Conn, packets ...[]byte) bool {
	for _, content := range packets {
		if err := conn.WritePacket(append(make([]byte, 4), content...)); err != nil {
			return false
		}
	}
	return true
}

func (s *Server) serve(socket net.Conn) {
	defer socket.Close()
	conn := packet.NewConn(socket)
	send(conn, s.greeting())
	if _, err := conn.ReadPacket(); err != nil {
		return
	}
	send(conn, okPacket)
	var prepared Rows
	for {
		conn.ResetSequence()
		command, err := conn.ReadPacket()
		if err != nil {
			return
		}
		switch command[0] {
		case mysql.COM_QUERY:
			send(conn, textAnswer(s.run(string(command[1:])))...)
		case mysql.COM_STMT_PREPARE:
			rows, number := s.run(string(command[1:]))
			prepared = rows
			if number != 0 {
				send(conn, errorPacket(number))
			} else {
				send(conn, make([]byte, 12)) // OK, with no columns and no parameters
			}
		case mysql.COM_STMT_EXECUTE:
			send(conn, result(prepared, binaryRow)...)
		case mysql.COM_STMT_CLOSE:
		case mysql.COM_BINLOG_DUMP:
			s.dump(conn, command)
			return
		default:
			return
		}
	}
}

func textAnswer(rows Rows, number uint16) [][]byte {
	switch {
	case number != 0:
		return [][]byte{errorPacket(number)}
	case len(rows) == 0:
		return [][]byte{okPacket}
	default:
		return result(rows, textRow)
	}
}

func result(rows Rows, encode func([]string) []byte) [][]byte {
	columns := 1
	if len(rows) > 0 {
		columns = len(rows[0])
	}
	field := (&mysql.Field{Type: mysql.MYSQL_TYPE_VAR_STRING}).Dump()
	packets := slices.Concat([][]byte{{byte(columns)}}, slices.Repeat([][]byte{field}, columns), [][]byte{eofPacket})
	for _, values := range rows {
		packets = append(packets, encode(values))
	}
	return append(packets, eofPacket)
}

func textRow(values []string) (encoded []byte) {
	for _, value := range values {
		encoded = append(encoded, mysql.PutLengthEncodedString([]byte(value))...)
	}
	return encoded
}

// binaryRow encodes a row of up to six INT values in the binary protocol.
func binaryRow(values []string) []byte {
	encoded := []byte{mysql.OK_HEADER, 0}
	for _, value := range values {
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(client.Number(value)))
	}
	return encoded
}
