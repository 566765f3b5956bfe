package postgres

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

const socketBufferBytes = 512 << 10

// socket reads in large pieces. It lies beneath TLS, whose reads return one record, however much has arrived.
type socket struct {
	net.Conn
	buffered *bufio.Reader

	// pacer is nil unless a stream comes over TCP. It belongs to the reader.
	pacer *pacer
	// waiting is when the read that is under way began, or nil.
	waiting atomic.Pointer[time.Time]
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	s.buffered = bufio.NewReaderSize(readerFunc(s.fill), socketBufferBytes)
	return s
}

func socketOf(conn net.Conn) *socket {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	s, _ := conn.(*socket)
	return s
}

func (s *socket) Read(into []byte) (int, error) { return s.buffered.Read(into) }

func (s *socket) fill(into []byte) (int, error) {
	s.pacer.beforeRead()
	began := time.Now()
	s.waiting.Store(&began)
	n, err := s.Conn.Read(into)
	s.waiting.Store(nil)
	s.pacer.afterRead(n, time.Since(began))
	return n, err
}

// silence is how long its reader has been waiting for the publisher.
func (s *socket) silence() time.Duration {
	if since := s.waiting.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}
