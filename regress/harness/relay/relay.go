// Package relay has a proxy that counts what a server sends, and can cut or stall its connections.
package relay

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// bufferBytes keeps the kernel from taking in much of a reply that is stalled.
const bufferBytes = 256 << 10

// Relay is a proxy on loopback for any protocol.
type Relay struct {
	// Address is the host and port to connect to.
	Address string

	server  string
	sent    atomic.Int64
	stalled atomic.Int64
	stall   atomic.Pointer[stall]
	// clients has a key for each open net.Conn.
	clients sync.Map
}

type stall struct {
	text     []byte
	released chan struct{}
}

// Start relays to a server's host and port until the end of the test.
func Start(t testing.TB, server string) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &Relay{Address: listener.Addr().String(), server: server}
	t.Cleanup(func() {
		listener.Close()
		r.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return r
}

// Sent returns how many bytes the server has sent so far, on all connections.
func (r *Relay) Sent() int64 { return r.sent.Load() }

// Cut closes the connections that are open. New ones are still accepted.
func (r *Relay) Cut() {
	for key := range r.clients.Range {
		client, _ := key.(net.Conn)
		client.Close()
	}
}

// Stall holds up each connection on which the server sends a text, until it is released or its client closes it.
func (r *Relay) Stall(text string) (release func()) {
	s := &stall{text: []byte(text), released: make(chan struct{})}
	r.stall.Store(s)
	return sync.OnceFunc(func() { close(s.released) })
}

// Stalled returns how many connections are held up now.
func (r *Relay) Stalled() int { return int(r.stalled.Load()) }

func (r *Relay) serve(client net.Conn) {
	defer client.Close()
	r.clients.Store(client, nil)
	defer r.clients.Delete(client)
	server, err := net.Dial("tcp", r.server)
	if err != nil {
		return
	}
	defer server.Close()
	if tcp, ok := server.(*net.TCPConn); ok {
		_ = tcp.SetReadBuffer(bufferBytes)
	}
	closed := make(chan struct{})
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
		close(closed)
	}()
	buffer := make([]byte, 64<<10)
	for {
		size, err := server.Read(buffer)
		if err != nil {
			return
		}
		r.sent.Add(int64(size))
		r.waitIfStalled(buffer[:size], closed)
		if _, err := client.Write(buffer[:size]); err != nil {
			return
		}
	}
}

func (r *Relay) waitIfStalled(reply []byte, closed <-chan struct{}) {
	s := r.stall.Load()
	if s == nil || !bytes.Contains(reply, s.text) {
		return
	}
	r.stalled.Add(1)
	defer r.stalled.Add(-1)
	select {
	case <-s.released:
	case <-closed:
	}
}
