package client

import (
	"net"
	"sync/atomic"
)

// socket counts the bytes that arrive, so that a slow connection can be told from a dead one.
type socket struct {
	net.Conn
	arrived atomic.Int64
}

func (s *socket) Read(into []byte) (int, error) {
	n, err := s.Conn.Read(into)
	s.arrived.Add(int64(n))
	return n, err
}
