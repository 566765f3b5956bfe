package faults

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/catalogdb"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

const countSlots = "SELECT count(*) FROM pg_replication_slots WHERE NOT temporary"

// killAt runs a command on Serac, and kills that once it has sent some text to the publisher.
func killAt(p *harness.Pair, t *testing.T, hold *gate.Gate, command string) {
	ended := make(chan error)
	go func() {
		_, err := harness.Try(p.Serac.URL(), command)
		ended <- err
	}()
	hold.AwaitArrival(t)
	p.Serac.Kill()
	require.Error(t, <-ended)
}

// onCatalog runs a statement in catalog.db, behind Serac's back.
func onCatalog(p *harness.Pair, statement string) {
	db, err := sql.Open("sqlite3", catalogdb.Address(filepath.Join(p.Serac.Dir, "catalog.db")))
	require.NoError(p.T, err)
	_, err = db.Exec(statement)
	require.NoError(p.T, err)
	require.NoError(p.T, db.Close())
}

func TestAnInterruptedCommandLeavesNoSlotOrSubscriptionByItself(t *testing.T) {
	t.Parallel()
	run := harness.OnOnePublisher(t)
	// Serac drops the temporary slot just after it has made the lasting one.
	killCreate := func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(fixture.OneTable)
		hold := gate.Start(p, "DROP_REPLICATION_SLOT serac_")
		killAt(p, t, hold, harness.CreateSubscription(p.Connection, "create_tables_using = 'iceberg'"))
		hold.Open()
		require.Equal(t, "1", p.OnPublisher(countSlots))
	}

	run("a kill during CREATE", func(t *testing.T, p *harness.Pair) {
		killCreate(t, p)
		p.Serac.Start()
		harness.Eventually(t, p.Publisher, countSlots, "0")
		p.Subscribe()
		p.Sync()
	})

	run("another slot has taken the name since", func(t *testing.T, p *harness.Pair) {
		killCreate(t, p)
		p.OnPublisher("SELECT pg_drop_replication_slot('sub')")
		p.OnPublisher("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
		p.Serac.Start()
		require.Contains(t,
			p.RequireRefusal(harness.CreateSubscription(p.Connection, "create_tables_using = 'iceberg'"),
				"08P01").Message, "already exists")
		require.Equal(t, "1", p.OnPublisher(countSlots))
	})

	run("a kill during DROP", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(fixture.OneTable)
		hold := gate.Start(p, `DROP_REPLICATION_SLOT "sub"`)
		p.Subscribe()
		killAt(p, t, hold, "DROP SUBSCRIPTION sub")
		hold.Open()
		p.Serac.Start()
		harness.Eventually(t, p.Serac.URL(), "SELECT count(*) FROM pg_subscription", "0")
		require.Equal(t, "0", p.OnPublisher(countSlots))
	})

	run("DROP cannot write the catalog", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(fixture.OneTable)
		p.Subscribe()
		p.Sync()
		onCatalog(p, `CREATE TRIGGER no_insert BEFORE INSERT ON serac_slots_to_drop BEGIN SELECT raise(FAIL, 'no room');
			END;
			CREATE TRIGGER no_delete BEFORE DELETE ON serac_subscriptions BEGIN SELECT raise(FAIL, 'no room'); END`)
		require.Contains(t, p.RequireRefusal("DROP SUBSCRIPTION sub", "58030").Message, "keeps its slot")
		p.Sync()

		onCatalog(p, "DROP TRIGGER no_insert")
		require.Contains(t, p.RequireRefusal("DROP SUBSCRIPTION sub", "58030").Message, "is gone")
		p.Serac.Kill()
		onCatalog(p, "DROP TRIGGER no_delete")
		p.Serac.Start()
		harness.Eventually(t, p.Serac.URL(), "SELECT count(*) FROM pg_subscription", "0")
	})
}
