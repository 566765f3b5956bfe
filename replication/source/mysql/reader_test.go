package mysql

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/internal/task"
	"serac/internal/testbed"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
)

// TestReader has what is particular to MySQL's readers. They share a server, which takes seconds to make.
func TestReader(t *testing.T) {
	server := testbed.StartMySQL(t)
	for name, test := range map[string]func(*testing.T, *testbed.MySQL){
		"EveryKindOfKey":               testEveryKindOfKey,
		"HashesAgree":                  testHashesAgree,
		"HashesDiffer":                 testHashesDiffer,
		"HashesBeyondMaxAllowedPacket": testHashesBeyondMaxAllowedPacket,
		"DenseKeysAreNotCounted":       testDenseKeysAreNotCounted,
		"GrowingTable":                 testGrowingTable,
		"Regions":                      testRegions,
		"ChangedDefinition":            testChangedDefinition,
		"GivingWay":                    testGivingWay,
		"CancelledDigest":              testCancelledDigest,
		"SnapshotGivesWay":             testSnapshotGivesWay,
		"WaitingForALock":              testWaitingForALock,
		"OpenTransactions":             testOpenTransactions,
		"FewConnections":               testFewConnections,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

// awkwardText sorts differently in nearly every collation.
const awkwardText = "CONCAT(ELT(1 + n % 11, 'a', 'A', 'ä', 'ß', 'ss', 'z', 'ch', '', ' ', '\\'', '\\\\'), " +
	"ELT(1 + n % 7, '', ' ', '\\t', '\\0', 'é', 'b', '😀'), IF(n % 3 = 0, '', n % 13))"

// keyKinds have a definition, and the values for a number n.
var keyKinds = []struct {
	columns, values string
	// only is "MariaDB" or "MySQL", if not both have the kind. uncut is set if the table is one chunk.
	only  string
	uncut bool
}{
	{columns: "a int PRIMARY KEY", values: "n - 200"},
	{columns: "a bigint PRIMARY KEY", values: "ELT(1 + n % 3, n, (~0 >> 1) - n + 1, n - 9223372036854775807 - 3)"},
	{columns: "a bigint unsigned PRIMARY KEY", values: "18446744073709551615 - n + 1"},
	{columns: "a int(8) zerofill PRIMARY KEY", values: "n * n"},
	{columns: "a int NOT NULL, b int NOT NULL, UNIQUE (b, a)", values: "n, n % 40"},
	{columns: "a int, PRIMARY KEY (a DESC)", values: "n"},
	{columns: "a int, b int, c int, PRIMARY KEY (a DESC, b, c DESC)", values: "n % 31, n % 7, n"},
	{columns: "a int, b int, PRIMARY KEY (a, b)) PARTITION BY HASH (b) (PARTITION x, PARTITION y", values: "n % 50, n"},
	{columns: "a varchar(20) PRIMARY KEY", values: awkwardText},
	{columns: "a char(20) PRIMARY KEY", values: awkwardText},
	{columns: "a varchar(20) COLLATE utf8mb4_bin PRIMARY KEY", values: awkwardText},
	{columns: "a varchar(20) COLLATE utf8mb4_czech_ci, b int, PRIMARY KEY (a, b)", values: awkwardText + ", n"},
	{columns: "a char(20) COLLATE utf8mb4_0900_as_cs PRIMARY KEY", values: awkwardText, only: "MySQL"},
	{columns: "a char(20) COLLATE utf8mb4_0900_bin PRIMARY KEY", values: awkwardText, only: "MySQL"},
	{columns: "a varchar(20) COLLATE utf8mb4_0900_ai_ci PRIMARY KEY", values: awkwardText, only: "MySQL"},
	{columns: "a varchar(20) COLLATE utf8mb4_nopad_bin PRIMARY KEY", values: awkwardText, only: "MariaDB"},
	{columns: "a char(20) COLLATE utf8mb4_nopad_bin PRIMARY KEY", values: awkwardText, only: "MariaDB", uncut: true},
	{columns: "a varchar(20) COLLATE latin1_german2_ci PRIMARY KEY", values: awkwardText},
	{columns: "a varchar(20) CHARSET utf8mb3 PRIMARY KEY", values: awkwardText},
	{columns: "a varchar(20) CHARSET utf16 PRIMARY KEY", values: awkwardText},
	{columns: "a text, PRIMARY KEY (a(3))", values: awkwardText},
	{columns: "a text COLLATE utf8mb4_unicode_ci, PRIMARY KEY (a(3))", values: awkwardText, uncut: true},
	{columns: "a blob, PRIMARY KEY (a(4))", values: "UNHEX(SHA2(n, 256))"},
	{columns: "a varbinary(20) PRIMARY KEY", values: awkwardText},
	{columns: "a binary(16) PRIMARY KEY", values: "LEFT(UNHEX(SHA2(n, 256)), n % 17)"},
	{columns: "a decimal(30, 10) PRIMARY KEY", values: "10000000000000000000.0 * SIGN(n - 100) + n * 0.0000000001"},
	{columns: "a decimal(60, 5) PRIMARY KEY", values: "n * 0.00001 - 100000000000000000000000000000000000000000000000"},
	{columns: "a float PRIMARY KEY", values: "(n - 200) / 7e0"},
	{columns: "a double PRIMARY KEY", values: "POW(-1.7, n - 200)"},
	{columns: "a float(8, 2) PRIMARY KEY", values: "n / 7", uncut: true},
	{columns: "a date PRIMARY KEY", values: "IF(n = 1, '0000-00-00', CONCAT(2020 + n % 3, '-', n % 13, '-', n % 32))"},
	{columns: "a datetime(6), b int, PRIMARY KEY (a, b)", values: "IF(n < 60, '0000-00-00', FROM_UNIXTIME(n / 7)), n"},
	{columns: "a timestamp(3), b int, PRIMARY KEY (a, b)", values: "IF(n < 60, '0000-00-00', FROM_UNIXTIME(n / 7)), n"},
	{columns: "a time(2) PRIMARY KEY", values: "SEC_TO_TIME((n - 200) * 9876.54)"},
	{columns: "a year PRIMARY KEY", values: "IF(n = 1, 0, 1900 + n % 255)"},
	{columns: "a bit(64) PRIMARY KEY", values: "n << 55"},
	{columns: "a enum('z', '2', 'it''s', 'a,b', '1'), b int, PRIMARY KEY (a, b)", values: "n % 6, n"},
	{columns: "b int, a enum('z', 'y', 'x') CHARSET latin1, PRIMARY KEY (b, a)", values: "n DIV 3, 1 + n % 3"},
	{columns: "b int, a set('z', 'y', 'x'), PRIMARY KEY (b, a)", values: "n DIV 8, n % 8"},
	{columns: "a set('z', 'y', 'x'), b int, PRIMARY KEY (a, b)", values: "n % 8, n", uncut: true},
	{columns: "a uuid PRIMARY KEY", values: "INSERT(INSERT(MD5(n), 13, 1, 1 + n % 7), 17, 1, '8')", only: "MariaDB"},
	{columns: "a inet6 PRIMARY KEY", values: "CONCAT('::', IF(n % 2, 'ffff:', ''), n, ':1')", only: "MariaDB"},
}

func runsOn(t *testing.T, server *testbed.MySQL, only string) bool {
	if only != "MySQL 9" {
		return only == "" || (only == "MariaDB") == server.MariaDB
	}
	conn, err := server.Connect("")
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	return strings.HasPrefix(conn.GetServerVersion(), "9.")
}

func testEveryKindOfKey(t *testing.T, server *testbed.MySQL) {
	const chunkRows = 30
	for _, kind := range keyKinds {
		if !runsOn(t, server, kind.only) {
			continue
		}
		t.Run(kind.columns, func(t *testing.T) {
			p := publish(t, server, "CREATE TABLE t ("+kind.columns+")")
			p.fill(400, kind.values)
			all := p.open().read(p.whole())
			require.Greater(t, len(all), 100)

			for _, purpose := range []source.Purpose{source.ToCopy, source.ToCompare} {
				planned := p.plan(purpose)
				before := p.rowsExamined()
				chunks := p.cut(planned, chunkRows)
				require.Equal(t, sorted(all), sorted(p.read(chunks...)))
				p.checkSpans(chunks)
				if kind.uncut {
					require.Len(t, chunks, 1)
					continue
				}
				require.GreaterOrEqual(t, len(chunks), len(all)/chunkRows/2)
				require.Less(t, p.rowsExamined()-before, 5*len(all), "each chunk is found by the index")
			}

			var keys, wanted, found []row.Row
			for i, r := range all {
				if i%40 == 0 && !slices.ContainsFunc(r.Cells(nil), row.Cell.IsNull) {
					keys = append(keys, p.keyOf(r))
					wanted = append(wanted, r)
				}
			}
			before := p.rowsExamined()
			require.NoError(t, p.reader.ReadKeys(t.Context(), keys, collectInto(&found)))
			require.Equal(t, sorted(wanted), sorted(found))
			require.Less(t, p.rowsExamined()-before, len(all)/2)
		})
	}
}

// rowsExamined leaves out those of temporary tables, such as the one that it reads itself.
func (p *published) rowsExamined() int {
	return p.status("Handler_read_next") + p.status("Handler_read_prev")
}

func (p *published) checkSpans(chunks []source.Chunk) {
	if chunks[0].Span == nil {
		return
	}
	low := int64(math.MinInt64)
	for _, chunk := range chunks {
		require.Equal(p, low, chunk.Span.Low)
		for _, r := range p.read(chunk) {
			value := integerOf(r.Cells(nil)[chunk.Span.Column])
			require.True(p, chunk.Span.Low <= value && value <= chunk.Span.High)
		}
		low = chunk.Span.High + 1
	}
	require.EqualValues(p, int64(math.MaxInt64), chunks[len(chunks)-1].Span.High)
}

func integerOf(cell row.Cell) int64 {
	if len(cell.Value()) == 4 {
		return int64(int32(binary.BigEndian.Uint32(cell.Value())))
	}
	return int64(binary.BigEndian.Uint64(cell.Value()))
}

func intCell(n int32) row.Cell {
	return row.Cell(row.Row{}.Append(binary.BigEndian.AppendUint32(nil, uint32(n))))
}

func testDenseKeysAreNotCounted(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (id int PRIMARY KEY)")
	p.fill(5000, "IF(n > 2500, n + 2000, n)")
	planned := p.open().plan(source.ToCopy)
	before := p.rowsExamined()
	chunks := p.cut(planned, 500)
	require.Less(t, p.rowsExamined()-before, 100)
	require.Len(t, chunks, 10)
	require.Len(t, p.read(chunks...), 5000)
	require.Len(t, p.read(p.cut(chunks[3].Range, 100)...), 500)
}

func testGrowingTable(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY)")
	p.fill(100, "n")
	p.open()
	for _, purpose := range []source.Purpose{source.ToCopy, source.ToCompare} {
		var chunks []source.Chunk
		for rest := p.plan(purpose); rest != ""; {
			p.fill(60, "NULL")
			chunk, next, err := p.reader.Cut(t.Context(), rest, 50)
			require.NoError(t, err)
			chunks = append(chunks, chunk)
			require.Less(t, len(chunks), 100)
			rest = next
		}
		if purpose == source.ToCopy {
			require.Len(t, p.read(chunks...), 100)
		} else {
			require.Equal(t, p.read(p.whole()), p.read(chunks...))
		}
	}
}

func testRegions(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (id int PRIMARY KEY, day date, place varchar(9) CHARSET latin1)")
	p.fill(200, "n, ELT(n % 5, '0000-00-00', '1970-01-02', '1970-01-03', '1970-02-31'), ELT(n % 4, 'é', 'É', 'e ')")
	all := p.open().read(p.whole())
	null := row.Cell(row.Row{}.AppendNull())
	for _, regions := range [][]source.Region{
		{{{Column: 1, From: intCell(10), To: intCell(20)}}, {{Column: 1, From: intCell(190)}}},
		{{{Column: 2, To: intCell(2)}}},
		{{{Column: 2, From: intCell(2)}}},
		{{{Column: 2, In: []row.Cell{null, intCell(1)}}}},
		{{{Column: 3, In: []row.Cell{row.Cell(row.Row{}.Append([]byte("é"))), null}}, {Column: 1, To: intCell(99)}}},
	} {
		wanted := slices.DeleteFunc(slices.Clone(all), func(r row.Row) bool {
			return !slices.ContainsFunc(regions, func(region source.Region) bool {
				return !slices.ContainsFunc(region, func(c source.Condition) bool {
					return !c.Holds(p.table.Columns[c.Column-1].Type.Kind, r.Cells(nil)[c.Column-1])
				})
			})
		})
		require.NotEmpty(t, wanted)
		require.Equal(t, sorted(wanted), sorted(p.read(p.cut(p.plan(source.ToCompare, regions...), 30)...)))
	}
}

func testChangedDefinition(t *testing.T, server *testbed.MySQL) {
	for _, change := range []string{
		"ALTER TABLE t MODIFY n float",
		"ALTER TABLE t MODIFY id varchar(9) COLLATE utf8mb4_bin",
		"DROP TABLE t",
	} {
		p := publish(t, server, "CREATE TABLE t (id varchar(9) PRIMARY KEY, n int)", "INSERT INTO t VALUES ('a', 1)")
		chunk := p.open().whole()
		p.exec("ALTER TABLE t ADD INDEX (n)")
		require.Len(t, p.read(chunk), 1)
		p.exec(change)
		require.ErrorIs(t, p.reader.Read(t.Context(), chunk, nil), source.ErrSnapshotOutdated, change)
	}
}

func testGivingWay(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (id int PRIMARY KEY, n int)")
	p.fill(1000, "n, n")
	chunk := p.open().whole()
	started := make(chan struct{}, 1000)
	readers := task.NewGroup()
	readers.Go(func() error { return p.reader.Read(t.Context(), chunk, slowly(started)) })
	// By then the read has been probed, and has gone on.
	for range 30 {
		<-started
	}
	p.exec("SET lock_wait_timeout = 2", "ALTER TABLE t ADD INDEX (n)")
	require.ErrorIs(t, readers.Wait(), source.ErrGaveWay)
	require.Len(t, p.read(chunk), 1000)
}

func testSnapshotGivesWay(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (n int)")
	p.fill(1000, "n")
	snapshot, err := p.open().link.(source.Snapshotter).Snapshot(t.Context(), 0, func(int, string) {})
	require.NoError(t, err)
	defer snapshot.Close()
	parts, _, err := snapshot.Split(t.Context(), 0, 1)
	require.NoError(t, err)
	started := make(chan struct{}, 1000)
	readers := task.NewGroup()
	readers.Go(func() error { return parts[0](t.Context(), slowly(started)) })
	<-started
	p.exec("SET lock_wait_timeout = 2", "ALTER TABLE t ADD INDEX (n)")
	require.ErrorIs(t, readers.Wait(), source.ErrSnapshotOutdated)
}

// slowly is an emit that tells of each row.
func slowly(emitted chan<- struct{}) func(source.Change) error {
	return func(source.Change) error {
		emitted <- struct{}{}
		time.Sleep(20 * time.Millisecond)
		return nil
	}
}

// testCancelledDigest has a query that sends nothing until its end, and so would not notice a closed connection.
func testCancelledDigest(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)").open()
	connections := p.link.(*link).readers
	followed := p.link.(*link).plan.Tables[0]
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelOnceReported := func(int, string) { cancel() }
	err := connections.Lend(t.Context(), func(conn *client.Conn) error {
		return connections.Watch(ctx, conn, followed, cancelOnceReported, func(ctx context.Context) error {
			return conn.EachRow(ctx, "SELECT BENCHMARK(100000000, SHA2(id, 256)) FROM "+p.database+".t", nil)
		})
	})
	require.ErrorIs(t, err, context.Canceled)
	p.exec("SET lock_wait_timeout = 2", "DROP TABLE t")
}

