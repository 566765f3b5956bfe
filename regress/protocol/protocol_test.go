package protocol

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

// exchange sends messages, and lists the answers up to the last ReadyForQuery in a form that both servers share.
func exchange(t *testing.T, conn *pgconn.PgConn, messages []pgproto3.FrontendMessage) (answers []string) {
	t.Helper()
	require.NoError(t, conn.Conn().SetDeadline(time.Now().Add(testbed.Patience)))
	pending := 0
	for _, message := range messages {
		conn.Frontend().Send(message)
		switch message.(type) {
		case *pgproto3.Sync, *pgproto3.Query:
			pending++
		}
	}
	require.NoError(t, conn.Frontend().Flush())
	for pending > 0 {
		answer, err := conn.Frontend().Receive()
		require.NoError(t, err)
		switch answer := answer.(type) {
		case *pgproto3.ReadyForQuery:
			pending--
		case *pgproto3.ErrorResponse:
			*answer = pgproto3.ErrorResponse{Severity: answer.Severity, Code: answer.Code}
		case *pgproto3.NoticeResponse:
			*answer = pgproto3.NoticeResponse{Severity: answer.Severity, Code: answer.Code}
		case *pgproto3.RowDescription:
			for i := range answer.Fields {
				answer.Fields[i].TableOID = 0
				answer.Fields[i].TableAttributeNumber = 0
			}
		}
		encoded, err := answer.Encode(nil)
		require.NoError(t, err)
		answers = append(answers, fmt.Sprintf("%c %q", encoded[0], encoded[5:]))
	}
	return answers
}

