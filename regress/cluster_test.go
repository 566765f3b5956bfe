// Package regress tests the real binary from outside, against a real publisher, and reads its tables with PyIceberg.
package regress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

const seracPassword = "serac-secret"

// seracBinary is SERAC_BIN, or else built from this tree.
var seracBinary = os.Getenv("SERAC_BIN")

func TestMain(m *testing.M) {
	for name, value := range testbed.AWSVariables {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "serac-regress-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	warm.socket = filepath.Join(dir, "python")
	if seracBinary == "" {
		seracBinary = filepath.Join(dir, "serac")
		if output, err := exec.Command("go", "build", "-ldflags=-w", "-o", seracBinary, "serac").CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v\n%s", err, output))
		}
	}
	m.Run()
}

// serac is a server under test.
type serac struct {
	*testbed.Process
	t        testing.TB
	dir, log string
	address  string
	flags    []string
}

// newSerac returns one that has yet to be started.
func newSerac(t testing.TB, flags ...string) *serac {
	dir := t.TempDir()
	s := &serac{t: t, dir: filepath.Join(dir, "data"), log: filepath.Join(dir, "log"), flags: flags, address: fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0])}
	t.Cleanup(func() {
		if s.Process == nil {
			return
		}
		if s.kill(); strings.Contains(s.Log(), "WARNING: DATA RACE") {
			t.Error("the race detector has found a race")
		}
		if t.Failed() {
			t.Logf("Serac's log:\n%s", s.Log())
		}
	})
	return s
}

func startSerac(t testing.TB, flags ...string) *serac {
	t.Helper()
	s := newSerac(t, flags...)
	s.start()
	return s
}

func (s *serac) command() *exec.Cmd {
	command := exec.Command(seracBinary, append([]string{"serve", "--data-dir", s.dir, "--listen", s.address}, s.flags...)...)
	command.Env = append(os.Environ(), "SERAC_PASSWORD="+seracPassword)
	return command
}

func (s *serac) start() {
	s.t.Helper()
	url := s.url()
	if slices.Contains(s.flags, "--tls-cert") {
		url = strings.Replace(url, "sslmode=disable", "sslmode=require", 1)
	}
	s.Process = testbed.Start(s.t, s.command(), s.log, func() bool { return testbed.Answers(url) })
}

func (s *serac) kill() { s.Stop(syscall.SIGKILL) }

func (s *serac) url() string {
	return fmt.Sprintf("postgres://postgres:%s@%s/serac?sslmode=disable", seracPassword, s.address)
}

// pair is a database on a publisher, and a Serac to subscribe to it.
type pair struct {
	t        testing.TB
	postgres *testbed.Postgres
	// publisher is the test's way to the database, and connection is Serac's.
	publisher, connection string
	serac                 *serac
	s3                    *testbed.S3
	// catalog is nil for catalog.db.
	catalog *testbed.Catalog
}

// newDatabase returns a pair that has no Serac yet.
func newDatabase(t testing.TB, postgres *testbed.Postgres, databaseOptions ...string) *pair {
	t.Helper()
	run(t, postgres.URL("postgres"), "CREATE DATABASE shop "+strings.Join(databaseOptions, " "))
	t.Cleanup(func() {
		// The walsenders of a Serac that was just killed take a moment to notice.
		eventually(t, postgres.URL("postgres"), "SELECT count(*) FROM pg_replication_slots WHERE active", "0")
		run(t, postgres.URL("postgres"), "DROP DATABASE shop (FORCE)")
	})
	return &pair{t: t, postgres: postgres, publisher: postgres.URL("shop"), connection: postgres.URL("shop")}
}

// newPair puts the warehouse on s3, unless that is nil.
func newPair(t testing.TB, postgres *testbed.Postgres, s3 *testbed.S3, databaseOptions ...string) *pair {
	t.Helper()
	p := newDatabase(t, postgres, databaseOptions...)
	if p.s3 = s3; s3 == nil {
		p.serac = startSerac(t)
	} else {
		p.serac = startSerac(t, "--warehouse", s3.Warehouse(t.Name()))
	}
	return p
}

