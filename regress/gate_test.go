package regress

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
)

// gate is a proxy before the publisher, which holds up the queries with some text until it is opened.
type gate struct {
	text            []byte
	arrived, opened chan struct{}
	arrive, open    func()
	// passed has a *atomic.Bool for each connection that has sent the text, which silences it.
	passed sync.Map
	// cutting is set while the text ends its connection.
	cutting atomic.Bool
}

// startGate leads the pair's next subscription through a gate.
func (p *pair) startGate(text string) *gate {
	g := &gate{text: []byte(text), arrived: make(chan struct{}), opened: make(chan struct{})}
	g.arrive, g.open = sync.OnceFunc(func() { close(g.arrived) }), sync.OnceFunc(func() { close(g.opened) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(p.t, err)
	p.t.Cleanup(func() {
		g.open()
		listener.Close()
	})
	publisher := fmt.Sprintf("127.0.0.1:%d", p.postgres.Port)
	p.connection = strings.Replace(p.publisher, publisher, listener.Addr().String(), 1)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go g.relay(client, publisher, p.t.Context().Done())
		}
	}()
	return g
}

func (g *gate) relay(client net.Conn, publisher string, done <-chan struct{}) {
	defer client.Close()
	server, err := net.Dial("tcp", publisher)
	if err != nil {
		return
	}
	var silenced atomic.Bool
	go func() {
		_, _ = io.Copy(writerFunc(func(sent []byte) (int, error) {
			if silenced.Load() {
				return len(sent), nil
			}
			if bytes.Contains(sent, g.text) {
				g.passed.Store(&silenced, nil)
				g.arrive()
				<-g.opened
				if g.cutting.Load() {
					return 0, net.ErrClosed
				}
			}
			return server.Write(sent)
		}), client)
		if !silenced.Load() {
			server.Close()
		}
	}()
	_, _ = io.Copy(writerFunc(func(reply []byte) (int, error) {
		if silenced.Load() {
			return len(reply), nil
		}
		return client.Write(reply)
	}), server)
	if server.Close(); silenced.Load() {
		<-done
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(content []byte) (int, error) { return f(content) }

// silence lets nothing more pass, not even the end, on the connections that have sent the text so far.
func (g *gate) silence() {
	for connection := range g.passed.Range {
		silenced, _ := connection.(*atomic.Bool)
		silenced.Store(true)
	}
}

func (g *gate) awaitArrival(t *testing.T) {
	select {
	case <-g.arrived:
	case <-time.After(testbed.Patience):
		t.Fatalf("no query had %s", g.text)
	}
}
