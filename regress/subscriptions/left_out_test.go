package subscriptions

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

const (
	syncing  = "SELECT serac.sync('sub')"
	verdicts = "SELECT string_agg(table_name || ' ' || matches, ', ' ORDER BY table_name) FROM serac.verify('sub')"
)

func TestMissingAndStaleDataShows(t *testing.T) {
	t.Parallel()
	run := harness.OnOnePublisher(t)

	run("a table that is left out shows everywhere", func(t *testing.T, p *harness.Pair) {
		address := fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0])
		p.Serac = harness.StartSerac(t, "--http-listen", address)
		p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE marker ();
			CREATE PUBLICATION pub FOR ALL TABLES`)
		p.Subscribe("auto_refresh = false")
		p.OnPublisher(`CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1);
			INSERT INTO marker DEFAULT VALUES`)
		require.Contains(t, p.Notices(syncing), `"public.u" has joined the publications, and is left out`)
		require.Equal(t, "marker false, t true, u false", p.OnSerac(verdicts))
		_, metrics := harness.Fetch(t, http.DefaultClient, "http://"+address+"/metrics")
		require.Contains(t, metrics, `serac_subscription_tables{state="left_out",subscription="sub"} 2`)

		p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
		p.Serac.Kill()
		p.Serac.Start()
		require.Equal(t, "marker left_out, t ready, u left_out", p.OnSerac(tableStates))
		require.Contains(t, p.OnSerac("SELECT error FROM serac.tables WHERE table_name = 'u'"), "REFRESH PUBLICATION")

		p.OnPublisher("ALTER TABLE marker ADD id int")
		p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
		p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		require.Empty(t, p.Notices(syncing))
		p.RequireEqual("t", "u", "marker")
	})

	run("a table is made again with other columns", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, old text, n int); CREATE TABLE heap (id int PRIMARY KEY);
			INSERT INTO t VALUES (1, 'a', 1); INSERT INTO heap VALUES (1); CREATE PUBLICATION pub FOR ALL TABLES`)
		p.OnSerac("CREATE TABLE heap (id int PRIMARY KEY)")
		p.Subscribe()
		p.Sync()
		p.OnPublisher("INSERT INTO t VALUES (2, 'b', 2); DROP TABLE t, heap")
		p.Sync()
		require.Contains(t, p.Notices("TABLE t"), "has left subscription")
		require.Contains(t, p.Notices("TABLE heap"), "has left subscription")
		p.OnSerac("ALTER TABLE t SET (\"history.expire.max-snapshot-age-ms\" = 1)")
		p.OnSerac("VACUUM FULL t")
		p.OnSerac("VACUUM t")

		p.OnPublisher(`CREATE TABLE t (n date, code text PRIMARY KEY); INSERT INTO t VALUES ('2030-01-01', 'c');
			CREATE TABLE heap (id int PRIMARY KEY); INSERT INTO heap VALUES (7)`)
		require.Empty(t, p.Notices(syncing+"; TABLE t"))
		p.OnPublisher("UPDATE t SET n = n + 1")
		p.Sync()
		p.RequireEqual("t")
		require.Equal(t, "7", p.OnSerac("TABLE heap"))
	})

	run("a table is made again by a rename, or before its copy", func(_ *testing.T, p *harness.Pair) {
		p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE t_new (id bigint PRIMARY KEY);
			CREATE TABLE early (id int);
			INSERT INTO t VALUES (1); INSERT INTO t_new VALUES (2); CREATE PUBLICATION pub FOR ALL TABLES`)
		p.Subscribe("enabled = false")
		p.OnPublisher("DROP TABLE early")
		p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
		p.Sync()
		p.OnPublisher("DROP TABLE t")
		p.Sync()
		p.OnPublisher(`ALTER TABLE t_new RENAME TO t; CREATE TABLE early (code text PRIMARY KEY);
			INSERT INTO early VALUES ('c')`)
		p.Sync()
		p.RequireEqual("t", "early")
	})

	run("one table that is left out blocks no refresh for another", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
			CREATE PUBLICATION pub FOR ALL TABLES`)
		p.OnPublisher("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
		p.Subscribe("connect = false")
		p.OnPublisher("CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL")
		p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
		p.Sync()
		require.Equal(t, "keyless left_out, t left_out", p.OnSerac(tableStates))
		p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION WITH (copy_data = false)")
		require.Equal(t, "keyless left_out, t ready", p.OnSerac(tableStates))
		require.Empty(t, p.OnSerac("TABLE t"))
		p.RequireRefusal("ALTER SUBSCRIPTION sub REFRESH PUBLICATION", "0A000")
	})

	run("auto_refresh takes no table that is not its own to fill", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher("CREATE TABLE archive (id int PRIMARY KEY); CREATE PUBLICATION pub FOR ALL TABLES")
		p.Subscribe("copy_data = false")
		p.OnPublisher("INSERT INTO archive VALUES (1); DROP TABLE archive")
		p.Sync()
		p.OnSerac(`CREATE USER ann PASSWORD 'secret'; GRANT CREATE ON SCHEMA public TO ann;
			CREATE TABLE mine AS SELECT 1 AS id`)
		fixture.RunAs(p, "ann", "CREATE TABLE salaries (id int) USING iceberg")
		for _, name := range []string{"archive", "mine", "salaries"} {
			p.OnPublisher("CREATE TABLE " + name + " (id int PRIMARY KEY); INSERT INTO " + name + " VALUES (2)")
		}
		p.Sync()
		require.Equal(t, "archive left_out, mine left_out, salaries left_out", p.OnSerac(tableStates))
		require.Equal(t, "1|1|0", p.OnSerac("SELECT (TABLE archive), (TABLE mine), count(*) FROM salaries"))

		p.OnSerac("DROP TABLE archive, mine, salaries")
		p.Sync()
		p.RequireEqual("archive", "mine", "salaries")
	})

	run("new tables hold up no batch", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION pub FOR ALL TABLES")
		p.Subscribe("auto_refresh = false", "commit_interval = '500ms'")
		p.Sync()
		p.OnPublisher("INSERT INTO t VALUES (1)")
		for made := 0; p.OnSerac("SELECT count(*) FROM t") == "0"; made++ {
			require.Less(t, made, 2000)
			p.OnPublisher(fmt.Sprintf("CREATE TABLE scratch_%d (id int)", made))
		}
	})

	run("a failed verification warns until the table is repaired", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(fixture.OneTable)
		p.Subscribe()
		p.Sync()
		p.OnPublisher(`UPDATE pg_class SET relpersistence = 'u' WHERE relname = 't'; INSERT INTO t VALUES (2);
			UPDATE pg_class SET relpersistence = 'p' WHERE relname = 't'`)
		require.Equal(t, "t false", p.OnSerac(verdicts))
		p.Serac.Kill()
		p.Serac.Start()
		require.Contains(t, p.Notices("TABLE t"), "differed from its source")
		require.Contains(t, p.OnSerac("SELECT error FROM serac.tables"), "serac.resync")
		p.OnSerac("SELECT serac.resync('sub')")
		require.Empty(t, p.Notices(syncing+"; TABLE t"))
	})

	run("a copy says what it waits for, and counts as lag", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(twoTables)
		p.Subscribe()
		p.Sync()
		writer := harness.Connect(t, p.Publisher+"&application_name=forgotten").PgConn()
		require.NoError(t, writer.Exec(t.Context(), "BEGIN; INSERT INTO u VALUES (2)").Close())
		p.OnSerac("SELECT serac.resync('sub')")
		p.Sync()

		// The stream will never have what a transaction wrote before its table was published.
		p.OnPublisher("ALTER PUBLICATION pub ADD TABLE u")
		p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		const ofTable = " FROM serac.tables WHERE table_name = 'u'"
		blocker := fmt.Sprintf("pid %d of role postgres (forgotten)", writer.PID())
		harness.Eventually(t, p.Serac.URL(), "SELECT waiting_for"+ofTable, "the end of a transaction on the publisher, "+
			"which may have written to the table before that was published: "+blocker)
		require.Equal(t, "copying||t|t|t", p.OnSerac(`SELECT t.state, copy_percent, t.lag_seconds >= 1,
			s.lag_seconds >= 1, s.waiting_for ~ 'forgotten'
			FROM serac.tables t, serac.subscriptions s WHERE table_name = 'u'`))
		require.NoError(t, writer.Exec(t.Context(), "COMMIT").Close())
		p.Sync()
		require.Equal(t, "100|0|", p.OnSerac("SELECT copy_percent, lag_seconds, waiting_for"+ofTable))
		p.RequireEqual("t", "u")
	})

	run("a copy names who has locked its table", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(fixture.OneTable)
		hold := gate.Start(p, "LIMIT 0")
		p.Subscribe()
		hold.AwaitArrival(t)
		locker := harness.Connect(t, p.Publisher).PgConn()
		require.NoError(t, locker.Exec(t.Context(), "BEGIN; LOCK t").Close())
		hold.Open()
		harness.Eventually(t, p.Serac.URL(), "SELECT waiting_for FROM serac.tables",
			fmt.Sprintf("a lock on the publisher: pid %d of role postgres", locker.PID()))
		require.NoError(t, locker.Exec(t.Context(), "COMMIT").Close())
		p.Sync()
	})
}

