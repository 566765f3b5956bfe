package replicas

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

const eventRows = `SELECT i AS id, i % 10 AS kind, i % 2 = 0 AS even, 'r' || i % 5 AS region,
	md5((i % 7)::text)::uuid AS device, (i % 20 / 4.0)::numeric(6, 2) AS price,
	nullif('2026-03-01Z'::timestamptz + i * interval '30 min', '2026-03-01Z') AS at FROM generate_series(0, 959) i`

// Each query gives what it does on a heap, and reads as few partitions as it can. New York's clocks change on March 8.
func TestQueriesSkipPartitions(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), "CREATE TABLE plain AS "+eventRows+"; DELETE FROM plain WHERE id % 97 = 5")
	const newYork, all = "SET TimeZone = 'America/New_York';", "21 of 21"
	for partitionBy, queries := range map[string]map[string]string{
		"day(at)": {
			"# WHERE at >= '2026-03-05Z' AND at < '2026-03-06Z'":                                       "1 of 21",
			"# WHERE at BETWEEN '2026-03-05Z' AND '2026-03-06Z'":                                       "2 of 21",
			"# WHERE at::date = '2026-03-05'":                                                          "1 of 21",
			"# WHERE at::date > '2026-03-18'":                                                          "2 of 21",
			"# WHERE date_trunc('day', at) = '2026-03-05'":                                             "1 of 21",
			"# WHERE date_trunc('week', at)::date = '2026-03-09'":                                      "8 of 21",
			"# WHERE at > timestamptz '2026-03-21Z' - interval '1 day'":                                "1 of 21",
			"# WHERE at IN ('2026-03-02Z', '2026-03-19Z')":                                             "2 of 21",
			"# WHERE at IS NULL":                                                                       all,
			"# WHERE at < '2026-03-02Z' OR id = 900":                                                   "2 of 21",
			"# WHERE at < '2026-03-02Z' OR at IS NULL":                                                 all,
			"# WHERE at > now() + interval '1000 years'":                                               "0 of 21",
			"# WHERE at::date BETWEEN '2026-03-05' AND '2026-03-07'":                                   "3 of 21",
			newYork + "# WHERE at::date IN ('2026-03-02', '2026-03-03')":                               "3 of 21",
			"plain p JOIN # e USING (id) WHERE e.at::date = '2026-03-05'":                              "1 of 21",
			"(SELECT e.id FROM plain p LEFT JOIN # e ON e.id = p.id AND e.at::date = '2026-03-05') s":  "1 of 21",
			"(SELECT e.id FROM plain p RIGHT JOIN # e ON e.id = p.id AND e.at::date = '2026-03-05') s": all,
			newYork + "# WHERE at::date = '2026-03-08'":                                                "2 of 21",
			newYork + "# WHERE date_trunc('day', at) = '2026-03-08'":                                   "4 of 21",
			newYork +
				"# WHERE at::timestamp BETWEEN '2026-03-07 19:00' AND '2026-03-08 20:00'": "3 of 21",
			"(SELECT id, at::date AS day FROM # WHERE even) s " +
				"WHERE day = '2026-03-05'": "1 of 21",
			"(SELECT * FROM # ORDER BY id LIMIT 200) s " +
				"WHERE at::date = '2026-03-05'": all,
			"(SELECT at, rank() OVER (ORDER BY id) AS id FROM #) s " +
				"WHERE at::date = '2026-03-05'": all,
			"(SELECT DISTINCT ON (kind) id, at FROM # ORDER BY kind, id) s " +
				"WHERE at::date = '2026-03-05'": all,
			"(SELECT p.id, e.at FROM plain p LEFT JOIN # e ON e.id = p.id + 9) s " +
				"WHERE at::date = '2026-03-05'": "1 of 21",
			"(SELECT p.id, e.at FROM plain p LEFT JOIN # e ON e.id = p.id) s " +
				"WHERE coalesce(at, now()) > '2026-03-20Z'": all,
		},
		"bucket(16, id)": {
			"# WHERE id = 77":                "1 of 16",
			"# WHERE id = 77::bigint":        "1 of 16",
			"# WHERE id IN (100, 900)":       "2 of 16",
			"# WHERE id = ANY ('{100,900}')": "2 of 16",
		},
		"bucket(4, device)":    {"# WHERE device = 'eccbc87e-4b5c-e2fe-2830-8fd9f2a7baf3'": "1 of 2"},
		"bucket(4, price)":     {"# WHERE price = 2.5": "1 of 4", "# WHERE price = 2.501": "4 of 4"},
		"truncate(100, price)": {"# WHERE price >= 2 AND price <= 2.99": "1 of 5"},
		"even, region": {
			"# WHERE even = true AND region IN ('r0', 'r4')": "2 of 10",
			"# WHERE region = 'r9'":                          "0 of 10",
			"# WHERE even":                                   "5 of 10",
			"# WHERE NOT even":                               "5 of 10",
		},
	} {
		harness.Run(t, s.URL(), fmt.Sprintf(`DROP TABLE IF EXISTS events CASCADE;
			CREATE TABLE events USING iceberg WITH (partition_by = '%s') AS %s;
			DELETE FROM events WHERE id %% 97 = 5; CREATE VIEW seen AS TABLE events`, partitionBy, eventRows))
		for query, partitions := range queries {
			setting := ""
			from := query
			if strings.HasPrefix(query, newYork) {
				setting = newYork
				from = strings.TrimPrefix(query, newYork)
			}
			on := func(table string) string {
				return "SELECT count(*), sum(id) FROM " + strings.ReplaceAll(from, "#", table)
			}
			for _, table := range []string{"events", "seen"} {
				assert.Equal(t, harness.Run(t, s.URL(), setting+on("plain")),
					harness.Run(t, s.URL(), setting+on(table)), query)
				assert.Contains(t, harness.Run(t, s.URL(), setting+"EXPLAIN "+on(table)),
					"events: "+partitions+" partitions", query)
			}
		}
	}
}

