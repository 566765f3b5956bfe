package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/measure"
)

// Ten times a second, a commit on the source is timed until a live read has returned it, together with the sums of two
// busy tables.
func BenchmarkGrowthOfLiveLag(b *testing.B) {
	const seconds = 95
	p := benchPair(b, fixture.AllTables)
	pgbench := func(args ...string) *exec.Cmd {
		return exec.CommandContext(b.Context(), testbed.Program(b, "postgres", "pgbench"), append(args, p.Publisher)...)
	}
	testbed.Output(b, pgbench("-iq", "-s10"))
	p.OnPublisher("CREATE TABLE probes (n int PRIMARY KEY); INSERT INTO probes VALUES (-1)")
	p.Subscribe()
	p.Sync()
	load := pgbench("-n", "-c4", "-R1000", fmt.Sprint("-T", seconds+20))
	require.NoError(b, load.Start())
	b.Cleanup(func() { _ = load.Wait() }) // the benchmark's end kills it
	harness.Eventually(b, p.Publisher, "SELECT count(*) > 0 FROM pgbench_history", "t")
	p.Sync()

	sent := make(chan time.Time, 10*seconds)
	writer := harness.Connect(b, p.Publisher)
	go func() {
		defer close(sent)
		for n := range cap(sent) {
			time.Sleep(100 * time.Millisecond)
			began := time.Now()
			if _, err := writer.Exec(b.Context(), "INSERT INTO probes VALUES ($1)", n); err != nil {
				return
			}
			sent <- began
		}
	}()
	reader := harness.Connect(b, p.Serac.URL())
	began := time.Now()
	before := measure.CPUSeconds(b, p.Serac.PID())
	require.NoError(b, reader.PgConn().Exec(b.Context(), fixture.LiveReads).Close())
	var lags []float64
	for ; len(lags) < cap(sent); time.Sleep(100 * time.Millisecond) {
		var newest int
		var balanced bool
		require.NoError(b, reader.QueryRow(b.Context(),
			"SELECT max(n), (SELECT sum(abalance) FROM pgbench_accounts) = (SELECT sum(delta) "+
				"FROM pgbench_history) FROM probes").Scan(&newest, &balanced))
		require.True(b, balanced)
		require.Less(b, time.Since(began).Seconds(), 2.0*seconds)
		for seen := time.Now(); len(lags) <= newest; {
			lags = append(lags, seen.Sub(<-sent).Seconds())
		}
	}
	slices.Sort(lags)
	b.Logf("median: %.3f s; longest: %.3f s; %.0f%% of a core; %s batches", measure.Median(lags), lags[len(lags)-1],
		(measure.CPUSeconds(b, p.Serac.PID())-before)/time.Since(began).Seconds()*100, p.OnSerac(`SELECT count(*)
			FROM serac.snapshots WHERE table_name = 'probes'`))
	measure.AtMost(b, 1, lags[len(lags)*99/100], "p99 of the lag in seconds")
	measure.AtMost(b, measure.MaxMiB, measure.PeakMiB(p.Serac), "peak MiB")
}

// Two subscriptions take turns at the same rows and the same WAL.
func BenchmarkGrowthWithAChangeLog(b *testing.B) {
	const rows, changes, rounds = 2_000_000, 500_000, 4
	p := benchPair(b, itemsTable+insertItems(1, rows))
	// The publisher's vacuum would slow whichever subscription goes first.
	p.OnPublisher("ALTER TABLE t SET (autovacuum_enabled = false)")
	measure.Seconds(b, p.Publisher, "VACUUM t")
	type cost struct{ seconds, processor float64 }
	costs := map[string]map[string]*cost{}
	catchUp := func(work, name, start string) {
		if costs[work] == nil {
			costs[work] = map[string]*cost{"plain": {}, "logged": {}}
		}
		c := costs[work][name]
		before := measure.CPUSeconds(b, p.Serac.PID())
		c.seconds += measure.Seconds(b, p.Serac.URL(), start) +
			measure.Seconds(b, p.Serac.URL(), "SELECT serac.sync('"+name+"')")
		p.OnSerac("ALTER SUBSCRIPTION " + name + " DISABLE")
		c.processor += measure.CPUSeconds(b, p.Serac.PID()) - before
	}
	names := []string{"plain", "logged"}
	for _, name := range names {
		catchUp("copy", name, fmt.Sprintf(`CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION pub
			WITH (create_tables_using = 'iceberg', target_schema = '%[1]s', binary, commit_interval = '1h',
				change_log = %[3]t)`, name, p.Connection, name == "logged"))
	}
	for round := range 2 * rounds {
		work := []string{"inserts", "updates"}[round/rounds]
		for i := range 10 {
			change := insertItems(rows+1+(10*round+i)*changes/10, changes/10)
			if work == "updates" {
				change = fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id %% %d = %d",
					(rows+rounds*changes)/(changes/10), i)
			}
			measure.Seconds(b, p.Publisher, change)
		}
		measure.Seconds(b, p.Publisher, "CHECKPOINT")
		for _, name := range names {
			catchUp(work, name, "ALTER SUBSCRIPTION "+name+" ENABLE")
		}
		slices.Reverse(names)
	}
	for _, work := range []string{"copy", "inserts", "updates"} {
		plain := costs[work]["plain"]
		logged := costs[work]["logged"]
		b.Logf("%s: %.2f s, and %.2f s with the log; of Serac's processor time %.2f s and %.2f s",
			work, plain.seconds, logged.seconds, plain.processor, logged.processor)
		if work != "copy" {
			measure.AtMost(b, 1.0/3, 1-plain.seconds/logged.seconds, "share of the speed that "+work+" lose")
		}
	}
	measure.AtMost(b, measure.MaxMiB, measure.PeakMiB(p.Serac), "peak MiB")
	require.Equal(b, fmt.Sprint(rows+2*rounds*changes), p.OnSerac("SELECT count(*) FROM logged.t__changes"))
}
