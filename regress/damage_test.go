package regress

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
)

func (p *pair) files(pattern string) []string {
	p.t.Helper()
	paths, err := filepath.Glob(filepath.Join(p.serac.dir, pattern))
	require.NoError(p.t, err)
	require.NotEmpty(p.t, paths)
	return paths
}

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
			p := newPair(t, postgres, nil)
			p.onPublisher(thousandRows + "; CREATE TABLE u (id int PRIMARY KEY); ALTER PUBLICATION pub ADD TABLE u")
			p.subscribe()
			p.sync()
			p.onPublisher("DELETE FROM t WHERE id = 1")
			p.sync()
			p.serac.kill()
			for _, path := range p.files("warehouse/public/t-*/" + c.pattern) {
				require.NoError(t, c.damage(path))
			}
			p.serac.start()
			p.onPublisher("UPDATE t SET n = 1; INSERT INTO u VALUES (1)")
			require.Contains(t, p.requireSyncFails("58P01").Hint, "serac.resync")
			require.Equal(t, "t|stopped\nu|ready", p.onSerac("SELECT table_name, state FROM serac.tables ORDER BY 1"))
			require.Equal(t, "1", p.onSerac("TABLE u"))
			p.onSerac("SELECT serac.resync('sub', 't')")
			p.sync()
			p.onSerac("VACUUM")
			p.requireEqual("t", "u")
		})
	}
}

func TestAFlippedBitIsNoticed(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher("CREATE TABLE t AS SELECT random() AS x, (random() * 1e6)::bigint AS n FROM generate_series(1, 20000); CREATE PUBLICATION pub FOR TABLE t")
	p.subscribe()
	// The first is in a page of x, and the second in one of n.
	for percent, notice := range map[int]func(){
		30: func() { require.Equal(t, "f|", p.onSerac("SELECT matches, replica_rows FROM serac.verify('sub')")) },
		85: func() {
			p.onPublisher("INSERT INTO t VALUES (0, 0)")
			p.sync()
			p.requireRefusal("VACUUM t", "55000")
		},
	} {
		p.sync()
		for _, path := range p.files("warehouse/public/t-*/data/*.parquet") {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			content[len(content)*percent/100] ^= 1
			require.NoError(t, os.WriteFile(path, content, 0o600))
		}
		require.Contains(t, p.requireRefusal("SELECT sum(x), sum(n) FROM t", "XX001").Hint, "serac.resync")
		notice()
		require.Contains(t, p.requireSyncFails("58P01").Hint, "serac.resync")
		p.onSerac("SELECT serac.resync('sub')")
	}
	p.sync()
	p.requireEqual("t")
}

func TestAResyncThatFailsLeavesASalvagedTableStopped(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher(thousandRows)
	p.subscribe()
	p.sync()
	p.onPublisher("INSERT INTO t VALUES (0, 0)")
	p.sync()
	p.serac.kill()
	require.NoError(t, os.Remove(p.files("warehouse/public/t-*/metadata/00002-*.json")[0]))
	run(t, p.postgres.URL("postgres"), "ALTER DATABASE shop ALLOW_CONNECTIONS false")
	p.serac.start()
	p.requireRefusal("SELECT serac.resync('sub', 't')", "08006")
	run(t, p.postgres.URL("postgres"), "ALTER DATABASE shop ALLOW_CONNECTIONS true")
	eventually(t, p.serac.url(), "SELECT pid IS NOT NULL FROM pg_stat_subscription", "t")
	p.requireSyncFails("58P01")
	p.onSerac("SELECT serac.resync('sub', 't')")
	p.sync()
	p.requireEqual("t")
}

func TestDamagedStagingLosesNothing(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher(thousandRows)
	p.subscribe()
	const update = "UPDATE t SET n = n + 1 WHERE id % 3 = 0"
	for _, pattern := range []string{"db/*.sst", "db/MANIFEST", "inventory*"} {
		p.sync()
		p.onPublisher(update)
		p.sync()
		require.Zero(t, p.serac.Stop(syscall.SIGTERM))
		for _, path := range p.files("staging/badger/" + pattern) {
			require.NoError(t, garble(path))
		}
		p.serac.start()
	}
	require.NoError(t, os.RemoveAll(filepath.Join(p.serac.dir, "staging")))
	p.onPublisher(update)
	require.Contains(t, p.requireSyncFails("58P01").Hint, "Restart Serac")
	p.serac.kill()
	p.serac.start()
	p.sync()
	p.requireEqual("t")
	require.Zero(t, p.copiesAgain())
}

func TestTheStagingLimit(t *testing.T) {
	t.Parallel()
	p := newDatabase(t, testbed.StartPostgres(t, "logical_decoding_work_mem=4MB"))
	p.serac = startSerac(t, "--staging-limit", "16MB")
	p.onPublisher("CREATE TABLE t (words text); CREATE TABLE slow (words text); CREATE PUBLICATION pub FOR TABLE t, slow")
	insert := func(table string, megabytes int) {
		p.onPublisher(fmt.Sprintf("INSERT INTO %s SELECT repeat('x', 1024) FROM generate_series(1, %d)", table, megabytes<<10))
	}
	const counts = "SELECT (SELECT count(*) >> 10 FROM t), (SELECT count(*) >> 10 FROM slow)"

	// The changes that wait for a copy fill staging, and the stream waits with them.
	gate := p.startGate(`FROM ONLY "public"."slow"`)
	p.subscribe("commit_interval = '1h'")
	gate.awaitArrival(t)
	eventually(t, p.serac.url(), "SELECT state FROM serac.tables WHERE table_name = 't'", "ready")
	for range 15 {
		insert("slow", 2)
	}
	eventually(t, p.serac.url(), "SELECT staged_bytes > 15 << 20 FROM serac.subscriptions", "t")
	time.Sleep(3 * time.Second) // lets it take more, or give up
	require.Equal(t, "t", p.onSerac("SELECT staged_bytes < 20 << 20 FROM serac.subscriptions"))
	gate.open()
	for range 8 {
		insert("t", 6)
	}
	p.sync()
	require.Equal(t, "48|30", p.onSerac(counts))
	require.NotContains(t, p.serac.Log(), "staging")

	running := connect(t, p.publisher)
	outcome(t, running, "BEGIN; INSERT INTO t SELECT repeat('x', 1024) FROM generate_series(1, 30000)")
	require.Eventually(t, func() bool { return strings.Contains(p.serac.Log(), "staging") }, testbed.Patience, 100*time.Millisecond)
	outcome(t, running, "ROLLBACK")
	require.NotContains(t, p.serac.Log(), "cannot go on")

	insert("t", 20)
	require.Contains(t, p.requireSyncFails("53400").Hint, "--staging-limit")
	require.Equal(t, "stopped", p.onSerac("SELECT state FROM serac.subscriptions"))
	p.serac.kill()
	p.serac.flags = nil
	p.serac.start()
	p.sync()
	require.Equal(t, "68|30", p.onSerac(counts))
}
