package mysql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness/fixture"
)

// As in the bank of Postgres, the balances' sum stays equal to the ledger's, where a change that is applied twice would
// show.
func mysqlBank(accounts int) string {
	return `CREATE TABLE accounts (id int PRIMARY KEY, balance bigint, papers text);
		CREATE TABLE ledger (id bigint AUTO_INCREMENT PRIMARY KEY, amount bigint);
		CREATE TABLE scratch (name varchar(32) PRIMARY KEY, n int, filler text);
		INSERT INTO accounts SELECT i, 0, repeat('0123', 80) FROM ` + fixture.Series(accounts)
}

func mysqlBankTransaction(random *rand.Rand) []string {
	id := 1 + random.IntN(200)
	amount := random.IntN(1000)
	switch choice := random.IntN(100); {
	case choice < 60:
		return []string{
			"BEGIN", fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id IN (%d, -%[2]d)", amount, id),
			fmt.Sprintf("INSERT INTO ledger (amount) VALUES (%d)", amount), "COMMIT",
		}
	case choice < 80:
		return []string{fmt.Sprintf("UPDATE accounts SET id = -id WHERE id IN (%d, -%[1]d)", id)}
	case choice < 90:
		return []string{
			fmt.Sprintf("INSERT INTO scratch (name, n) VALUES ('%d', 0) ON DUPLICATE KEY UPDATE n = n + 1", id),
		}
	default:
		return []string{fmt.Sprintf("DELETE FROM scratch WHERE name = '%d'", id)}
	}
}

// startLoad writes to the publisher, through its crashes, until stop is called.
func (p *mysqlPair) startLoad(writers uint64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for seed := range writers {
		running.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 1)); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				p.writeUntilFailure(ctx, random)
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	p.T.Cleanup(stop)
	return stop
}

func (p *mysqlPair) writeUntilFailure(ctx context.Context, random *rand.Rand) {
	conn, err := p.server.Connect("pub")
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		for _, statement := range mysqlBankTransaction(random) {
			if _, err := conn.Execute(statement); err != nil {
				return
			}
		}
	}
}

func (p *mysqlPair) requireBalanced() {
	p.T.Helper()
	balances, ledger, _ := strings.Cut(p.OnSerac(`SELECT (SELECT sum(balance) FROM pub.accounts),
		(SELECT coalesce(sum(amount), 0) FROM pub.ledger)`), "|")
	require.Equal(p.T, ledger, balances)
}

// subscribeAnew has the tables copied from nothing.
func (p *mysqlPair) subscribeAnew(tables string, options ...string) {
	p.T.Helper()
	p.OnSerac("DROP SUBSCRIPTION IF EXISTS sub")
	p.OnSerac("DROP TABLE IF EXISTS " + tables)
	p.Subscribe(options...)
}

// slowCommits has some commit in progress at all times while sessions write, so that no read view is at a known
// position of the log. MariaDB always knows that.
func (p *mysqlPair) slowCommits() {
	if !p.server.MariaDB {
		p.setGlobal("sync_binlog", "1")
		p.setGlobal("binlog_group_commit_sync_delay", "20000")
	}
}

func (p *mysqlPair) rowsRepaired() string {
	return p.OnSerac("SELECT sum(rows_repaired) FROM serac.tables")
}

// A table with a key is copied and compared without a lock, even if the account may take one.
func mysqlCopiesUnderLoad(p *mysqlPair) {
	p.OnPublisher(mysqlBank(60000) + `; INSERT INTO scratch SELECT concat(IF(i % 2, 'k', 'K'), i), 0,
		repeat('x', 400) FROM ` + fixture.Series(50000) + "; ANALYZE TABLE accounts, scratch")
	p.slowCommits()
	locks := p.counter("Com_lock_tables") + " " + p.counter("Com_flush")
	requireExact := func() {
		p.T.Helper()
		p.Sync()
		p.requireBalanced()
		p.requireVerified()
	}
	stopLoad := p.startLoad(6)
	for _, grant := range []string{"USAGE ON *.*", "RELOAD ON *.*", "LOCK TABLES ON pub.*"} {
		p.OnPublisher("GRANT " + grant + " TO reader")
		p.subscribeAnew("pub.accounts, pub.ledger, pub.scratch")
		requireExact()
		require.Equal(p.T, "0", p.rowsRepaired())
		p.OnSerac("SELECT serac.resync('sub')")
		requireExact()
	}
	stopLoad()
	p.RequireEqual("accounts", "ledger", "scratch")

	copies := p.CopyCount()
	repaired := p.rowsRepaired()
	p.OnSerac("SELECT serac.resync('sub')")
	p.RequireEqual("accounts", "scratch")
	require.Equal(p.T, copies, p.CopyCount())
	require.Equal(p.T, repaired, p.rowsRepaired())
	require.Equal(p.T, locks, p.counter("Com_lock_tables")+" "+p.counter("Com_flush"))
	require.Zero(p.T, p.RecopyCount())
}