func testWaitingForALock(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	chunk := p.open().whole()
	p.exec("LOCK TABLES t WRITE")
	var rows []row.Row
	readers := task.NewGroup()
	readers.Go(func() error { return p.reader.Read(t.Context(), chunk, collectInto(&rows)) })
	isWaiting := func() bool { return strings.Contains(p.waitsFor.Load().(string), "lock") }
	require.Eventually(t, isWaiting, testbed.Patience, 10*time.Millisecond)
	p.exec("UNLOCK TABLES")
	require.NoError(t, readers.Wait())
	require.Len(t, rows, 1)
	require.Empty(t, p.waitsFor.Load())
}

func testOpenTransactions(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (id int PRIMARY KEY)").open()
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	p.exec("FLUSH BINARY LOGS", "BEGIN", "INSERT INTO t VALUES (1)")
	require.NoError(t, p.reader.AwaitVisible(ctx))
	require.Empty(t, p.read(p.whole()))
	p.exec("ROLLBACK")
}

func testFewConnections(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	p.exec("ALTER USER reader WITH MAX_USER_CONNECTIONS 5")
	defer p.exec("ALTER USER reader WITH MAX_USER_CONNECTIONS 0")
	chunk := p.open().whole()
	readers := task.NewGroup()
	for range 8 {
		readers.Go(func() error {
			return p.reader.Read(t.Context(), chunk, func(source.Change) error {
				time.Sleep(20 * time.Millisecond)
				return nil
			})
		})
	}
	require.NoError(t, readers.Wait())
}
