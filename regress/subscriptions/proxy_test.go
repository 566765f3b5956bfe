package subscriptions

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/gate"
)

// startHostsProxy leads the pair's next subscription through a proxy that drops most start-up parameters, as Neon's
// does. It also passes what follows through rewrite, which must keep its length.
func startHostsProxy(p *harness.Pair, rewrite func([]byte) []byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(p.T, err)
	p.T.Cleanup(func() { listener.Close() })
	publisher := fmt.Sprintf("127.0.0.1:%d", p.Postgres.Port)
	p.Connection = strings.Replace(p.Publisher, publisher, listener.Addr().String(), 1)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayWithoutParameters(client, publisher, rewrite)
		}
	}()
}

func relayWithoutParameters(client net.Conn, publisher string, rewrite func([]byte) []byte) {
	defer client.Close()
	first, err := pgproto3.NewBackend(client, client).ReceiveStartupMessage()
	if err != nil {
		return
	}
	if startup, ok := first.(*pgproto3.StartupMessage); ok {
		maps.DeleteFunc(startup.Parameters, func(name, _ string) bool {
			return !slices.Contains([]string{"user", "database", "replication"}, name)
		})
	}
	encoded, err := first.Encode(nil)
	if err != nil {
		return
	}
	server, err := net.Dial("tcp", publisher)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		toServer := gate.WriterFunc(func(sent []byte) (int, error) { return server.Write(rewrite(sent)) })
		_, _ = io.Copy(toServer, io.MultiReader(bytes.NewReader(encoded), client))
	}()
	_, _ = io.Copy(client, server)
}

func TestAProxyThatDropsStartupParameters(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, f float8, name text, d date, span interval,
		b bytea, r tstzrange);
		INSERT INTO t VALUES (1, 0.1::float8 + 0.2, 'Zoë ☃', '2024-03-04', '-1 day 2 hours', '\x610062',
			'[2024-03-04 10:00Z,)');
		CREATE PUBLICATION pub FOR TABLE t;
		CREATE USER reader REPLICATION PASSWORD '` + testbed.PostgresPassword + `'; GRANT SELECT ON t TO reader`)
	for _, setting := range []string{
		"extra_float_digits = -3", "DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard",
		"bytea_output = escape", "TimeZone = 'Asia/Kathmandu'",
		"client_encoding = LATIN1", "standard_conforming_strings = off", "default_transaction_isolation = serializable",
		"idle_in_transaction_session_timeout = '1ms'", "lock_timeout = '1ms'", "search_path = ''",
	} {
		p.OnPublisher("ALTER ROLE reader SET " + setting)
	}
	asReader := func() { p.Connection = strings.Replace(p.Connection, "//postgres:", "//reader:", 1) }

	startHostsProxy(p, func(sent []byte) []byte {
		const setDigits = "SET extra_float_digits = '3';"
		return bytes.ReplaceAll(sent, []byte(setDigits), bytes.Repeat([]byte(" "), len(setDigits)))
	})
	asReader()
	refusal := p.RequireRefusal("CREATE SUBSCRIPTION sub CONNECTION '"+p.Connection+"' PUBLICATION pub", "08P01")
	require.Contains(t, refusal.Message, "extra_float_digits")

	startHostsProxy(p, func(sent []byte) []byte { return sent })
	asReader()
	p.Subscribe()
	p.Sync()
	p.OnPublisher("INSERT INTO t SELECT 2, f, name, d, span, b, r FROM t")
	p.Sync()
	require.Equal(t, p.OnPublisher("SELECT * FROM t ORDER BY id"), p.OnSerac("SELECT * FROM t ORDER BY id"))
	require.Equal(t, "0|0", p.OnSerac("SELECT apply_error_count, sync_error_count FROM pg_stat_subscription_stats"))
}
