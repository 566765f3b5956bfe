package socket

import (
	"crypto/tls"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSilenceLastsAsLongAsARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := New(near)
		require.Same(t, conn, Of(tls.Client(conn, &tls.Config{})))
		time.Sleep(time.Minute)
		require.Zero(t, conn.Silence(), "nobody is reading")

		go func() { _, _ = conn.Read(make([]byte, 1)) }()
		time.Sleep(3 * time.Second)
		require.Equal(t, 3*time.Second, conn.Silence())
		_, err := far.Write([]byte("ab"))
		require.NoError(t, err)
		synctest.Wait()
		require.Zero(t, conn.Silence())
	})
}

func TestAPacedConnectionDeliversASingleByte(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer near.Close()
	far, err := listener.Accept()
	require.NoError(t, err)
	defer far.Close()

	conn := New(near)
	conn.Pace()
	require.Equal(t, loopbackPause, conn.pacer.pause)
	require.NoError(t, conn.SetDeadline(time.Now().Add(10*time.Second)))
	for sent := range byte(2 * smallReadsPerPause) {
		time.AfterFunc(time.Millisecond, func() { _, _ = far.Write([]byte{sent}) })
		received := make([]byte, 1)
		_, err := conn.Read(received)
		require.NoError(t, err)
		require.Equal(t, sent, received[0])
	}
}
