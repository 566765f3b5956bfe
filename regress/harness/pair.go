package harness

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// Pair is a database on a publisher, and a Serac to subscribe to it.
type Pair struct {
	T        testing.TB
	Postgres *testbed.Postgres
	// Publisher is the URL that the test uses. Connection is the one that Serac is given, and may name a proxy.
	Publisher, Connection string
	Serac                 *Serac
	S3                    *testbed.S3
	// Catalog is nil for catalog.db.
	Catalog *testbed.Catalog
}

// NewDatabase creates the database shop on the publisher, and returns a pair that has no Serac yet.
func NewDatabase(t testing.TB, postgres *testbed.Postgres, databaseOptions ...string) *Pair {
	t.Helper()
	Run(t, postgres.URL("postgres"), "CREATE DATABASE shop "+strings.Join(databaseOptions, " "))
	t.Cleanup(func() {
		// The walsenders of a Serac that was just killed take a moment to notice.
		Eventually(t, postgres.URL("postgres"), "SELECT count(*) FROM pg_replication_slots WHERE active", "0")
		Run(t, postgres.URL("postgres"), "DROP DATABASE shop (FORCE)")
	})
	return &Pair{T: t, Postgres: postgres, Publisher: postgres.URL("shop"), Connection: postgres.URL("shop")}
}

// NewPair creates a database and starts a Serac. The warehouse is on s3, or a local folder if that is nil.
func NewPair(t testing.TB, postgres *testbed.Postgres, s3 *testbed.S3, databaseOptions ...string) *Pair {
	t.Helper()
	p := NewDatabase(t, postgres, databaseOptions...)
	p.S3 = s3
	if s3 == nil {
		p.Serac = StartSerac(t)
	} else {
		p.Serac = StartSerac(t, "--warehouse", s3.Warehouse(t.Name()))
	}
	return p
}

// OnOnePublisher returns a function that runs a subtest with a new database and a new Serac.
func OnOnePublisher(t *testing.T) func(name string, test func(*testing.T, *Pair)) {
	postgres := testbed.StartPostgres(t)
	return func(name string, test func(*testing.T, *Pair)) {
		t.Run(name, func(t *testing.T) { test(t, NewPair(t, postgres, nil)) })
	}
}

// OnPublisher runs statements that must succeed, and returns the rows of the last as psql -At prints them.
func (p *Pair) OnPublisher(sql string) string {
	p.T.Helper()
	return Run(p.T, p.Publisher, sql)
}

// OnSerac is OnPublisher for Serac.
func (p *Pair) OnSerac(sql string) string {
	p.T.Helper()
	return Run(p.T, p.Serac.URL(), sql)
}

// SeracAsShop returns a URL of Serac with the database name that the publisher has, for answers that show the name.
func (p *Pair) SeracAsShop() string { return strings.Replace(p.Serac.URL(), "/serac?", "/shop?", 1) }

// CreateSubscription returns the statement that makes the subscription sub to the publication pub.
func CreateSubscription(connection, options string) string {
	return fmt.Sprintf("CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION pub WITH (%s)", connection, options)
}

// Subscribe makes the subscription sub to the publication pub.
func (p *Pair) Subscribe(options ...string) {
	p.T.Helper()
	p.OnSerac(fmt.Sprintf("CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION pub WITH (%s)",
		p.Connection, strings.Join(append(options, "create_tables_using = 'iceberg'"), ", ")))
}

// Sync waits until the replicas have all that the publisher has committed.
func (p *Pair) Sync() {
	p.T.Helper()
	p.OnSerac("SELECT serac.sync('sub')")
}

// RequireSyncFails requires serac.sync to fail with a SQLSTATE, and returns the error.
func (p *Pair) RequireSyncFails(code string) pgconn.PgError {
	p.T.Helper()
	_, err := Try(p.Serac.URL(), "SELECT serac.sync('sub')")
	return RequireCode(p.T, err, code)
}

// RequireRefusal requires statements on Serac to fail with a SQLSTATE, and returns the error.
func (p *Pair) RequireRefusal(sql, code string) pgconn.PgError {
	p.T.Helper()
	_, err := Try(p.Serac.URL(), sql)
	return RequireCode(p.T, err, code)
}

// RequireSameAnswer requires the same rows from the publisher and from Serac.
func (p *Pair) RequireSameAnswer(query string) {
	p.T.Helper()
	require.Equal(p.T, p.OnPublisher(query), p.OnSerac(query))
}

// RecopyCount counts the times that the stream alone could not keep a table right.
func (p *Pair) RecopyCount() int { return p.DoubtCount() + p.MigrationCount() }

// DoubtCount counts the times that a table was found to need a comparison with its source, or a new copy.
func (p *Pair) DoubtCount() int { return strings.Count(p.Serac.Log(), "a table is in doubt") }

// MigrationCount counts the migrations that Serac has made to its own rows.
func (p *Pair) MigrationCount() int { return strings.Count(p.Serac.Log(), "migrated table") }

// CopyCount counts the copies that have committed, the first of each table too.
func (p *Pair) CopyCount() int { return strings.Count(p.Serac.Log(), "copied table") }

// Notices runs statements on Serac, and returns the messages that came beside their results.
func (p *Pair) Notices(sql string) (messages string) {
	p.T.Helper()
	config, err := pgconn.ParseConfig(p.Serac.URL())
	require.NoError(p.T, err)
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { messages += notice.Message + "\n" }
	conn, err := pgconn.ConnectConfig(p.T.Context(), config)
	require.NoError(p.T, err)
	require.NoError(p.T, errors.Join(conn.Exec(p.T.Context(), sql).Close(), conn.Close(p.T.Context())))
	return messages
}

// RequireMajor skips the test if the publisher is older than a major version.
func (p *Pair) RequireMajor(oldest int) {
	if p.OnPublisher(fmt.Sprintf("SELECT current_setting('server_version_num')::int < %d0000", oldest)) == "t" {
		p.T.Skipf("the publisher is older than Postgres %d", oldest)
	}
}

// WALPosition returns how far the publisher's WAL is flushed.
func (p *Pair) WALPosition() string { return p.OnPublisher("SELECT pg_current_wal_flush_lsn()") }

// Files returns the paths in Serac's data folder that match a pattern. There must be some.
func (p *Pair) Files(pattern string) []string {
	p.T.Helper()
	paths, err := filepath.Glob(filepath.Join(p.Serac.Dir, pattern))
	require.NoError(p.T, err)
	require.NotEmpty(p.T, paths)
	return paths
}
