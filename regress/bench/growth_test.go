package bench

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/measure"
)

const itemsTable = `CREATE TABLE t (id bigint PRIMARY KEY, n int, price numeric(12, 2), made timestamptz, words text);
	CREATE PUBLICATION pub FOR TABLE t;`

func insertItems(from, count int) string {
	return fmt.Sprintf(`INSERT INTO t SELECT i, 0, i %% 99991 / 100.0, '2026-01-01'::timestamptz + i * interval '1 s',
		'user' || i %% 50000 FROM generate_series(%d, %d) i`, from, from+count-1)
}

// benchPair has a publisher with room for its work, and a subscription that has yet to be made.
func benchPair(b *testing.B, schema string) *harness.Pair {
	p := harness.NewPair(b, testbed.StartPostgres(b, "shared_buffers=2GB", "max_wal_size=16GB",
		"max_slot_wal_keep_size=-1", "autovacuum=off", "max_locks_per_transaction=256"), nil)
	measure.Seconds(b, p.Publisher, schema)
	return p
}

func BenchmarkGrowthOfATable(b *testing.B) {
	var copies, updates []float64
	for _, rows := range []int{2_000_000, 20_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			p := benchPair(b, itemsTable+insertItems(1, rows))
			measure.Seconds(b, p.Publisher, "VACUUM t")
			copies = append(copies, measure.TimeCopy(p)/float64(rows)*1e6)
			change := fmt.Sprintf(`UPDATE t SET n = n + 1 WHERE id = ANY (ARRAY(SELECT 1 + (random() * %d)::bigint
				FROM generate_series(1, 50000)))`, rows-1)
			first := measure.TimeBatches(p, 1, change)
			updates = append(updates, measure.TimeBatches(p, 5, change))
			b.Logf("copy: %.2f µs a row; 50,000 updates: %.3f s, and %.3f s with the index to build",
				copies[len(copies)-1], updates[len(updates)-1], first)
			measure.AtMost(b, measure.MaxMiB, measure.PeakMiB(p.Serac), "peak MiB")
			p.RequireSameAnswer("SELECT count(*), sum(n) FROM t")
			if len(copies) == 2 {
				measure.AtMost(b, 1.5, copies[1]/copies[0], "growth of the copy")
				measure.AtMost(b, 1.5, updates[1]/updates[0], "growth of the updates")
			}
		})
	}
}

func BenchmarkGrowthOfATransaction(b *testing.B) {
	const few, many = 1_000_000, 10_000_000
	for _, streaming := range []string{"on", "off"} {
		b.Run("streaming="+streaming, func(b *testing.B) {
			p := benchPair(b, strings.Replace(itemsTable, " PRIMARY KEY", "", 1))
			measure.TimeCopy(p, "streaming = "+streaming)
			short := measure.TimeBacklog(p, insertItems(1, few))
			long := measure.TimeBacklog(p, insertItems(few+1, many))
			b.Logf("1M rows: %.1f s; 10M rows: %.1f s", short, long)
			measure.AtMost(b, 1.5, long/many/(short/few), "growth of the time for a row")
			measure.AtMost(b, measure.MaxMiB, measure.PeakMiB(p.Serac), "peak MiB")
			p.RequireSameAnswer("SELECT count(*), sum(id) FROM t")
		})
	}
}