func layoutOf(p *harness.Pair, table string) string {
	return p.OnSerac("SELECT array_to_string(reloptions, '; ') FROM pg_class WHERE relname = '" + table + "'")
}

func TestALayoutFollowsItsSource(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, region text, placed timestamptz, n int, body text);
		ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
		INSERT INTO t SELECT i, 'r' || i % 3, '2026-01-01Z'::timestamptz + i * interval '1 h', i % 4,
			repeat(md5(i::text), 100) FROM generate_series(1, 60) i;
		CREATE PUBLICATION pub FOR TABLE t`)
	p.OnSerac(`CREATE TABLE t (id int, region text, placed timestamptz, n int, body text) USING iceberg
		WITH (partition_by = 'region, day(placed)', sort_by = 'n')`)
	p.Subscribe("commit_interval = '100ms'")
	p.Sync()
	const settled = "SELECT count(*), sum(outdated_files) FROM serac.partitions"
	for _, step := range []struct{ onPublisher, onSerac, layout, partitions string }{
		{"UPDATE t SET placed = CASE WHEN id > 3 THEN placed + interval '1 day' END WHERE id % 4 = 1",
			"", "partition_by=region, day(placed); sort_by=n", ""},
		{"ALTER TABLE t RENAME region TO area; ALTER TABLE t ADD region int", "",
			"partition_by=area, day(placed); sort_by=n", ""},
		{"", "ALTER TABLE t SET (partition_by = 'area, bucket(2, n)', sort_by = 'placed DESC')",
			"partition_by=area, bucket(2, n); sort_by=placed DESC", "6|0"},
		{"ALTER TABLE t DROP area, DROP placed", "", "partition_by=bucket(2, n)", "2|0"},
		{"ALTER TABLE t ALTER n TYPE bigint", "", "partition_by=bucket(2, n)", ""},
		{"ALTER TABLE t ALTER n TYPE text", "", "partition_by=bucket(2, n)", ""},
		{"ALTER TABLE t ALTER n TYPE float8 USING n::float8", "", "", "0|"},
	} {
		p.OnPublisher(step.onPublisher + "; DELETE FROM t WHERE id = (SELECT max(id) FROM t)")
		if step.onSerac != "" {
			p.OnSerac(step.onSerac)
		}
		p.Sync()
		p.OnPublisher("UPDATE t SET id = -id WHERE abs(id) % 10 = 0")
		p.Sync()
		require.Equal(t, step.layout, layoutOf(p, "t"))
		require.Equal(t, "t", p.OnSerac("SELECT matches FROM serac.verify('sub')"))
		if step.partitions != "" {
			harness.Eventually(t, p.Serac.URL(), settled, step.partitions)
			p.RequireEqual("t")
		}
		if !strings.Contains(step.onPublisher, " TYPE ") {
			require.Zero(t, p.RecopyCount())
		}
	}
	require.Contains(t, p.Serac.Log(), "which goes on without it")
}

// The key of the partition is a TOAST value, which the source leaves out of an update that does not change it.
func TestLiveReadsAndUnchangedValuesInPartitions(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, day date, body text);
		ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
		INSERT INTO t SELECT i, date '2026-01-01' + i % 3, repeat(chr(97 + i % 2), 5000)
			FROM generate_series(1, 12) i;` + fixture.AllTables)
	p.OnSerac(`CREATE TABLE t (id int, day date, body text) USING iceberg
		WITH (partition_by = 'day, truncate(1, body)', sort_by = 'id DESC')`)
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	const ids = "SELECT string_agg(id::text, ' ' ORDER BY id) FROM t WHERE "
	conditions := []string{
		"true", "day = '2026-01-01'", "day > '2026-01-03'", "body >= 'b'", "body < 'b' AND day <= '2026-01-02'",
	}
	for i, change := range []string{
		"UPDATE t SET day = day + 2 WHERE id < 5",
		"UPDATE t SET body = repeat('c', 5000) WHERE id IN (2, 7); " +
			"UPDATE t SET day = '2026-01-01' WHERE id IN (1, 7); DELETE FROM t WHERE id IN (3, 9)",
		"UPDATE t SET id = -id, day = nullif(day, '2026-01-01') + 1 WHERE id % 2 = 0",
	} {
		p.OnPublisher(change)
		for _, condition := range conditions {
			requireLive(p, ids+condition)
		}
		if i > 0 {
			p.Sync()
			for _, condition := range conditions {
				p.RequireSameAnswer(ids + condition)
			}
		}
	}
	p.RequireEqual("t", "t WHERE body >= 'b'")
	require.Zero(t, p.RecopyCount())
}

