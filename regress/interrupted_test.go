package regress

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/catalogdb"
)

const countSlots = "SELECT count(*) FROM pg_replication_slots WHERE NOT temporary"

// killAt runs a command on Serac, and kills that once it has sent some text to the publisher.
func (p *pair) killAt(t *testing.T, gate *gate, command string) {
	ended := make(chan error)
	go func() {
		_, err := try(p.serac.url(), command)
		ended <- err
	}()
	gate.awaitArrival(t)
	p.serac.kill()
	require.Error(t, <-ended)
}

// onCatalog runs a statement in catalog.db, behind Serac's back.
func (p *pair) onCatalog(statement string) {
	db, err := sql.Open("sqlite3", catalogdb.Address(filepath.Join(p.serac.dir, "catalog.db")))
	require.NoError(p.t, err)
	_, err = db.Exec(statement)
	require.NoError(p.t, err)
	require.NoError(p.t, db.Close())
}

func TestAnInterruptedCommandLeavesNoSlotOrSubscriptionByItself(t *testing.T) {
	t.Parallel()
	run := onOnePublisher(t)
	// Serac drops the temporary slot just after it has made the lasting one.
	killCreate := func(t *testing.T, p *pair) {
		p.onPublisher(oneTable)
		gate := p.startGate("DROP_REPLICATION_SLOT serac_")
		p.killAt(t, gate, creation(p.connection, "create_tables_using = 'iceberg'"))
		gate.open()
		require.Equal(t, "1", p.onPublisher(countSlots))
	}

	run("a kill during CREATE", func(t *testing.T, p *pair) {
		killCreate(t, p)
		p.serac.start()
		eventually(t, p.publisher, countSlots, "0")
		p.subscribe()
		p.sync()
	})

	run("another slot has taken the name since", func(t *testing.T, p *pair) {
		killCreate(t, p)
		p.onPublisher("SELECT pg_drop_replication_slot('sub')")
		p.onPublisher("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
		p.serac.start()
		require.Contains(t, p.requireRefusal(creation(p.connection, "create_tables_using = 'iceberg'"), "08P01").Message, "already exists")
		require.Equal(t, "1", p.onPublisher(countSlots))
	})

	run("a kill during DROP", func(t *testing.T, p *pair) {
		p.onPublisher(oneTable)
		gate := p.startGate(`DROP_REPLICATION_SLOT "sub"`)
		p.subscribe()
		p.killAt(t, gate, "DROP SUBSCRIPTION sub")
		gate.open()
		p.serac.start()
		eventually(t, p.serac.url(), "SELECT count(*) FROM pg_subscription", "0")
		require.Equal(t, "0", p.onPublisher(countSlots))
	})

	run("DROP cannot write the catalog", func(t *testing.T, p *pair) {
		p.onPublisher(oneTable)
		p.subscribe()
		p.sync()
		p.onCatalog(`CREATE TRIGGER no_insert BEFORE INSERT ON serac_slots_to_drop BEGIN SELECT raise(FAIL, 'no room'); END;
			CREATE TRIGGER no_delete BEFORE DELETE ON serac_subscriptions BEGIN SELECT raise(FAIL, 'no room'); END`)
		require.Contains(t, p.requireRefusal("DROP SUBSCRIPTION sub", "58030").Message, "keeps its slot")
		p.sync()

		p.onCatalog("DROP TRIGGER no_insert")
		require.Contains(t, p.requireRefusal("DROP SUBSCRIPTION sub", "58030").Message, "is gone")
		p.serac.kill()
		p.onCatalog("DROP TRIGGER no_delete")
		p.serac.start()
		eventually(t, p.serac.url(), "SELECT count(*) FROM pg_subscription", "0")
	})
}
