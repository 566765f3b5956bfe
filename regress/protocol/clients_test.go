package protocol

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

const (
	withParameters = `SELECT * FROM shop.orders WHERE id = ANY ($1) AND coalesce(total, 0) < $2
		AND coalesce(placed, $3) > $4 ORDER BY id`
	failing = "SELECT 1 / (id - 1) FROM shop.orders"
)

var otherLanguages = flag.Bool("clients", false, "also test the drivers for Java, Python and Node.js")

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func usePgx(t *testing.T, url string) (seen []string) {
	config, err := pgx.ParseConfig(url)
	require.NoError(t, err)
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: testbed.Patience}
	}
	conn, err := pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		rows, _ := conn.Query(t.Context(), withParameters, mode, []int64{1, 2}, 99.5, time.Unix(2e9, 0),
			time.Unix(0, 0))
		values, err := pgx.CollectRows(rows, pgx.RowToMap)
		require.NoError(t, err)
		require.Len(t, values, 2)
		seen = append(seen, fmt.Sprint(values))
	}
	array, err := conn.LoadType(t.Context(), "_int8")
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), failing)
	harness.RequireCode(t, err, "22012")
	_, err = conn.Exec(soon(t), fixture.Endless)
	harness.RequireCode(t, err, "57014")
	require.NoError(t, conn.Close(t.Context()))
	return append(seen, fmt.Sprint(array.OID))
}

func useLibPq(t *testing.T, url string) (seen []string) {
	db, err := sql.Open("postgres", url)
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	rows, err := db.QueryContext(t.Context(), withParameters, pq.Array([]int64{1, 2}), 99.5, time.Unix(2e9, 0),
		time.Unix(0, 0))
	require.NoError(t, err)
	for rows.Next() {
		values := make([]any, 16)
		targets := make([]any, 16)
		for i := range values {
			targets[i] = &values[i]
		}
		require.NoError(t, rows.Scan(targets...))
		seen = append(seen, fmt.Sprint(values))
	}
	require.NoError(t, rows.Err())
	require.Len(t, seen, 2)
	for statement, code := range map[string]string{failing: "22012", fixture.Endless: "57014"} {
		var report *pq.Error
		_, err = db.ExecContext(map[string]context.Context{failing: t.Context(), fixture.Endless: soon(t)}[statement],
			statement)
		require.ErrorAs(t, err, &report)
		require.EqualValues(t, code, report.Code)
	}
	return seen
}

func TestGoDriversSeePostgres(t *testing.T) {
	p := fixture.NewShop(t)
	require.Equal(t, usePgx(t, p.Publisher), usePgx(t, p.SeracAsShop()))
	require.Equal(t, useLibPq(t, p.Publisher), useLibPq(t, p.SeracAsShop()))
}

// TestOtherLanguagesSeePostgres runs each program of clients/ on both servers.
func TestOtherLanguagesSeePostgres(t *testing.T) {
	if !*otherLanguages {
		t.Skip("run make test-clients")
	}
	p := fixture.NewShop(t)
	python := testbed.Program(t, "clients", "python3")
	drivers := filepath.Dir(filepath.Dir(python))
	for _, program := range [][]string{
		{"java", "-cp", filepath.Join(drivers, "postgresql.jar"), "clients/Jdbc.java"},
		{python, "clients/with_psycopg.py"}, {python, "clients/with_sqlalchemy.py"},
		{"node", "--no-deprecation", "clients/with_node.js"},
	} {
		t.Run(filepath.Base(program[len(program)-1]), func(t *testing.T) {
			on := func(server string) string {
				address, err := url.Parse(server)
				require.NoError(t, err)
				password, _ := address.User.Password()
				ctx, cancel := harness.Context()
				defer cancel()
				command := exec.CommandContext(ctx, program[0], program[1:]...)
				command.Env = append(p.Environment(), "DATABASE_URL="+server, "ENDLESS="+fixture.Endless,
					"NODE_PATH="+filepath.Join(drivers, "node_modules"),
					fmt.Sprintf("JDBC_URL=jdbc:postgresql://%s/shop?user=postgres&password=%s", address.Host, password))
				return testbed.Output(t, command)
			}
			wanted := on(p.Publisher)
			require.Greater(t, strings.Count(wanted, "\n"), 5)
			require.Equal(t, wanted, on(p.SeracAsShop()))
		})
	}
}
