package subscriptions

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

const alterable = `
	CREATE TYPE mood AS ENUM ('calm');
	CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, feeling mood, price numeric(4, 2), code varchar(3));
	CREATE TABLE wordy (id int PRIMARY KEY, words text);
	INSERT INTO t VALUES (1, 1, 'calm', 1.5, 'a'), (2, 2, NULL, NULL, NULL); INSERT INTO wordy VALUES (1, 'one');
	CREATE TABLE root (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
	CREATE TABLE low PARTITION OF root FOR VALUES FROM (0) TO (10);
	CREATE TABLE high PARTITION OF root FOR VALUES FROM (10) TO (20);
	INSERT INTO root SELECT i, 'v' FROM generate_series(0, 19) i;
	CREATE PUBLICATION pub FOR TABLE t, wordy, root WITH (publish_via_partition_root)`

// newAlterable commits only when asked, so that a whole script lies between two batches.
func newAlterable(t *testing.T, postgres *testbed.Postgres, options ...string) *harness.Pair {
	p := harness.NewPair(t, postgres, nil)
	p.OnPublisher(alterable)
	p.Subscribe(append(options, "commit_interval = '1h'")...)
	p.Sync()
	return p
}

// playSteps runs each part of a script between two bars as a transaction.
func playSteps(p *harness.Pair, script string) {
	p.T.Helper()
	for sql := range strings.SplitSeq(script, " | ") {
		p.OnPublisher(sql)
	}
}

func TestChangesThatNeedNoCopy(t *testing.T) {
	t.Parallel()
	p := newAlterable(t, testbed.StartPostgres(t), "full_row_identity")
	for _, script := range []string{
		"VACUUM FULL t | CLUSTER t USING t_pkey | REINDEX TABLE CONCURRENTLY t | ANALYZE | VACUUM FREEZE | " +
			"CREATE INDEX ON t (n) | TRUNCATE wordy",
		"ALTER TABLE t ALTER n SET DEFAULT 1, ALTER n DROP NOT NULL | ALTER TYPE mood ADD VALUE 'wild' | " +
			"UPDATE t SET feeling = 'wild'",
		"UPDATE t SET n = 3; ALTER TABLE t ADD note text, ADD tags int[]; " +
			"INSERT INTO t (id, n, note, tags) VALUES (3, 0, 'new', '{1}')",
		"ALTER TABLE t ADD extra int; UPDATE t SET extra = 1, n = id; ALTER TABLE t DROP extra",
		"ALTER TABLE t RENAME note TO x | UPDATE t SET x = 'x' | ALTER TABLE t RENAME code TO note | " +
			"ALTER TABLE t RENAME x TO code",
		"UPDATE t SET price = 2 | ALTER TABLE t ALTER price TYPE numeric(20, 2), ALTER note TYPE text | " +
			"UPDATE t SET price = 1e15, note = 'longer' WHERE id = 1",
		"UPDATE t SET code = 'old' | ALTER TABLE t DROP code | ALTER TABLE t ADD fresh text | " +
			"UPDATE t SET fresh = 'new' WHERE id = 2",
		"ALTER TABLE t DROP fresh, ADD fresh text",
		"UPDATE t SET n = id + 10 | ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n) | " +
			"UPDATE t SET id = id / 2 | DELETE FROM t WHERE n = 11",
		"ALTER TABLE t REPLICA IDENTITY FULL, DROP CONSTRAINT t_pkey | INSERT INTO t TABLE t | " +
			"DELETE FROM t WHERE ctid IN (SELECT min(ctid) FROM t GROUP BY n) | ALTER TABLE t ADD PRIMARY KEY (n)",
		"UPDATE wordy SET words = ''; INSERT INTO wordy VALUES (5); ALTER TABLE wordy DROP CONSTRAINT wordy_pkey, " +
			"REPLICA IDENTITY FULL; UPDATE wordy SET id = 5; INSERT INTO wordy TABLE wordy",
		"CREATE TABLE later PARTITION OF root FOR VALUES FROM (20) TO (30) | INSERT INTO root VALUES (21, 'later') | " +
			"UPDATE root SET id = 22 WHERE id = 1",
		"ALTER TABLE root ADD w int | ALTER TABLE low REPLICA IDENTITY FULL | UPDATE root SET w = id",
		"CREATE TABLE premade (LIKE root INCLUDING ALL); ALTER TABLE root ATTACH PARTITION premade FOR VALUES FROM (30) TO (40)",
		"ALTER TABLE t ADD short varchar(2) | CREATE TYPE size AS ENUM ('s'); ALTER TABLE t ADD size size; " +
			"UPDATE t SET size = 's'",
		"ALTER TABLE t ALTER short TYPE varchar(5) | UPDATE t SET short = 'five' | ALTER TABLE t ALTER short TYPE text",
		"ALTER TABLE wordy DROP words", "VACUUM FULL wordy",
		"TRUNCATE root | INSERT INTO root VALUES (5, 'again')",
		"CREATE TABLE late (id int); ALTER PUBLICATION pub ADD TABLE late; INSERT INTO late VALUES (1)",
	} {
		playSteps(p, script+" | UPDATE t SET price = 7 WHERE price IS NULL")
		p.Sync()
		p.RequireEqual("--columns", "t", "wordy", "root")
		require.Zero(t, p.RecopyCount(), script)
	}
	testbed.Output(t, p.Python("-c", `
import os; from pyiceberg.catalog.sql import SqlCatalog
fields = SqlCatalog("serac", uri=f"sqlite:///{os.environ['SERAC_DATA']}/catalog.db").load_table("public.t").schema().fields
assert [(f.field_id, f.name) for f in fields][3:5] == [(4, "price"), (5, "note")], fields`))
}

