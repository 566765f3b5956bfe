package mysql

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"serac/regress/harness/fixture"
)

func (p *mysqlPair) counter(name string) string {
	s := p.session("")
	defer func() { _ = s.Quit() }()
	return s.run("SHOW GLOBAL STATUS LIKE '" + name + "'")[0][1]
}

// keepWriting repeats a statement in some sessions, until stop is called.
func (p *mysqlPair) keepWriting(sessions int, sql string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	failures := make(chan error)
	for range sessions {
		s := p.session("pub")
		go func() { failures <- s.repeat(ctx, sql) }()
	}
	stop = sync.OnceFunc(func() {
		cancel()
		for range sessions {
			require.NoError(p.T, <-failures)
		}
	})
	p.T.Cleanup(stop)
	return stop
}

func mysqlLargeTable(name, key string, rows, width int) string {
	return fmt.Sprintf(`CREATE TABLE %s (k varchar(20), filler text, PRIMARY KEY (%s));
		INSERT INTO %[1]s SELECT concat(1000000 + i), repeat('x', %[3]d) FROM %[4]s;
		ANALYZE TABLE %[1]s`, name, key, width, fixture.Series(rows))
}

func mysqlConnections(p *mysqlPair) {
	p.OnPublisher(mysqlBank(200) + "; CREATE TABLE western (k varchar(5) CHARSET latin1 PRIMARY KEY); " +
		mysqlLargeTable("large", "k", 20000, 1000) +
		"; GRANT LOCK TABLES ON pub.* TO reader; ALTER USER reader WITH MAX_USER_CONNECTIONS 4")
	require.Contains(p.T, p.check("pub"), "MAX_USER_CONNECTIONS 10")
	require.Contains(p.T, p.RequireRefusal(p.creation(p.Connection, "pub"), "53300").Detail, "needs 5 connections")

	p.OnPublisher("ALTER USER reader WITH MAX_USER_CONNECTIONS 5")
	stop := p.keepWriting(1, "UPDATE accounts SET balance = balance + 1 WHERE id = 1 AND sleep(0.002) = 0")
	refused := p.counter("Aborted_connects")
	p.Subscribe()
	p.Sync()
	p.requireVerified()
	require.Equal(p.T, refused, p.counter("Aborted_connects"), p.Serac.Log())

	// The server counts every closed binary log stream as an aborted client, but no other connection.
	p.awaitPublisher("SELECT 1 FROM information_schema.processlist WHERE user = 'reader' HAVING count(*) = 2")
	before := p.counter("Aborted_clients")
	require.Empty(p.T, p.check("pub"))
	p.requireVerified()
	p.awaitPublisher("SELECT 1 FROM information_schema.processlist WHERE user = 'reader' HAVING count(*) = 2")
	require.Equal(p.T, before, p.counter("Aborted_clients"))
	stop()
	p.RequireEqual("accounts", "large")
}

func mysqlTableThatIsNeverIdle(p *mysqlPair) {
	p.OnPublisher(
		"CREATE TABLE t (n int); GRANT RELOAD ON *.* TO reader; " + mysqlLargeTable("large", "k", 20000, 1000))
	if !p.server.MariaDB {
		// Some commit is then always in progress.
		p.setGlobal("sync_binlog", "1")
		p.setGlobal("binlog_group_commit_sync_delay", "1000")
	}
	stop := p.keepWriting(4, "INSERT INTO t VALUES (floor(rand() * 3))")
	warned := strings.Contains(p.Notices(p.creation(p.Connection, "pub", "full_row_identity")), "nothing changes it")
	require.Equal(p.T, !p.server.MariaDB, warned)
	if warned {
		p.OnPublisher("GRANT LOCK TABLES ON pub.* TO reader")
	}
	p.Sync()
	p.requireVerified()
	stop()
	p.RequireEqual("t", "large")
	require.Zero(p.T, p.RecopyCount())
}

// A comparison needs neither a lock nor a moment without a change, even of a table without a key.
func mysqlVerifyUnderWrites(p *mysqlPair) {
	p.OnPublisher("CREATE TABLE t (n int); GRANT LOCK TABLES ON pub.* TO reader")
	p.Subscribe("full_row_identity")
	p.Sync()
	open := p.session("pub")
	open.run("BEGIN; INSERT INTO t VALUES (1)")
	p.slowCommits()
	locks := p.counter("Com_lock_tables")
	stop := p.keepWriting(4, "INSERT INTO t VALUES (2)")
	p.requireVerified()
	p.OnPublisher("SET sql_log_bin = 0; INSERT INTO t VALUES (3)")
	require.Equal(p.T, "f", p.OnSerac("SELECT matches FROM serac.verify('sub')"))
	require.Equal(p.T, locks, p.counter("Com_lock_tables"))
	stop()
	open.run("COMMIT; SET sql_log_bin = 0; DELETE FROM t WHERE n = 3")
	p.requireVerified()
}

// A table is read in chunks whose bounds lose and repeat no row, even if its index has only prefixes.
func mysqlBounds(p *mysqlPair) {
	p.OnPublisher(mysqlLargeTable("prefixed", "k(10)", 20000, 1000) + "; " + mysqlLargeTable("tall", "k", 600000, 1))
	p.setGlobal("log_output", "'TABLE'")
	stopLog := p.setGlobal("general_log", "ON")
	p.Subscribe()
	p.Sync()
	stopLog()
	for table, rows := range map[string]string{"prefixed": "20000", "tall": "600000"} {
		require.Equal(p.T, rows+"|"+rows, p.OnSerac("SELECT count(*), count(DISTINCT k) FROM pub."+table))
		require.Equal(p.T, "1", p.OnPublisher(`SELECT count(*) > 1 FROM mysql.general_log WHERE command_type = 'Execute'
			AND argument LIKE '%filler%FROM%`+table+"%'"), table)
	}
}

// A prepared XA transaction holds up no copy, and can still commit in spite of a table's lock.
func mysqlLockPastXA(p *mysqlPair) {
	p.OnPublisher("GRANT LOCK TABLES ON pub.* TO reader; CREATE TABLE t (n int); " +
		mysqlLargeTable("keyed", "k", 20000, 1000))
	session := p.OnPublisher(`XA START 'x'; INSERT INTO t VALUES (1); INSERT INTO keyed VALUES ('x', ''); XA END 'x';
		XA PREPARE 'x'; SELECT connection_id()`)
	p.awaitPublisher(
		"SELECT count(*) FROM information_schema.processlist WHERE id = " + session + " HAVING count(*) = 0")
	p.copyBusyTableWithoutALock()
	p.RequireEqual("t")
	p.OnPublisher("XA COMMIT 'x'")
	p.RequireEqual("t", "keyed")
}