func TestOneTablesFaultStaysItsOwn(t *testing.T) {
	t.Parallel()
	run := harness.OnOnePublisher(t)

	run("a row filter fails", func(t *testing.T, p *harness.Pair) {
		p.RequireMajor(15)
		p.OnPublisher(twoTables + "; INSERT INTO u VALUES (0); ALTER PUBLICATION pub ADD TABLE u WHERE (10 / id > 0)")
		p.Subscribe()
		p.OnPublisher("INSERT INTO t VALUES (2)")
		require.Regexp(t, `"public.u".*division by zero`, p.RequireSyncFails("22012").Message)
		require.Equal(t, "t ready, u stopped", p.OnSerac(tableStates))
		p.RequireEqual("t")

		p.OnPublisher(`BEGIN; ALTER PUBLICATION pub DROP TABLE u; DELETE FROM u WHERE id = 0;
			ALTER PUBLICATION pub ADD TABLE u; COMMIT`)
		p.Sync()
		p.RequireEqual("t", "u")
	})

	run("a row filter that fails in the stream names its table", func(t *testing.T, p *harness.Pair) {
		p.RequireMajor(15)
		p.OnPublisher(twoTables + "; ALTER PUBLICATION pub ADD TABLE u WHERE (10 / id > 0)")
		p.Subscribe()
		p.Sync()
		p.OnPublisher("INSERT INTO u VALUES (0)")
		require.Contains(t, p.RequireSyncFails("22012").Message, `row filter of table "public.u"`)
	})

	run("a copy is cut off again and again", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(twoTables + "; ALTER PUBLICATION pub ADD TABLE u")
		hold := gate.Start(p, `FROM ONLY "public"."u" WHERE`)
		hold.Cutting.Store(true)
		hold.Open()
		p.Subscribe("commit_interval = '100ms'")
		harness.Eventually(t, p.Serac.URL(), "SELECT sync_error_count >= 2 FROM pg_stat_subscription_stats", "t")
		p.OnPublisher("INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)")
		harness.Eventually(t, p.Serac.URL(), "SELECT count(*) FROM t", "2")
		harness.Eventually(t, p.Serac.URL(), `SELECT state, error ~ '"public.u"', waiting_for FROM serac.tables
			WHERE table_name = 'u'`, "copying|t|its next attempt")

		hold.Cutting.Store(false)
		harness.Eventually(t, p.Serac.URL(), tableStates, "t ready, u ready")
		p.RequireEqual("t", "u")
	})

	run("a table loses its last column", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE shrinks (n int);
			CREATE PUBLICATION pub FOR ALL TABLES`)
		p.Subscribe("change_log")
		p.Sync()
		playSteps(p,
			"INSERT INTO shrinks VALUES (1) | ALTER TABLE shrinks DROP n | INSERT INTO shrinks DEFAULT VALUES | "+
				"INSERT INTO t VALUES (1)")
		require.Contains(t, p.RequireSyncFails("0A000").Message, "public.shrinks")
		p.RequireEqual("t")
		p.OnPublisher("ALTER TABLE shrinks ADD m int")
		p.Sync()
		p.RequireEqual("shrinks")
	})

	run("a lost stream costs no copy", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(twoTables + "; ALTER PUBLICATION pub ADD TABLE u")
		hold := gate.Start(p, `COPY (SELECT "id" FROM ONLY "public"."u"`)
		p.Subscribe("commit_interval = '100ms'")
		hold.AwaitArrival(t)
		readers := chunkReaders(p, "u")
		p.OnPublisher("UPDATE u SET id = 2; INSERT INTO t VALUES (2)")
		harness.Eventually(t, p.Serac.URL(), "SELECT count(*) FROM t", "2")
		p.OnPublisher("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = 'sub'")
		p.OnPublisher("INSERT INTO u VALUES (3); INSERT INTO t VALUES (3)")
		harness.Eventually(t, p.Serac.URL(), "SELECT count(*) FROM t", "3")
		require.NotEmpty(t, readers)
		require.Equal(t, readers, chunkReaders(p, "u"))
		hold.Open()
		p.Sync()
		p.RequireEqual("t", "u")
	})
}

func TestRowsThatATargetHas(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe()
	p.Sync()
	p.OnSerac("DROP SUBSCRIPTION sub")
	require.Empty(t, p.Notices("TABLE t"))
	for _, options := range []string{"copy_data = false", "copy_data = false, overwrite_iceberg_data"} {
		require.Contains(t, p.RequireRefusal(harness.CreateSubscription(p.Connection, options), "55000").Hint,
			"keep_iceberg_data")
	}
	p.RequireRefusal(harness.CreateSubscription(p.Connection, "keep_iceberg_data, overwrite_iceberg_data"), "42601")

	p.Subscribe("copy_data = false", "keep_iceberg_data", "change_log")
	require.Empty(t, strings.TrimSpace(p.Notices(syncing+"; TABLE t")))
	p.OnPublisher("DELETE FROM t WHERE id = 1; UPDATE t SET id = -id WHERE id = 2")
	p.Serac.Kill()
	p.Serac.Start()
	p.Sync()
	p.RequireEqual("t")
	require.Equal(t, "t|1002", p.OnSerac("SELECT partial, (SELECT count(*) FROM t__changes) FROM serac.tables"))

	p.OnSerac("DROP SUBSCRIPTION sub")
	p.OnPublisher("DELETE FROM t WHERE id = 3")
	p.Subscribe("keep_iceberg_data")
	p.Sync()
	p.RequireEqual("t")
}
