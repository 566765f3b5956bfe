package subscriptions

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

func TestTargetsMadeBeforehand(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	for _, method := range fixture.AccessMethods {
		t.Run(method, func(t *testing.T) {
			p := harness.NewPair(t, postgres, nil)
			p.OnPublisher(`CREATE TYPE mood AS ENUM ('calm');
				CREATE TABLE t (a smallint, b varchar(3), cost numeric(6, 2), r real, day date, token uuid, m mood,
					ns int[], span interval, long text, PRIMARY KEY (a, b));
				ALTER TABLE t ALTER long SET STORAGE EXTERNAL;
				INSERT INTO t SELECT i, 'k' || i % 2, i * -1.25, i / 3.0, date '2030-01-01' + i, md5(i::text)::uuid,
					'calm', ARRAY[i, NULL], i * interval '1 h', repeat(i::text, 3000)
				FROM generate_series(1, 40) i;
				CREATE PUBLICATION pub FOR TABLE t`)
			p.OnSerac(`CREATE TABLE t (long text NOT NULL, b text, extra int, tenant text NOT NULL DEFAULT 'one',
				a numeric(9, 1), span interval, cost numeric,
				r float8, day timestamp, token text, m varchar(9), ns bigint[],
					PRIMARY KEY (b, a, tenant)) USING ` + method + `; INSERT INTO t (long, a, b) VALUES ('old', 0, '')`)
			p.Subscribe("overwrite_iceberg_data")
			const same = `SELECT a::int, b, cost, r::float8, day::date, token::text, m::text, ns::text, span, md5(long),
				%s FROM t ORDER BY 1, 2`
			for _, changes := range []string{
				"SELECT",
				"UPDATE t SET cost = NULL WHERE a < 9; UPDATE t SET a = a + 100 WHERE a % 3 = 0; DELETE FROM t WHERE a % 5 = 0",
				"INSERT INTO t (a, b, long) VALUES (-1, '', ''); UPDATE t SET b = 'new' WHERE a % 2 = 1; " +
					"UPDATE t SET r = 'NaN' WHERE a < 20",
				"restart", "UPDATE t SET day = day + 1",
				"TRUNCATE t; INSERT INTO t (a, b, long) VALUES (1, 'k', 'last'); UPDATE t SET a = 2",
			} {
				if changes == "restart" {
					p.Serac.Kill()
					p.Serac.Start()
					continue
				}
				p.OnPublisher(changes)
				p.Sync()
				require.Equal(t, p.OnPublisher(fmt.Sprintf(same, "NULL, 'one'")),
					p.OnSerac(fmt.Sprintf(same, "extra, tenant")), changes)
			}
			p.RequireRefusal("DELETE FROM t", "55006")
			p.OnPublisher("UPDATE t SET long = NULL")
			require.Regexp(t, fixture.SkipInHint, p.RequireSyncFails("23502").Hint)
			p.OnSerac("DROP SUBSCRIPTION sub")
			require.Equal(t, "last!", p.OnSerac("UPDATE t SET long = long || '!' RETURNING long"))
		})
	}
}

