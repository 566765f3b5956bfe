package subscriptions

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

// chunkReaders lists the transactions that have locked a table for a chunk, and whose read a gate holds up.
func chunkReaders(p *harness.Pair, table string) string {
	return p.OnPublisher(`SELECT pid, xact_start FROM pg_stat_activity JOIN pg_locks USING (pid)
		WHERE state = 'idle in transaction' AND datname = current_database() AND relation = '` + table + `'::regclass
		ORDER BY pid`)
}

// The copy of one table is held up before its first read, while that table changes and the other goes on.
func TestATableThatChangesDuringItsCopy(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	for name, change := range map[string]string{
		"updated":   "UPDATE slow SET n = n + 1; DELETE FROM slow WHERE id < 10; INSERT INTO slow VALUES (0, 0)",
		"truncated": "TRUNCATE slow; INSERT INTO slow VALUES (0, 0)",
		"clustered": "CLUSTER slow USING slow_pkey; UPDATE slow SET n = 1 WHERE id = 1",
	} {
		t.Run(name, func(t *testing.T) {
			p := harness.NewPair(t, postgres, nil)
			p.OnPublisher(`CREATE TABLE slow (id int PRIMARY KEY, n int); CREATE TABLE quick (n int);
				INSERT INTO slow SELECT i, 0 FROM generate_series(1, 100) i; CREATE PUBLICATION pub FOR ALL TABLES`)
			hold := gate.Start(p, `FROM ONLY "public"."slow"`)
			p.Subscribe("enabled = false", "commit_interval = '100ms'")
			p.OnPublisher("UPDATE slow SET id = id + 100 WHERE id > 50") // in the stream and in the copy
			p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
			hold.AwaitArrival(t)
			p.OnPublisher(change + "; INSERT INTO quick VALUES (1)")
			harness.Eventually(t, p.Serac.URL(), "SELECT count(*) FROM quick", "1")
			hold.Open()
			p.Sync()
			p.RequireEqual("slow", "quick")
			require.Zero(t, p.RecopyCount())
		})
	}
}

func TestALargeTableInRangesAndALargeTransaction(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, n int, filler text) WITH (fillfactor = 50);
		INSERT INTO t SELECT i, 0, repeat('x', 1000) FROM generate_series(1, 40000) i;
		CREATE PUBLICATION pub FOR ALL TABLES`)
	p.Subscribe()
	p.Sync()
	// The transaction spans several slices, and later ones change rows that earlier ones wrote.
	p.OnPublisher("UPDATE t SET n = 1; UPDATE t SET id = -id WHERE id % 2 = 0; DELETE FROM t WHERE id % 3 = 0")
	p.Sync()
	p.RequireEqual("t")
}

func TestAnotherEnginesWriteStopsTheSubscription(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.Subscribe()
	p.Sync()
	testbed.Output(t,
		p.Python("-c", fixture.LoadTable+"table.transaction().set_properties(comment='harmless').commit_transaction()"))
	p.OnPublisher("INSERT INTO t VALUES (2)")
	p.Sync()
	p.RequireEqual("t")

	testbed.Output(t, p.Python("-c", fixture.LoadTable+"table.delete('id = 1')"))
	require.Contains(t, p.RequireSyncFails("55000").Message, "another program")
	testbed.Output(t, p.Python("-c", fixture.LoadTable+"table.update_schema().rename_column('id', 'other').commit()"))
	p.OnSerac("SELECT serac.resync('sub', 't')")
	p.Sync()
	p.RequireEqual("--more-columns", "t")
}

// Editing pg_class hides an insert from the stream, as a fault might.
func TestAMissingRowHasTheTableCompared(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.Subscribe()
	p.Sync()
	p.OnPublisher(`UPDATE pg_class SET relpersistence = 'u' WHERE relname = 't'; INSERT INTO t VALUES (2), (3);
		UPDATE pg_class SET relpersistence = 'p' WHERE relname = 't'`)
	p.OnPublisher("DELETE FROM t WHERE id = 2")
	p.Sync()
	p.RequireEqual("t")
	require.Equal(t, 1, p.DoubtCount())
	require.Equal(t, 1, p.CopyCount())
	require.Equal(t, "1", p.OnSerac("SELECT rows_repaired FROM serac.tables"))
}
