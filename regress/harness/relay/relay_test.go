package relay

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

func TestARelayCountsStallsAndCuts(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer echo.Close()
	go func() {
		if conn, err := echo.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
		}
	}()
	r := Start(t, echo.Addr().String())
	client, err := net.Dial("tcp", r.Address)
	require.NoError(t, err)
	defer client.Close()

	release := r.Stall("!")
	_, err = client.Write([]byte("stop!"))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return r.Stalled() == 1 }, testbed.Patience, time.Millisecond)
	release()
	_, err = io.ReadFull(client, make([]byte, 5))
	require.NoError(t, err)
	require.EqualValues(t, 5, r.Sent())
	require.Zero(t, r.Stalled())

	r.Cut()
	_, err = client.Read(make([]byte, 1))
	require.Error(t, err)
}
