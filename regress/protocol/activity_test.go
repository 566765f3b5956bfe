package protocol

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

func TestActivityAndSignalsAreAsInPostgres(t *testing.T) {
	harness.UsePostgres18(t)
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	theirs := &namedSessions{t: t, server: p.Publisher, sessions: map[string]*pgx.Conn{}}
	ours := &namedSessions{t: t, server: p.SeracAsShop(), sessions: map[string]*pgx.Conn{}}
	for line := range strings.Lines(harness.ReadFile(t, "testdata/activity.sql")) {
		role, sql, _ := strings.Cut(line, ": ")
		if !strings.HasPrefix(line, "--") {
			assert.Equal(t, theirs.runLine(role, sql), ours.runLine(role, sql), line)
		}
	}
}

// requireEnd waits for the error with which the server ends a session.
func requireEnd(t *testing.T, conn *pgx.Conn, code string) {
	t.Helper()
	ctx, cancel := harness.Context()
	defer cancel()
	_, err := conn.PgConn().ReceiveMessage(ctx)
	require.Equal(t, "FATAL", harness.RequireCode(t, err, code).Severity)
}

func TestABlockerCanBeFoundAndEnded(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), "CREATE TABLE t AS SELECT 0 AS n")
	holder := harness.Connect(t, s.URL())
	waiter := harness.Connect(t, s.URL())
	holderPID := holder.PgConn().PID()
	waiterPID := waiter.PgConn().PID()
	require.NoError(t, harness.Ask(holder, "BEGIN; UPDATE t SET n = 100; CREATE ROLE ann PASSWORD 'first-secret'").Err)
	shown := harness.Run(t, s.URL(), fmt.Sprintf("SELECT query FROM pg_stat_activity WHERE pid = %d", holderPID))
	require.Equal(t, "BEGIN; UPDATE t SET n = 100; CREATE ROLE ann PASSWORD '<hidden>", shown)
	_, err := harness.Try(s.URL(), "SET lock_timeout = 1; DELETE FROM t")
	require.Contains(t, harness.RequireCode(t, err, "55P03").Detail, fmt.Sprintf("Process %d ", holderPID))

	const bump = "UPDATE t SET n = n + 1 RETURNING n"
	replies := harness.AskAndWait(t, s.URL(), waiter, bump)
	blocked := "SELECT pid, state, wait_event, pg_blocking_pids(pid) FROM pg_stat_activity " +
		"WHERE cardinality(pg_blocking_pids(pid)) > 0"
	require.Equal(t, fmt.Sprintf("%d|active|relation|{%d}", waiterPID, holderPID), harness.Run(t, s.URL(), blocked))
	require.Equal(t, "t", harness.Run(t, s.URL(), fmt.Sprintf("SELECT pg_cancel_backend(%d)", waiterPID)))
	require.Equal(t, "57014", (<-replies).Text)

	replies = harness.AskAndWait(t, s.URL(), waiter, bump)
	var ended bool
	require.NoError(t, harness.Connect(t, s.URL()).
		QueryRow(t.Context(), "SELECT pg_terminate_backend($1, 60000)", holderPID).Scan(&ended))
	require.True(t, ended)
	requireEnd(t, holder, "57P01")
	require.Equal(t, harness.Reply{Text: "1"}, <-replies)
	require.Equal(t, "57P01", harness.Ask(waiter, "SELECT pg_terminate_backend(pg_backend_pid())").Text)
}

func TestSessionsEndAtTheirTimeouts(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t, "--idle-in-transaction-session-timeout=100ms")
	harness.Run(t, s.URL(), "CREATE TABLE t (n int)")
	outside := harness.Connect(t, s.URL())
	exempt := harness.Connect(t, s.URL())
	require.NoError(t, harness.Ask(exempt, `SET idle_in_transaction_session_timeout = 0; BEGIN;
		SET idle_session_timeout = 1`).Err)
	for sql, code := range map[string]string{
		"BEGIN; INSERT INTO t VALUES (1)": "25P03",
		"SET idle_session_timeout = 50":   "57P05",
	} {
		conn := harness.Connect(t, s.URL())
		require.NoError(t, harness.Ask(conn, sql).Err)
		requireEnd(t, conn, code)
	}
	require.Equal(t, "25P04", harness.Ask(harness.Connect(t, s.URL()), `SET transaction_timeout = 50;
		SELECT pg_sleep(600)`).Text)
	require.Equal(t, "100ms", harness.Ask(outside, "SHOW idle_in_transaction_session_timeout").Text)
	require.Equal(t, harness.Reply{Text: "1"}, harness.Ask(exempt, "INSERT INTO t VALUES (2); SELECT count(*) FROM t"))
}

func TestASuperuserAlwaysGetsIn(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t, "--max-connections=3", "--superuser-reserved-connections=1", "--login-timeout=1h")
	admin := harness.Connect(t, s.URL())
	require.NoError(t, harness.Ask(admin, "CREATE USER ann PASSWORD 'secret'").Err)
	// The session that saw the server start may not have ended yet.
	require.NoError(t, harness.Ask(admin, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE pid <> pg_backend_pid()`).Err)
	ann := harness.LoginAs(t, s.URL(), "ann", "secret")
	harness.Connect(t, ann)
	_, err := harness.Try(ann, "SELECT 1")
	require.Contains(t, harness.RequireCode(t, err, "53300").Message, "reserved")
	for range 250 {
		silent, err := net.Dial("tcp", s.Address)
		require.NoError(t, err)
		t.Cleanup(func() { silent.Close() })
	}
	require.Equal(t, "3", harness.Run(t, s.URL(), "SELECT count(*) FROM pg_stat_activity"))
}
