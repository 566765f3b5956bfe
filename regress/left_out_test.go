package regress

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

const (
	syncing  = "SELECT serac.sync('sub')"
	verdicts = "SELECT string_agg(table_name || ' ' || matches, ', ' ORDER BY table_name) FROM serac.verify('sub')"
)

// onOnePublisher returns a function that runs a subtest with a new database and a new Serac.
func onOnePublisher(t *testing.T) func(name string, test func(*testing.T, *pair)) {
	postgres := testbed.StartPostgres(t)
	return func(name string, test func(*testing.T, *pair)) {
		t.Run(name, func(t *testing.T) { test(t, newPair(t, postgres, nil)) })
	}
}

func TestMissingAndStaleDataShows(t *testing.T) {
	t.Parallel()
	run := onOnePublisher(t)

	run("a table that is left out shows everywhere", func(t *testing.T, p *pair) {
		address := fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0])
		p.serac = startSerac(t, "--http-listen", address)
		p.onPublisher("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE marker (); CREATE PUBLICATION pub FOR ALL TABLES")
		p.subscribe("auto_refresh = false")
		p.onPublisher("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1); INSERT INTO marker DEFAULT VALUES")
		require.Contains(t, p.notices(syncing), `"public.u" has joined the publications, and is left out`)
		require.Equal(t, "marker false, t true, u false", p.onSerac(verdicts))
		_, metrics := fetch(t, http.DefaultClient, "http://"+address+"/metrics")
		require.Contains(t, metrics, `serac_subscription_tables{state="left_out",subscription="sub"} 2`)

		p.onSerac("ALTER SUBSCRIPTION sub DISABLE")
		p.serac.kill()
		p.serac.start()
		require.Equal(t, "marker left_out, t ready, u left_out", p.onSerac(tableStates))
		require.Contains(t, p.onSerac("SELECT error FROM serac.tables WHERE table_name = 'u'"), "REFRESH PUBLICATION")

		p.onPublisher("ALTER TABLE marker ADD id int")
		p.onSerac("ALTER SUBSCRIPTION sub ENABLE")
		p.onSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		require.Empty(t, p.notices(syncing))
		p.requireEqual("t", "u", "marker")
	})

	run("a table is made again with other columns", func(t *testing.T, p *pair) {
		p.onPublisher(`CREATE TABLE t (id int PRIMARY KEY, old text, n int); CREATE TABLE heap (id int PRIMARY KEY);
			INSERT INTO t VALUES (1, 'a', 1); INSERT INTO heap VALUES (1); CREATE PUBLICATION pub FOR ALL TABLES`)
		p.onSerac("CREATE TABLE heap (id int PRIMARY KEY)")
		p.subscribe()
		p.sync()
		p.onPublisher("INSERT INTO t VALUES (2, 'b', 2); DROP TABLE t, heap")
		p.sync()
		require.Contains(t, p.notices("TABLE t"), "has left subscription")
		require.Contains(t, p.notices("TABLE heap"), "has left subscription")
		p.onSerac("ALTER TABLE t SET (\"history.expire.max-snapshot-age-ms\" = 1)")
		p.onSerac("VACUUM FULL t")
		p.onSerac("VACUUM t")

		p.onPublisher(`CREATE TABLE t (n date, code text PRIMARY KEY); INSERT INTO t VALUES ('2030-01-01', 'c');
			CREATE TABLE heap (id int PRIMARY KEY); INSERT INTO heap VALUES (7)`)
		require.Empty(t, p.notices(syncing+"; TABLE t"))
		p.onPublisher("UPDATE t SET n = n + 1")
		p.sync()
		p.requireEqual("t")
		require.Equal(t, "7", p.onSerac("TABLE heap"))
	})

	run("a table is made again by a rename, or before its copy", func(_ *testing.T, p *pair) {
		p.onPublisher(`CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE t_new (id bigint PRIMARY KEY); CREATE TABLE early (id int);
			INSERT INTO t VALUES (1); INSERT INTO t_new VALUES (2); CREATE PUBLICATION pub FOR ALL TABLES`)
		p.subscribe("enabled = false")
		p.onPublisher("DROP TABLE early")
		p.onSerac("ALTER SUBSCRIPTION sub ENABLE")
		p.sync()
		p.onPublisher("DROP TABLE t")
		p.sync()
		p.onPublisher("ALTER TABLE t_new RENAME TO t; CREATE TABLE early (code text PRIMARY KEY); INSERT INTO early VALUES ('c')")
		p.sync()
		p.requireEqual("t", "early")
	})

	run("one table that is left out blocks no refresh for another", func(t *testing.T, p *pair) {
		p.onPublisher("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION pub FOR ALL TABLES")
		p.onPublisher("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
		p.subscribe("connect = false")
		p.onPublisher("CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL")
		p.onSerac("ALTER SUBSCRIPTION sub ENABLE")
		p.sync()
		require.Equal(t, "keyless left_out, t left_out", p.onSerac(tableStates))
		p.onSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION WITH (copy_data = false)")
		require.Equal(t, "keyless left_out, t ready", p.onSerac(tableStates))
		require.Empty(t, p.onSerac("TABLE t"))
		p.requireRefusal("ALTER SUBSCRIPTION sub REFRESH PUBLICATION", "0A000")
	})

	run("auto_refresh takes no table that is not its own to fill", func(t *testing.T, p *pair) {
		p.onPublisher("CREATE TABLE archive (id int PRIMARY KEY); CREATE PUBLICATION pub FOR ALL TABLES")
		p.subscribe("copy_data = false")
		p.onPublisher("INSERT INTO archive VALUES (1); DROP TABLE archive")
		p.sync()
		p.onSerac("CREATE USER ann PASSWORD 'secret'; GRANT CREATE ON SCHEMA public TO ann; CREATE TABLE mine AS SELECT 1 AS id")
		p.as("ann", "CREATE TABLE salaries (id int) USING iceberg")
		for _, name := range []string{"archive", "mine", "salaries"} {
			p.onPublisher("CREATE TABLE " + name + " (id int PRIMARY KEY); INSERT INTO " + name + " VALUES (2)")
		}
		p.sync()
		require.Equal(t, "archive left_out, mine left_out, salaries left_out", p.onSerac(tableStates))
		require.Equal(t, "1|1|0", p.onSerac("SELECT (TABLE archive), (TABLE mine), count(*) FROM salaries"))

		p.onSerac("DROP TABLE archive, mine, salaries")
		p.sync()
		p.requireEqual("archive", "mine", "salaries")
	})

	run("new tables hold up no batch", func(t *testing.T, p *pair) {
		p.onPublisher("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION pub FOR ALL TABLES")
		p.subscribe("auto_refresh = false", "commit_interval = '500ms'")
		p.sync()
		p.onPublisher("INSERT INTO t VALUES (1)")
		for made := 0; p.onSerac("SELECT count(*) FROM t") == "0"; made++ {
			require.Less(t, made, 2000)
			p.onPublisher(fmt.Sprintf("CREATE TABLE scratch_%d (id int)", made))
		}
	})

	run("a failed verification warns until the table is copied", func(t *testing.T, p *pair) {
		p.onPublisher(oneTable)
		p.subscribe()
		p.sync()
		p.onPublisher(`UPDATE pg_class SET relpersistence = 'u' WHERE relname = 't'; INSERT INTO t VALUES (2);
			UPDATE pg_class SET relpersistence = 'p' WHERE relname = 't'`)
		require.Equal(t, "t false", p.onSerac(verdicts))
		p.serac.kill()
		p.serac.start()
		require.Contains(t, p.notices("TABLE t"), "differed from its source")
		require.Contains(t, p.onSerac("SELECT error FROM serac.tables"), "serac.resync")
		p.onSerac("SELECT serac.resync('sub')")
		require.Empty(t, p.notices(syncing+"; TABLE t"))
	})

	run("a copy says what it waits for, and counts as lag", func(t *testing.T, p *pair) {
		p.onPublisher(twoTables)
		p.subscribe()
		p.sync()
		writer := connect(t, p.publisher+"&application_name=forgotten").PgConn()
		require.NoError(t, writer.Exec(t.Context(), "BEGIN; INSERT INTO u VALUES (2)").Close())
		p.onSerac("SELECT serac.resync('sub')")
		blocker := fmt.Sprintf("pid %d of role postgres (forgotten)", writer.PID())
		eventually(t, p.serac.url(), "SELECT waiting_for FROM serac.tables", "the end of a transaction on the publisher: "+blocker)
		require.Equal(t, "copying||t|t|t", p.onSerac(`SELECT t.state, copy_percent, t.lag_seconds >= 1, s.lag_seconds >= 1, s.waiting_for ~ 'forgotten'
			FROM serac.tables t, serac.subscriptions s`))
		require.NoError(t, writer.Exec(t.Context(), "COMMIT").Close())
		p.sync()
		require.Equal(t, "100|0|", p.onSerac("SELECT copy_percent, lag_seconds, waiting_for FROM serac.tables"))
	})

	run("a copy names who has locked its table", func(t *testing.T, p *pair) {
		p.onPublisher(oneTable)
		gate := p.startGate("LIMIT 0")
		p.subscribe()
		gate.awaitArrival(t)
		locker := connect(t, p.publisher).PgConn()
		require.NoError(t, locker.Exec(t.Context(), "BEGIN; LOCK t").Close())
		gate.open()
		eventually(t, p.serac.url(), "SELECT waiting_for FROM serac.tables", fmt.Sprintf("a lock on the publisher: pid %d of role postgres", locker.PID()))
		require.NoError(t, locker.Exec(t.Context(), "COMMIT").Close())
		p.sync()
	})
}