// An open transaction keeps the lock on a table without a key from being granted.
func mysqlLockTimesOut(p *mysqlPair) {
	p.OnPublisher("CREATE TABLE t (n int); INSERT INTO t VALUES (1); GRANT LOCK TABLES ON pub.* TO reader")
	open := p.session("pub")
	open.run("BEGIN; INSERT INTO t VALUES (2)")
	p.copyBusyTableWithoutALock()
	p.RequireEqual("t")
	open.run("COMMIT")
	p.RequireEqual("t")
}

// copyBusyTableWithoutALock subscribes while the table t changes all the time, and stops that once its lock has failed.
func (p *mysqlPair) copyBusyTableWithoutALock() {
	p.T.Helper()
	p.slowCommits()
	stop := p.keepWriting(4, "INSERT INTO t VALUES (3)")
	p.Subscribe("full_row_identity")
	if !p.server.MariaDB {
		const attempts = 4
		require.Eventually(p.T, func() bool {
			log := p.Serac.Log()
			hasMissed := strings.Count(log, "a copy starts again") >= attempts
			return strings.Contains(log, "without a lock") && (hasMissed || p.CopyCount() > 0)
		}, testbed.Patience, 20*time.Millisecond)
		require.Less(p.T, strings.Count(p.Serac.Log(), "without a lock"), attempts-1,
			"writers must not wait behind a lock at each snapshot")
	}
	stop()
}

// whileReadWaits has the table t copied, or else compared, and runs statements once that waits for the table's lock.
func (p *mysqlPair) whileReadWaits(copies bool, statements string) {
	p.T.Helper()
	start := "SELECT serac.resync('sub')"
	if copies {
		p.subscribeAnew("pub.t", "enabled = false")
		start = "ALTER SUBSCRIPTION sub ENABLE"
	}
	holder := p.session("pub")
	holder.run("LOCK TABLES t WRITE")
	p.OnSerac(start)
	p.awaitPublisher(`SELECT 1 FROM information_schema.processlist WHERE user = 'reader'
		AND state LIKE 'Waiting%lock' AND info LIKE '%SELECT 1 FROM%'`)
	holder.run(statements + "; UNLOCK TABLES")
}

// mysqlAlteredWhileCopying changes a table between its review and its reading, in ways that leave the catalog as it
// was.
func mysqlAlteredWhileCopying(p *mysqlPair) {
	p.OnPublisher(mysqlItems)
	for _, change := range []string{"ALTER TABLE t DROP z, ADD z text", "TRUNCATE t"} {
		for _, copies := range []bool{true, false} {
			p.OnPublisher("REPLACE INTO t (id, z) VALUES (2, 'older')")
			p.whileReadWaits(copies, "UPDATE t SET z = 'old'; "+change+"; REPLACE INTO t (id, z) VALUES (1, 'new')")
			p.RequireEqual("t")
		}
	}
}

// eachWayOfResuming runs a test by GTID, and then by file and offset. MariaDB always has GTIDs.
func eachWayOfResuming(t *testing.T, test func(*testing.T, *mysqlPair)) {
	needWholeMySQL(t)
	for _, mode := range []string{"ON", "OFF"} {
		if mode == "ON" || os.Getenv("MYSQL_VERSION") != "mariadb" {
			t.Run("gtid_mode="+mode, func(t *testing.T) {
				test(t, startEnvironment(t, "loose-gtid_mode="+mode, "max_binlog_size=64K").newPair(t))
			})
		}
	}
}

func TestMySQLThroughCrashes(t *testing.T) {
	eachWayOfResuming(t, func(t *testing.T, p *mysqlPair) {
		p.OnPublisher(mysqlBank(30000))
		stopLoad := p.startLoad(2)
		p.Subscribe("commit_interval = '100ms'")
		p.CauseFaults(1, 15, func() {
			p.server.Stop(syscall.SIGKILL)
			p.server.Start()
		}, p.requireBalanced)
		stopLoad()
		p.RequireEqual("accounts", "ledger", "scratch")
		require.NotEqual(t, "0", p.OnSerac("SELECT count(*) FROM pub.ledger"))
		// A new copy would hide a fault in the stream.
		require.Zero(t, p.RecopyCount())
	})
}

