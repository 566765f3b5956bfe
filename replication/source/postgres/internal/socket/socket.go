// Package socket reads from the publisher in large pieces, and measures how long the publisher has been silent.
package socket

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

const bufferBytes = 512 << 10

// Conn buffers the reads of a connection. It lies beneath TLS, whose reads return one record, however much has arrived.
type Conn struct {
	net.Conn
	buffered *bufio.Reader

	// pacer is nil unless a stream comes over TCP. Only the reading goroutine uses it.
	pacer *pacer
	// readingSince is when the read that is under way began, or nil.
	readingSince atomic.Pointer[time.Time]
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

// New wraps a connection that has just been dialed.
func New(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	c.buffered = bufio.NewReaderSize(readerFunc(c.fill), bufferBytes)
	return c
}

// Of finds the Conn in what New has returned, or in a TLS connection on top of that.
func Of(conn net.Conn) *Conn {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	c, _ := conn.(*Conn)
	return c
}

func (c *Conn) Read(into []byte) (int, error) { return c.buffered.Read(into) }

func (c *Conn) fill(into []byte) (int, error) {
	c.pacer.beforeRead()
	began := time.Now()
	c.readingSince.Store(&began)
	n, err := c.Conn.Read(into)
	c.readingSince.Store(nil)
	c.pacer.afterRead(n, time.Since(began))
	return n, err
}

// Pace makes reads pause while the publisher sends many small messages. Only the reading goroutine may call it.
func (c *Conn) Pace() { c.pacer = newPacer(c.Conn) }

// Silence is how long the read that is under way has been waiting for the publisher.
func (c *Conn) Silence() time.Duration {
	if since := c.readingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}
