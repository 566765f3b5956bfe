// Package source lets one test run on Postgres and on MySQL. Serac reads either through a relay, with an account that
// has the least privileges that will do, and its replicas are in the schema public.
package source

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/relay"
)

// Database is one on either kind of server, and a Serac to subscribe to it.
type Database struct {
	*harness.Pair
	// MySQL is nil on Postgres.
	MySQL *testbed.MySQL
	Relay *relay.Relay
	// Publication is pub on Postgres, where the test has to create it, and the database on MySQL.
	Publication string
	// Reader is Serac's account.
	Reader string
}

// OnPostgres starts a server for the database alone, since a new slot waits for the transactions of all databases.
func OnPostgres(t testing.TB, settings ...string) *Database {
	postgres := testbed.StartPostgres(t, append(settings, "autovacuum=off", "wal_writer_delay=10ms")...)
	p := &harness.Pair{T: t, Postgres: postgres, Publisher: postgres.URL("postgres"), Serac: harness.StartSerac(t)}
	server := fmt.Sprint("127.0.0.1:", p.Postgres.Port)
	d := &Database{Pair: p, Relay: relay.Start(p.T, server), Publication: "pub", Reader: "reader"}
	d.OnPublisher(`CREATE USER reader REPLICATION PASSWORD '` + testbed.PostgresPassword + `';
		ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader`)
	asReader := harness.LoginAs(p.T, p.Publisher, d.Reader, testbed.PostgresPassword)
	p.Connection = strings.Replace(asReader, server, d.Relay.Address, 1)
	return d
}

var mysqlDatabases atomic.Int64

// OnMySQL makes a database and an account on a server that other tests may use meanwhile.
func OnMySQL(t testing.TB, server *testbed.MySQL) *Database {
	name := fmt.Sprint("db", mysqlDatabases.Add(1))
	admin := connectToMySQL(t, server, "")
	defer admin.Close()
	_, err := admin.Try(fmt.Sprintf(`CREATE DATABASE %s; CREATE USER %[1]s IDENTIFIED BY '%s';
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s; GRANT SELECT ON %[1]s.* TO %[1]s`,
		name, testbed.MySQLPassword))
	require.NoError(t, err)
	address := fmt.Sprint("127.0.0.1:", server.Port)
	d := &Database{MySQL: server, Relay: relay.Start(t, address), Publication: name, Reader: name}
	connection := strings.Replace(server.URL(name, "sslmode=disable"), address, d.Relay.Address, 1)
	d.Pair = &harness.Pair{T: t, Connection: connection, Serac: harness.StartSerac(t)}
	return d
}

// Either picks the text for the kind of server.
func (d *Database) Either(postgres, mysql string) string {
	if d.MySQL != nil {
		return mysql
	}
	return postgres
}

// Connect opens a superuser's session on the source, until the end of the test.
func (d *Database) Connect() Session {
	d.T.Helper()
	s := d.connect()
	d.T.Cleanup(s.Close)
	return s
}

func (d *Database) connect() Session {
	d.T.Helper()
	if d.MySQL != nil {
		return connectToMySQL(d.T, d.MySQL, d.Publication)
	}
	return connectToPostgres(d.T, d.Publisher)
}

// ConnectToSerac opens a session that the caller has to close.
func (d *Database) ConnectToSerac() Session {
	d.T.Helper()
	return connectToPostgres(d.T, d.Serac.URL())
}

// In runs statements that must succeed.
func (d *Database) In(s Session, sql string) []string {
	d.T.Helper()
	rows, err := s.Try(sql)
	require.NoError(d.T, err, "%.500s", sql)
	return rows
}

// OnPublisher runs statements that must succeed in a new session, and returns the last one's rows as lines.
func (d *Database) OnPublisher(sql string) string {
	d.T.Helper()
	s := d.connect()
	defer s.Close()
	return strings.Join(d.In(s, sql), "\n")
}

// Unlogged wraps writes to a table, or to its partitions, so that they leave nothing in the source's log.
func (d *Database) Unlogged(table, writes string) string {
	if d.MySQL != nil {
		return "SET sql_log_bin = 0; " + writes + "; SET sql_log_bin = 1"
	}
	return fixture.Unlogged(table, writes)
}

// Subscribe makes the subscription sub. On MySQL it leaves out the tables whose names start with an underscore.
func (d *Database) Subscribe(options ...string) {
	d.T.Helper()
	options = append(options, "create_tables_using = 'iceberg'")
	if d.MySQL != nil {
		options = append(options, "target_schema = 'public'", "exclude_tables = '*._*'")
	}
	d.OnSerac(fmt.Sprintf("CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION %s WITH (%s)",
		d.Connection, d.Publication, strings.Join(options, ", ")))
}

// Set changes options of the subscription.
func (d *Database) Set(options string) {
	d.T.Helper()
	d.OnSerac("ALTER SUBSCRIPTION sub SET (" + options + ")")
}

// Await waits for a condition, which it names if that never holds.
func (d *Database) Await(what string, holds func() bool) {
	d.T.Helper()
	for deadline := time.Now().Add(testbed.Patience); !holds(); time.Sleep(100 * time.Millisecond) {
		require.True(d.T, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

// AwaitOnSerac repeats a query until it gives the wanted rows.
func (d *Database) AwaitOnSerac(query, wanted string) {
	d.T.Helper()
	serac := d.ConnectToSerac()
	defer serac.Close()
	d.Await(query+" gives "+wanted, func() bool { return strings.Join(d.In(serac, query), "\n") == wanted })
}

// RequireSameRows requires a query to give the same rows on both sides, in any order.
func (d *Database) RequireSameRows(query string) {
	d.T.Helper()
	publisher := d.connect()
	defer publisher.Close()
	serac := d.ConnectToSerac()
	defer serac.Close()
	require.Empty(d.T, Differences(d.In(publisher, query), d.In(serac, query)), query)
}

// Differences has the first few rows that one list has more often than the other, or is "".
func Differences(wanted, found []string) string {
	surplus := make(map[string]int, len(wanted))
	for _, row := range wanted {
		surplus[row]--
	}
	for _, row := range found {
		surplus[row]++
	}
	var lines []string
	for row, times := range surplus {
		if times != 0 {
			lines = append(lines, fmt.Sprintf("%.120s (%d bytes, %+d times)", row, len(row), times))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	slices.Sort(lines)
	return fmt.Sprintf("%d rows differ:\n%s", len(lines), strings.Join(lines[:min(len(lines), 8)], "\n"))
}
