package subscriptions

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

func TestTheSlotFollowsCommitsAndNothingElse(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	p.OnPublisher("INSERT INTO t VALUES (2)")
	inserted := p.WALPosition()
	harness.Eventually(t, p.Publisher,
		fmt.Sprintf("SELECT count(*) FROM pg_stat_replication WHERE write_lsn >= '%s'", inserted), "1")
	require.Equal(t, "f", p.OnPublisher(fixture.SlotHasReached(inserted)))

	p.OnSerac("ALTER SUBSCRIPTION sub SET (commit_interval = '100ms')")
	harness.Eventually(t, p.Publisher, fixture.SlotHasReached(inserted), "t")
	p.RequireEqual("t")

	p.OnPublisher("CREATE TABLE unpublished AS SELECT generate_series(1, 1000)")
	harness.Eventually(t, p.Publisher, fixture.SlotHasReached(p.WALPosition()), "t")
	require.Equal(t, "2\n", testbed.Output(t, p.Python("-c", fixture.LoadTable+"print(len(table.snapshots()))")),
		"an idle table gets no snapshot")
}

func TestCommitSizeEndsABatchEarly(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.Subscribe("commit_interval = '1h'", "commit_size = '64kB'")
	p.Sync()
	p.OnPublisher("INSERT INTO t SELECT generate_series(2, 10000)")
	harness.Eventually(t, p.Serac.URL(), "SELECT count(*) > 1 FROM t", "t")
	require.Equal(t, "10000", p.OnSerac("SELECT count(*) FROM t"), "a transaction is never split")
}

func TestAGapIsAnError(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	for name, damage := range map[string]string{
		"dropped": "SELECT pg_drop_replication_slot('sub')",
		"replaced": "SELECT pg_drop_replication_slot('sub'); " +
			"SELECT pg_create_logical_replication_slot('sub', 'pgoutput')",
		"advanced": "SELECT pg_replication_slot_advance('sub', pg_current_wal_lsn())",
	} {
		t.Run(name, func(t *testing.T) {
			p := harness.NewPair(t, postgres, nil)
			p.OnPublisher(fixture.OneTable)
			p.Subscribe()
			p.Sync()
			p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
			harness.Eventually(t, p.Publisher, "SELECT active FROM pg_replication_slots", "f")
			p.OnPublisher("INSERT INTO t VALUES (2)")
			p.OnPublisher(damage)
			p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
			require.Contains(t, p.RequireSyncFails("55000").Message, `slot "sub"`)
			require.Equal(t, "1", p.OnSerac("SELECT count(*) FROM t"))

			p.OnSerac("SELECT serac.resync('sub')")
			p.Sync()
			require.Equal(t, "2", p.OnSerac("SELECT count(*) FROM t"))
		})
	}
}

func TestThePublisherCanShutDownWhileABatchIsOpen(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	p.OnPublisher("INSERT INTO t VALUES (2)")
	require.Zero(t, p.Postgres.Stop(syscall.SIGINT))

	_, err := harness.Try(p.Serac.URL(), "DROP SUBSCRIPTION sub")
	require.Contains(t, harness.RequireCode(t, err, "08006").Hint, "slot_name = NONE")
	synced := make(chan error)
	go func() {
		_, err := harness.Try(p.Serac.URL(), "SELECT serac.sync('sub')")
		synced <- err
	}()
	time.Sleep(time.Second) // lets the sync meet the outage
	p.Postgres.Start()
	require.NoError(t, <-synced)
	p.RequireEqual("t")
}

func TestACancelledCreateLeavesNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	// Making a slot waits for this transaction.
	_, err := harness.Connect(t, p.Publisher).Exec(t.Context(), "BEGIN; INSERT INTO t VALUES (2)")
	require.NoError(t, err)
	client := harness.Connect(t, p.Serac.URL())
	created := make(chan error)
	go func() {
		_, err := client.Exec(t.Context(), fmt.Sprintf(`CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION pub
			WITH (create_tables_using = 'iceberg')`, p.Publisher))
		created <- err
	}()
	harness.Eventually(t, p.Publisher, "SELECT count(*) FROM pg_replication_slots", "1")
	require.NoError(t, client.PgConn().CancelRequest(t.Context()))
	harness.RequireCode(t, <-created, "57014")
	harness.Eventually(t, p.Publisher, "SELECT count(*) FROM pg_replication_slots", "0")
	_, err = harness.Try(p.Serac.URL(), "TABLE t")
	harness.RequireCode(t, err, "42P01")
}
