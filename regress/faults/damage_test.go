package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

func garble(path string) error { return os.WriteFile(path, []byte("garbled"), 0o600) }

func TestATableThatLosesAFileStopsAlone(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	for name, c := range map[string]struct {
		pattern string
		damage  func(string) error
	}{
		"missing data":      {"data/*.parquet", os.Remove},
		"damaged data":      {"data/*.parquet", garble},
		"damaged deletes":   {"data/*-deletes.parquet", garble},
		"missing manifests": {"metadata/*.avro", os.Remove},
		"damaged metadata":  {"metadata/00002-*.json", garble},
	} {
		t.Run(name, func(t *testing.T) {
			p := harness.NewPair(t, postgres, nil)
			p.OnPublisher(fixture.ThousandRows + `; CREATE TABLE u (id int PRIMARY KEY);
				ALTER PUBLICATION pub ADD TABLE u`)
			p.Subscribe()
			p.Sync()
			p.OnPublisher("DELETE FROM t WHERE id = 1")
			p.Sync()
			p.Serac.Kill()
			for _, path := range p.Files("warehouse/public/t-*/" + c.pattern) {
				require.NoError(t, c.damage(path))
			}
			// With its row index, a batch would read no data file.
			require.NoError(t, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
			p.Serac.Start()
			p.OnPublisher("UPDATE t SET n = 1; INSERT INTO u VALUES (1)")
			require.Contains(t, p.RequireSyncFails("58P01").Hint, "serac.resync")
			require.Equal(t, "t|stopped\nu|ready", p.OnSerac("SELECT table_name, state FROM serac.tables ORDER BY 1"))
			require.Equal(t, "1", p.OnSerac("TABLE u"))
			p.OnSerac("SELECT serac.resync('sub', 't')")
			p.Sync()
			p.OnSerac("VACUUM")
			p.RequireEqual("t", "u")
		})
	}
}

func TestAFlippedBitIsNoticed(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t AS SELECT random() AS x, (random() * 1e6)::bigint AS n FROM generate_series(1, 20000);
		CREATE PUBLICATION pub FOR TABLE t`)
	p.Subscribe()
	// The first flipped bit is in a page of column x, and the second in one of column n.
	for percent, notice := range map[int]func(){
		30: func() { require.Equal(t, "f|", p.OnSerac("SELECT matches, replica_rows FROM serac.verify('sub')")) },
		85: func() {
			p.OnPublisher("INSERT INTO t VALUES (0, 0)")
			p.Sync()
			p.RequireRefusal("VACUUM t", "55000")
		},
	} {
		p.Sync()
		for _, path := range p.Files("warehouse/public/t-*/data/*.parquet") {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			content[len(content)*percent/100] ^= 1
			require.NoError(t, os.WriteFile(path, content, 0o600))
		}
		require.Contains(t, p.RequireRefusal("SELECT sum(x), sum(n) FROM t", "XX001").Hint, "serac.resync")
		notice()
		require.Contains(t, p.RequireSyncFails("58P01").Hint, "serac.resync")
		p.OnSerac("SELECT serac.resync('sub')")
	}
	p.Sync()
	p.RequireEqual("t")
}

func TestAResyncThatFailsLeavesASalvagedTableStopped(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe()
	p.Sync()
	p.OnPublisher("INSERT INTO t VALUES (0, 0)")
	p.Sync()
	p.Serac.Kill()
	require.NoError(t, os.Remove(p.Files("warehouse/public/t-*/metadata/00002-*.json")[0]))
	harness.Run(t, p.Postgres.URL("postgres"), "ALTER DATABASE shop ALLOW_CONNECTIONS false")
	p.Serac.Start()
	p.RequireRefusal("SELECT serac.resync('sub', 't')", "08006")
	harness.Run(t, p.Postgres.URL("postgres"), "ALTER DATABASE shop ALLOW_CONNECTIONS true")
	harness.Eventually(t, p.Serac.URL(), "SELECT pid IS NOT NULL FROM pg_stat_subscription", "t")
	p.RequireSyncFails("58P01")
	p.OnSerac("SELECT serac.resync('sub', 't')")
	p.Sync()
	p.RequireEqual("t")
}

func TestDamagedStagingLosesNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe()
	const update = "UPDATE t SET n = n + 1 WHERE id % 3 = 0"
	for _, pattern := range []string{"logs/MANIFEST", "indexes-*/[0-7]*", "indexes-*/[89a-f]*"} {
		p.Sync()
		p.OnPublisher(update)
		p.Sync()
		require.Zero(t, p.Serac.Stop(syscall.SIGTERM))
		for _, path := range p.Files("staging/badger/" + pattern) {
			require.NoError(t, garble(path))
		}
		p.Serac.Start()
	}
	require.NoError(t, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
	p.OnPublisher(update)
	require.Contains(t, p.RequireSyncFails("58P01").Hint, "Restart Serac")
	p.Serac.Kill()
	p.Serac.Start()
	p.Sync()
	p.RequireEqual("t")
	require.Zero(t, p.RecopyCount())
}

func TestTheStagingLimit(t *testing.T) {
	t.Parallel()
	p := harness.NewDatabase(t, testbed.StartPostgres(t, "logical_decoding_work_mem=4MB"))
	p.Serac = harness.StartSerac(t, "--staging-limit", "16MB")
	p.OnPublisher(`CREATE TABLE t (words text); CREATE TABLE slow (words text);
		CREATE PUBLICATION pub FOR TABLE t, slow`)
	insert := func(table string, megabytes int) {
		p.OnPublisher(fmt.Sprintf("INSERT INTO %s SELECT repeat('x', 1024) FROM generate_series(1, %d)",
			table, megabytes<<10))
	}
	const counts = "SELECT (SELECT count(*) >> 10 FROM t), (SELECT count(*) >> 10 FROM slow)"

	// The changes that wait for a copy are held in the warehouse, so the stream goes on past the limit.
	hold := gate.Start(p, `FROM ONLY "public"."slow"`)
	p.Subscribe("commit_interval = '1h'")
	hold.AwaitArrival(t)
	harness.Eventually(t, p.Serac.URL(), "SELECT state FROM serac.tables WHERE table_name = 't'", "ready")
	for range 15 {
		insert("slow", 2)
	}
	harness.Eventually(t, p.Publisher, "SELECT count(*) FROM pg_stat_replication WHERE write_lsn >= '"+
		p.WALPosition()+"'", "1")
	require.Equal(t, "copying", p.OnSerac("SELECT state FROM serac.tables WHERE table_name = 'slow'"))
	hold.Open()
	for range 8 {
		insert("t", 6)
	}
	p.Sync()
	require.Equal(t, "48|30", p.OnSerac(counts))
	require.NotContains(t, p.Serac.Log(), "staging")

	running := harness.Connect(t, p.Publisher)
	harness.Outcome(t, running, "BEGIN; INSERT INTO t SELECT repeat('x', 1024) FROM generate_series(1, 30000)")
	require.Eventually(t, func() bool {
		return strings.Contains(p.Serac.Log(), "staging")
	}, testbed.Patience, 100*time.Millisecond)
	harness.Outcome(t, running, "ROLLBACK")
	require.NotContains(t, p.Serac.Log(), "cannot go on")

	insert("t", 20)
	require.Contains(t, p.RequireSyncFails("53400").Hint, "--staging-limit")
	require.Equal(t, "stopped", p.OnSerac("SELECT state FROM serac.subscriptions"))
	p.Serac.Kill()
	p.Serac.Flags = nil
	p.Serac.Start()
	p.Sync()
	require.Equal(t, "68|30", p.OnSerac(counts))
}
