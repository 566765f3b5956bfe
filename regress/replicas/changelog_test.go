package replicas

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/bank"
	"serac/regress/harness/fixture"
)

func TestReplayingAChangeLogGivesItsReplicaAcrossCrashes(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(bank.Schema)
	stopLoad := bank.StartLoad(p, 4)
	p.Subscribe("commit_interval = '100ms'", "change_log")
	random := rand.New(rand.NewPCG(4, 2))
	for fault := range 8 {
		// The pauses grow, so that the first faults meet the copy.
		time.Sleep(time.Duration(random.IntN(100+100*fault)) * time.Millisecond)
		if fault%4 == 3 {
			p.Sync()
			p.Postgres.Stop(syscall.SIGQUIT)
			p.Postgres.Start()
		} else {
			p.Serac.Kill()
			if fault%4 == 2 {
				require.NoError(t, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
			}
			p.Serac.Start()
		}
		// A change log advances together with its replica, also for a live read.
		require.Equal(t, "t",
			p.OnSerac("SELECT (SELECT count(*) FROM ledger) = (SELECT count(*) FROM ledger__changes)"))
		require.Equal(t, "t", p.OnSerac(fixture.LiveReads+`SELECT (SELECT count(*) FROM ledger) = (SELECT count(*)
			FROM ledger__changes)`))
	}
	stopLoad()
	p.Sync()
	p.OnSerac("VACUUM FULL accounts__changes")
	require.Equal(t, "t|t", p.OnSerac(`SELECT count(*) FILTER (WHERE _op = 'copy') = 30000, count(_old_key) > 0
		FROM accounts__changes`))
	p.RequireEqual("--replay", "accounts", "ledger", "scratch")
	require.Zero(t, p.RecopyCount())
}

func TestADeleteIsLoggedWithAllThatTheSourceSends(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, n int, big text, day date);
		ALTER TABLE t ALTER big SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;
		CREATE TABLE wider (id int PRIMARY KEY, n int); ALTER TABLE wider REPLICA IDENTITY FULL;
		INSERT INTO t VALUES (9, 90, 'never copied', 'infinity');` + fixture.AllTables)
	p.OnSerac("CREATE TABLE wider (n bigint, id int) USING iceberg")
	p.Subscribe("change_log", "copy_data = false", "unrepresentable_values = 'stop'")
	p.Sync()
	p.OnPublisher(`INSERT INTO t VALUES (1, 10, repeat('x', 3000), '2026-01-01'); INSERT INTO wider VALUES (1, 10);
		DELETE FROM t; DELETE FROM wider`)
	p.Sync()
	require.Equal(t, "1|10|3000|2026-01-01\n9|||", p.OnSerac(`SELECT id, n, length(big), day FROM t__changes
		WHERE _op = 'delete' ORDER BY id`))
	require.Equal(t, "1|10", p.OnSerac("SELECT id, n FROM wider__changes WHERE _op = 'delete'"))
	require.Equal(t, "0", p.OnSerac("SELECT (SELECT count(*) FROM t) + (SELECT count(*) FROM wider)"))

	// A delete that was received while the change log was off is read again once the log is on.
	p.OnSerac("ALTER SUBSCRIPTION sub SET (change_log = false, commit_interval = '1h')")
	p.OnPublisher("INSERT INTO wider VALUES (2, 20), (3, 30); DELETE FROM wider WHERE id = 2")
	p.Sync()
	p.OnPublisher("DELETE FROM wider")
	harness.Eventually(t, p.Serac.URL(), "SELECT staged_bytes > 0 FROM serac.subscriptions", "t")
	p.OnSerac("ALTER SUBSCRIPTION sub SET (change_log)")
	p.Sync()
	require.Equal(t, "1|10\n3|30", p.OnSerac("SELECT id, n FROM wider__changes WHERE _op = 'delete' ORDER BY id"))
}

// Postgres gives a replicated transaction the time that it had at its origin.
func insertAt(p *harness.Pair, age string, id int) {
	p.OnPublisher(fmt.Sprintf(`SELECT pg_replication_origin_session_setup('past'); BEGIN;
		SELECT pg_replication_origin_xact_setup('0/1', now() - interval '%s'); INSERT INTO t VALUES (%d); COMMIT;
		SELECT pg_replication_origin_session_reset()`, age, id))
}

func TestAChangeLogDropsItsOldDays(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(
		"CREATE TABLE t (id int PRIMARY KEY); SELECT pg_replication_origin_create('past');" + fixture.AllTables)
	p.Subscribe("change_log", "commit_interval = '1h'")
	p.Sync()
	for _, age := range []int{40, 9, 5, 0} {
		insertAt(p, fmt.Sprint(age, " days"), age)
	}
	p.Sync()
	const logged = "SELECT string_agg(id || ':' || _sequence, ' ' ORDER BY _sequence) FROM t__changes"
	require.Equal(t, "40:1 9:2 5:3 0:4", p.OnSerac(logged))
	require.Contains(t, p.OnSerac("EXPLAIN SELECT * FROM t__changes WHERE _commit_time > '"+p.OnSerac(`SELECT now() -
		interval '2 days'`)+"'"), "1 of 4 data files")

	p.OnSerac("ALTER SUBSCRIPTION sub SET (change_log_retention = '1 week')")
	p.Sync()
	require.Equal(t, "5:3 0:4", p.OnSerac(logged))
	insertAt(p, "8 days 1 hour", 8)
	insertAt(p, "7 days - 1 hour", 7)
	p.Sync()
	require.Equal(t, "5:3 0:4 7:6", p.OnSerac(logged))

	p.OnSerac("ALTER SUBSCRIPTION sub SET (change_log_retention = NONE)")
	insertAt(p, "50 days", 50)
	p.Sync()
	require.Equal(t, "5:3 0:4 7:6 50:7", p.OnSerac(logged))
	require.Equal(t, "7", p.OnSerac("SELECT count(*) FROM t"))
	script := `import os, readback; log = readback.open_catalog(os.environ["SERAC_DATA"]).load_table("public.t__changes")
print([str(f.transform) for f in log.spec().fields], log.schema().identifier_field_ids,
      sorted(log.scan().to_arrow()["id"].to_pylist()))`
	require.Equal(t, "['day'] [] [0, 5, 7, 50]", strings.TrimSpace(testbed.Output(t, p.Python("-c", script))))
}

func TestALostChangeLogCanBeStartedAnew(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe("change_log")
	p.Sync()
	for _, pattern := range []string{"*.avro", "*.json"} {
		p.Serac.Kill()
		for _, path := range p.Files("warehouse/public/t__changes-*/metadata/" + pattern) {
			require.NoError(t, os.Remove(path))
		}
		p.Serac.Start()
		p.OnPublisher("UPDATE t SET n = n + 1")
		require.Contains(t, p.RequireSyncFails("58P01").Hint, "drop the log")
		p.OnSerac("ALTER SUBSCRIPTION sub SET (change_log = false)")
		p.OnSerac("DROP TABLE t__changes")
		p.OnSerac("ALTER SUBSCRIPTION sub SET (change_log)")
		p.Sync()
		p.RequireEqual("--replay", "t")
	}
}
