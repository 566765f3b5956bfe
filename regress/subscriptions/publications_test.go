package subscriptions

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// A string that no compression shrinks, short enough for an index and long enough to be stored out of line.
const longKey = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 70) i)"

var shapes = map[string]struct {
	major                   int
	setup, options, changes string
	tables                  string
	doubt, warningPart      string
}{
	"key out of line": {
		setup: "CREATE TABLE t (id text PRIMARY KEY, n int); INSERT INTO t VALUES (" + longKey + ", 1), ('a' || " +
			longKey + ", 1)",
		changes: "UPDATE t SET n = 2 | UPDATE t SET id = 'b' || id WHERE id LIKE 'a%' | " +
			"DELETE FROM t WHERE id LIKE 'b%'",
	},
	"keys that are equal though spelled differently": {
		setup: `CREATE EXTENSION citext;
			CREATE TABLE t (n numeric, f float8, span interval, word citext, PRIMARY KEY (n, f, span, word));
			INSERT INTO t VALUES (1.0, 0, '1 day', 'a')`,
		changes: "UPDATE t SET n = 1.00 | UPDATE t SET f = '-0' | UPDATE t SET span = '24 hours' | " +
			"UPDATE t SET word = 'A' WHERE word = 'a'",
	},
	"deferred key with large values": {
		setup: `CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, big text);
			ALTER TABLE t REPLICA IDENTITY FULL;
			INSERT INTO t VALUES (1, ` + longKey + "), (2, " + longKey + ")",
		changes: "INSERT INTO t VALUES (1, 'twin'); UPDATE t SET id = 3 WHERE big <> 'twin'; " +
			"DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t WHERE id = 3)",
	},
	"keyless rows that repeat": {
		setup: "CREATE TABLE t (n float8, p point); ALTER TABLE t REPLICA IDENTITY FULL; " +
			"INSERT INTO t SELECT (ARRAY[0, '-0', 'NaN', NULL]::float8[])[i % 4 + 1] FROM generate_series(1, 4000) i",
		options: "full_row_identity",
		changes: "DELETE FROM t WHERE ctid < '(3,0)' | UPDATE t SET p = '(1,2)' WHERE ctid < '(6,0)' | " +
			"INSERT INTO t TABLE t; DELETE FROM t WHERE n::text = '0'",
	},
	"extension types, and arrays of arrays": {
		setup: `CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE EXTENSION cube; CREATE DOMAIN ints AS int[];
			CREATE TABLE t (id int PRIMARY KEY, h hstore, hs hstore[], l ltree, c cube, nested ints[], boxes box[],
				spans int4multirange[]);
			INSERT INTO t VALUES (1, 'a=>NULL, "b c"=>1', ARRAY['a=>1'::hstore], 'a.b', '(1,2),(3,4)',
				'{"{1,2}",NULL,"{}"}', '{{(1,1),(0,0)};{(2,2),(0,0)}}', '{"{[1,2),[4,5)}"}')`,
		options: "binary", changes: "UPDATE t SET id = 2",
	},
	"a field of a composite comes and goes": {
		setup: "CREATE TYPE pair AS (a int); CREATE TABLE t (id int PRIMARY KEY, p pair); " +
			"INSERT INTO t VALUES (1, ROW(1))",
		changes: "ALTER TYPE pair ADD ATTRIBUTE b int; UPDATE t SET id = 2; ALTER TYPE pair DROP ATTRIBUTE b",
		doubt:   "composite",
	},
	"leaves with a key of their own": {
		setup: `CREATE TABLE t (id int NOT NULL, part int, v text) PARTITION BY LIST (part);
			CREATE TABLE t1 (v text, part int, id int PRIMARY KEY);
			CREATE TABLE t2 PARTITION OF t (PRIMARY KEY (id)) DEFAULT;
			ALTER TABLE t ATTACH PARTITION t1 FOR VALUES IN (1); ALTER TABLE t REPLICA IDENTITY FULL;
			INSERT INTO t VALUES (1, 1, ` + longKey + "), (2, 2, 'b'), (3, 1, 'c'), (3, 2, 'd')",
		changes: "UPDATE t SET id = 10 WHERE id = 1 | UPDATE t SET part = 1 WHERE id = 2 | " +
			"DELETE FROM t WHERE id = 3 AND part = 2",
		doubt: "same key",
	},
	"leaves with different keys": {
		setup: `CREATE TABLE t (id int PRIMARY KEY, other int NOT NULL) PARTITION BY LIST (id);
			CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1, 2);
			CREATE TABLE t2 PARTITION OF t DEFAULT; CREATE UNIQUE INDEX by_other ON t2 (other);
			ALTER TABLE t2 REPLICA IDENTITY USING INDEX by_other;
			INSERT INTO t SELECT i, i FROM generate_series(1, 5) i`,
		changes:     "UPDATE t SET other = -other | DELETE FROM t WHERE id IN (1, 5)",
		doubt:       "without its key",
		warningPart: "different replica identities",
	},
	"partitions of partitions": {
		setup: `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
			CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10) PARTITION BY HASH (id);
			CREATE TABLE t11 PARTITION OF t1 FOR VALUES WITH (MODULUS 1, REMAINDER 0); INSERT INTO t VALUES (1), (2)`,
		changes: "CREATE TABLE t2 PARTITION OF t DEFAULT PARTITION BY LIST (id); " +
			"CREATE TABLE t21 PARTITION OF t2 DEFAULT | UPDATE t SET id = 20 WHERE id = 2",
	},
	"partitions as tables": {
		setup: `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
			CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10);
			CREATE TABLE t2 PARTITION OF t DEFAULT; INSERT INTO t VALUES (1), (2), (11);
			CREATE PUBLICATION pub FOR TABLE t`,
		changes: "TRUNCATE t2 | UPDATE t SET id = 20 WHERE id = 2", tables: "t1 t2",
	},
	"inheritance": {
		setup: "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE child (v text, PRIMARY KEY (id)) INHERITS (t); " +
			"INSERT INTO t VALUES (1); INSERT INTO child VALUES (1), (2)",
		changes: "ALTER TABLE t ADD n int | UPDATE t SET n = id | TRUNCATE ONLY t", tables: "t child",
	},
	"filter and list on a root": {
		major: 15,
		setup: `CREATE TABLE t (id int PRIMARY KEY, v text, hidden text) PARTITION BY HASH (id);
			CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
			INSERT INTO t SELECT i, 'v' FROM generate_series(1, 9) i;
			CREATE PUBLICATION pub FOR TABLE t (id, v) WHERE (id > 5) WITH (publish_via_partition_root)`,
		changes: "UPDATE t SET id = -id WHERE id = 9 | ALTER TABLE t RENAME id TO \"it's\" | " +
			"UPDATE t SET \"it's\" = 100 WHERE \"it's\" = 1 | ALTER TABLE t ADD more int DEFAULT 1",
	},
	"a large value enters the filter": {
		major: 15,
		setup: "CREATE TABLE t (id int PRIMARY KEY, big text); INSERT INTO t VALUES (1, " + longKey +
			" || 'x'); CREATE PUBLICATION pub FOR TABLE t WHERE (id > 5)",
		changes: "UPDATE t SET id = 6", doubt: "row filter",
	},
	"generated columns": {
		setup: "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED, v text); " +
			"INSERT INTO t VALUES (1)",
		options: "allow_generated_columns", changes: "UPDATE t SET id = 2, v = 'v'", warningPart: "is left out",
	},
	"published generated columns": {
		major: 18,
		setup: "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED); " +
			"INSERT INTO t VALUES (1); CREATE PUBLICATION pub FOR TABLE t (id, twice)",
		options: "allow_generated_columns",
		changes: "UPDATE t SET id = 2 | ALTER TABLE t ALTER twice SET EXPRESSION AS (3 * id)",
		doubt:   "rewritten",
	},
}