func TestTablesThatAnotherEnginePartitions(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, "the kind" text);
		INSERT INTO t SELECT i, 'k' || i % 3 FROM generate_series(1, 30) i;
		CREATE TABLE theirs AS SELECT * FROM t WHERE id <= 6; CREATE PUBLICATION pub FOR TABLE t`)
	p.Subscribe()
	p.Sync()
	testbed.Output(t, p.Python("repartition.py"))
	require.Equal(t, "partition_by=bucket(2, id); sort_by=id DESC", layoutOf(p, "t"))
	require.Contains(t, p.OnSerac(`EXPLAIN SELECT * FROM theirs WHERE "the kind" = 'k1'`), "1 of 3 partitions")
	const change = `UPDATE # SET "the kind" = 'moved' WHERE id = 4; DELETE FROM # WHERE id = 5`
	p.OnPublisher(strings.ReplaceAll(change, "#", "t") + ";" + strings.ReplaceAll(change, "#", "theirs"))
	p.OnSerac(strings.ReplaceAll(change, "#", "theirs"))
	p.Sync()
	p.OnSerac("VACUUM t")
	p.RequireEqual("t WHERE id = 4", "theirs")
	require.Zero(t, p.RecopyCount())
}

// The repairs or the copy are written for a layout that has lost a column, and that only their own commit would store.
// The user's new layout takes the same id first.
func TestALayoutThatIsSetWhileAMigratedTableIsRead(t *testing.T) {
	t.Parallel()
	run := harness.OnOnePublisher(t)
	for name, key := range map[string]string{"compared": "PRIMARY KEY", "copied": ""} {
		run(name, func(t *testing.T, p *harness.Pair) {
			p.OnPublisher(`CREATE TABLE t (id int ` + key + `, a int, b int);
				INSERT INTO t SELECT i, i % 3, i % 2 FROM generate_series(1, 60) i; CREATE PUBLICATION pub FOR TABLE t`)
			p.OnSerac("CREATE TABLE t (id int, a int, b int) USING iceberg WITH (partition_by = 'a, b')")
			hold := gate.Start(p, `"added"`)
			p.Subscribe("commit_interval = '100ms'")
			p.Sync()
			p.OnPublisher("ALTER TABLE t DROP a, ADD added float8 DEFAULT random()")
			hold.AwaitArrival(t)
			p.OnSerac("ALTER TABLE t SET (partition_by = 'bucket(2, id)')")
			hold.Open()
			p.Sync()
			p.RequireEqual("t")
			require.Equal(t, name == "copied", p.CopyCount() > 1)
		})
	}
}