func TestOneTablesFaultStaysItsOwn(t *testing.T) {
	t.Parallel()
	run := onOnePublisher(t)

	run("a row filter fails", func(t *testing.T, p *pair) {
		p.requireMajor(15)
		p.onPublisher(twoTables + "; INSERT INTO u VALUES (0); ALTER PUBLICATION pub ADD TABLE u WHERE (10 / id > 0)")
		p.subscribe()
		p.onPublisher("INSERT INTO t VALUES (2)")
		require.Regexp(t, `"public.u".*division by zero`, p.requireSyncFails("22012").Message)
		require.Equal(t, "t ready, u stopped", p.onSerac(tableStates))
		p.requireEqual("t")

		p.onPublisher("BEGIN; ALTER PUBLICATION pub DROP TABLE u; DELETE FROM u WHERE id = 0; ALTER PUBLICATION pub ADD TABLE u; COMMIT")
		p.sync()
		p.requireEqual("t", "u")
	})

	run("a row filter that fails in the stream names its table", func(t *testing.T, p *pair) {
		p.requireMajor(15)
		p.onPublisher(twoTables + "; ALTER PUBLICATION pub ADD TABLE u WHERE (10 / id > 0)")
		p.subscribe()
		p.sync()
		p.onPublisher("INSERT INTO u VALUES (0)")
		require.Contains(t, p.requireSyncFails("22012").Message, `row filter of table "public.u"`)
	})

	run("a copy is cut off again and again", func(t *testing.T, p *pair) {
		p.onPublisher(twoTables + "; ALTER PUBLICATION pub ADD TABLE u")
		gate := p.startGate(`FROM ONLY "public"."u" WHERE`)
		gate.cutting.Store(true)
		gate.open()
		p.subscribe("commit_interval = '100ms'")
		eventually(t, p.serac.url(), "SELECT sync_error_count >= 2 FROM pg_stat_subscription_stats", "t")
		p.onPublisher("INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)")
		eventually(t, p.serac.url(), "SELECT count(*) FROM t", "2")
		eventually(t, p.serac.url(), `SELECT state, error ~ '"public.u"', waiting_for FROM serac.tables WHERE table_name = 'u'`, "copying|t|its next attempt")

		gate.cutting.Store(false)
		eventually(t, p.serac.url(), tableStates, "t ready, u ready")
		p.requireEqual("t", "u")
	})

	run("a table loses its last column", func(t *testing.T, p *pair) {
		p.onPublisher("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE shrinks (n int); CREATE PUBLICATION pub FOR ALL TABLES")
		p.subscribe("change_log")
		p.sync()
		p.play("INSERT INTO shrinks VALUES (1) | ALTER TABLE shrinks DROP n | INSERT INTO shrinks DEFAULT VALUES | INSERT INTO t VALUES (1)")
		require.Contains(t, p.requireSyncFails("0A000").Message, "public.shrinks")
		p.requireEqual("t")
		p.onPublisher("ALTER TABLE shrinks ADD m int")
		p.sync()
		p.requireEqual("shrinks")
	})

	run("a lost stream costs no copy", func(t *testing.T, p *pair) {
		p.onPublisher(twoTables + "; ALTER PUBLICATION pub ADD TABLE u")
		gate := p.startGate(`FROM ONLY "public"."u" WHERE`)
		p.subscribe("commit_interval = '100ms'")
		gate.awaitArrival(t)
		const copiers = `SELECT string_agg(pid::text, ' ' ORDER BY pid) FROM pg_stat_activity WHERE state = 'idle in transaction' AND query ~ 'export_snapshot'`
		anchor := p.onPublisher(copiers)
		p.onPublisher("UPDATE u SET id = 2; INSERT INTO t VALUES (2)")
		eventually(t, p.serac.url(), "SELECT count(*) FROM t", "2")
		p.onPublisher("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = 'sub'")
		p.onPublisher("INSERT INTO u VALUES (3); INSERT INTO t VALUES (3)")
		eventually(t, p.serac.url(), "SELECT count(*) FROM t", "3")
		require.NotEmpty(t, anchor)
		require.Equal(t, anchor, p.onPublisher(copiers))
		gate.open()
		p.sync()
		p.requireEqual("t", "u")
	})
}

