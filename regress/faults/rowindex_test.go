package faults

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// countParquetReads returns a warehouse on a proxy, and how often a Parquet file of table t has been read there.
func countParquetReads(t *testing.T, s3 *testbed.S3) (warehouse string, reads *atomic.Int64) {
	target, err := url.Parse(s3.Endpoint)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	reads = new(atomic.Int64)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		path := request.URL.Path
		if request.Method == http.MethodGet && strings.Contains(path, "/t-") && strings.HasSuffix(path, ".parquet") {
			reads.Add(1)
		}
		forward.ServeHTTP(w, request)
	}))
	t.Cleanup(proxy.Close)
	return strings.Replace(s3.Warehouse(t.Name()), s3.Endpoint, proxy.URL, 1), reads
}

func TestTheFirstBatchAfterAKillReadsNoFileOfTheTable(t *testing.T) {
	t.Parallel()
	p := harness.NewDatabase(t, testbed.StartPostgres(t))
	p.S3 = testbed.StartS3(t)
	warehouse, reads := countParquetReads(t, p.S3)
	p.Serac = harness.StartSerac(t, "--warehouse", warehouse)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE filler (words text);
		INSERT INTO t SELECT i, 0 FROM generate_series(1, 30000) i;
		CREATE PUBLICATION pub FOR TABLE t, filler`)
	p.Subscribe("commit_interval = '1h'", "verify_interval = 'off'")
	p.Sync()
	readsForAnUpdate := func() int64 {
		p.OnPublisher("UPDATE t SET n = n + 1 WHERE id % 1000 = 0")
		p.Sync()
		return reads.Swap(0)
	}
	require.Positive(t, readsForAnUpdate(), "the first update builds the index")

	p.Serac.Kill()
	p.Serac.Start()
	require.Zero(t, readsForAnUpdate(), "after a kill between batches")

	// This is more than a slice, so the update reaches the index without a commit.
	const indexFiles = "staging/badger/indexes-*/*"
	committed := p.Files(indexFiles)
	p.OnPublisher(`UPDATE t SET id = -id WHERE id % 500 = 0;
		INSERT INTO filler SELECT repeat('x', 1500) FROM generate_series(1, 30000)`)
	require.Eventually(t, func() bool {
		return !slices.Equal(committed, p.Files(indexFiles))
	}, testbed.Patience, 10*time.Millisecond)
	p.Serac.Kill()
	require.Subset(t, p.Files(indexFiles), committed, "the batch has not been committed")
	p.Serac.Start()
	require.Zero(t, readsForAnUpdate(), "after a kill in the middle of a batch")

	p.OnSerac("VACUUM FULL t")
	p.Serac.Kill()
	reads.Store(0)
	p.Serac.Start()
	require.Zero(t, readsForAnUpdate(), "after a kill that follows a compaction")

	p.Serac.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
	p.Serac.Start()
	require.Positive(t, readsForAnUpdate(), "without staging")
	p.RequireSameAnswer("SELECT count(*), sum(id), sum(n) FROM t")
}
