package regress

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

func asOf(moment, sql string) string { return fmt.Sprintf("SET serac.as_of = '%s'; %s", moment, sql) }

func TestAsOfShowsAllTablesAtOneBatch(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	const tables, sums = 12, "SELECT (SELECT sum(n) FROM t0), (SELECT sum(n) FROM t11), (SELECT sum(n) FROM rare)"
	p.onPublisher(onTables(tables, smallTable) + "CREATE TABLE rare AS SELECT 0 AS n;" + allTables)
	before := p.onSerac("SELECT now()")
	p.subscribe("commit_interval = '1h'")
	p.sync()
	held := map[string]string{p.onSerac("SELECT now()"): p.onPublisher(sums)}
	for _, more := range []string{"", "INSERT INTO rare VALUES (5)", "TRUNCATE t0, t11"} {
		p.onPublisher(onTables(tables, smallChange) + more)
		p.sync()
		p.onSerac("VACUUM FULL t0")
		held[p.onSerac("SELECT now()")] = p.onPublisher(sums)
	}
	for moment, wanted := range held {
		require.Equal(t, wanted, p.onSerac(asOf(moment, sums)))
	}

	// The snapshots of a batch were written one after the other, yet no instant falls between them.
	const batches = "FROM serac.snapshots WHERE subscription_name = 'sub' AND operation = 'overwrite'"
	require.Equal(t, "1", p.onSerac("SELECT DISTINCT count(DISTINCT committed_at) "+batches+" GROUP BY position"))
	at, justBefore, _ := strings.Cut(p.onSerac("SELECT min(committed_at), min(committed_at) - interval '1 us' "+batches), "|")
	require.Equal(t, "20|20|0", p.onSerac(asOf(at, sums)))
	require.Equal(t, "0|0|0", p.onSerac(asOf(justBefore, sums)))
	require.Equal(t, "||5", p.onSerac(asOf("9999-01-01", sums)))
	require.Equal(t, "||5", p.onSerac(asOf(at, "RESET serac.as_of;"+sums)))
	require.Contains(t, p.requireRefusal(asOf(before, sums), "22023").Hint, "serac.snapshots")

	p.onSerac(`ALTER TABLE t11 SET ("history.expire.max-snapshot-age-ms" = 0)`)
	p.onSerac("VACUUM t11")
	require.Equal(t, "1|0", p.onSerac("SELECT count(*), max(rows) FROM serac.snapshots WHERE table_name = 't11'"))
	require.Contains(t, p.requireRefusal(asOf(at, sums), "22023").Message, `"public.t11"`)
	require.Equal(t, "20", p.onSerac(asOf(at, "SELECT sum(n) FROM t0")))
}

func TestAsOfShowsTheColumnsOfItsTime(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher(`CREATE TABLE t (id int PRIMARY KEY, gone numeric, words text, n smallint, day date); INSERT INTO t VALUES (1, 1.50, 'x', 7, NULL);` + allTables)
	p.subscribe()
	p.sync()
	first := p.onSerac("SELECT now()")
	p.onPublisher(`ALTER TABLE t DROP gone, ALTER words TYPE jsonb USING '{}', ALTER n TYPE text USING 'seven'; UPDATE t SET day = 'infinity'`)
	p.sync()
	require.Equal(t, "1|1.50|x|7||3.00|text", p.onSerac(asOf(first, "SELECT *, gone * 2, pg_typeof(words) FROM t")))
	require.Equal(t, "0", p.onSerac(asOf(first, "SELECT count(*) FROM serac.adjusted_values")))
	require.Equal(t, "1|{}|seven|infinity|1", p.onSerac(asOf("now", "SELECT *, (SELECT count(*) FROM serac.adjusted_values) FROM t")))
}

func TestAsOfOnTablesOfOnesOwn(t *testing.T) {
	t.Parallel()
	p := &pair{t: t, serac: startSerac(t)}
	p.onSerac("CREATE TABLE t USING iceberg AS SELECT generate_series(1, 3) n; CREATE VIEW v AS SELECT sum(n) FROM t; CREATE TABLE h (n int); CREATE ROLE stranger")
	full := p.onSerac("SELECT now()")
	p.onSerac("DELETE FROM t WHERE n > 1")
	require.Equal(t, "6", p.onSerac(asOf(full, "TABLE v")))
	require.Equal(t, "1", p.onSerac("BEGIN; SET LOCAL serac.as_of = '"+full+"'; COMMIT; TABLE v"))
	p.onSerac(asOf(full, "CREATE TABLE saved AS TABLE t"))
	require.Equal(t, "3", p.onSerac("SELECT count(*) FROM saved"))
	require.Equal(t, "2030-01-01 12:00:00+05:30", p.onSerac("SET TimeZone = 'Asia/Kolkata';"+asOf("2030-01-01 12:00", "SET TimeZone = 'UTC'; SHOW serac.as_of")))

	p.requireRefusal(asOf(full, "DELETE FROM t"), "25006")
	p.requireRefusal(asOf(full, "TABLE h"), "0A000")
	p.requireRefusal(asOf("soon", ""), "22023")
	p.requireRefusal(asOf(full, "SET ROLE stranger; TABLE t"), "42501")
	require.Equal(t, "append|3\ndelete|1", p.onSerac("SELECT operation, rows FROM serac.snapshots ORDER BY committed_at"))
	require.Empty(t, p.onSerac("SET ROLE stranger; TABLE serac.snapshots"))
}
