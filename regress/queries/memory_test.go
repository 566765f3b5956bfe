package queries

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"serac/regress/harness"
)

func TestQueriesWaitForMemory(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t, "--query-memory", "64MB")
	harness.Run(t, s.URL(), `CREATE TABLE t USING iceberg AS SELECT n, md5(n::text) AS word
		FROM generate_series(1, 150000) n`)
	for range 4 {
		harness.Outcome(t, harness.Connect(t, s.URL()), "BEGIN; DECLARE idle CURSOR FOR TABLE t; FETCH idle")
	}
	var clients errgroup.Group
	for range 30 {
		conn := harness.Connect(t, s.URL())
		clients.Go(func() error {
			_, err := conn.Exec(t.Context(), "SELECT max(a.n + b.n) FROM t a JOIN t b USING (word)")
			return err
		})
	}
	require.NoError(t, clients.Wait())
}

func TestTemporaryFilesKeepWithinTheStagingLimit(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t, "--query-memory", "64MB", "--staging-limit", "16MB")
	const noise = "SELECT md5(n::text) || md5((-n)::text) FROM generate_series(1, 100000000) n"
	for _, statement := range []string{noise + " ORDER BY 1", "CREATE TABLE heap AS " + noise} {
		_, err := harness.Try(s.URL(), statement)
		require.Contains(t, harness.RequireCode(t, err, "53400").Hint, "--staging-limit")
	}
	require.Equal(t, "1", harness.Run(t, s.URL(), "CREATE TABLE heap AS SELECT 1; TABLE heap"))
}
