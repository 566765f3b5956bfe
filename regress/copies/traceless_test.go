package copies

import (
	"strings"

	"github.com/stretchr/testify/require"
)

// tracelessChanges are made while Serac is down, so that each falls between two batches. Their transactions end at a
// bar. Serac must notice them at once, and not leave them to the routine.
var tracelessChanges = []struct{ table, before, transactions string }{
	{
		"bulk_loaded",
		"CREATE TABLE # (id int PRIMARY KEY, n int); INSERT INTO # VALUES (1, 1), (2, 2)",
		"ALTER TABLE # SET UNLOGGED | INSERT INTO # VALUES (3, 3); DELETE FROM # WHERE id = 1 | " +
			"ALTER TABLE # SET LOGGED",
	},
	{
		"short_lived_partition",
		`CREATE TABLE # (id int PRIMARY KEY) PARTITION BY LIST (id);
			CREATE TABLE #_1 PARTITION OF # FOR VALUES IN (1); INSERT INTO # VALUES (1)`,
		"CREATE TABLE #_2 PARTITION OF # FOR VALUES IN (2, 3); INSERT INTO # VALUES (2), (3); TRUNCATE #_2",
	},
	{
		"nested_label",
		`CREATE TYPE size AS ENUM ('small'); CREATE TYPE parcel AS (size size, grams int);
			CREATE TABLE # (id int PRIMARY KEY, parcel parcel); INSERT INTO # VALUES (1, '(small,5)')`,
		"ALTER TYPE size ADD VALUE 'lrage' | INSERT INTO # VALUES (2, '(lrage,900)') | " +
			"ALTER TYPE size RENAME VALUE 'lrage' TO 'large'",
	},
	{
		"narrowed_by_a_new_owner",
		"CREATE TABLE # (id int PRIMARY KEY); INSERT INTO # VALUES (1), (2); CREATE ROLE heir SUPERUSER",
		"ALTER PUBLICATION pub OWNER TO heir | ALTER PUBLICATION pub SET (publish = 'insert') | " +
			"DELETE FROM # WHERE id = 1 | ALTER PUBLICATION pub SET (publish = 'insert, update, delete, truncate')",
	},
}

func (s *shop) awaitSame(table string) {
	s.T.Helper()
	query := "SELECT * FROM " + table + " ORDER BY id"
	s.AwaitOnSerac(query, s.OnPublisher(query))
}

func (s *shop) whileDown(transactions ...string) {
	s.T.Helper()
	s.Serac.Kill()
	for _, transaction := range transactions {
		s.OnPublisher(transaction)
	}
	s.Serac.Start()
}

func tracelessChangesAreNoticed(s *shop) {
	for _, change := range tracelessChanges {
		s.OnPublisher(strings.ReplaceAll(change.before, "#", change.table))
	}
	s.Subscribe("commit_interval = '200ms'")
	s.Sync()
	for _, change := range tracelessChanges {
		s.whileDown(strings.Split(strings.ReplaceAll(change.transactions, "#", change.table), "|")...)
		s.Sync()
		s.awaitSame(change.table)
	}
}

// columnsThatTradeNamesAreNoticed has a write to an old column that looks like one to a new column of that name.
func columnsThatTradeNamesAreNoticed(s *shop) {
	s.OnPublisher("CREATE TABLE t (id int PRIMARY KEY, first int); INSERT INTO t VALUES (1, 10)")
	s.Subscribe("commit_interval = '200ms'")
	s.Sync()
	s.Serac.Kill()
	adder := s.Connect()
	s.In(adder, "BEGIN; SELECT pg_current_xact_id()")
	s.OnPublisher("ALTER TABLE t RENAME first TO second")
	s.OnPublisher("INSERT INTO t VALUES (2, 20)")
	s.OnPublisher("ALTER TABLE t DROP second")
	s.In(adder, "ALTER TABLE t ADD second int; COMMIT")
	s.Serac.Start()
	s.Sync()
	s.awaitSame("t")
}

// rewrittenTableLeavesInOneState can no longer be compared, so its replica must not mix old values with new ones.
func rewrittenTableLeavesInOneState(s *shop, leave string) {
	s.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, grams int); INSERT INTO t VALUES (1, 2);
		CREATE TABLE stays (id int PRIMARY KEY); DROP PUBLICATION pub; CREATE PUBLICATION pub FOR TABLE t, stays`)
	s.Subscribe()
	s.Sync()
	s.whileDown("ALTER TABLE t ALTER grams TYPE int USING grams * 1000", "INSERT INTO t VALUES (2, 3000)", leave)
	s.Sync()
	require.Contains(s.T, []string{"2", "2000", "5000"}, s.OnSerac("SELECT sum(grams) FROM t"))
}

func rewrittenAndUnpublished(s *shop) {
	rewrittenTableLeavesInOneState(s, "ALTER PUBLICATION pub DROP TABLE t")
}

func rewrittenAndDropped(s *shop) {
	s.T.Skip("a known limit: a dropped table gets its last changes, and the drop leaves no trace of a rewrite")
	rewrittenTableLeavesInOneState(s, "DROP TABLE t")
}

func routineFindsARenamedObject(s *shop) {
	s.OnPublisher(`CREATE SEQUENCE tickets; CREATE TABLE t (id int PRIMARY KEY, counter regclass);
		INSERT INTO t VALUES (1, 'tickets'), (2, 'pg_class')`)
	s.Subscribe("verify_interval = '1s'", "commit_interval = '200ms'")
	s.Sync()
	s.OnPublisher("ALTER SEQUENCE tickets RENAME TO receipts")
	s.AwaitOnSerac("SELECT counter::text LIKE '%receipts' FROM t WHERE id = 1", "t")
	s.AwaitOnSerac(statusQuery("t", "rows_repaired"), "1")
}

// restoreOfFilesIsNoticed brings back the slot too, on the same timeline, and then writes past Serac's position.
func restoreOfFilesIsNoticed(s *shop) {
	s.copyOrders(2000, "commit_interval = '200ms'")
	restore := s.Postgres.BackUpFiles()
	s.OnPublisher("DELETE FROM orders WHERE id = 5")
	s.Sync()
	s.Serac.Kill()
	restore()
	s.OnPublisher("UPDATE orders SET amount = -1 WHERE id = 6")
	s.OnPublisher("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 1000000))")
	s.Serac.Start()
	// It may stop, or compare by itself.
	if err := <-s.startSync(); err != nil {
		s.RequireSyncFails("55000")
		s.OnSerac("SELECT serac.resync('sub')")
	}
	s.awaitSame("orders")
}
