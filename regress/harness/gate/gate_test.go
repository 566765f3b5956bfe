package gate

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// startEcho puts a gate for the text "wait" in front of an echo server, and connects to it.
func startEcho(t *testing.T) (*Gate, net.Conn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}
	}()
	address := listener.Addr().(*net.TCPAddr)
	p := &harness.Pair{T: t, Postgres: &testbed.Postgres{Port: address.Port}, Publisher: address.String()}
	g := Start(p, "wait")
	conn, err := net.Dial("tcp", p.Connection)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return g, conn
}

// echo sends a text, which may be empty, and waits for four bytes.
func echo(t *testing.T, conn net.Conn, text string, timeout time.Duration) error {
	_, err := io.WriteString(conn, text)
	require.NoError(t, err)
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(timeout)))
	_, err = io.ReadFull(conn, make([]byte, 4))
	return err
}

const moment = 50 * time.Millisecond

func TestOnlyTheTextIsHeldUntilTheGateOpens(t *testing.T) {
	g, conn := startEcho(t)
	require.NoError(t, echo(t, conn, "pass", testbed.Patience))
	require.ErrorIs(t, echo(t, conn, "wait", moment), os.ErrDeadlineExceeded)
	g.AwaitArrival(t)
	g.Open()
	require.NoError(t, echo(t, conn, "", testbed.Patience))

	g.Silence()
	require.ErrorIs(t, echo(t, conn, "pass", moment), os.ErrDeadlineExceeded)
}

func TestCuttingClosesTheConnection(t *testing.T) {
	g, conn := startEcho(t)
	g.Cutting.Store(true)
	g.Open()
	require.ErrorIs(t, echo(t, conn, "wait", testbed.Patience), io.EOF)
}
