package copies

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

// crawl is a rate at which a copy of the orders would outlast any test's patience.
const crawl = orderBytes / 400

// holdsNoLongSnapshot measures a transaction's age by what the source has sent since it was first seen.
func holdsNoLongSnapshot(s *shop) {
	s.createOrders("orders", orderRows, "")
	s.Subscribe(fmt.Sprint("copy_rate = ", slowRate))
	transactions := s.Either(
		"SELECT pid, backend_xmin, xact_start FROM pg_stat_activity WHERE backend_xmin IS NOT NULL AND usename = '%s'",
		`SELECT id, trx_started FROM information_schema.innodb_trx
			JOIN information_schema.processlist ON id = trx_mysql_thread_id WHERE user = '%s'`)
	watcher := s.Connect()
	firstSeen := map[string]int64{}
	s.Await("half of the table is read", func() bool {
		// InnoDB brings its list up to date only if nobody has read it for a tenth of a second.
		time.Sleep(150 * time.Millisecond)
		sent := s.Relay.Sent()
		for _, transaction := range s.In(watcher, fmt.Sprintf(transactions, s.Reader)) {
			if _, seen := firstSeen[transaction]; !seen {
				firstSeen[transaction] = sent
			}
			require.Less(s.T, sent-firstSeen[transaction], int64(3*slowRate), transaction)
		}
		return sent > 5*slowRate
	})
	s.finishCopy("orders")
}

func rateChangesInMidCopy(s *shop) {
	s.createOrders("orders", orderRows, "")
	s.Subscribe(fmt.Sprint("copy_rate = ", slowRate), "copy_connections = 2")
	began := time.Now()
	s.awaitSent(4 * slowRate)
	// A slow machine can only make these pass. The two seconds are for the chunks under way.
	require.Less(s.T, float64(s.Relay.Sent()), slowRate*(time.Since(began).Seconds()+2))

	s.Set(fmt.Sprint("copy_rate = ", crawl))
	before := s.Relay.Sent()
	time.Sleep(3 * time.Second)
	require.Less(s.T, s.Relay.Sent()-before, int64(slowRate*3/2))
	require.Equal(s.T, "copying", s.status("orders", "state"))

	s.finishCopy("orders")
	require.Less(s.T, float64(s.Relay.Sent())/orderBytes, 1.35)
}

func connectionsChangeInMidCopy(s *shop) {
	s.createOrders("orders", orderRows, "")
	requireConnections := func(count int) {
		// A copy starts on one connection, and takes the others once it has lasted a second.
		s.awaitSent(s.Relay.Sent() + 3*slowRate)
		release := s.Relay.Stall(noteMark)
		defer release()
		s.Await(fmt.Sprintf("%d connections read rows", count), func() bool { return s.Relay.Stalled() >= count })
		time.Sleep(time.Second)
		require.Equal(s.T, count, s.Relay.Stalled())
	}
	s.Subscribe(fmt.Sprint("copy_rate = ", slowRate), "copy_connections = 1")
	requireConnections(1)
	s.Set("copy_connections = 3")
	requireConnections(3)
	s.finishCopy("orders")
}

func openTransactionHoldsUpNoCopy(s *shop) {
	s.createOrders("orders", 3000, "")
	s.Subscribe("enabled = false")
	open := s.Connect()
	s.In(open, "BEGIN; UPDATE orders SET amount = -1 WHERE id = 1; INSERT INTO orders (id) VALUES (0)")
	s.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
	s.Sync()
	s.requireSame("orders")
	require.Equal(s.T, "t", s.OnSerac("SELECT matches FROM serac.verify('sub')"))
	s.In(open, "COMMIT")
	s.finishCopy("orders")
}

// chunkGivesWayToDDL stalls a chunk that is too large for the sockets' buffers, so that its lock would stay for good.
func chunkGivesWayToDDL(s *shop) {
	s.createOrders("orders", 1200, "")
	s.load("UPDATE orders SET note = repeat(note, 25)")
	release := s.Relay.Stall(noteMark)
	s.Subscribe("copy_connections = 1")
	s.Await("a chunk is being read", func() bool { return s.Relay.Stalled() > 0 })
	s.OnPublisher(s.Either("SET lock_timeout = '20s'", "SET lock_wait_timeout = 20") +
		"; ALTER TABLE orders ADD remark text")
	release()
	s.finishCopy("orders")
}

func smallTableDoesNotWait(s *shop) {
	for _, table := range []string{"large_1", "large_2", "large_3"} {
		s.createOrders(table, orderRows/2, "")
	}
	s.createOrders("small", 5, "")
	s.Subscribe(fmt.Sprint("copy_rate = ", crawl), "copy_connections = 1", "commit_interval = '200ms'")
	s.AwaitOnSerac("SELECT count(*) FROM small", "5")
	s.OnPublisher("DELETE FROM small WHERE id = 1")
	s.OnPublisher("CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1)")
	s.AwaitOnSerac("SELECT count(*) FROM small", "4")
	s.AwaitOnSerac(statusQuery("later", "state, rows"), "ready|1")
	require.Equal(s.T, "3", s.OnSerac("SELECT count(*) FROM serac.tables WHERE state = 'copying'"))
	s.finishCopy("large_2")
}

func checkWarnsOfAKeylessTable(s *shop) {
	s.OnPublisher("CREATE TABLE keyless (n int); CREATE TABLE keyed (id int PRIMARY KEY)")
	problems := s.OnSerac(fmt.Sprintf("SELECT object FROM serac.check('%s', '%s') WHERE problem LIKE '%%snapshot%%'",
		s.Connection, s.Publication))
	require.Contains(s.T, problems, "keyless")
	require.NotContains(s.T, problems, "keyed")
}

// idleStandbyIsCopied shuts the primary down after CREATE, so that not one more record can come from it.
func idleStandbyIsCopied(s *shop) {
	s.createOrders("orders", 3000, "")
	standby := s.Postgres.StartStandby("standby", "hot_standby_feedback=on")
	s.RequireMajor(16)
	s.Connection = harness.LoginAs(s.T, standby.URL("postgres"), s.Reader, testbed.PostgresPassword)
	created := make(chan error, 1)
	go func() {
		_, err := harness.Try(s.Serac.URL(),
			harness.CreateSubscription(s.Connection, "create_tables_using = 'iceberg', enabled = false"))
		created <- err
	}()
	s.Await("the subscription is made", func() bool {
		s.OnPublisher("SELECT pg_log_standby_snapshot()")
		return len(created) > 0
	})
	require.NoError(s.T, <-created)
	s.OnPublisher("CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later SELECT i FROM " + fixture.Series(10))
	s.Postgres.Stop(syscall.SIGINT)
	s.Publisher = standby.URL("postgres")
	harness.Eventually(s.T, s.Publisher, "SELECT count(*) FROM pg_tables WHERE tablename = 'later'", "1")

	s.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
	s.Sync()
	s.requireSame("orders")
	s.requireSame("later")
	s.OnSerac("SELECT serac.resync('sub')")
	s.Sync()
	require.Equal(s.T, []string{"t", "t"}, strings.Fields(s.OnSerac("SELECT matches FROM serac.verify('sub')")))
}