// A batch with nothing to write still reads the fingerprints of all tables, so its time is given apart.
func BenchmarkGrowthInTables(b *testing.B) {
	var commits []float64
	for _, tables := range []int{10, 1000} {
		b.Run(fmt.Sprint(tables), func(b *testing.B) {
			p := benchPair(b, fixture.OnTables(tables, fixture.SmallTable)+fixture.AllTables)
			measure.TimeCopy(p)
			measure.TimeBatches(p, 1, fixture.OnTables(10, fixture.SmallChange))
			var empties, wholes []float64
			for range 31 {
				empties = append(empties, measure.TimeBatches(p, 1, "SELECT pg_current_xact_id()"))
				wholes = append(wholes, measure.TimeBatches(p, 1, fixture.OnTables(10, fixture.SmallChange)))
			}
			empty := measure.Median(empties)
			whole := measure.Median(wholes)
			commits = append(commits, whole-empty)
			b.Logf("a batch of no table: %.3f s; of 10: %.3f s; of all: %.3f s",
				empty, whole, measure.TimeBatches(p, 3, fixture.OnTables(tables, fixture.SmallChange)))
			measure.AtMost(b, measure.MaxMiB, measure.PeakMiB(p.Serac), "peak MiB")
			p.RequireSameAnswer("SELECT sum(n) FROM t9")
			if len(commits) == 2 {
				measure.AtMost(b, 2, commits[1]/commits[0], "growth of the commit")
			}
		})
	}
}

// noise is text of some megabytes that does not compress to nothing.
func noise(megabytes float64) string {
	return fmt.Sprintf("(SELECT string_agg(md5(i::text), '') FROM generate_series(1, %d) i)", int(megabytes*(1<<20)/32))
}

const documentsTable = `CREATE TABLE t (id int PRIMARY KEY, n int, document text);
	ALTER TABLE t ALTER document SET STORAGE EXTERNAL; CREATE PUBLICATION pub FOR TABLE t;`

func BenchmarkGrowthOfValues(b *testing.B) {
	for _, c := range []struct{ rows, megabytes int }{{200, 1}, {1000, 1}, {1, 200}, {5, 200}} {
		b.Run(fmt.Sprintf("%dx%dMB", c.rows, c.megabytes), func(b *testing.B) {
			p := benchPair(b, documentsTable)
			measure.TimeCopy(p)
			measure.TimeBacklog(p, fmt.Sprintf("INSERT INTO t SELECT id, 0, id || %s FROM generate_series(1, %d) id",
				noise(float64(c.megabytes)), c.rows))
			measure.AtMost(b, float64(measure.MaxMiB+12*c.megabytes), measure.PeakMiB(p.Serac), "peak MiB")
			p.RequireSameAnswer("SELECT count(*) FROM t")
		})
	}
}

func BenchmarkGrowthWithUnchangedValues(b *testing.B) {
	p := benchPair(b, documentsTable+fmt.Sprintf(`INSERT INTO t SELECT id, 0,
		(SELECT string_agg(md5((id * 1000 + i)::text), '') FROM generate_series(1, 256) i)
			FROM generate_series(1, %d) id`, 50_000))
	measure.TimeCopy(p)
	const some = " WHERE id = ANY (ARRAY(SELECT (random() * 50000)::int FROM generate_series(1, 5000)))"
	measure.TimeBatches(p, 1, "UPDATE t SET n = n + 1 WHERE id = 1")
	unchanged := measure.TimeBatches(p, 3, "UPDATE t SET n = n + 1"+some)
	whole := measure.TimeBatches(p, 3, "UPDATE t SET document = reverse(document)"+some)
	b.Logf("5,000 of 50,000 rows of 8 kB: %.2f s if the value is unchanged, and %.2f s if it is sent", unchanged, whole)
	measure.AtMost(b, 2, unchanged/whole, "ratio")
	p.RequireSameAnswer("SELECT sum(n), sum(length(document)), max(document) FROM t")
}

