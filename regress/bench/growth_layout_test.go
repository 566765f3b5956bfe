package bench

import (
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
	"serac/regress/harness/measure"
)

// watchOpenFiles samples the server's descriptors. Its result returns the most since it was last called.
func watchOpenFiles(s *harness.Serac) (most func() float64) {
	reports := make(chan int)
	ctx := s.T.Context()
	folder := fmt.Sprintf("/proc/%d/fd", s.PID())
	go func() {
		for peak := 0; ctx.Err() == nil; {
			open, _ := os.ReadDir(folder) // the process may have ended
			peak = max(peak, len(open))
			select {
			case reports <- peak:
				peak = 0
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return float64(<-reports) }
}

func partedItems(layout string) string {
	return "CREATE TABLE t (id bigint, n int, price numeric(12, 2), made timestamptz, " +
		"words text) USING iceberg WITH (" + layout + ")"
}

// Consecutive rows fall into different buckets, so no partition is complete before the last rows have come.
func BenchmarkGrowthInPartitions(b *testing.B) {
	const rows, partitions, mostOpenFiles = 2_000_000, 10_000, 256
	p := benchPair(b, itemsTable+insertItems(1, rows))
	measure.Seconds(b, p.Publisher, "VACUUM t")
	p.OnSerac(partedItems(fmt.Sprintf("partition_by = 'bucket(%d, id)', sort_by = 'price'", partitions)))
	openFiles := watchOpenFiles(p.Serac)
	report := func(work string, seconds float64) {
		b.Helper()
		measure.AtMost(b, mostOpenFiles, openFiles(),
			fmt.Sprintf("%s: %.1f s, %.0f MiB so far; open files", work, seconds, measure.PeakMiB(p.Serac)))
	}
	report("copy", measure.TimeCopy(p))
	require.Equal(b, fmt.Sprintf("%d|%[1]d", partitions), p.OnSerac(`SELECT count(*), max(data_files) * count(*)
		FROM serac.partitions`))
	report("1M inserts and 500,000 updates",
		measure.TimeBacklog(p, insertItems(rows+1, rows/2)+"; UPDATE t SET n = n + 1 WHERE id % 6 = 0"))
	report("one update", measure.TimeBatches(p, 5, "UPDATE t SET n = n + 1 WHERE id = 7"))
	report("VACUUM FULL", measure.Seconds(b, p.Serac.URL(), "VACUUM FULL t"))
	measure.AtMost(b, measure.MaxMiB, measure.PeakMiB(p.Serac), "peak MiB")
	report("a query of one row", measure.Seconds(b, p.Serac.URL(), "SELECT * FROM t WHERE id = 7"))
	report("a query of all", measure.Seconds(b, p.Serac.URL(), "SELECT sum(n) FROM t"))
	p.RequireSameAnswer("SELECT count(*), sum(n), sum(price) FROM t")
}

// The rows arrive in no order of time, so the bounds of unpartitioned files would skip nothing.
func BenchmarkGrowthOfAYear(b *testing.B) {
	const day = `SELECT count(*), sum(n), sum(price), max(words) FROM t WHERE made >= '2026-07-01Z'
		AND made < '2026-07-02Z'`
	p := benchPair(b, itemsTable+`INSERT INTO t SELECT i, 0, i % 99991 / 100.0,
		'2026-01-01Z'::timestamptz + i::bigint * 7919 % 31536000 * interval '1 s', 'user' || i % 50000
		FROM generate_series(1, 3650000) i`)
	p.OnSerac(partedItems("partition_by = 'day(made)'"))
	measure.TimeCopy(p)
	measure.TimeBatches(p, 1,
		"UPDATE t SET n = n + 1, made = made - interval '1 day' WHERE id % 100 = 0 AND made >= '2026-01-02Z'")
	p.RequireSameAnswer(day)
	planned := regexp.MustCompile(`Scan of .* (\d+) of (\d+) bytes`).FindStringSubmatch(p.OnSerac("EXPLAIN " + day))
	b.Log(planned[0])
	measure.AtMost(b, 1, 100*measure.ParseNumber(b, planned[1])/measure.ParseNumber(b, planned[2]),
		"percent of the bytes, by EXPLAIN")

	// The kernel counts all that a new process reads for the query, the manifests too.
	p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
	p.Serac.Kill()
	p.Serac.Start()
	readBytes := func() float64 {
		return measure.ParseNumber(b,
			regexp.MustCompile(`rchar: (\d+)`).FindStringSubmatch(measure.ProcFile(b, p.Serac.PID(), "io"))[1])
	}
	p.OnSerac("SELECT 1")
	before := readBytes()
	seconds := measure.Seconds(b, p.Serac.URL(), day)
	measure.AtMost(b, 1, 100*(readBytes()-before)/measure.ParseNumber(b, planned[2]),
		"percent of the bytes, by the kernel")
	b.Logf("the day: %.3f s; the year: %.3f s", seconds, measure.Seconds(b, p.Serac.URL(), `SELECT count(*), sum(n),
		sum(price), max(words) FROM t`))
}
