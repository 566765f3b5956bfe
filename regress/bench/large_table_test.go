package bench

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
	"serac/regress/harness/measure"
)

var largeRows = flag.Int("rows", 50_000_000, "how many rows BenchmarkLargeTable has")

// BenchmarkLargeTable uses no option that older servers lack, so SERAC_BIN can give their figures to compare with.
func BenchmarkLargeTable(b *testing.B) {
	const restarts, mostRestartSeconds = 5, 2
	rows := *largeRows
	// The key's index is made last, and the table is frozen, so that no reader pays for hint bits.
	p := benchPair(b, strings.Replace(itemsTable, " PRIMARY KEY", "", 1)+insertItems(1, rows))
	measure.Seconds(b, p.Publisher, "ALTER TABLE t ADD PRIMARY KEY (id)")
	measure.Seconds(b, p.Publisher, "VACUUM (FREEZE, ANALYZE) t")
	measure.Seconds(b, p.Publisher, "CHECKPOINT")

	var copySeconds, verifySeconds float64
	copyCPU := publisherSeconds(p, func() { copySeconds = measure.TimeCopy(p) })
	b.Logf("copy: %.1f s, %.0f rows a second, and %.1f s of the source's processor",
		copySeconds, float64(rows)/copySeconds, copyCPU)
	measure.AtMost(b, measure.MaxMiB, measure.PeakMiB(p.Serac), "peak MiB of the copy")

	conn := harness.Connect(b, p.Serac.URL())
	verifyCPU := publisherSeconds(p, func() {
		began := time.Now()
		var matches bool
		require.NoError(b, conn.QueryRow(b.Context(), "SELECT matches FROM serac.verify('sub')").Scan(&matches))
		require.True(b, matches)
		verifySeconds = time.Since(began).Seconds()
	})
	b.Logf("verification: %.1f s, and %.1f s of the source's processor, which is %.2f times the copy's",
		verifySeconds, verifyCPU, verifyCPU/copyCPU)

	update := fmt.Sprintf(`UPDATE t SET n = n + 1 WHERE id = ANY (ARRAY(SELECT 1 + (random() * %d)::bigint
		FROM generate_series(1, 100)))`, rows-1)
	b.Logf("first update, with the index to build: %.1f s", measure.TimeBatches(p, 1, update))
	measure.AtMost(b, measure.MaxMiB, measure.PeakMiB(p.Serac), "peak MiB with the verification and the index")

	var slowest, peak float64
	for range restarts {
		p.Serac.Kill()
		p.OnPublisher(update)
		began := time.Now()
		p.Serac.Start()
		measure.TimeSync(p)
		slowest = max(slowest, time.Since(began).Seconds())
		peak = max(peak, measure.PeakMiB(p.Serac))
	}
	measure.AtMost(b, mostRestartSeconds, slowest, "seconds from a start after kill -9 to the first update, at most")
	measure.AtMost(b, measure.MaxMiB, peak, "peak MiB after a restart")
	p.RequireSameAnswer("SELECT count(*), sum(n) FROM t")
}

// publisherSeconds returns the processor time that the publisher's processes spend during some work.
func publisherSeconds(p *harness.Pair, work func()) float64 {
	before := measure.FamilyCPUSeconds(p.T, p.Postgres.PID())
	work()
	return measure.FamilyCPUSeconds(p.T, p.Postgres.PID()) - before
}
