package faults

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

func requireGapAndResync(p *harness.Pair, cause string) {
	p.T.Helper()
	refusal := p.RequireSyncFails("55000")
	require.Contains(p.T, refusal.Message, cause)
	require.Contains(p.T, refusal.Hint, "serac.resync")
	p.OnSerac("SELECT serac.resync('sub')")
	p.OnPublisher("INSERT INTO t VALUES (-1)")
	p.Sync()
	p.RequireEqual("t")
}

// pairOn uses the publisher's first database, which a test may leave as it likes.
func pairOn(t *testing.T, postgres *testbed.Postgres) *harness.Pair {
	p := &harness.Pair{
		T:          t,
		Postgres:   postgres,
		Publisher:  postgres.URL("postgres"),
		Connection: postgres.URL("postgres"),
		Serac:      harness.StartSerac(t),
	}
	p.OnPublisher(fixture.OneTable)
	return p
}

func TestAnInvalidatedSlot(t *testing.T) {
	t.Parallel()
	p := pairOn(t, testbed.StartPostgres(t, "max_slot_wal_keep_size=0"))
	p.Subscribe()
	p.Sync()
	p.Serac.Kill()
	for p.OnPublisher("SELECT wal_status FROM pg_replication_slots WHERE slot_name = 'sub'") != "lost" {
		p.OnPublisher("INSERT INTO t SELECT max(id) + 1 FROM t; SELECT pg_switch_wal(); CHECKPOINT")
	}
	p.Serac.Start()
	requireGapAndResync(p, "invalidated")
}

func TestAnotherClusterAtTheSameAddress(t *testing.T) {
	t.Parallel()
	p := pairOn(t, testbed.StartPostgres(t))
	other := testbed.StartUnrelatedPostgres(t)
	p.Subscribe()
	p.Sync()
	harness.Run(t, other.URL("postgres"), fixture.OneTable+"; INSERT INTO t VALUES (5)")
	harness.Run(t, other.URL("postgres"), "SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
	other.Stop(syscall.SIGINT)
	p.Postgres.Stop(syscall.SIGINT)
	other.Port = p.Postgres.Port
	other.Start()
	require.Contains(t, p.RequireSyncFails("55000").Message, "not the server")
	// With more WAL and transactions, the other cluster looks even more like an upgrade of the first.
	p.OnPublisher("SELECT pg_drop_replication_slot('sub')")
	for range 3 {
		p.OnPublisher("SELECT pg_current_xact_id(), pg_switch_wal()")
	}
	p.OnPublisher("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
	const strangersSlot = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = 'sub'"
	before := p.OnPublisher(strangersSlot)
	requireGapAndResync(p, "not the server")
	require.Regexp(t, "^serac_", p.OnSerac("SELECT subslotname FROM pg_subscription"))
	p.OnSerac("DROP SUBSCRIPTION sub")
	require.Equal(t, before, p.OnPublisher(strangersSlot))
	require.Equal(t, "sub", p.OnPublisher("SELECT slot_name FROM pg_replication_slots"))
}

func TestResyncAndDropAfterPgUpgrade(t *testing.T) {
	t.Parallel()
	p := pairOn(t, testbed.StartPostgres(t))
	p.Subscribe()
	p.OnPublisher("CREATE TABLE u (id int PRIMARY KEY); CREATE PUBLICATION second FOR TABLE u")
	p.OnSerac("CREATE SUBSCRIPTION second CONNECTION '" + p.Connection + `' PUBLICATION second
		WITH (create_tables_using = 'iceberg')`)
	p.OnSerac(`SELECT serac.sync('sub'); SELECT serac.sync('second'); ALTER SUBSCRIPTION sub DISABLE;
		ALTER SUBSCRIPTION second DISABLE`)
	harness.Eventually(t, p.Publisher, "SELECT count(*) FROM pg_replication_slots WHERE active", "0")
	p.Postgres.Upgrade()
	// Before Postgres 17 pg_upgrade keeps no slots, so the administrator makes them again.
	p.OnPublisher(`SELECT pg_create_logical_replication_slot(name, 'pgoutput') FROM unnest('{sub,second}'::name[]) name
		WHERE name NOT IN (SELECT slot_name FROM pg_replication_slots)`)
	p.OnSerac("DROP SUBSCRIPTION second")
	p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
	requireGapAndResync(p, "not the server")
	require.Equal(t, "sub", p.OnPublisher("SELECT slot_name FROM pg_replication_slots"))
}

func TestATimelineThatForkedBeforeTheReplica(t *testing.T) {
	t.Parallel()
	p := pairOn(t, testbed.StartPostgres(t))
	standby := p.Postgres.StartStandby("standby")
	p.Subscribe()
	standby.Stop(syscall.SIGINT)
	p.OnPublisher("INSERT INTO t VALUES (2)")
	p.Sync()
	p.Serac.Kill()
	p.Postgres.Stop(syscall.SIGINT)
	standby.Port = p.Postgres.Port
	standby.Start()
	// The new timeline goes well past the replica's position.
	p.OnPublisher("SELECT pg_promote()")
	p.OnPublisher("INSERT INTO t SELECT generate_series(3, 5000); SELECT pg_switch_wal()")
	p.Serac.Start()
	requireGapAndResync(p, "has lost changes")
}

func TestAConnectionThatGoesSilent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ silenced, senderTimeout, cause string }{
		"the stream":      {"START_REPLICATION", "0", "gone silent"},
		"all connections": {"SELECT", "10s", "stopped answering"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := pairOn(t, testbed.StartPostgres(t, "wal_sender_timeout="+c.senderTimeout))
			hold := gate.Start(p, c.silenced)
			hold.Open()
			p.Subscribe("commit_interval = '1h'")
			p.Sync()
			hold.Silence()
			p.OnPublisher("INSERT INTO t VALUES (2)")
			harness.Eventually(t, p.Serac.URL(), "SELECT apply_error_count > 0 FROM pg_stat_subscription_stats", "t")
			p.Sync()
			p.RequireEqual("t")
			require.True(t, strings.Contains(p.Serac.Log(), c.cause))
		})
	}
}