func TestRowsThatATargetHas(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher(thousandRows)
	p.subscribe()
	p.sync()
	p.onSerac("DROP SUBSCRIPTION sub")
	require.Empty(t, p.notices("TABLE t"))
	for _, options := range []string{"copy_data = false", "copy_data = false, overwrite_iceberg_data"} {
		require.Contains(t, p.requireRefusal(creation(p.connection, options), "55000").Hint, "keep_iceberg_data")
	}
	p.requireRefusal(creation(p.connection, "keep_iceberg_data, overwrite_iceberg_data"), "42601")

	p.subscribe("copy_data = false", "keep_iceberg_data", "change_log")
	require.Empty(t, strings.TrimSpace(p.notices(syncing+"; TABLE t")))
	p.onPublisher("DELETE FROM t WHERE id = 1; UPDATE t SET id = -id WHERE id = 2")
	p.serac.kill()
	p.serac.start()
	p.sync()
	p.requireEqual("t")
	require.Equal(t, "t|1002", p.onSerac("SELECT partial, (SELECT count(*) FROM t__changes) FROM serac.tables"))

	p.onSerac("DROP SUBSCRIPTION sub")
	p.onPublisher("DELETE FROM t WHERE id = 3")
	p.subscribe("keep_iceberg_data")
	p.sync()
	p.requireEqual("t")
}
