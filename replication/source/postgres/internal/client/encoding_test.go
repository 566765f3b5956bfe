package client

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/testbed"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/quote"
)

// connectToNewDatabase makes a database with the name of the test, in an encoding.
func connectToNewDatabase(t *testing.T, server *testbed.Postgres, encoding string) *Conn {
	connect := func(database string) *Conn {
		dialer, err := NewDialer(source.Config{Connection: server.URL(database)})
		require.NoError(t, err)
		conn, err := dialer.Connect(t.Context(), Ordinary)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close(t.Context()) })
		return conn
	}
	name := strings.ToLower(t.Name()[strings.LastIndexByte(t.Name(), '/')+1:])
	_, err := connect("postgres").
		Exec(t.Context(), "CREATE DATABASE "+name+" TEMPLATE template0 ENCODING "+quote.Text(encoding))
	require.NoError(t, err)
	return connect(name)
}

func TestEncodingsOfARealServer(t *testing.T) {
	t.Parallel()
	server := testbed.StartPostgres(t)

	for encoding, sample := range map[string]string{"KOI8U": "ґанок", "EUC_JIS_2004": "か゚かｶ𠂉"} {
		t.Run(encoding, func(t *testing.T) {
			conn := connectToNewDatabase(t, server, encoding)
			var seen []string
			query := fmt.Sprintf("SELECT json_build_array(%s, encode(convert_to(%[1]s, 'UTF8'), 'hex'))",
				quote.Text(sample))
			require.NoError(t, conn.Query(t.Context(), &seen, query))
			require.Equal(t, []string{sample, hex.EncodeToString([]byte(sample))}, seen)
			_, err := conn.Exec(t.Context(), "SELECT '😀'")
			require.True(t, HasCode(err, pgerror.UntranslatableCharacter))
		})
	}

	t.Run("without_plpgsql", func(t *testing.T) {
		conn := connectToNewDatabase(t, server, "WIN1252")
		usual, err := readMappings(t.Context(), conn)
		require.NoError(t, err)
		require.Len(t, usual, 128-5)
		_, err = conn.Exec(t.Context(), "DROP EXTENSION plpgsql")
		require.NoError(t, err)
		oneByOne, err := readMappings(t.Context(), conn)
		require.NoError(t, err)
		require.Equal(t, usual, oneByOne)
	})
}