// Most of these put nothing into the stream.
var unseenChanges = map[string]string{
	"default":          "ALTER TABLE t ADD extra int DEFAULT 7",
	"default stored":   "ALTER TABLE wordy ADD extra int DEFAULT 7 | VACUUM FULL wordy",
	"volatile default": "ALTER TABLE t ADD extra serial",
	"dropped and added": "UPDATE t SET n = 5 | ALTER TABLE t DROP code, ADD code varchar(3) | " +
		"UPDATE t SET code = 'new' WHERE id = 1",
	"name used twice": "ALTER TABLE wordy RENAME words TO text | UPDATE wordy SET text = 'old' | " +
		"ALTER TABLE wordy DROP text, ADD text text",
	"retyped":         "ALTER TABLE t ALTER id TYPE bigint, ALTER code TYPE int USING length(code)",
	"relabelled":      "ALTER TABLE t ALTER price TYPE numeric",
	"rewritten":       "ALTER TABLE t ALTER n TYPE int USING n + 1",
	"rewritten toast": "ALTER TABLE wordy ALTER words TYPE text USING upper(words)",
	"enum label":      "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'",
	"new label corrected": "ALTER TYPE mood ADD VALUE 'wlid' | UPDATE t SET feeling = 'wlid' | " +
		"ALTER TYPE mood RENAME VALUE 'wlid' TO 'wild'",
	"label renamed and back": "ALTER TYPE mood RENAME VALUE 'calm' TO 'x' | UPDATE t SET n = 3 | " +
		"ALTER TYPE mood RENAME VALUE 'x' TO 'calm'",
	"label of another enum": "CREATE TYPE size AS ENUM ('odd'); ALTER TABLE t ADD size size | " +
		"ALTER TYPE mood ADD VALUE 'odd' | UPDATE t SET feeling = 'odd' | ALTER TYPE mood RENAME VALUE 'odd' TO 'even'",
	"label used again": "ALTER TYPE mood ADD VALUE 'odd' | UPDATE t SET feeling = 'odd' | " +
		"ALTER TYPE mood RENAME VALUE 'odd' TO 'even' | ALTER TYPE mood ADD VALUE 'odd'",
	"composite of a new column": "CREATE TYPE pair AS (a int) | ALTER TABLE t ADD p pair | UPDATE t SET p = ROW(1) | " +
		"ALTER TYPE pair ADD ATTRIBUTE b int",
	"generated for a while": "ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * n) STORED | TRUNCATE t | " +
		"INSERT INTO t VALUES (4, 4) | ALTER TABLE t ALTER twice DROP EXPRESSION",
	"left and came back": "ALTER PUBLICATION pub DROP TABLE t | UPDATE t SET n = 2 | " +
		"ALTER PUBLICATION pub ADD TABLE t",
	"deletes withheld": "ALTER PUBLICATION pub SET (publish = 'insert') | DELETE FROM t | " +
		"ALTER PUBLICATION pub SET (publish = 'insert, update, delete, truncate')",
	"replaced": "CREATE TABLE u AS SELECT 5 AS id, 'x' AS other; ALTER PUBLICATION pub ADD TABLE u; " +
		"ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t",
	"swapped": "ALTER TABLE t RENAME TO x; ALTER TABLE wordy RENAME TO t; " +
		"ALTER TABLE x RENAME TO wordy",
	"leaf truncated":  "TRUNCATE low",
	"leaf after root": "TRUNCATE root; INSERT INTO root VALUES (1), (11); TRUNCATE low",
	"leaf dropped":    "DROP TABLE high",
	"leaf filled and attached in one transaction": "" +
		"CREATE TABLE x (LIKE root INCLUDING ALL); INSERT INTO x VALUES (25); ALTER TABLE root ATTACH PARTITION x DEFAULT",
	"leaf came and went": "CREATE TABLE x PARTITION OF root DEFAULT | INSERT INTO root VALUES (25) | DROP TABLE x",
	"leaf away for a while": "ALTER TABLE root DETACH PARTITION low | DELETE FROM low | " +
		"ALTER TABLE root ATTACH PARTITION low FOR VALUES FROM (0) TO (10)",
	"default under a root": "ALTER TABLE root ADD extra int DEFAULT 7",
	"briefly a partition": `CREATE TABLE over (LIKE wordy INCLUDING ALL) PARTITION BY LIST (id);
		ALTER PUBLICATION pub ADD TABLE over; ALTER TABLE over ATTACH PARTITION wordy DEFAULT;
		INSERT INTO wordy VALUES (7); ALTER TABLE over DETACH PARTITION wordy`,
}