func TestMySQLCopiesWithoutGTIDs(t *testing.T) {
	needWholeMySQL(t)
	if os.Getenv("MYSQL_VERSION") != "mariadb" {
		mysqlCopiesUnderLoad(startEnvironment(t, "gtid_mode=OFF").newPair(t))
	}
}

// purgeLogs leaves only a new file. MariaDB keeps an old one until it has written a checkpoint.
func (p *mysqlPair) purgeLogs() {
	s := p.session("")
	s.run("FLUSH BINARY LOGS")
	for deadline := time.Now().Add(testbed.Patience); ; time.Sleep(20 * time.Millisecond) {
		files := s.list("SHOW BINARY LOGS")
		if len(files) == 1 {
			return
		}
		require.True(p.T, time.Now().Before(deadline))
		s.run("PURGE BINARY LOGS TO '" + files[len(files)-1] + "'")
	}
}

func (p *mysqlPair) requireGap() {
	p.T.Helper()
	require.Contains(p.T, p.RequireRefusal("SELECT serac.sync('sub')", "55000").Hint, "serac.resync")
	p.OnSerac("SELECT serac.resync('sub')")
	p.OnPublisher("UPDATE t SET n = n + 1")
	p.RequireEqual("t")
	p.OnPublisher("UPDATE t SET n = n + 1")
	p.RequireEqual("t")
}

func TestMySQLGaps(t *testing.T) {
	eachWayOfResuming(t, func(_ *testing.T, p *mysqlPair) {
		p.OnPublisher(mysqlItems)
		p.Subscribe()
		p.Sync()
		p.purgeLogs()
		p.RequireEqual("t")
		p.Serac.Kill()
		p.OnPublisher("DELETE FROM t WHERE id = 1")
		p.purgeLogs()
		p.Serac.Start()
		p.requireGap()

		// The second time, the log grows past the subscription's offset in a file of the same number.
		for range 2 {
			p.Serac.Kill()
			time.Sleep(time.Second) // files are told apart by the second of their making
			if p.server.MariaDB {
				p.OnPublisher("RESET MASTER")
			} else {
				p.OnPublisher("RESET BINARY LOGS AND GTIDS")
			}
			p.OnPublisher(strings.Repeat("UPDATE t SET n = n + 1; ", 30) + "SELECT 1")
			p.Serac.Start()
			p.requireGap()
		}
	})
}

func TestMySQLChangeOfPrimary(t *testing.T) {
	needWholeMySQL(t)
	p := startEnvironment(t).newPair(t)
	successor := *p
	successor.server = testbed.StartMySQL(t)
	change := "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'admin', " +
		"SOURCE_PASSWORD = '%s', SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1"
	catchUp := func() string {
		return "SELECT WAIT_FOR_EXECUTED_GTID_SET('" + p.OnPublisher("SELECT @@global.gtid_executed") + "')"
	}
	if p.server.MariaDB {
		change = "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'admin', " +
			"MASTER_PASSWORD = '%s', MASTER_USE_GTID = slave_pos"
		catchUp = func() string {
			return "SELECT MASTER_GTID_WAIT('" + p.OnPublisher("SELECT @@gtid_binlog_pos") + "')"
		}
	}
	replica := successor.session("")
	replica.run(fmt.Sprintf(change, p.server.Port, testbed.MySQLPassword) + "; START REPLICA")
	p.OnPublisher(mysqlBank(1000) + strings.Repeat("; FLUSH LOCAL BINARY LOGS", 3))
	stopLoad := p.startLoad(2)
	p.Subscribe("commit_interval = '100ms'")
	p.Sync()
	replica.run(catchUp() + "; STOP REPLICA")
	p.OnPublisher("INSERT INTO scratch (name) VALUES ('ahead')")
	p.Sync()

	// The replica is behind the subscription at first, and then ahead of it by rows and a column.
	p.OnSerac("ALTER SUBSCRIPTION sub CONNECTION '" + successor.server.URL("reader") + "'")
	require.Contains(t, p.RequireRefusal("SELECT serac.sync('sub')", "55000").Message, "lacks transactions")
	p.OnPublisher("ALTER TABLE ledger ADD note text")
	stopLoad()
	replica.run("START REPLICA; " + catchUp() + "; STOP REPLICA")
	p.server.Stop(syscall.SIGKILL)
	stopLoad = successor.startLoad(2)
	successor.OnPublisher("INSERT INTO ledger VALUES (-1, 0, 'promoted')")
	p.Sync()
	p.Serac.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
	p.Serac.Start()
	successor.requireVerified()
	stopLoad()
	successor.RequireEqual("accounts", "ledger", "scratch")
	require.Zero(t, p.RecopyCount())
}
