package queries

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

func TestReplicationGoesOnBesideHeavyQueries(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.Subscribe()
	p.Sync()
	const readers = 4
	var conns []*pgx.Conn
	ended := make(chan error, readers)
	for range readers {
		conn := harness.Connect(t, p.Serac.URL())
		conns = append(conns, conn)
		go func() { ended <- conn.PgConn().Exec(t.Context(), fixture.Endless).Close() }()
	}
	p.OnPublisher("INSERT INTO t SELECT generate_series(2, 50000)")
	p.Sync()
	require.Equal(t, "50000", p.OnSerac("SELECT count(*) FROM t"))
	require.Empty(t, ended)
	for _, conn := range conns {
		require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
		harness.RequireCode(t, <-ended, "57014")
	}
}

func TestExplainShowsTheFilesThatAreSkipped(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), `CREATE TABLE t USING iceberg AS SELECT generate_series(1, 100) AS n;
		INSERT INTO t SELECT generate_series(101, 200);
		DELETE FROM t WHERE n = 7`)
	plan := harness.Run(t, s.URL(),
		"EXPLAIN (ANALYZE, COSTS off) SELECT count(*) FROM t a JOIN t b ON a.n = b.n + 150 WHERE a.n > 150")
	for _, line := range []string{
		"Hash join (inner)", "Scan of public.t: 1 of 2 data files, 0 of 1 delete files",
		"Scan of public.t: 2 of 2 data files, 1 of 1 delete files", "Rows: 1",
	} {
		require.Contains(t, plan, line)
	}
	require.False(t, strings.Contains(plan, "rows=") || strings.Contains(plan, s.Dir), plan)
}

func TestExplainTakesAPreparedStatement(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), `CREATE TABLE t USING iceberg AS SELECT generate_series(1, 100) AS n;
		INSERT INTO t SELECT generate_series(101, 200)`)
	conn := harness.Connect(t, s.URL())
	_, err := conn.Exec(t.Context(),
		"PREPARE above(int) AS SELECT n FROM t WHERE n > $1; PREPARE wipe AS DELETE FROM t")
	require.NoError(t, err)
	for argument, wanted := range map[string][]string{
		"100 + 50": {"1 of 2 data files", "Rows: 50"},
		"0":        {"2 of 2 data files", "Rows: 200"},
	} {
		rows, err := conn.Query(t.Context(), "EXPLAIN ANALYZE EXECUTE above("+argument+")")
		require.NoError(t, err)
		plan, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(t, err)
		for _, text := range wanted {
			require.Contains(t, strings.Join(plan, "\n"), text)
		}
	}
	for statement, code := range map[string]string{"above": "42601", "missing": "26000", "wipe": "0A000"} {
		_, err := conn.Exec(t.Context(), "EXPLAIN ANALYZE EXECUTE "+statement)
		harness.RequireCode(t, err, code)
	}
}

func TestALargeLoneFileIsReadOnce(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	const totals = "SELECT count(*), count(DISTINCT n), sum(n) FROM t"
	harness.Run(t, s.URL(), "CREATE TABLE t USING iceberg AS SELECT generate_series(1, 300000) n")
	require.Contains(t, harness.Run(t, s.URL(), "EXPLAIN "+totals), "1 of 1 data files")
	require.Equal(t, "300000|300000|45000150000", harness.Run(t, s.URL(), totals))
	harness.Run(t, s.URL(), "DELETE FROM t WHERE n > 299990")
	require.Equal(t, "299990|299990|44997150045", harness.Run(t, s.URL(), totals))
}
