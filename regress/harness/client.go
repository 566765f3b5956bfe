package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// Context returns a context whose deadline only a hang should reach.
func Context() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), testbed.Patience)
}

// Connect opens a connection that lasts until the end of the test.
func Connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// LoginAs puts another role and password into a URL.
func LoginAs(t testing.TB, server, role, password string) string {
	parsed, err := url.Parse(server)
	require.NoError(t, err)
	parsed.User = url.UserPassword(role, password)
	return parsed.String()
}

// Try runs statements on a new connection, and returns the last one's rows as psql -At prints them.
func Try(url, sql string) (string, error) {
	ctx, cancel := Context()
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(lines, "\n"), nil
}

// Run is Try for statements that must succeed.
func Run(t testing.TB, url, sql string) string {
	t.Helper()
	output, err := Try(url, sql)
	require.NoError(t, err, sql)
	return output
}

// Eventually repeats a query until it gives the wanted rows.
func Eventually(t testing.TB, url, sql, wanted string) {
	t.Helper()
	for deadline := time.Now().Add(testbed.Patience); Run(t, url, sql) != wanted; time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "%s never gave %s", sql, wanted)
	}
}

// RequireCode requires an error with a SQLSTATE, and returns it.
func RequireCode(t testing.TB, err error, code string) pgconn.PgError {
	t.Helper()
	var report *pgconn.PgError
	require.ErrorAs(t, err, &report)
	require.Equal(t, code, report.Code, report.Message)
	return *report
}

// Outcome returns all that statements give, as text: names, types, rows and tags, or else the SQLSTATE.
func Outcome(t *testing.T, conn *pgx.Conn, sql string) string {
	t.Helper()
	ctx, cancel := Context()
	defer cancel()
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	if report, ok := errors.AsType[*pgconn.PgError](err); ok {
		if report.Code == "XX000" || report.Code == "0A000" {
			t.Log(sql, report, report.Detail)
		}
		return report.Code
	}
	require.NoError(t, err)
	var text strings.Builder
	for _, result := range results {
		for _, field := range result.FieldDescriptions {
			fmt.Fprintln(&text, field.Name, field.DataTypeOID, field.TypeModifier)
		}
		for _, row := range result.Rows {
			for _, value := range row {
				fmt.Fprintf(&text, "%t %s|", value != nil, value)
			}
			fmt.Fprintln(&text)
		}
		fmt.Fprintln(&text, result.CommandTag)
	}
	return text.String()
}

// Reply is the first row of the last statement, or the SQLSTATE of an error.
type Reply struct {
	Text string
	Err  error
}

// Ask runs statements on an open connection.
func Ask(conn *pgx.Conn, sql string) Reply {
	ctx, cancel := Context()
	defer cancel()
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	if report, refused := errors.AsType[*pgconn.PgError](err); refused {
		return Reply{report.Code, err}
	}
	if err != nil || len(results[len(results)-1].Rows) == 0 {
		return Reply{Err: err}
	}
	return Reply{Text: string(bytes.Join(results[len(results)-1].Rows[0], []byte("|")))}
}

// AskAndWait starts statements, and returns once the server shows that they wait for a lock.
func AskAndWait(t *testing.T, server string, conn *pgx.Conn, sql string) <-chan Reply {
	pid := conn.PgConn().PID()
	replies := make(chan Reply, 1)
	go func() { replies <- Ask(conn, sql) }()
	Eventually(t, server, fmt.Sprintf("SELECT wait_event_type FROM pg_stat_activity WHERE pid = %d", pid), "Lock")
	return replies
}

// Fetch sends a GET request, and returns the response.
func Fetch(t testing.TB, client *http.Client, url string) (status int, body string) {
	response, err := client.Get(url)
	require.NoError(t, err)
	defer func() { require.NoError(t, response.Body.Close()) }()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}
