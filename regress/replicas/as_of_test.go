package replicas

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

func asOf(moment, sql string) string { return fmt.Sprintf("SET serac.as_of = '%s'; %s", moment, sql) }

func TestAsOfShowsAllTablesAtOneBatch(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	const tables, sums = 12, "SELECT (SELECT sum(n) FROM t0), (SELECT sum(n) FROM t11), (SELECT sum(n) FROM rare)"
	p.OnPublisher(
		fixture.OnTables(tables, fixture.SmallTable) + "CREATE TABLE rare AS SELECT 0 AS n;" + fixture.AllTables)
	before := p.OnSerac("SELECT now()")
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	held := map[string]string{p.OnSerac("SELECT now()"): p.OnPublisher(sums)}
	for _, more := range []string{"", "INSERT INTO rare VALUES (5)", "TRUNCATE t0, t11"} {
		p.OnPublisher(fixture.OnTables(tables, fixture.SmallChange) + more)
		p.Sync()
		p.OnSerac("VACUUM FULL t0")
		held[p.OnSerac("SELECT now()")] = p.OnPublisher(sums)
	}
	for moment, wanted := range held {
		require.Equal(t, wanted, p.OnSerac(asOf(moment, sums)))
	}

	// The snapshots of a batch were written one after the other, yet no instant falls between them.
	const batches = "FROM serac.snapshots WHERE subscription_name = 'sub' AND operation = 'overwrite'"
	require.Equal(t, "1", p.OnSerac("SELECT DISTINCT count(DISTINCT committed_at) "+batches+" GROUP BY position"))
	at, justBefore, _ := strings.Cut(
		p.OnSerac("SELECT min(committed_at), min(committed_at) - interval '1 us' "+batches), "|")
	require.Equal(t, "20|20|0", p.OnSerac(asOf(at, sums)))
	require.Equal(t, "0|0|0", p.OnSerac(asOf(justBefore, sums)))
	require.Equal(t, "||5", p.OnSerac(asOf("9999-01-01", sums)))
	require.Equal(t, "||5", p.OnSerac(asOf(at, "RESET serac.as_of;"+sums)))
	require.Contains(t, p.RequireRefusal(asOf(before, sums), "22023").Hint, "serac.snapshots")

	p.OnSerac(`ALTER TABLE t11 SET ("history.expire.max-snapshot-age-ms" = 0)`)
	p.OnSerac("VACUUM t11")
	require.Equal(t, "1|0", p.OnSerac("SELECT count(*), max(rows) FROM serac.snapshots WHERE table_name = 't11'"))
	require.Contains(t, p.RequireRefusal(asOf(at, sums), "22023").Message, `"public.t11"`)
	require.Equal(t, "20", p.OnSerac(asOf(at, "SELECT sum(n) FROM t0")))
}

func TestAsOfShowsTheColumnsOfItsTime(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, gone numeric, words text, n smallint, day date);
		INSERT INTO t VALUES (1, 1.50, 'x', 7, NULL);` + fixture.AllTables)
	p.Subscribe()
	p.Sync()
	first := p.OnSerac("SELECT now()")
	p.OnPublisher(`ALTER TABLE t DROP gone, ALTER words TYPE jsonb USING '{}', ALTER n TYPE text USING 'seven';
		UPDATE t SET day = 'infinity'`)
	p.Sync()
	require.Equal(t, "1|1.50|x|7||3.00|text", p.OnSerac(asOf(first, "SELECT *, gone * 2, pg_typeof(words) FROM t")))
	require.Equal(t, "0", p.OnSerac(asOf(first, "SELECT count(*) FROM serac.adjusted_values")))
	require.Equal(t, "1|{}|seven|infinity|1",
		p.OnSerac(asOf("now", "SELECT *, (SELECT count(*) FROM serac.adjusted_values) FROM t")))
}

func TestAsOfOnTablesOfOnesOwn(t *testing.T) {
	t.Parallel()
	p := &harness.Pair{T: t, Serac: harness.StartSerac(t)}
	p.OnSerac(`CREATE TABLE t USING iceberg AS SELECT generate_series(1, 3) n; CREATE VIEW v AS SELECT sum(n) FROM t;
		CREATE TABLE h (n int); CREATE ROLE stranger`)
	full := p.OnSerac("SELECT now()")
	p.OnSerac("DELETE FROM t WHERE n > 1")
	require.Equal(t, "6", p.OnSerac(asOf(full, "TABLE v")))
	require.Equal(t, "1", p.OnSerac("BEGIN; SET LOCAL serac.as_of = '"+full+"'; COMMIT; TABLE v"))
	p.OnSerac(asOf(full, "CREATE TABLE saved AS TABLE t"))
	require.Equal(t, "3", p.OnSerac("SELECT count(*) FROM saved"))
	require.Equal(t, "2030-01-01 12:00:00+05:30",
		p.OnSerac("SET TimeZone = 'Asia/Kolkata';"+asOf("2030-01-01 12:00", "SET TimeZone = 'UTC'; SHOW serac.as_of")))

	p.RequireRefusal(asOf(full, "DELETE FROM t"), "25006")
	p.RequireRefusal(asOf(full, "TABLE h"), "0A000")
	p.RequireRefusal(asOf("soon", ""), "22023")
	p.RequireRefusal(asOf(full, "SET ROLE stranger; TABLE t"), "42501")
	require.Equal(t, "append|3\ndelete|1", p.OnSerac(`SELECT operation, rows FROM serac.snapshots
		ORDER BY committed_at`))
	require.Empty(t, p.OnSerac("SET ROLE stranger; TABLE serac.snapshots"))
}
