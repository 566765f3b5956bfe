package bench

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/measure"
)

var batches = flag.Int("batches", 10_000, "how many BenchmarkEndurance commits")

// writtenFiles adds up the sizes of all files that a warehouse has ever had.
type writtenFiles struct {
	seen map[string]bool
	// bytes has the sum for each file extension.
	bytes map[string]int64
}

func (l *writtenFiles) update(p *harness.Pair) {
	for _, path := range p.Files("warehouse/public/*/*/*") {
		if l.seen[path] || strings.HasSuffix(path, ".tmp") {
			continue
		}
		if status, err := os.Stat(path); err == nil {
			l.seen[path] = true
			l.bytes[filepath.Ext(path)] += status.Size()
		}
	}
}

// BenchmarkEndurance compares the medians of the 500 batches around the 1,000th with those of the last 500.
// Each batch has 20 updates, 5 deletes and 5 inserts in a table of 100,000 rows.
func BenchmarkEndurance(b *testing.B) {
	const rows, window, early, mostGrowth, samplePeriod = 100_000, 500, 1000, 1.5, 7
	p := harness.NewPair(b, testbed.StartPostgres(b), nil)
	p.OnPublisher(fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, n int, words text);
		INSERT INTO t SELECT i, 0, md5(i::text) || md5((-i)::text) FROM generate_series(0, %d) i;
		CREATE PUBLICATION pub FOR TABLE t`, rows-1))
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	publisher := harness.Connect(b, p.Publisher)
	client := harness.Connect(b, p.Serac.URL())
	random := rand.New(rand.NewPCG(1, 1))
	timed := func(sql string) float64 {
		began := time.Now()
		_, err := client.Exec(b.Context(), sql)
		require.NoError(b, err)
		return float64(time.Since(began).Microseconds()) / 1000
	}
	written := writtenFiles{map[string]bool{}, map[string]int64{}}
	written.update(p)
	clear(written.bytes)
	first := map[string][]float64{}
	last := map[string][]float64{}
	ids := make([]int, rows)
	for i := range ids {
		ids[i] = i
	}
	var changedBytes, largestMetadata int64
	for batch := 1; batch <= *batches; batch++ {
		var updated, deleted, inserted []int
		for range 5 {
			place := random.IntN(rows/5)*5 + len(deleted)
			deleted = append(deleted, ids[place])
			ids[place] = rows + 5*batch + len(inserted)
			inserted = append(inserted, ids[place])
		}
		for range 20 {
			updated = append(updated, ids[random.IntN(rows)])
		}
		var changed int64
		require.NoError(b, publisher.QueryRow(b.Context(), `WITH d AS (DELETE FROM t
			WHERE id = ANY ($1) RETURNING 4 AS bytes),
			i AS (INSERT INTO t SELECT i, 0, md5(i::text) || md5((-i)::text)
				FROM unnest($2::int[]) i RETURNING 8 + length(words)),
			u AS (UPDATE t SET n = n + 1 WHERE id = ANY ($3) RETURNING 8 + length(words))
			SELECT sum(bytes) FROM (TABLE d UNION ALL TABLE i
				UNION ALL TABLE u) c`, deleted, inserted, updated).Scan(&changed))
		changedBytes += changed
		sample := map[string]float64{"commit-ms": timed("SELECT serac.sync('sub')")}
		// Old metadata files last for 100 commits.
		if batch%50 == 0 || batch == *batches {
			written.update(p)
		}
		into := first
		if batch > *batches-window {
			into = last
		} else if batch <= early-window/2 || batch > early+window/2 {
			continue
		}
		if batch%samplePeriod == 0 {
			files, location, _ := strings.Cut(p.OnSerac(`SELECT data_files + delete_files, metadata_location
				FROM serac.tables`), "|")
			metadata, err := os.Stat(strings.TrimPrefix(location, "file://"))
			require.NoError(b, err)
			sample["files"] = measure.ParseNumber(b, files)
			sample["scan-ms"] = timed("SELECT sum(n), max(words) FROM t")
			sample["memory-MiB"] = measure.ResidentMiB(p.Serac)
			sample["metadata-kB"] = float64(metadata.Size()) / 1000
			largestMetadata = max(largestMetadata, metadata.Size())
		}
		for name, value := range sample {
			into[name] = append(into[name], value)
		}
	}
	p.RequireEqual("t")
	for _, name := range slices.Sorted(maps.Keys(first)) {
		before := measure.Median(first[name])
		after := measure.Median(last[name])
		b.Logf("%s: %.1f, then %.1f", name, before, after)
		if after > mostGrowth*before {
			b.Errorf("%s grew %.2f times", name, after/before)
		}
	}
	b.Logf("largest metadata file: %d bytes; changed: %d bytes; written: %v",
		largestMetadata, changedBytes, written.bytes)
	require.Less(b, largestMetadata, int64(1_000_000))
	b.ReportMetric(float64(written.bytes[".parquet"])/float64(changedBytes), "parquet-B/B")
	b.ReportMetric(float64(written.bytes[".avro"]+written.bytes[".json"])/float64(changedBytes), "metadata-B/B")
}
