package copies

import (
	"fmt"
	"net/http"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// fourDifferences has two values that trade places, which a plain sum would miss, a row less and a row more.
const fourDifferences = `UPDATE orders SET amount = 3 - amount WHERE id IN (1, 2); DELETE FROM orders WHERE id = 700;
	INSERT INTO orders (id) VALUES (-1)`

func (s *shop) startSync() <-chan error {
	synced := make(chan error, 1)
	go func() {
		_, err := harness.Try(s.Serac.URL(), "SELECT serac.sync('sub')")
		synced <- err
	}()
	return synced
}

// requireResyncCompares wants the subscription stopped by a gap that has fourDifferences in it.
func (s *shop) requireResyncCompares() {
	s.T.Helper()
	require.Contains(s.T, s.RequireSyncFails("55000").Hint, "serac.resync")
	require.Less(s.T, s.shareRead(func() { s.OnSerac("SELECT serac.resync('sub')") }), 0.05)
	s.requireSame("orders")
	require.Equal(s.T, "4", s.status("orders", "rows_repaired"))
	s.OnPublisher("DELETE FROM orders WHERE id IN (-1, 3)")
	s.Sync()
	s.requireSame("orders")
}

func resyncAfterALostSlotCompares(s *shop) {
	s.copyOrders(orderRows)
	s.Serac.Kill()
	harness.Eventually(s.T, s.Publisher, "SELECT count(*) FROM pg_replication_slots WHERE active", "0")
	s.OnPublisher("SELECT pg_drop_replication_slot('sub')")
	s.OnPublisher(fourDifferences)
	s.Serac.Start()
	s.requireResyncCompares()
}

func keptRowsAreCompared(s *shop) {
	s.copyOrders(orderRows)
	s.OnSerac("DROP SUBSCRIPTION sub")
	s.OnPublisher(fourDifferences)
	require.Less(s.T, s.shareRead(func() { s.Subscribe("keep_iceberg_data") }), 0.05)
	s.requireSame("orders")
	require.Equal(s.T, "ready|f|4", s.status("orders", "state, partial, rows_repaired"))
}

// awaitVerifications waits until a table has been verified some more times.
func (s *shop) awaitVerifications(table string, count int) {
	s.T.Helper()
	for range count {
		last := s.status(table, "coalesce(verified_at::text, '')")
		s.AwaitOnSerac(statusQuery(table, "verified_at::text <> '"+last+"'"), "t")
	}
}

func routineRepairsAndCounts(s *shop) {
	metrics := fmt.Sprint("127.0.0.1:", testbed.FreePorts(s.T, 1)[0])
	s.Serac.Flags = []string{"--http-listen", metrics}
	kill(s)
	s.copyOrders(2000, "verify_interval = 'off'", "commit_interval = '200ms'")
	s.OnPublisher(s.Unlogged("orders", fourDifferences))
	s.Sync()
	require.Equal(s.T, "f|2000|2000", s.OnSerac("SELECT matches, source_rows, replica_rows FROM serac.verify('sub')"))
	s.Sync()
	require.Equal(s.T, "1", s.OnSerac("SELECT count(*) FROM orders WHERE id = 700"), "serac.verify only reports")

	share := s.shareRead(func() {
		s.Set("verify_interval = '1s'")
		s.AwaitOnSerac(statusQuery("orders", "rows_repaired"), "4")
	})
	require.Less(s.T, share, 0.1)
	s.requireSame("orders")
	require.Regexp(s.T, `repair.*orders`, s.Serac.Log())
	_, page := harness.Fetch(s.T, http.DefaultClient, "http://"+metrics+"/metrics")
	require.Contains(s.T, page, `serac_subscription_rows_repaired_total{subscription="sub"} 4`)

	// The count outlasts the server, and nothing is repaired twice.
	kill(s)
	s.awaitVerifications("orders", 1)
	require.Equal(s.T, "ready|4|", s.status("orders", "state, rows_repaired, error"))
}

func routineLeavesAPartialReplica(s *shop) {
	s.makePartial(100, "verify_interval = '1s'", "commit_interval = '200ms'", "auto_refresh = false")
	s.createOrders("whole", 100, "")
	s.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
	s.Sync()
	s.awaitVerifications("whole", 2)
	require.Equal(s.T, "100", s.OnSerac("SELECT count(*) FROM orders"))
	require.Equal(s.T, "ready|t|0", s.status("orders", "state, partial, rows_repaired"))

	s.OnSerac("SELECT serac.resync('sub', 'orders')")
	s.Sync()
	s.requireSame("orders")
}

// failingRoutineStopsNothing takes away the privilege to read the table, which its stream does not need.
func failingRoutineStopsNothing(s *shop) {
	s.copyOrders(100, "verify_interval = '1s'", "commit_interval = '200ms'", "disable_on_error")
	// MySQL hides a table on which an account has no privilege at all.
	tables := s.Either("orders", s.Publication+".*")
	s.OnPublisher(fmt.Sprintf("GRANT REFERENCES ON %s TO %s; REVOKE SELECT ON %[1]s FROM %[2]s", tables, s.Reader))
	// Its sessions also keep their privileges on a database.
	s.Relay.Cut()
	s.AwaitOnSerac(statusQuery("orders", "state, error LIKE '%denied%'"), "ready|t")
	s.OnPublisher("DELETE FROM orders WHERE id = 1")
	s.Sync()
	s.requireSame("orders")
	require.Equal(s.T, "streaming", s.OnSerac("SELECT state FROM serac.subscriptions"))

	s.OnPublisher(fmt.Sprintf("GRANT SELECT ON %s TO %s", tables, s.Reader))
	s.Relay.Cut()
	s.AwaitOnSerac(statusQuery("orders", "state, error"), "ready|NULL")
}
