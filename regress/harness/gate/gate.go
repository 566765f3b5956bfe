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

// Gate is a proxy before the publisher, which holds up the queries with some text until it is opened.
type Gate struct {
	text            []byte
	Arrived, opened chan struct{}
	arrive, Open    func()
	// matched has a *atomic.Bool for each connection that has sent the text, which silences it.
	matched sync.Map
	// Cutting is set while the text ends its connection.
	Cutting atomic.Bool
}

// Start leads the pair's next subscription through a gate.
func Start(p *harness.Pair, text string) *Gate {
	g := &Gate{text: []byte(text), Arrived: make(chan struct{}), opened: make(chan struct{})}
	g.arrive, g.Open = sync.OnceFunc(func() { close(g.Arrived) }), sync.OnceFunc(func() { close(g.opened) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(p.T, err)
	p.T.Cleanup(func() {
		g.Open()
		listener.Close()
	})
	publisher := fmt.Sprintf("127.0.0.1:%d", p.Postgres.Port)
	p.Connection = strings.Replace(p.Publisher, publisher, listener.Addr().String(), 1)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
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
	if server.Close(); silenced.Load() {
		<-done
	}
}

type WriterFunc func([]byte) (int, error)

func (f WriterFunc) Write(content []byte) (int, error) { return f(content) }

// Silence lets nothing more pass, not even the end, on the connections that have sent the text so far.
func (g *Gate) Silence() {
	for connection := range g.matched.Range {
		silenced, _ := connection.(*atomic.Bool)
		silenced.Store(true)
	}
}

func (g *Gate) AwaitArrival(t *testing.T) {
	select {
	case <-g.Arrived:
	case <-time.After(testbed.Patience):
		t.Fatalf("no query had %s", g.text)
	}
}
