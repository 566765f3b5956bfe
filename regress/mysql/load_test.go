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
	p.Subscribe()
	p.Sync()
	p.requireVerified()
	require.Equal(p.T, "1", p.OnSerac("SELECT data_files FROM serac.tables WHERE table_name = 'large'"))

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

func mysqlVerifyUnderWrites(p *mysqlPair) {
	if p.server.MariaDB {
		p.T.Skip("MariaDB knows where a view is")
	}
	p.OnPublisher("CREATE TABLE t (n int); GRANT LOCK TABLES ON pub.* TO reader")
	p.Subscribe("full_row_identity")
	p.Sync()
	// An open transaction keeps the lock from being granted, and some commit is always in progress.
	open := p.session("pub")
	open.run("BEGIN; INSERT INTO t VALUES (1)")
	p.setGlobal("sync_binlog", "1")
	p.setGlobal("binlog_group_commit_sync_delay", "20000")
	stop := p.keepWriting(4, "INSERT INTO t VALUES (2)")
	require.Contains(p.T, p.RequireRefusal("SELECT * FROM serac.verify('sub')", "55006").Hint, "LOCK TABLES")
	require.Less(p.T, strings.Count(p.Serac.Log(), "without a lock"), 5,
		"writers must not wait behind a lock at each of the 15 snapshots")
	stop()
	open.run("COMMIT")
	p.requireVerified()
}

func mysqlBounds(p *mysqlPair) {
	p.OnPublisher("GRANT RELOAD ON *.* TO reader; " + mysqlLargeTable("prefixed", "k(10)", 20000, 1000) + "; " +
		mysqlLargeTable("tall", "k", 600000, 1))
	p.Subscribe()
	p.Sync()
	require.Equal(p.T, "prefixed|f\ntall|t",
		p.OnSerac("SELECT table_name, data_files > 1 FROM serac.tables ORDER BY 1"))
	require.Equal(p.T, "600000|600000", p.OnSerac("SELECT count(*), count(DISTINCT k) FROM pub.tall"))
}

// A table lock proves nothing while a prepared XA transaction can still commit in spite of it.
func mysqlLockPastXA(p *mysqlPair) {
	p.OnPublisher("GRANT LOCK TABLES ON pub.* TO reader; " + mysqlLargeTable("t", "k", 20000, 1000))
	session := p.OnPublisher(`XA START 'x'; INSERT INTO t VALUES ('x', ''); XA END 'x'; XA PREPARE 'x';
		SELECT connection_id()`)
	p.awaitPublisher(
		"SELECT count(*) FROM information_schema.processlist WHERE id = " + session + " HAVING count(*) = 0")
	p.Subscribe()
	p.Sync()
	require.Contains(p.T, p.Serac.Log(), "without a lock")
	p.OnPublisher("XA COMMIT 'x'")
	p.RequireEqual("t")
}
