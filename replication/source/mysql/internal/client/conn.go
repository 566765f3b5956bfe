// Package client connects to MySQL or MariaDB and runs statements there. It knows nothing of replication.
//
// go-mysql logs in and runs small queries. Long answers, the binary log and the rows of a copy, are read by packets.go.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	driver "github.com/go-mysql-org/go-mysql/client"

	"serac/internal/task"
)

// Conn is a connection for one goroutine. Only Abort and BytesReceived may be called from another.
type Conn struct {
	Version string
	MariaDB bool
	// Broken is set if the connection was left in the middle of a result, and cannot run another statement.
	Broken bool
	// Comment is put in front of the queries of EachRow, which may run for long.
	Comment string

	driver *driver.Conn
	socket socket
	answer packets
}

// IsAtLeast compares the server's version with one such as "8.0.30".
func (c *Conn) IsAtLeast(version string) bool {
	var have, want [3]int
	_, _ = fmt.Sscanf(c.Version, "%d.%d.%d", &have[0], &have[1], &have[2]) // a part that is missing counts as 0
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &want[0], &want[1], &want[2])
	return slices.Compare(have[:], want[:]) >= 0
}

// Close says goodbye first, since the server counts and logs the connections that do not.
func (c *Conn) Close() {
	defer c.Abort()
	if err := c.socket.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return
	}
	_ = c.driver.Quit() // the socket is closed anyway
}

// Abort closes the socket, which makes any call that waits on it fail.
func (c *Conn) Abort() { c.socket.Close() }

// Drain discards what the server sends until it hangs up, but only up to these limits.
func (c *Conn) Drain(maxBytes int64, timeout time.Duration) {
	if err := c.socket.SetDeadline(time.Now().Add(timeout)); err != nil {
		return
	}
	_, _ = io.CopyN(io.Discard, &c.socket, maxBytes)
}

// BytesReceived counts from the start of the connection.
func (c *Conn) BytesReceived() int64 { return c.socket.arrived.Load() }

// During runs work that uses the connection, and aborts the connection if the context ends first. It aborts it after
// a panic too, which is a bug of Serac's and may have left an answer half read.
func (c *Conn) During(ctx context.Context, work func() error) error {
	stop := context.AfterFunc(ctx, c.Abort)
	returned := false
	err := task.Call(func() error {
		err := work()
		returned = true
		return err
	})
	if !returned {
		c.Abort()
	}
	if !stop() {
		return ctx.Err()
	}
	return err
}

// recoverDriver is deferred only around calls of go-mysql, which panics at a packet that is cut short.
func recoverDriver(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", ErrProtocol, cause)
	}
}

// abortIfUnreadable keeps the rest of a malformed answer from being taken for the next answer.
func (c *Conn) abortIfUnreadable(err *error) {
	if errors.Is(*err, ErrProtocol) {
		c.Abort()
	}
}