// provedChanges are the unseenChanges whose whole effect the catalogs tell. The others leave their table in doubt.
var provedChanges = []string{
	"default", "default under a root", "enum label", "leaf truncated", "leaf dropped", "leaf away for a while",
}

func TestChangesThatTheStreamDoesNotShow(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	for name, script := range unseenChanges {
		t.Run(name, func(t *testing.T) {
			p := newAlterable(t, postgres)
			copies := p.CopyCount()
			playSteps(p, script)
			p.Sync()
			playSteps(p, "DELETE FROM root WHERE id = 3")
			p.Sync()
			p.RequireEqual("--columns", "t", "wordy", "root")
			isProved := slices.Contains(provedChanges, name)
			require.Equal(t, isProved, p.MigrationCount() > 0)
			require.Equal(t, !isProved, p.DoubtCount() > 0)
			// Only a table that joins, or that has lost its key, is copied.
			newCopies := map[string]int{"replaced": 2, "briefly a partition": 1}
			require.Equal(t, copies+newCopies[name], p.CopyCount())
		})
	}
}

func TestAPartialReplicaStopsByItself(t *testing.T) {
	t.Parallel()
	p := newAlterable(t, testbed.StartPostgres(t), "copy_data = false")
	playSteps(p, "INSERT INTO t VALUES (3, 3) | ALTER TABLE t ADD note text")
	p.Sync()
	playSteps(p, "ALTER TABLE t ADD extra int DEFAULT 7")
	p.Sync()
	require.Equal(t, "3|7", p.OnSerac("SELECT id, extra FROM t"))

	playSteps(p, "ALTER PUBLICATION pub DROP TABLE t; ALTER PUBLICATION pub ADD TABLE t | "+
		"INSERT INTO t VALUES (4, 4); INSERT INTO wordy VALUES (2)")
	require.Contains(t, p.RequireSyncFails("55000").Hint, "serac.resync")
	p.Serac.Kill()
	p.Serac.Start()
	p.RequireSyncFails("55000")
	require.Equal(t, "3|2", p.OnSerac("SELECT t.id, wordy.id FROM t, wordy"))
	require.Equal(t, "root ready, t stopped, wordy ready", p.OnSerac(tableStates))
	require.Contains(t, p.Notices("TABLE t"), "has stopped")

	p.RequireRefusal("SELECT serac.resync('sub', 'absent')", "42P01")
	p.OnSerac("SELECT serac.resync('sub', 'T')")
	p.Sync()
	p.RequireEqual("t")
	require.Equal(t, "t|f\nwordy|t", p.OnSerac(`SELECT table_name, partial FROM serac.tables
		WHERE table_name <> 'root' ORDER BY 1`))
}

