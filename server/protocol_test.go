package server

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
)

// replyTypes sends messages, and returns the type bytes of the replies up to the first ReadyForQuery.
func replyTypes(t *testing.T, conn *pgconn.PgConn, messages ...pgproto3.FrontendMessage) (types string) {
	for _, message := range messages {
		conn.Frontend().Send(message)
	}
	require.NoError(t, conn.Frontend().Flush())
	for !strings.HasSuffix(types, "Z") {
		reply, err := conn.Frontend().Receive()
		require.NoError(t, err)
		encoded, err := reply.Encode(nil)
		require.NoError(t, err)
		types += string(encoded[:1])
	}
	return types
}

func TestProtocol(t *testing.T) {
	f := newFixture(t)
	conn, _ := f.logIn(t)
	defer func() { require.NoError(t, conn.Close(t.Context())) }()
	require.Equal(t, "CZ", replyTypes(t, conn, query("SET statement_timeout = 0")))
	threeRows := &pgproto3.Parse{Query: "VALUES (1), (2), (3)"}

	t.Run("a portal is suspended at its row limit", func(t *testing.T) {
		twoRows := &pgproto3.Execute{MaxRows: 2}
		require.Equal(t, "12DDsDCZ",
			replyTypes(t, conn, threeRows, &pgproto3.Bind{}, twoRows, twoRows, &pgproto3.Sync{}))
	})
	t.Run("an error skips all messages up to Sync", func(t *testing.T) {
		badFormat := &pgproto3.Bind{ResultFormatCodes: []int16{2}}
		require.Equal(t, "1EZ", replyTypes(t, conn, threeRows, badFormat, threeRows, &pgproto3.Sync{}))
	})
	t.Run("a simple query describes its rows and stops at an error", func(t *testing.T) {
		require.Equal(t, "TDCEZ", replyTypes(t, conn, query("SELECT 1; SELECT * FROM missing; SELECT 2")))
	})
	t.Run("COPY goes both ways", func(t *testing.T) {
		require.Equal(t, "CZ", replyTypes(t, conn, query("CREATE TABLE numbers (n int)")))
		copyIn := query("COPY numbers FROM STDIN")
		require.Equal(t, "GEZ", replyTypes(t, conn, copyIn, copyData("9\n"), &pgproto3.CopyFail{}))
		require.Equal(t, "GCZ",
			replyTypes(t, conn, copyIn, copyData("1\n2"), &pgproto3.Flush{}, copyData("\n"), &pgproto3.CopyDone{}))
		require.Equal(t, "HddcCZ", replyTypes(t, conn, query("COPY numbers TO STDOUT")))
	})
	t.Run("an unknown role fails as a wrong password does", func(t *testing.T) {
		for _, user := range []string{f.config.User, "nobody"} {
			config := f.config.Copy()
			config.User = user
			config.Password = "wrong"
			config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return f.dial().Conn, nil }
			_, err := pgconn.ConnectConfig(t.Context(), config)
			var refusal *pgconn.PgError
			require.ErrorAs(t, err, &refusal)
			require.Equal(t, pgerror.InvalidPassword, refusal.Code)
		}
	})
}

func TestStartupOptionsBecomeSettings(t *testing.T) {
	login, extensions, err := readStartup(map[string]string{
		"user": "ann", "TimeZone": "UTC", "_pq_.x": "1", "options": `-c search_path=a,\ b --statement-timeout=5`,
	})
	require.NoError(t, err)
	require.Equal(t, "ann", login.Database)
	require.Equal(t, map[string]string{
		"timezone":          "UTC",
		"search_path":       "a, b",
		"statement_timeout": "5",
	}, login.Settings)
	require.Equal(t, []string{"_pq_.x"}, extensions)

	_, _, err = readStartup(map[string]string{"user": "ann", "options": "-x"})
	require.ErrorContains(t, err, "invalid command-line argument")
}
