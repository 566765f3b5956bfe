// Package gate has a proxy that holds up chosen queries, so that a test can act at an exact moment of a copy or a
// command.
package gate

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// Gate is a proxy in front of the publisher. It holds up the queries that contain a text, until it is opened.
type Gate struct {
	// Arrived is closed when the first query with the text has come.
	Arrived chan struct{}
	// Open lets the held queries, and all later ones, pass. It may be called more than once.
	Open func()
	// Cutting makes the gate close a connection that sends the text, in place of passing the text on.
	Cutting atomic.Bool

	text   []byte
	arrive func()
	opened chan struct{}
	// matched has a key for each connection that has sent the text: the *atomic.Bool that silences it.
	matched sync.Map
}

// Start leads the pair's next subscription through a gate.
func Start(p *harness.Pair, text string) *Gate {
	g := &Gate{text: []byte(text), Arrived: make(chan struct{}), opened: make(chan struct{})}
	g.arrive = sync.OnceFunc(func() { close(g.Arrived) })
	g.Open = sync.OnceFunc(func() { close(g.opened) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(p.T, err)
	p.T.Cleanup(func() {
		g.Open()
		listener.Close()
	})
	publisher := fmt.Sprintf("127.0.0.1:%d", p.Postgres.Port)
	p.Connection = strings.Replace(p.Publisher, publisher, listener.Addr().String(), 1)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go g.relay(client, publisher, p.T.Context().Done())
		}
	}()
	return g
}

func (g *Gate) relay(client net.Conn, publisher string, done <-chan struct{}) {
	defer client.Close()
	server, err := net.Dial("tcp", publisher)
	if err != nil {
		return
	}
	var silenced atomic.Bool
	go func() {
		_, _ = io.Copy(WriterFunc(func(sent []byte) (int, error) {
			if silenced.Load() {
				return len(sent), nil
			}
			if bytes.Contains(sent, g.text) {
				g.matched.Store(&silenced, nil)
				g.arrive()
				<-g.opened
				if g.Cutting.Load() {
					return 0, net.ErrClosed
				}
			}
			return server.Write(sent)
		}), client)
		if !silenced.Load() {
			server.Close()
		}
	}()
	_, _ = io.Copy(WriterFunc(func(reply []byte) (int, error) {
		if silenced.Load() {
			return len(reply), nil
		}
		return client.Write(reply)
	}), server)
	server.Close()
	if silenced.Load() {
		<-done
	}
}

// WriterFunc makes a function an io.Writer.
type WriterFunc func([]byte) (int, error)

func (f WriterFunc) Write(content []byte) (int, error) { return f(content) }

// Silence drops all traffic, even a close, on the connections that have sent the text so far.
func (g *Gate) Silence() {
	for connection := range g.matched.Range {
		silenced, _ := connection.(*atomic.Bool)
		silenced.Store(true)
	}
}

// AwaitArrival waits until a query with the text has come.
func (g *Gate) AwaitArrival(t *testing.T) {
	select {
	case <-g.Arrived:
	case <-time.After(testbed.Patience):
		t.Fatalf("no query had %s", g.text)
	}
}
