package regress

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

func TestActivityAndSignalsAreAsInPostgres(t *testing.T) {
	usePostgres18(t)
	p := newPair(t, testbed.StartPostgres(t), nil)
	theirs := &cast{t: t, server: p.publisher, sessions: map[string]*pgx.Conn{}}
	ours := &cast{t: t, server: p.shopOnSerac(), sessions: map[string]*pgx.Conn{}}
	for line := range strings.Lines(readFile(t, "testdata/activity.sql")) {
		if role, sql, _ := strings.Cut(line, ": "); !strings.HasPrefix(line, "--") {
			assert.Equal(t, theirs.say(role, sql), ours.say(role, sql), line)
		}
	}
}

// requireEnd waits for the error with which the server ends a session.
func requireEnd(t *testing.T, conn *pgx.Conn, code string) {
	t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	_, err := conn.PgConn().ReceiveMessage(ctx)
	require.Equal(t, "FATAL", requireCode(t, err, code).Severity)
}

func TestABlockerCanBeFoundAndEnded(t *testing.T) {
	t.Parallel()
	s := startSerac(t)
	run(t, s.url(), "CREATE TABLE t AS SELECT 0 AS n")
	holder, waiter := connect(t, s.url()), connect(t, s.url())
	holderPID, waiterPID := holder.PgConn().PID(), waiter.PgConn().PID()
	require.NoError(t, ask(holder, "BEGIN; UPDATE t SET n = 100; CREATE ROLE ann PASSWORD 'first-secret'").err)
	shown := run(t, s.url(), fmt.Sprintf("SELECT query FROM pg_stat_activity WHERE pid = %d", holderPID))
	require.Equal(t, "BEGIN; UPDATE t SET n = 100; CREATE ROLE ann PASSWORD '<hidden>", shown)
	_, err := try(s.url(), "SET lock_timeout = 1; DELETE FROM t")
	require.Contains(t, requireCode(t, err, "55P03").Detail, fmt.Sprintf("Process %d ", holderPID))

	const bump = "UPDATE t SET n = n + 1 RETURNING n"
	replies := askAndWait(t, s.url(), waiter, bump)
	blocked := "SELECT pid, state, wait_event, pg_blocking_pids(pid) FROM pg_stat_activity WHERE cardinality(pg_blocking_pids(pid)) > 0"
	require.Equal(t, fmt.Sprintf("%d|active|relation|{%d}", waiterPID, holderPID), run(t, s.url(), blocked))
	require.Equal(t, "t", run(t, s.url(), fmt.Sprintf("SELECT pg_cancel_backend(%d)", waiterPID)))
	require.Equal(t, "57014", (<-replies).text)

	replies = askAndWait(t, s.url(), waiter, bump)
	var ended bool
	require.NoError(t, connect(t, s.url()).QueryRow(t.Context(), "SELECT pg_terminate_backend($1, 60000)", holderPID).Scan(&ended))
	require.True(t, ended)
	requireEnd(t, holder, "57P01")
	require.Equal(t, reply{text: "1"}, <-replies)
	require.Equal(t, "57P01", ask(waiter, "SELECT pg_terminate_backend(pg_backend_pid())").text)
}

func TestSessionsEndAtTheirTimeouts(t *testing.T) {
	t.Parallel()
	s := startSerac(t, "--idle-in-transaction-session-timeout=100ms")
	run(t, s.url(), "CREATE TABLE t (n int)")
	outside, exempt := connect(t, s.url()), connect(t, s.url())
	require.NoError(t, ask(exempt, "SET idle_in_transaction_session_timeout = 0; BEGIN; SET idle_session_timeout = 1").err)
	for sql, code := range map[string]string{
		"BEGIN; INSERT INTO t VALUES (1)": "25P03",
		"SET idle_session_timeout = 50":   "57P05",
	} {
		conn := connect(t, s.url())
		require.NoError(t, ask(conn, sql).err)
		requireEnd(t, conn, code)
	}
	require.Equal(t, "25P04", ask(connect(t, s.url()), "SET transaction_timeout = 50; SELECT pg_sleep(600)").text)
	require.Equal(t, "100ms", ask(outside, "SHOW idle_in_transaction_session_timeout").text)
	require.Equal(t, reply{text: "1"}, ask(exempt, "INSERT INTO t VALUES (2); SELECT count(*) FROM t"))
}

func TestASuperuserAlwaysGetsIn(t *testing.T) {
	t.Parallel()
	s := startSerac(t, "--max-connections=3", "--superuser-reserved-connections=1", "--login-timeout=1h")
	admin := connect(t, s.url())
	require.NoError(t, ask(admin, "CREATE USER ann PASSWORD 'secret'").err)
	// The session that saw the server start may not have ended yet.
	require.NoError(t, ask(admin, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE pid <> pg_backend_pid()").err)
	ann := loginAs(t, s.url(), "ann", "secret")
	connect(t, ann)
	_, err := try(ann, "SELECT 1")
	require.Contains(t, requireCode(t, err, "53300").Message, "reserved")
	for range 250 {
		silent, err := net.Dial("tcp", s.address)
		require.NoError(t, err)
		t.Cleanup(func() { silent.Close() })
	}
	require.Equal(t, "3", run(t, s.url(), "SELECT count(*) FROM pg_stat_activity"))
}
