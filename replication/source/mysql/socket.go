package mysql

import (
	"net"
	"sync/atomic"
)

// socket counts what arrives.
type socket struct {
	net.Conn
	arrived atomic.Int64
}

func (s *socket) Read(into []byte) (int, error) {
	n, err := s.Conn.Read(into)
	s.arrived.Add(int64(n))
	return n, err
}