func TestShapesOfTablesAndPublications(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			p := harness.NewPair(t, postgres, nil)
			p.RequireMajor(max(shape.major, 14))
			p.OnPublisher(shape.setup)
			if !strings.Contains(shape.setup, "PUBLICATION") {
				p.OnPublisher("CREATE PUBLICATION pub FOR TABLE t WITH (publish_via_partition_root)")
			}
			options := strings.TrimSuffix("create_tables_using = 'iceberg', "+shape.options, ", ")
			require.Contains(t, p.Notices(harness.CreateSubscription(p.Connection, options)), shape.warningPart)
			p.Sync()
			playSteps(p, shape.changes)
			p.Sync()
			p.RequireEqual(strings.Fields(cmp.Or(shape.tables, "t"))...)
			require.Equal(t, shape.doubt != "", p.DoubtCount() > 0)
			require.Zero(t, p.MigrationCount())
			require.Contains(t, p.Serac.Log(), shape.doubt)
		})
	}
}

func TestSeveralFiltersOnOneTable(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.RequireMajor(15)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 9);
		CREATE PUBLICATION pub FOR TABLE t WHERE (id < 3); CREATE PUBLICATION high FOR TABLE t WHERE (id > 7);
		CREATE PUBLICATION whole FOR TABLE t`)
	const rows = "SELECT string_agg(id::text, ' ' ORDER BY id), (SELECT partial FROM serac.tables) FROM t"
	p.OnSerac(strings.Replace(harness.CreateSubscription(p.Connection, "create_tables_using = 'iceberg'"),
		"PUBLICATION pub", "PUBLICATION pub, high", 1))
	p.Sync()
	playSteps(p,
		"UPDATE t SET id = 10 WHERE id = 1 | UPDATE t SET id = 0 WHERE id = 5 | UPDATE t SET id = 5 WHERE id = 8")
	p.Sync()
	require.Equal(t, "0 2 9 10|f", p.OnSerac(rows))
	p.OnSerac("ALTER SUBSCRIPTION sub ADD PUBLICATION whole")
	p.Sync()
	require.Equal(t, "0 2 3 4 5 6 7 9 10|f", p.OnSerac(rows))
	p.OnSerac("ALTER SUBSCRIPTION sub DROP PUBLICATION whole")
	p.Sync()
	require.Equal(t, "0 2 9 10|f", p.OnSerac(rows))
	p.OnPublisher("ALTER PUBLICATION high SET (publish = 'insert')")
	p.Sync()
	require.Equal(t, "0 2 9 10|t", p.OnSerac(rows))
}

func TestATransactionIsStagedWhileItRuns(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t, "logical_decoding_work_mem=64kB"), nil)
	p.OnPublisher("CREATE TABLE t (id int PRIMARY KEY, day date); CREATE PUBLICATION pub FOR TABLE t")
	p.Subscribe("unrepresentable_values = 'stop'")
	p.Sync()
	insert := func(from int, day string) string {
		return fmt.Sprintf("INSERT INTO t SELECT i, %s::date FROM generate_series(%d, %[2]d + 4999) i;", day, from)
	}
	writer := harness.Connect(t, p.Publisher)
	harness.Outcome(t, writer, "BEGIN; SAVEPOINT a; SAVEPOINT b;"+insert(0, "'infinity'")+`RELEASE b; ALTER TABLE t ADD
		gone int;`+insert(5000, "NULL")+"ROLLBACK TO a;"+insert(0, "NULL"))
	for i := range 2 {
		harness.Outcome(t, writer, insert(20000+5000*i, "NULL"))
		p.OnPublisher("SELECT pg_switch_wal()")
		harness.Eventually(t, p.Serac.URL(), "SELECT staged_bytes > 50000 FROM serac.subscriptions", "t")
		p.Sync()
		require.Equal(t, "0", p.OnSerac("SELECT count(*) FROM t"))
		p.Serac.Kill()
		p.Serac.Start()
		p.Sync()
	}
	harness.Outcome(t, writer, "SAVEPOINT c; DELETE FROM t; ROLLBACK TO c;"+insert(10000, "NULL")+"COMMIT")
	p.Sync()
	p.RequireEqual("t")
	// Postgres 14 also sends transactions that change no published table, such as those of the comparison.
	p.Sync()
	require.Equal(t, "0", p.OnSerac("SELECT staged_bytes FROM serac.subscriptions"))
	require.Zero(t, p.RecopyCount())
}

// Postgres cannot always stream such a transaction, and then fails with an internal error.
func TestColumnsThatWereRolledBackInALargeTransaction(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t, "logical_decoding_work_mem=64kB"), nil)
	p.OnPublisher("CREATE TABLE t (id int PRIMARY KEY, a text, n int); CREATE PUBLICATION pub FOR TABLE t")
	p.Subscribe()
	p.Sync()
	p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
	p.OnPublisher(`BEGIN; INSERT INTO t SELECT i, 'a', i FROM generate_series(1, 3000) i; SAVEPOINT s;
		ALTER TABLE t ADD x int; UPDATE t SET x = 1; ROLLBACK TO s;
		UPDATE t SET n = 1; ALTER TABLE t ADD y text; UPDATE t SET y = 'y'; SAVEPOINT s; ALTER TABLE t DROP a;
		UPDATE t SET n = 3; ROLLBACK TO s; COMMIT`)
	p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
	p.Sync()
	p.RequireEqual("--columns", "t")
}
