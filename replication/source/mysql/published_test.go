package mysql

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	driver "github.com/go-mysql-org/go-mysql/client"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/internal/testbed"
	"serac/replication/source"
)

var databases atomic.Int64

// published is a database of its own on a real server, with the table t. Serac's account may only read and replicate.
type published struct {
	*testing.T
	server   *testbed.MySQL
	database string
	admin    *driver.Conn

	// open sets the rest.
	link   source.Link
	table  source.Table
	reader source.Reader
	// waitsFor is what the reader has last reported.
	waitsFor atomic.Value
}

func publish(t *testing.T, server *testbed.MySQL, statements ...string) *published {
	p := &published{T: t, server: server, database: fmt.Sprint("read", databases.Add(1))}
	conn, err := server.Connect("")
	require.NoError(t, err)
	p.admin = conn
	p.exec("CREATE DATABASE "+p.database,
		"CREATE USER IF NOT EXISTS reader IDENTIFIED BY '"+testbed.MySQLPassword+"'",
		"GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader")
	require.NoError(t, conn.Quit())
	p.admin = p.connect()
	p.exec(statements...)
	return p
}

func (p *published) connect() *driver.Conn {
	conn, err := p.server.Connect(p.database)
	require.NoError(p, err)
	p.Cleanup(func() { _ = conn.Close() })
	_, err = conn.Execute("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+05:45'")
	require.NoError(p, err)
	return conn
}

func (p *published) exec(statements ...string) {
	p.Helper()
	for _, sql := range statements {
		_, err := p.admin.Execute(sql)
		require.NoError(p, err, "%.200s", sql)
	}
}

// status returns one of the server's counters.
func (p *published) status(name string) int {
	result, err := p.admin.Execute("SHOW GLOBAL STATUS LIKE '" + name + "'")
	require.NoError(p, err)
	text, err := result.GetString(0, 1)
	require.NoError(p, err)
	number, err := strconv.Atoi(text)
	require.NoError(p, err)
	return number
}

// fill gives t a row for each n from 1 to a count of up to a million.
func (p *published) fill(count int, values string) {
	const digits = "WITH RECURSIVE d AS (SELECT 0 AS i UNION ALL SELECT i + 1 FROM d WHERE i < 999)"
	p.exec(fmt.Sprintf("INSERT IGNORE INTO t %s SELECT %s FROM "+
		"(SELECT 1000 * a.i + b.i + 1 AS n FROM d a, d b WHERE a.i <= %d) numbers WHERE n <= %d",
		digits, values, count/1000, count), "ANALYZE TABLE t")
}

// open subscribes anew, and makes a reader.
func (p *published) open() *published {
	from, err := New(source.Config{
		Connection: p.server.URL("reader"), Publications: []string{p.database}, WholeRows: true, Adjust: true,
	})
	require.NoError(p, err)
	at, listing, err := from.Start(p.Context(), nil, nil)
	require.NoError(p, err)
	p.link, err = from.Connect(p.Context(), at)
	require.NoError(p, err)
	p.Cleanup(p.link.Close)
	review, err := p.link.Review(p.Context(), listing.Tables)
	require.NoError(p, err)
	p.table = review.Tables[0].Table
	p.link.Follow([]source.Table{p.table})
	p.reader = p.link.(source.Readable).NewReader(0, func(_ int, what string) { p.waitsFor.Store(what) })
	p.Cleanup(p.reader.Close)
	require.NoError(p, p.reader.AwaitVisible(p.Context()))
	return p
}

func (p *published) plan(purpose source.Purpose, regions ...source.Region) source.Range {
	extent, err := p.reader.Plan(p.Context(), purpose, regions)
	require.NoError(p, err)
	require.Len(p, extent.Ranges, 1)
	return extent.Ranges[0]
}

// whole is one chunk with all rows.
func (p *published) whole() source.Chunk { return source.Chunk{Range: p.plan(source.ToCompare)} }

func (p *published) cut(rest source.Range, rows int64) (chunks []source.Chunk) {
	for rest != "" {
		chunk, next, err := p.reader.Cut(p.Context(), rest, rows)
		require.NoError(p, err)
		chunks = append(chunks, chunk)
		require.Less(p, len(chunks), 5000)
		rest = next
	}
	return chunks
}

func collectInto(rows *[]row.Row) func(source.Change) error {
	return func(change source.Change) error {
		if change.Operation == source.Insert {
			*rows = append(*rows, slices.Clone(change.New))
		}
		return nil
	}
}

func (p *published) read(chunks ...source.Chunk) (rows []row.Row) {
	for _, chunk := range chunks {
		require.NoError(p, p.reader.Read(p.Context(), chunk, collectInto(&rows)), chunk.Range)
	}
	return rows
}

func (p *published) keyOf(r row.Row) (key row.Row) {
	cells := r.Cells(nil)
	for _, column := range p.table.Key {
		key = append(key, cells[column]...)
	}
	return key
}

// sorted gives rows in a form that a failure prints readably.
func sorted(rows []row.Row) (texts []string) {
	for _, r := range rows {
		texts = append(texts, fmt.Sprintf("%q", r.Cells(nil)))
	}
	slices.Sort(texts)
	return texts
}