// The lag is the age of pgbench's newest transaction that a query on Serac shows, ten times a second.
func BenchmarkGrowthOfLag(b *testing.B) {
	for _, c := range []struct {
		interval      string
		seconds, most float64
	}{{"30s", 95, 35}, {"1s", 30, 2}} {
		b.Run(c.interval, func(b *testing.B) {
			p := benchPair(b, fixture.AllTables)
			pgbench := func(args ...string) *exec.Cmd {
				return exec.CommandContext(b.Context(), testbed.Program(b, "postgres", "pgbench"),
					append(args, p.Publisher)...)
			}
			testbed.Output(b, pgbench("-iq", "-s10"))
			p.Subscribe(fmt.Sprintf("commit_interval = '%s'", c.interval))
			load := pgbench("-n", "-c4", "-R1000", fmt.Sprint("-T", c.seconds+10))
			require.NoError(b, load.Start())
			b.Cleanup(func() { _ = load.Wait() }) // the benchmark's end kills it
			harness.Eventually(b, p.Publisher, "SELECT count(*) > 0 FROM pgbench_history", "t")
			p.Sync()
			var lags []float64
			for client, began := harness.Connect(b, p.Serac.URL()),
				time.Now(); time.Since(began).Seconds() < c.seconds; time.Sleep(100 * time.Millisecond) {
				var newest time.Time
				require.NoError(b, client.QueryRow(b.Context(), "SELECT max(mtime) FROM pgbench_history").Scan(&newest))
				lags = append(lags, time.Since(newest).Seconds())
			}
			slices.Sort(lags)
			measure.AtMost(b, c.most, lags[len(lags)*99/100], "p99 of the lag in seconds")
		})
	}
}

func BenchmarkGrowthWhileIdle(b *testing.B) {
	const seconds = 65
	p := benchPair(b, fixture.OnTables(10, fixture.SmallTable)+fixture.AllTables)
	p.Subscribe()
	p.Sync()
	began := time.Now()
	before := measure.CPUSeconds(b, p.Serac.PID())
	time.Sleep(seconds * time.Second)
	measure.AtMost(b, 1, (measure.CPUSeconds(b, p.Serac.PID())-before)/seconds*100, "percent of a core")
	require.NoError(b, filepath.WalkDir(filepath.Join(p.Serac.Dir, "warehouse", "public"),
		func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			status, err := entry.Info()
			require.True(b, err != nil || status.ModTime().Before(began), path)
			return err
		}))
}

func BenchmarkGrowthOfDeletes(b *testing.B) {
	p := benchPair(b, itemsTable+insertItems(1, 5_000_000))
	measure.TimeCopy(p)
	measure.TimeBatches(p, 5, "UPDATE t SET n = n + 1 WHERE random() < 0.021")
	scan := func() float64 {
		var times []float64
		for range 11 {
			times = append(times, measure.Seconds(b, p.Serac.URL(), `SELECT sum(n), sum(price), max(made),
				max(words) FROM t`))
		}
		return measure.Median(times)
	}
	replaced := scan()
	measure.Seconds(b, p.Serac.URL(), "VACUUM FULL t")
	compacted := scan()
	b.Logf("a scan: %.3f s, and %.3f s after VACUUM FULL", replaced, compacted)
	measure.AtMost(b, 1.5, replaced/compacted, "ratio")
}

// The publisher's time is that of Serac's connections, which count once they have ended.
func BenchmarkGrowthInCost(b *testing.B) {
	const rows = 2_000_000
	p := benchPair(b, itemsTable+insertItems(1, rows))
	report := func(work string, changes float64, catchUp func()) {
		settle := func() (float64, float64) {
			harness.Eventually(b, p.Publisher, "SELECT count(*) FROM pg_stat_activity WHERE datname = 'shop'", "1")
			return measure.CPUSeconds(b, p.Serac.PID()), measure.CPUSeconds(b, p.Postgres.PID())
		}
		own, publisher := settle()
		catchUp()
		p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
		ownAfter, publisherAfter := settle()
		b.Logf("%s: %.0f rows per second of Serac's processor time, and %.0f of the publisher's",
			work, changes/(ownAfter-own), changes/(publisherAfter-publisher))
	}
	drain := func() {
		p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
		measure.TimeSync(p)
	}
	measure.Seconds(b, p.Publisher, "VACUUM t")
	report("copy", rows, func() { measure.TimeCopy(p) })
	for i := range 10 {
		measure.Seconds(b, p.Publisher, insertItems(rows+1+i*rows/20, rows/20))
	}
	report("inserts", rows/2, drain)
	for i := range 10 {
		measure.Seconds(b, p.Publisher, fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id %% 60 = %d", i))
	}
	report("updates", rows/4, drain)
	p.RequireSameAnswer("SELECT count(*), sum(n) FROM t")
}