func TestAReplicaThatHasJustBecomePartialIsNotCopied(t *testing.T) {
	t.Parallel()
	p := newAlterable(t, testbed.StartPostgres(t))
	playSteps(p,
		"ALTER PUBLICATION pub SET (publish = 'insert') | DELETE FROM t | ALTER TABLE t ADD extra int DEFAULT 7")
	p.Sync()
	require.Equal(t, "1|7\n2|7", p.OnSerac("SELECT id, extra FROM t ORDER BY 1"))
	require.Equal(t, "t", p.OnSerac("SELECT bool_and(partial) FROM serac.tables"))
}

func TestAReplicaThatHasJustBecomePartialIsNotRepaired(t *testing.T) {
	t.Parallel()
	p := newAlterable(t, testbed.StartPostgres(t))
	playSteps(p, "ALTER PUBLICATION pub SET (publish = 'insert') | DELETE FROM t | "+
		"ALTER PUBLICATION pub DROP TABLE t; ALTER PUBLICATION pub ADD TABLE t")
	p.RequireSyncFails("55000")
	require.Equal(t, "2", p.OnSerac("SELECT count(*) FROM t"))
}

func TestAPartialReplicaKeepsRowsThatOnlySeemTheSame(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int NOT NULL, part int) PARTITION BY LIST (part);
		CREATE TABLE t1 PARTITION OF t (PRIMARY KEY (id)) FOR VALUES IN (1);
		CREATE TABLE t2 PARTITION OF t (PRIMARY KEY (id)) DEFAULT; CREATE TABLE days (day date PRIMARY KEY);
		CREATE PUBLICATION pub FOR TABLE t, days WITH (publish_via_partition_root)`)
	p.Subscribe("copy_data = false")
	playSteps(p,
		"INSERT INTO t VALUES (1, 1), (1, 2) | INSERT INTO days VALUES ('infinity'), ('2030-01-01'), ('9999-12-31')")
	p.Sync()
	p.RequireEqual("t", "days")
}

func TestACopyOutlastsChangesToOtherTables(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(alterable)
	hold := gate.Start(p, `"words" FROM ONLY "public"."wordy"`)
	p.Subscribe("commit_interval = '100ms'")
	hold.AwaitArrival(t)
	before := chunkReaders(p, "wordy")
	require.NotEmpty(t, before)
	for i := range 3 {
		playSteps(p, fmt.Sprintf(`INSERT INTO wordy VALUES (%d);
			UPDATE wordy SET words = words || '!' | ALTER TABLE t ADD extra%[1]d int;
			UPDATE t SET extra%[1]d = 1`, i+2))
		harness.Eventually(t, p.Serac.URL(), `SELECT count(*) FROM information_schema.columns WHERE table_name = 't'
			AND column_name ~ 'extra'`, fmt.Sprint(i+1))
	}
	require.Equal(t, before, chunkReaders(p, "wordy"))
	hold.Open()
	p.Sync()
	p.RequireEqual("--columns", "t", "wordy", "root")
}

func TestSchemaChangesCanStopTheSubscription(t *testing.T) {
	t.Parallel()
	p := newAlterable(t, testbed.StartPostgres(t), "schema_changes = 'stop'")
	playSteps(p, "CREATE TABLE later PARTITION OF root DEFAULT | TRUNCATE root | VACUUM FULL t")
	p.Sync()
	playSteps(p, "ALTER TABLE t ADD note text | INSERT INTO wordy VALUES (2)")
	require.Contains(t, p.RequireSyncFails("55000").Detail, `"note" was added`)
	require.Equal(t, "1", p.OnSerac("SELECT count(*) FROM wordy"))
	p.OnSerac("SELECT serac.resync('sub', 'public.t')")
	p.Sync()
	playSteps(p, "INSERT INTO root VALUES (1) | TRUNCATE low")
	p.RequireSyncFails("55000")
	playSteps(p, "ALTER TABLE wordy DROP words")
	p.OnSerac("ALTER SUBSCRIPTION sub SET (schema_changes = 'apply')")
	p.Sync()
	p.RequireEqual("--columns", "t", "wordy", "root")
}

func TestDroppedColumnsCanBeKept(t *testing.T) {
	t.Parallel()
	p := newAlterable(t, testbed.StartPostgres(t), "dropped_columns = 'keep'", "full_row_identity")
	playSteps(p, "INSERT INTO wordy VALUES (2, 'two') | ALTER TABLE wordy DROP words | INSERT INTO wordy VALUES (3)")
	p.Sync()
	require.Equal(t, "1|one\n2|two\n3|", p.OnSerac("TABLE wordy ORDER BY 1"))
	playSteps(p, "ALTER TABLE wordy ADD words int | INSERT INTO wordy VALUES (4, 4)")
	p.Sync()
	require.Equal(t, "1|one|\n2|two|\n3||\n4||4", p.OnSerac("SELECT id, words__2, words FROM wordy ORDER BY 1"))

	playSteps(p,
		"ALTER TABLE wordy DROP words, ADD words__2 text, ADD words text | ALTER TABLE t DROP CONSTRAINT t_pkey, "+
			"REPLICA IDENTITY FULL; UPDATE t SET id = 0, n = 0, feeling = NULL, price = NULL, code = n")
	p.Sync()
	playSteps(p, "DELETE FROM t WHERE code = '2' | ALTER TABLE t DROP code")
	p.Sync()
	require.Equal(t, "1|one", p.OnSerac("SELECT code, words__2__2 FROM t, wordy WHERE wordy.id = 1"))
	require.Zero(t, p.RecopyCount())
}

func TestTablesThatGoOrAreRenamed(t *testing.T) {
	t.Parallel()
	p := newAlterable(t, testbed.StartPostgres(t))
	p.OnSerac("CREATE VIEW counted AS SELECT count(*) FROM t; CREATE TABLE taken (n int)")
	playSteps(p,
		"UPDATE t SET n = 4 | CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s; ALTER TABLE s.t RENAME TO u | "+
			"INSERT INTO s.u VALUES (3, 3)")
	playSteps(p, "INSERT INTO wordy VALUES (2) | DROP TABLE wordy")
	require.Contains(t, p.Notices("SELECT serac.sync('sub')"), `"public.wordy" has left the subscription`)
	p.RequireEqual("s.u")
	require.Equal(t, "3|2", p.OnSerac("SELECT (TABLE counted), count(*) FROM wordy"))
	p.OnSerac("DROP TABLE wordy")
	require.Zero(t, p.RecopyCount())

	playSteps(p, "ALTER TABLE root RENAME TO taken | DELETE FROM taken WHERE id > 5; DELETE FROM s.u")
	require.Contains(t, p.RequireSyncFails("55000").Detail, "already exists")
	require.Equal(t, "0", p.OnSerac("TABLE counted"))
	p.OnSerac("DROP TABLE taken")
	p.OnSerac("SELECT serac.resync('sub', 'root')")
	p.Sync()
	p.RequireEqual("taken")
}

func TestAViewKeepsItsColumnsOrSaysThatItCannot(t *testing.T) {
	t.Parallel()
	p := newAlterable(t, testbed.StartPostgres(t))
	p.OnSerac("CREATE VIEW v AS SELECT * FROM wordy")
	playSteps(p, "ALTER TABLE wordy ADD more text | UPDATE wordy SET more = 'more'")
	p.Sync()
	require.Equal(t, "1|one", p.OnSerac("TABLE v"))
	playSteps(p, "ALTER TABLE wordy DROP words")
	p.Sync()
	p.RequireRefusal("TABLE v", "42P17")
}

func TestATableThatCannotBeCopiedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(alterable + "; CREATE USER weak REPLICATION PASSWORD '" + testbed.PostgresPassword + `'; GRANT SELECT
		ON ALL TABLES IN SCHEMA public TO weak`)
	p.Connection = strings.Replace(p.Publisher, "//postgres:", "//weak:", 1)
	p.Subscribe()
	p.Sync()
	for _, step := range []struct{ breaking, code, mending string }{
		{"REVOKE SELECT ON t FROM weak; ALTER TABLE t ADD extra serial", "42501", "GRANT SELECT ON t TO weak"},
		{"ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * n) STORED", "0A000",
			"ALTER TABLE t ALTER twice DROP EXPRESSION"},
	} {
		p.OnPublisher(step.breaking + "; UPDATE wordy SET words = words || '!'")
		p.RequireSyncFails(step.code)
		p.RequireEqual("wordy")
		p.OnPublisher(step.mending)
		p.Sync()
		p.RequireEqual("--columns", "t")
	}

	// A constant default takes no read, and so no right to read.
	p.OnPublisher("REVOKE SELECT ON t FROM weak; ALTER TABLE t ADD constant int DEFAULT 7")
	p.Sync()
	p.RequireEqual("--columns", "t")
}

func TestTargetsMadeBeforehandFollowTheirSource(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	for _, method := range fixture.AccessMethods {
		t.Run(method, func(t *testing.T) {
			p := harness.NewPair(t, postgres, nil)
			p.OnPublisher(alterable)
			p.OnSerac(`CREATE TABLE t (code text, id bigint PRIMARY KEY, n int NOT NULL, feeling text,
				price numeric(4, 2), spare text, own int DEFAULT 9) USING ` + method)
			p.Subscribe()
			p.Sync()
			for _, step := range [][2]string{
				{
					"ALTER TABLE t DROP n, ADD spare text, ALTER price TYPE numeric(9, 2) | " +
						"INSERT INTO t (id, price, spare) VALUES (3, 1e6, 's')", "|3||1000000.00|s|9",
				},
				{"ALTER TABLE t RENAME code TO own | ALTER TABLE t ADD more int | UPDATE t SET own = 'o', more = 1",
					"o|3||1000000.00|s|9|1"},
				{"ALTER TABLE t ALTER more TYPE date USING '2030-01-01' | ALTER TABLE t RENAME TO u",
					"o|3||1000000.00|s|9|2030-01-01"},
			} {
				playSteps(p, step[0])
				p.Sync()
				require.Equal(t, step[1], p.OnSerac("SELECT * FROM "+p.OnSerac(`SELECT table_name FROM serac.tables
					WHERE table_name IN ('t', 'u')`)+" WHERE id = 3"))
			}
			require.Equal(t, 1, p.RecopyCount())
		})
	}
}

func TestAutoRefreshPicksUpTables(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION pub FOR ALL TABLES")
	p.Subscribe("auto_refresh", "commit_interval = '100ms'")
	p.Sync()
	playSteps(p,
		"CREATE SCHEMA s; CREATE TABLE s.u (id int PRIMARY KEY); INSERT INTO s.u VALUES (1) | INSERT INTO s.u VALUES (2)")
	harness.Eventually(t, p.Serac.URL(), tableStates, "t ready, u ready")
	playSteps(p,
		"CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL; INSERT INTO keyless VALUES (1), (1)")
	require.Contains(t, p.Notices("SELECT serac.sync('sub')"),
		`"public.keyless" has joined the publications, and is left out`)
	playSteps(p, "TRUNCATE keyless; ALTER TABLE keyless ADD PRIMARY KEY (n); INSERT INTO keyless VALUES (1)")
	playSteps(p, "ALTER TABLE t SET UNLOGGED; INSERT INTO t VALUES (1)")
	require.Contains(t, p.Notices("SELECT serac.sync('sub')"), "has left the publications")
	playSteps(p, "ALTER TABLE t SET LOGGED")
	p.Sync()
	playSteps(p, "DROP TABLE s.u")
	p.Sync()
	playSteps(p, "CREATE TABLE s.u (id int PRIMARY KEY); INSERT INTO s.u VALUES (7)")
	p.Sync()
	p.RequireEqual("t", "s.u", "keyless")
}