func TestMessagesAreAnsweredAsByPostgres(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, note varchar(9));
		INSERT INTO t VALUES (1, 'one'), (2, NULL), (3, '');
		CREATE PUBLICATION pub FOR TABLE t`)
	p.Subscribe()
	p.Sync()
	type messages = []pgproto3.FrontendMessage
	query := func(text string) *pgproto3.Query { return &pgproto3.Query{String: text} }
	parse := func(name, text string) *pgproto3.Parse { return &pgproto3.Parse{Name: name, Query: text} }
	const all = "SELECT * FROM t ORDER BY id"
	bind := &pgproto3.Bind{}
	execute := &pgproto3.Execute{}
	sync := &pgproto3.Sync{}
	for name, conversation := range map[string]messages{
		"simple":             {query(all + "; SHOW DateStyle; SELECT FROM t"), query(""), query(" ; -- nothing")},
		"error among others": {query("SELECT 1; SELECT nothing; SELECT 2"), query("SELECT 1; SELEC")},
		"settings": {query("SET application_name = 'a'"), query("BEGIN; SET TimeZone = 'Asia/Tokyo'"),
			query("ROLLBACK"), query("ROLLBACK")},
		"empty": {parse("", ""), bind, &pgproto3.Describe{ObjectType: 'P'}, execute, sync},
		"parameters and formats": {
			parse("s", "SELECT id, note FROM t WHERE id >= $1 AND note <> $2 ORDER BY id"),
			&pgproto3.Describe{ObjectType: 'S', Name: "s"}, sync,
			&pgproto3.Bind{
				PreparedStatement:    "s",
				Parameters:           [][]byte{{0, 0, 0, 1}, []byte("x")},
				ParameterFormatCodes: []int16{1, 0},
				ResultFormatCodes:    []int16{1},
			},
			&pgproto3.Describe{ObjectType: 'P'}, execute, sync,
			&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("1"), {}}}, execute, sync,
			&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("1"), nil}}, execute, sync,
			&pgproto3.Bind{PreparedStatement: "s"}, execute, sync,
			parse("s", "SELECT 1"), sync, query("DEALLOCATE s"), &pgproto3.Describe{ObjectType: 'S', Name: "s"}, sync,
		},
		"row limits": {
			parse("", all), bind, &pgproto3.Execute{MaxRows: 2}, &pgproto3.Execute{MaxRows: 1},
			&pgproto3.Execute{MaxRows: 1}, execute, sync, execute, sync,
		},
		"portals in a block": {
			query("BEGIN"), parse("", all), &pgproto3.Bind{DestinationPortal: "a"},
			&pgproto3.Bind{DestinationPortal: "b"},
			&pgproto3.Execute{Portal: "a", MaxRows: 1},
			&pgproto3.Execute{Portal: "b", MaxRows: 2}, sync, query("SELECT 1"),
			&pgproto3.Execute{Portal: "a"}, &pgproto3.Close{ObjectType: 'P', Name: "a"},
			sync, query("COMMIT"), &pgproto3.Execute{Portal: "b"}, sync,
		},
		"a pipeline skips to its sync": {
			parse("", "SELECT 1"), bind, execute, parse("", "SELECT nothing"),
			bind, execute, sync, parse("", "SELECT 1; SELECT 2"), sync,
			parse("", "SELECT 2"), bind, execute, sync,
		},
		"a failed block": {
			parse("s", all), parse("", "BEGIN"), bind, execute, parse("", "SELEC"), sync,
			&pgproto3.Bind{PreparedStatement: "s"}, sync, parse("", all),
			sync, parse("", "COMMIT"), bind, execute, sync,
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, exchange(t, harness.Connect(t, p.Publisher).PgConn(), conversation),
				exchange(t, harness.Connect(t, p.Serac.URL()).PgConn(), conversation))
		})
	}
}

func TestSyncCanBeCancelledAndTimedOut(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.Subscribe()
	config, err := pgx.ParseConfig(p.Serac.URL() + "&max_protocol_version=3.2")
	require.NoError(t, err)
	waiting := make(chan string, 100)
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { waiting <- notice.Message }
	client, err := pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	_, err = client.Exec(t.Context(), "SELECT serac.sync($1)", "sub")
	require.NoError(t, err)

	p.Postgres.Stop(syscall.SIGQUIT)
	defer p.Postgres.Start()
	synced := make(chan error)
	go func() {
		_, err := client.Exec(t.Context(), "SELECT serac.sync($1)", "sub")
		synced <- err
	}()
	require.Contains(t, <-waiting, "publisher")
	require.NoError(t, client.PgConn().CancelRequest(t.Context()))
	require.Contains(t, harness.RequireCode(t, <-synced, "57014").Message, "user request")

	_, err = client.Exec(t.Context(), "SET statement_timeout = '50ms'; SELECT serac.sync('sub')")
	require.Contains(t, harness.RequireCode(t, err, "57014").Message, "timeout")
	require.NoError(t, client.Close(t.Context()))
}

func TestLogins(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	for _, wrong := range []string{"postgres:wrong", "nobody:" + harness.Password} {
		_, err := harness.Try(strings.Replace(s.URL(), "postgres:"+harness.Password, wrong, 1), "SELECT 1")
		harness.RequireCode(t, err, "28P01")
	}
	preferringTLS := strings.Replace(s.URL(), "sslmode=disable", "sslmode=prefer", 1)
	require.Equal(t, "a b",
		harness.Run(t, preferringTLS+`&options=-c%20application_name%3Da%5C%20b`, "SHOW application_name"))
	_, err := harness.Try(s.URL()+"&client_encoding=LATIN1", "SELECT 1")
	harness.RequireCode(t, err, "0A000")
}

func TestLimitsOnClients(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t, "--max-connections=2", "--login-timeout=2s")
	silent, err := net.Dial("tcp", s.Address)
	require.NoError(t, err)
	defer silent.Close()
	require.NoError(t, silent.SetDeadline(time.Now().Add(testbed.Patience)))
	farewell, err := io.ReadAll(silent)
	require.NoError(t, err)
	require.Contains(t, string(farewell), "authentication due to timeout")

	first := harness.Connect(t, s.URL())
	second := harness.Connect(t, s.URL())
	_, err = harness.Try(s.URL(), "SELECT 1")
	harness.RequireCode(t, err, "53300")

	_, err = first.PgConn().Conn().Write(binary.BigEndian.AppendUint32([]byte{'Q'}, 1<<30))
	require.NoError(t, err)
	_, err = first.PgConn().ReceiveMessage(t.Context())
	harness.RequireCode(t, err, "54000")
	require.Equal(t, "1", harness.Run(t, s.URL(), "SELECT 1"), "its place is free again")

	_, err = second.Exec(t.Context(), "SELECT 1"+strings.Repeat("+1", 100_000))
	harness.RequireCode(t, err, "54001")
	require.NoError(t, second.Ping(t.Context()))
}
