package mysql

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/source/mysql/internal/binlog"
)

func TestAPanicOfSeracsOwnIsNotBlamedOnThePublisher(t *testing.T) {
	own, other := net.Pipe()
	defer other.Close()
	d := &dump{conn: &connection{}, Reader: &binlog.Reader{}}
	d.conn.socket.Conn = own
	err := (&Server{}).read(t.Context(), d, func() bool { panic("a bug") }, nil)
	var report *pgerror.Error
	require.ErrorAs(t, err, &report)
	require.Equal(t, pgerror.InternalError, report.Code)
	_, err = own.Write([]byte{0})
	require.Error(t, err, "the connection may be in the middle of an answer")
}
