package regress

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

func (p *pair) requireGapAndResync(cause string) {
	p.t.Helper()
	refusal := p.requireSyncFails("55000")
	require.Contains(p.t, refusal.Message, cause)
	require.Contains(p.t, refusal.Hint, "serac.resync")
	p.onSerac("SELECT serac.resync('sub')")
	p.onPublisher("INSERT INTO t VALUES (-1)")
	p.sync()
	p.requireEqual("t")
}

// pairOn uses the publisher's first database, which a test may leave as it likes.
func pairOn(t *testing.T, postgres *testbed.Postgres) *pair {
	p := &pair{t: t, postgres: postgres, publisher: postgres.URL("postgres"), connection: postgres.URL("postgres"), serac: startSerac(t)}
	p.onPublisher(oneTable)
	return p
}

func TestAnInvalidatedSlot(t *testing.T) {
	t.Parallel()
	p := pairOn(t, testbed.StartPostgres(t, "max_slot_wal_keep_size=0"))
	p.subscribe()
	p.sync()
	p.serac.kill()
	for p.onPublisher("SELECT wal_status FROM pg_replication_slots WHERE slot_name = 'sub'") != "lost" {
		p.onPublisher("INSERT INTO t SELECT max(id) + 1 FROM t; SELECT pg_switch_wal(); CHECKPOINT")
	}
	p.serac.start()
	p.requireGapAndResync("invalidated")
}

func TestAnotherClusterAtTheSameAddress(t *testing.T) {
	t.Parallel()
	p, other := pairOn(t, testbed.StartPostgres(t)), testbed.StartUnrelatedPostgres(t)
	p.subscribe()
	p.sync()
	run(t, other.URL("postgres"), oneTable+"; INSERT INTO t VALUES (5)")
	run(t, other.URL("postgres"), "SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
	other.Stop(syscall.SIGINT)
	p.postgres.Stop(syscall.SIGINT)
	other.Port = p.postgres.Port
	other.Start()
	require.Contains(t, p.requireSyncFails("55000").Message, "not the server")
	// With more WAL and transactions, it looks the more like an upgrade of the first.
	p.onPublisher("SELECT pg_drop_replication_slot('sub')")
	for range 3 {
		p.onPublisher("SELECT pg_current_xact_id(), pg_switch_wal()")
	}
	p.onPublisher("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
	const strangersSlot = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = 'sub'"
	before := p.onPublisher(strangersSlot)
	p.requireGapAndResync("not the server")
	require.Regexp(t, "^serac_", p.onSerac("SELECT subslotname FROM pg_subscription"))
	p.onSerac("DROP SUBSCRIPTION sub")
	require.Equal(t, before, p.onPublisher(strangersSlot))
	require.Equal(t, "sub", p.onPublisher("SELECT slot_name FROM pg_replication_slots"))
}

func TestResyncAndDropAfterPgUpgrade(t *testing.T) {
	t.Parallel()
	p := pairOn(t, testbed.StartPostgres(t))
	p.subscribe()
	p.onPublisher("CREATE TABLE u (id int PRIMARY KEY); CREATE PUBLICATION second FOR TABLE u")
	p.onSerac("CREATE SUBSCRIPTION second CONNECTION '" + p.connection + "' PUBLICATION second WITH (create_tables_using = 'iceberg')")
	p.onSerac("SELECT serac.sync('sub'); SELECT serac.sync('second'); ALTER SUBSCRIPTION sub DISABLE; ALTER SUBSCRIPTION second DISABLE")
	eventually(t, p.publisher, "SELECT count(*) FROM pg_replication_slots WHERE active", "0")
	p.postgres.Upgrade()
	// Before Postgres 17, this is left to whoever upgrades.
	p.onPublisher(`SELECT pg_create_logical_replication_slot(name, 'pgoutput') FROM unnest('{sub,second}'::name[]) name
		WHERE name NOT IN (SELECT slot_name FROM pg_replication_slots)`)
	p.onSerac("DROP SUBSCRIPTION second")
	p.onSerac("ALTER SUBSCRIPTION sub ENABLE")
	p.requireGapAndResync("not the server")
	require.Equal(t, "sub", p.onPublisher("SELECT slot_name FROM pg_replication_slots"))
}

func TestATimelineThatForkedBeforeTheReplica(t *testing.T) {
	t.Parallel()
	p := pairOn(t, testbed.StartPostgres(t))
	standby := p.postgres.StartStandby("standby")
	p.subscribe()
	standby.Stop(syscall.SIGINT)
	p.onPublisher("INSERT INTO t VALUES (2)")
	p.sync()
	p.serac.kill()
	p.postgres.Stop(syscall.SIGINT)
	standby.Port = p.postgres.Port
	standby.Start()
	// The new timeline goes well past the replica's position.
	p.onPublisher("SELECT pg_promote()")
	p.onPublisher("INSERT INTO t SELECT generate_series(3, 5000); SELECT pg_switch_wal()")
	p.serac.start()
	p.requireGapAndResync("has lost changes")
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
			gate := p.startGate(c.silenced)
			gate.open()
			p.subscribe("commit_interval = '1h'")
			p.sync()
			gate.silence()
			p.onPublisher("INSERT INTO t VALUES (2)")
			eventually(t, p.serac.url(), "SELECT apply_error_count > 0 FROM pg_stat_subscription_stats", "t")
			p.sync()
			p.requireEqual("t")
			require.True(t, strings.Contains(p.serac.Log(), c.cause))
		})
	}
}
