package harness

import (
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// fakeServer accepts one login, answers its first query with the messages, and returns its URL.
func fakeServer(t *testing.T, messages ...pgproto3.BackendMessage) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		// A failure here shows in the client.
		backend := pgproto3.NewBackend(conn, conn)
		_, _ = backend.ReceiveStartupMessage()
		for _, reply := range [][]pgproto3.BackendMessage{{&pgproto3.AuthenticationOk{}}, messages} {
			for _, message := range reply {
				backend.Send(message)
			}
			backend.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
			_ = backend.Flush()
			_, _ = backend.Receive()
		}
	}()
	return "postgres://test@" + listener.Addr().String() + "/test?sslmode=disable"
}

func TestResultsAsText(t *testing.T) {
	columns := &pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte("a")}, {Name: []byte("b")}}}
	twoResults := func(last []byte) string {
		return fakeServer(t,
			columns, &pgproto3.DataRow{Values: [][]byte{[]byte("1"), []byte("2")}}, &pgproto3.CommandComplete{},
			columns, &pgproto3.DataRow{Values: [][]byte{[]byte("3"), last}}, &pgproto3.CommandComplete{})
	}
	require.Equal(t, "3|4", Run(t, twoResults([]byte("4")), "two statements"))
	require.Equal(t, "3|", Run(t, twoResults(nil), "two statements"))
	require.NotEqual(t,
		Outcome(t, Connect(t, twoResults(nil)), "NULL"),
		Outcome(t, Connect(t, twoResults([]byte{})), "an empty string"))
}

func TestErrorsAsCodes(t *testing.T) {
	failure := &pgproto3.ErrorResponse{Severity: "ERROR", Code: "22012"}
	_, err := Try(fakeServer(t, failure), "failing")
	RequireCode(t, err, "22012")
	require.Equal(t, "22012", Outcome(t, Connect(t, fakeServer(t, failure)), "failing"))
	require.Equal(t, "22012", Ask(Connect(t, fakeServer(t, failure)), "failing").Text)
}