func TestHeapAndIcebergTargetsMoveTogether(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (id int PRIMARY KEY, n int);
		INSERT INTO a VALUES (1, 0); INSERT INTO b VALUES (1, 0);
		CREATE PUBLICATION pub FOR ALL TABLES`)
	p.OnSerac("CREATE TABLE a (id int, n int); CREATE TABLE own (n int)")
	p.Subscribe("commit_interval = '100ms'")
	p.Sync()
	const both = "SELECT a.n, b.n FROM a, b"
	old := harness.Connect(t, p.Serac.URL())
	writer := harness.Connect(t, p.Publisher)
	before := harness.Outcome(t, old, "BEGIN ISOLATION LEVEL REPEATABLE READ;"+both)
	for i := range 60 {
		// Many changes to one row make a batch delete rows of its own.
		harness.Outcome(t, writer, "UPDATE a SET n = n + 1; UPDATE b SET n = n + 1")
		inHeap, inIceberg, _ := strings.Cut(p.OnSerac(both), "|")
		require.Equal(t, inHeap, inIceberg)
		if i == 30 {
			p.Sync()
			require.Equal(t, strings.TrimPrefix(before, "BEGIN\n")+"INSERT 0 1\nCOMMIT\n",
				harness.Outcome(t, old, both+"; INSERT INTO own VALUES (1); COMMIT"))
			p.Serac.Kill()
			p.Serac.Start()
		}
	}
	p.Sync()
	require.Equal(t, "60|60", p.OnSerac(both))

	// This is applied in more than one slice, so the batch deletes rows that it has written itself.
	p.OnPublisher(`INSERT INTO a SELECT i, 0 FROM generate_series(2, 300000) i;
		DELETE FROM a WHERE id BETWEEN 2 AND 1001`)
	p.Sync()
	require.Equal(t, "299000", p.OnSerac("SELECT count(*) FROM a"))
}

func TestAHeapKeepsTheRowsThatItHad(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher("CREATE TABLE t (id int PRIMARY KEY, v text); CREATE PUBLICATION pub FOR TABLE t")
	for options, wanted := range map[string]string{
		"copy_data":              "1|changed\n2|source\n3|own\n|keyless",
		"copy_data = false":      "1|changed\n3|own\n|keyless",
		"overwrite_iceberg_data": "1|changed\n2|source",
	} {
		p.OnPublisher("TRUNCATE t; INSERT INTO t VALUES (0, 'source'), (1, 'source'), (2, 'source')")
		p.OnSerac(`CREATE TABLE t (id int, v text);
			INSERT INTO t VALUES (0, 'own'), (1, 'own'), (3, 'own'), (NULL, 'keyless')`)
		require.Equal(t, options == "copy_data",
			strings.Contains(p.Notices(harness.CreateSubscription(p.Connection, options)), "keeps the rows"))
		p.Sync()
		p.OnPublisher("UPDATE t SET v = 'changed' WHERE id = 1; DELETE FROM t WHERE id = 0")
		p.Sync()
		require.Equal(t, wanted, p.OnSerac("TABLE t ORDER BY 1"), options)
		p.OnSerac("DROP SUBSCRIPTION sub")
		p.OnSerac("DROP TABLE t")
	}
}

func TestAnUpdateLeavesTheOtherColumnsOfAKeptRow(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.OnSerac("CREATE TABLE t (id int, note text); INSERT INTO t VALUES (1, 'own')")
	p.Subscribe("copy_data = false")
	p.OnPublisher("UPDATE t SET id = 2")
	p.Sync()
	require.Equal(t, "2|own", p.OnSerac("TABLE t"))
}

func TestTargetsThatCannotHoldTheRows(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, n numeric(6, 2), words text, at timestamp);
		INSERT INTO t VALUES (70000, 1.25, 'four ', '2030-01-01 00:00:00.5');
		CREATE PUBLICATION pub FOR TABLE t`)
	const fitting = "id int, n numeric, words text, at timestamp"
	with := func(old, changed string) string {
		return "DROP TABLE IF EXISTS t; CREATE TABLE t (" + strings.Replace(fitting, old, changed, 1) +
			") USING iceberg"
	}
	for _, refused := range [][3]string{
		{"n numeric,", "", "55000"}, {"n numeric", "n uuid", "42804"},
		{"id int", "id int, extra int NOT NULL", "23502"},
		{"id int", "id int, extra uuid DEFAULT gen_random_uuid()", "0A000"},
		{"words text", "words text UNIQUE", "0A000"},
	} {
		p.OnSerac(with(refused[0], refused[1]))
		p.RequireRefusal(fmt.Sprintf("CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION pub", p.Publisher),
			refused[2])
	}
	for _, lossy := range [][2]string{
		{"id int", "id smallint"}, {"n numeric", "n numeric(6, 1)"}, {"n numeric", "n int"},
		{"words text", "words varchar(4)"}, {"words text", "words char(9)"},
		{"words text", "words int"}, {"at timestamp", "at date"}, {"at timestamp", "at timestamp(0)"},
	} {
		p.OnSerac(with(lossy[0], lossy[1]))
		p.Subscribe()
		assert.Contains(t, p.RequireSyncFails("22000").Message, "does not fit", lossy[1])
		p.OnSerac("DROP SUBSCRIPTION sub")
	}
}