func (p *pair) onPublisher(sql string) string {
	p.t.Helper()
	return run(p.t, p.publisher, sql)
}

func (p *pair) onSerac(sql string) string {
	p.t.Helper()
	return run(p.t, p.serac.url(), sql)
}

// subscribe makes the subscription sub to the publication pub.
func (p *pair) subscribe(options ...string) {
	p.t.Helper()
	p.onSerac(fmt.Sprintf("CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION pub WITH (%s)",
		p.connection, strings.Join(append(options, "create_tables_using = 'iceberg'"), ", ")))
}

func (p *pair) sync() {
	p.t.Helper()
	p.onSerac("SELECT serac.sync('sub')")
}

func (p *pair) requireRefusal(sql, code string) pgconn.PgError {
	p.t.Helper()
	_, err := try(p.serac.url(), sql)
	return requireCode(p.t, err, code)
}

// copiesAgain counts the times that a table was found to need a new copy.
func (p *pair) copiesAgain() int { return strings.Count(p.serac.Log(), "will be copied again") }

// notices runs statements on Serac, and returns the messages that came beside their results.
func (p *pair) notices(sql string) (messages string) {
	p.t.Helper()
	config, err := pgconn.ParseConfig(p.serac.url())
	require.NoError(p.t, err)
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { messages += notice.Message + "\n" }
	conn, err := pgconn.ConnectConfig(p.t.Context(), config)
	require.NoError(p.t, err)
	require.NoError(p.t, errors.Join(conn.Exec(p.t.Context(), sql).Close(), conn.Close(p.t.Context())))
	return messages
}

func (p *pair) requireMajor(oldest int) {
	if p.onPublisher(fmt.Sprintf("SELECT current_setting('server_version_num')::int < %d0000", oldest)) == "t" {
		p.t.Skipf("the publisher is older than Postgres %d", oldest)
	}
}

// environment is for psql and readback.py.
func (p *pair) environment() []string {
	variables := append(os.Environ(), "PUBLISHER="+p.publisher, "SERAC_DATA="+p.serac.dir, "PYTHONDONTWRITEBYTECODE=1",
		"PATH="+filepath.Dir(testbed.Program(p.t, "postgres", "psql"))+string(os.PathListSeparator)+os.Getenv("PATH"),
		"PYTHON="+strings.Join(warmPython(p.t), " "), "PGTZ=UTC", "PGCLIENTENCODING=UTF8", "LC_ALL=C", "PYTHONUTF8=1")
	if p.s3 != nil {
		variables = append(variables, "S3_ENDPOINT="+p.s3.Endpoint)
	}
	if p.catalog != nil {
		variables = append(variables, "CATALOG="+p.catalog.Properties)
	}
	return variables
}

func (p *pair) python(args ...string) *exec.Cmd {
	python := warmPython(p.t)
	command := exec.Command(python[0], append(python[1:], args...)...)
	if p.catalog != nil && p.catalog.Python != python[0] {
		command = exec.Command(p.catalog.Python, args...)
	}
	command.Env = p.environment()
	return command
}

func patiently() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), testbed.Patience)
}

func connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// try runs statements on a new connection, and returns the last one's rows as psql -At prints them.
func try(url, sql string) (string, error) {
	ctx, cancel := patiently()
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

func run(t testing.TB, url, sql string) string {
	t.Helper()
	output, err := try(url, sql)
	require.NoError(t, err, sql)
	return output
}

func eventually(t testing.TB, url, sql, wanted string) {
	t.Helper()
	for deadline := time.Now().Add(testbed.Patience); run(t, url, sql) != wanted; time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "%s never gave %s", sql, wanted)
	}
}

func requireCode(t testing.TB, err error, code string) pgconn.PgError {
	t.Helper()
	var report *pgconn.PgError
	require.ErrorAs(t, err, &report)
	require.Equal(t, code, report.Code, report.Message)
	return *report
}
