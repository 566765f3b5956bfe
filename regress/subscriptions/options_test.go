package subscriptions

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

func TestSkipPassesATransactionAfterDisableOnError(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, day date); CREATE TABLE u (id int PRIMARY KEY);
		CREATE PUBLICATION pub FOR ALL TABLES`)
	p.Subscribe("disable_on_error", "unrepresentable_values = 'stop'")
	p.Sync()
	p.OnPublisher("INSERT INTO t VALUES (1, NULL)")
	p.OnPublisher("INSERT INTO t VALUES (2, NULL), (3, 'infinity')")
	p.OnPublisher("INSERT INTO t VALUES (4, NULL); DELETE FROM t WHERE id = 2; UPDATE t SET day = NULL WHERE id = 3")
	harness.Eventually(t, p.Serac.URL(),
		"SELECT state, subenabled FROM serac.subscriptions, pg_subscription", "disabled|f")

	p.RequireRefusal("ALTER SUBSCRIPTION sub SKIP (lsn = '0/1')", "22023")
	p.OnSerac("ALTER SUBSCRIPTION sub " + fixture.SkipInHint.FindString(p.OnSerac(`SELECT last_error
		FROM serac.subscriptions`)) + "; ALTER SUBSCRIPTION sub ENABLE")
	p.Sync()
	require.Equal(t, "1\n4", p.OnSerac("SELECT id FROM t ORDER BY 1"))
	require.Equal(t, "t|t\nu|f", p.OnSerac("SELECT table_name, partial FROM serac.tables ORDER BY 1"))
	require.Equal(t, "0/0|1|1|1", p.OnSerac(`SELECT subskiplsn, apply_error_count, confl_update_missing,
		confl_delete_missing FROM pg_subscription, pg_stat_subscription_stats`))
}

func TestOriginNoneLeavesOutReplicatedChanges(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable + "; SELECT pg_replication_origin_create('elsewhere')")
	p.Subscribe("origin = none")
	p.Sync()
	p.OnPublisher("SELECT pg_replication_origin_session_setup('elsewhere'); INSERT INTO t VALUES (2)")
	p.OnPublisher("INSERT INTO t VALUES (3); DELETE FROM t WHERE id = 2")
	p.OnPublisher("SELECT pg_replication_origin_session_setup('elsewhere'); DELETE FROM t WHERE id = 1")
	p.Sync()
	require.Equal(t, "1\n3", p.OnSerac("SELECT id FROM t ORDER BY 1"))
}

func TestReplicationGoesOnAfterAFailover(t *testing.T) {
	harness.UsePostgres18(t)
	primary := testbed.StartPostgres(t, "synchronized_standby_slots=standby")
	harness.Run(t, primary.URL("postgres"), "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION pub FOR TABLE t")
	standby := primary.StartStandby("standby", "sync_replication_slots=on", "hot_standby_feedback=on")
	p := &harness.Pair{
		T:          t,
		Postgres:   primary,
		Publisher:  primary.URL("postgres"),
		Connection: standby.URL("postgres", primary),
		Serac:      harness.StartSerac(t),
	}
	p.Subscribe("failover", "commit_interval = '1h'")
	p.OnPublisher("INSERT INTO t VALUES (0), (1), (2)")
	// A standby takes up a slot only once that has moved past the standby's own horizon.
	const synced = "SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary"
	for deadline := time.Now().Add(testbed.Patience); harness.Run(t, standby.URL("postgres"),
		synced) == "0"; time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the slot never reached the standby")
		p.OnPublisher("UPDATE t SET id = id; SELECT pg_log_standby_snapshot()")
		p.Sync()
	}

	// These changes reach the standby, but no batch commits them before the failover.
	p.OnPublisher("UPDATE t SET id = id + 100; DELETE FROM t WHERE id = 101")
	harness.Eventually(t, standby.URL("postgres"), "SELECT sum(id) FROM t", "202")
	p.Serac.Kill()
	primary.Stop(syscall.SIGQUIT)
	p.Serac.Start()
	harness.Eventually(t, p.Serac.URL(), "SELECT state FROM serac.subscriptions", "retrying")
	p.Publisher = standby.URL("postgres")
	p.OnPublisher("SELECT pg_promote()")
	p.OnPublisher("INSERT INTO t VALUES (7)")
	p.Sync()
	p.RequireEqual("t")
	require.Equal(t, "0", p.OnSerac("SELECT count(*) FROM serac.tables WHERE rows_copied IS NOT NULL"),
		"it was not copied again")

	p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
	p.OnSerac("ALTER SUBSCRIPTION sub SET (failover = false)")
	require.Equal(t, "f", p.OnPublisher("SELECT failover FROM pg_replication_slots WHERE slot_name = 'sub'"))
}
