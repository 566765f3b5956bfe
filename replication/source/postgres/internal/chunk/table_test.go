package chunk_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/internal/task"
	"serac/internal/testbed"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/chunk"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/review"
)

// database is where a test keeps its table, t, in the publication pub. The role reader has only REPLICATION, and what
// the test grants.
type database struct {
	*testing.T
	server *testbed.Postgres
	name   string
	owner  *pgconn.PgConn
	config source.Config
}

var databases atomic.Int64

const (
	published = "; CREATE PUBLICATION pub FOR TABLE t WITH (publish_via_partition_root)"
	granted   = "; GRANT SELECT ON t TO reader"
	filled    = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i"
)

func startServer(t *testing.T, settings ...string) *testbed.Postgres {
	server := testbed.StartPostgres(t, append(settings, "autovacuum=off", "max_prepared_transactions=2")...)
	d := &database{T: t, server: server, name: "postgres"}
	d.runOn(d.connect(), "CREATE USER reader REPLICATION PASSWORD '"+testbed.PostgresPassword+"'")
	return server
}

// runAll runs tests one after the other, each in a database of its own.
func runAll(t *testing.T, server *testbed.Postgres, tests map[string]func(*database)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(newDatabase(t, server, "UTF8")) })
	}
}

func newDatabase(t *testing.T, server *testbed.Postgres, encoding string) *database {
	d := &database{T: t, server: server, name: "postgres"}
	name := fmt.Sprint("chunks_", databases.Add(1))
	d.runOn(d.connect(), fmt.Sprintf("CREATE DATABASE %s TEMPLATE template0 ENCODING '%s'", name, encoding))
	d.name = name
	d.owner = d.connect()
	d.config = source.Config{Subscription: "sub", Publications: []string{"pub"}, Binary: true}
	d.readFrom(server)
	return d
}

func (d *database) readFrom(server *testbed.Postgres) {
	d.config.Connection = strings.Replace(server.URL(d.name), "//postgres:", "//reader:", 1)
}

func (d *database) connect() *pgconn.PgConn {
	conn, err := pgconn.Connect(d.Context(), d.server.URL(d.name)+"&client_encoding=UTF8")
	require.NoError(d, err)
	d.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// run returns the first value of the last statement, if there is one.
func (d *database) run(sql string) string { return d.runOn(d.owner, sql) }

func (d *database) runOn(conn *pgconn.PgConn, sql string) string {
	d.Helper()
	results, err := conn.Exec(d.Context(), sql).ReadAll()
	require.NoError(d, err, sql)
	if last := results[len(results)-1]; len(last.Rows) > 0 {
		return string(last.Rows[0][0])
	}
	return ""
}

func (d *database) await(query, want string) {
	d.Helper()
	for deadline := time.Now().Add(testbed.Patience); d.run(query) != want; time.Sleep(10 * time.Millisecond) {
		require.True(d, time.Now().Before(deadline), query)
	}
}

func inBackground(work func() error) <-chan error {
	done := make(chan error, 1)
	task.Go(func() { done <- task.Call(work) })
	return done
}

// table is a reader of t.
type table struct {
	*database
	source.Reader
	shape  source.Table
	set    *follow.Set
	dialer *client.Dialer

	mu      sync.Mutex
	waitsOn string
}

func (d *database) open() *table {
	dialer, err := client.NewDialer(d.config)
	require.NoError(d, err)
	conn, err := dialer.Connect(d.Context(), client.Ordinary)
	require.NoError(d, err)
	defer conn.Close(d.Context())
	set := &follow.Set{}
	set.Review, err = review.Run(d.Context(), conn, d.config, nil)
	require.NoError(d, err)
	require.Len(d, set.Review.Joined, 1)
	t := &table{database: d, shape: set.Review.Joined[0].Table, set: set, dialer: dialer}
	t.shape.Uncopied = true
	set.Follow([]source.Table{t.shape})
	readers := chunk.NewReaders(dialer, conn.Server, d.config)
	defer readers.Close()
	t.Reader = readers.New(set.Tables[0], 0, t.tell)
	d.Cleanup(t.Close)
	return t
}

func (t *table) tell(_ int, what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waitsOn = what
}

func (t *table) awaitWaiting(pattern string) {
	t.Helper()
	require.Eventually(t, func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return strings.Contains(t.waitsOn, pattern)
	}, testbed.Patience/4, 10*time.Millisecond)
}

func (t *table) plan(purpose source.Purpose, regions ...source.Region) source.Extent {
	t.Helper()
	extent, err := t.Plan(t.Context(), purpose, regions)
	require.NoError(t, err)
	return extent
}

func (t *table) cut(extent source.Extent, rows int64) (chunks []source.Chunk) {
	t.Helper()
	for _, rest := range extent.Ranges {
		for rest != "" {
			chunk, next, err := t.Cut(t.Context(), rest, rows)
			require.NoError(t, err)
			chunks = append(chunks, chunk)
			rest = next
		}
	}
	return chunks
}

func (t *table) chunks(rows int64) []source.Chunk { return t.cut(t.plan(source.ToCopy), rows) }

func (t *table) read(chunks ...source.Chunk) (rows []row.Row) {
	t.Helper()
	for _, chunk := range chunks {
		require.NoError(t, t.Read(t.Context(), chunk, collect(&rows)))
	}
	return rows
}

func (t *table) tryRead(chunk source.Chunk) error {
	return t.Read(t.Context(), chunk, collect(new([]row.Row)))
}

func collect(into *[]row.Row) func(source.Change) error {
	return func(change source.Change) error {
		if change.Operation == source.Insert {
			*into = append(*into, slices.Clone(change.New))
		}
		return nil
	}
}

// requireDistinct checks the number of rows, and that none repeats.
func (t *table) requireDistinct(count int, rows []row.Row) {
	t.Helper()
	distinct := map[string]bool{}
	for _, r := range rows {
		distinct[string(r)] = true
	}
	require.Equal(t, count, len(rows))
	require.Equal(t, count, len(distinct))
}

// keysOf returns the keys of some rows.
func (t *table) keysOf(rows []row.Row) (keys []row.Row) {
	for _, r := range rows {
		cells := r.Cells(nil)
		var key row.Row
		for _, i := range t.shape.Key {
			key = append(key, cells[i]...)
		}
		keys = append(keys, key)
	}
	return keys
}

func (t *table) readKeys(keys []row.Row) (rows []row.Row) {
	t.Helper()
	require.NoError(t, t.ReadKeys(t.Context(), keys, collect(&rows)))
	return rows
}
