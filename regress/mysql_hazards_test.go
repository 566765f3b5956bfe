package regress

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// TestMySQLHazards has what an administrator does to a server, and the log shows only in part.
func TestMySQLHazards(t *testing.T) {
	needWholeMySQL(t)
	// Its clocks go back on the first Sunday of November.
	t.Setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
	bed := startMySQLBed(t)
	for _, test := range []struct {
		name    string
		mariaDB bool
		run     func(*mysqlPair)
	}{
		{"RebuiltWhileCopying", false, mysqlRebuiltWhileCopying}, {"RebuildsThatChangeValues", false, mysqlRebuildsThatChangeValues},
		{"SwapsInTwoSteps", false, mysqlSwapsInTwoSteps}, {"SwapWhileCopying", false, mysqlSwapWhileCopying}, {"CommitThatWaits", true, mariaDBCommitThatWaits},
		{"Connections", false, mysqlConnections}, {"VerifyWithoutStillness", false, mysqlVerifyWithoutStillness},
		{"TableThatIsNeverStill", false, mysqlTableThatIsNeverStill}, {"Bounds", false, mysqlBounds},
		{"LockPastXA", false, mysqlLockPastXA}, {"ChangesAfterXA", true, mariaDBChangesAfterXA}, {"AccountLikeASetting", false, mysqlAccountLikeASetting},
	} {
		if bed.server.MariaDB || !test.mariaDB {
			t.Run(test.name, func(t *testing.T) { test.run(bed.newPair(t)) })
		}
	}
}

// awaitPublisher waits until a query there gives a row.
func (p *mysqlPair) awaitPublisher(sql string) {
	p.t.Helper()
	for deadline := time.Now().Add(testbed.Patience); p.onPublisher(sql) == ""; time.Sleep(20 * time.Millisecond) {
		require.True(p.t, time.Now().Before(deadline), sql)
	}
}

// A view does not see the rows of a partition that was built after it.
func mysqlRebuiltWhileCopying(p *mysqlPair) {
	p.onPublisher("CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (5), PARTITION b VALUES LESS THAN (20)); INSERT INTO t SELECT i, i FROM " + series(19))
	p.subscribe()
	p.sync()
	holder := p.session("pub")
	for _, change := range []string{
		"ALTER TABLE t REORGANIZE PARTITION b INTO (PARTITION b VALUES LESS THAN (10), PARTITION c VALUES LESS THAN (20))", "ALTER TABLE t REBUILD PARTITION c",
		"OPTIMIZE TABLE t", "OPTIMIZE LOCAL TABLE t", "ALTER TABLE t PARTITION BY HASH (id) PARTITIONS 3", "ALTER TABLE t COALESCE PARTITION 1", "ALTER TABLE t ADD PARTITION PARTITIONS 2",
		"ALTER TABLE t REMOVE PARTITIONING", "ALTER TABLE t FORCE, ALGORITHM = COPY",
	} {
		holder.run("LOCK TABLES t WRITE")
		p.onSerac("SELECT serac.resync('sub')")
		p.awaitPublisher("SELECT 1 FROM information_schema.processlist WHERE user = 'reader' AND state LIKE 'Waiting%lock' AND info LIKE 'SELECT 1 FROM%'")
		holder.run(change + "; UNLOCK TABLES")
		p.sync()
		require.Equal(p.t, "19", p.onSerac("SELECT count(*) FROM pub.t"), change)
	}
}

func mysqlRebuildsThatChangeValues(p *mysqlPair) {
	p.onPublisher(`SET time_zone = '+00:00'; CREATE TABLE twice (id int PRIMARY KEY, at timestamp NULL); INSERT INTO twice VALUES (1, '2021-11-07 05:30:00'), (2, '2021-11-07 06:30:00');
		CREATE TABLE filled (id int NOT NULL UNIQUE, n int); INSERT INTO filled VALUES (1, NULL);
		CREATE TABLE zoned (id int PRIMARY KEY, at timestamp NULL, day date AS (date(at)) STORED); INSERT INTO zoned (id, at) VALUES (1, '2021-01-01 01:00:00');
		CREATE TABLE pure (id int PRIMARY KEY, at datetime, twice int AS (id * 2) STORED); INSERT INTO pure (id) VALUES (1)`)
	p.subscribe("allow_generated_columns")
	p.sync()
	p.onPublisher("ALTER TABLE pure FORCE, ALGORITHM = COPY; CREATE INDEX i ON pure (at); ALTER TABLE twice ADD n int, ALGORITHM = INSTANT; ALTER TABLE zoned FORCE, ALGORITHM = INPLACE")
	p.requireEqual("pure", "twice", "zoned")
	require.Zero(p.t, p.copiesAgain())
	for _, change := range [][2]string{
		{"twice", "ALTER TABLE twice FORCE, ALGORITHM = COPY"},
		{"twice", "SET time_zone = '+00:00'; UPDATE twice SET at = '2021-11-07 04:30:00' + INTERVAL id HOUR; SET time_zone = DEFAULT; ALTER TABLE twice MODIFY at timestamp(3) NULL"},
		{"pure", `ALTER TABLE pure ADD late timestamp NULL; SET time_zone = '+00:00'; INSERT INTO pure (id, late) VALUES (2, '2021-11-07 05:30:00'), (3, '2021-11-07 06:30:00');
			SET time_zone = DEFAULT; ALTER TABLE pure FORCE, ALGORITHM = COPY`},
		{"filled", "SET sql_mode = ''; ALTER TABLE filled ADD PRIMARY KEY (n), ALGORITHM = COPY; ALTER TABLE filled DROP PRIMARY KEY; ALTER TABLE filled MODIFY n int NULL"},
	} {
		p.whileDown(change[1])
		p.requireEqual(change[0])
	}
	copying := "SET old_alter_table = ON; "
	if p.server.MariaDB {
		copying = "SET alter_algorithm = COPY; "
	}
	for i, change := range []string{"ALTER TABLE zoned FORCE", "SET time_zone = '+00:00'; CREATE INDEX i ON zoned (at)", "OPTIMIZE TABLE zoned"} {
		p.onPublisher(copying + change)
		p.sync()
		require.Equal(p.t, []string{"2020-12-31", "2021-01-01"}[i%2], p.onSerac("SELECT day FROM pub.zoned"), change)
		p.requireEqual("zoned")
	}
}

func mysqlSwapsInTwoSteps(p *mysqlPair) {
	subscribed := func() string {
		return p.onSerac("SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM serac.tables WHERE state <> 'left_out'")
	}
	p.onPublisher(mysqlItems + "; CREATE TABLE u LIKE t")
	// The tables that take the name must have no replica of their own.
	p.subscribe("exclude_tables = '*._*'", "auto_refresh = false")
	p.sync()
	p.onSerac("CREATE VIEW public.v AS SELECT id FROM pub.t")
	for i, steps := range [][2]string{
		{"RENAME TABLE t TO t_old", "RENAME TABLE t_new TO t"},
		{"ALTER TABLE t RENAME t_old", "ALTER TABLE t_new RENAME t; DROP TABLE t_old"},
		{"RENAME TABLE t TO _t_del", "RENAME TABLE t_new TO t"},
		{"RENAME TABLE t TO other.t", "RENAME TABLE t_new TO t"},
	} {
		p.onPublisher(fmt.Sprintf("DROP TABLE IF EXISTS t_old; CREATE TABLE t_new LIKE t; INSERT INTO t_new (id) VALUES (%d); %s", 10+i, steps[0]))
		p.sync()
		// Another review falls between the two.
		p.whileDown("UPDATE u SET n = 1")
		p.sync()
		p.onPublisher(steps[1] + "; UPDATE t SET n = 7")
		p.requireEqual("t")
		require.Equal(p.t, "t u", subscribed(), steps)
		require.Equal(p.t, fmt.Sprint(10+i), p.onSerac("SELECT id FROM public.v"))
	}
	// A restore from a dump leaves the name free for a moment too.
	p.onPublisher("DROP TABLE t; DO sleep(0.3); " + mysqlItems)
	p.requireEqual("t")

	// A table that has a replica brings that along.
	before := p.copiesAgain()
	p.onPublisher("RENAME TABLE t TO w")
	p.sync()
	p.onPublisher("RENAME TABLE u TO t")
	p.requireEqual("t", "w")
	require.Equal(p.t, before, p.copiesAgain())

	// A table that was renamed long ago keeps its replica. Only MariaDB logs a session's own clock.
	if p.server.MariaDB {
		p.onPublisher("SET timestamp = unix_timestamp() - 7200; RENAME TABLE w TO archive")
		p.sync()
		p.whileDown("CREATE TABLE w LIKE archive")
		p.requireEqual("archive")
		require.Equal(p.t, "archive t", subscribed())
	}
}

// The log passes the first step of a swap while the table waits for its copy, behind as many locked ones as Serac reads at once.
func mysqlSwapWhileCopying(p *mysqlPair) {
	p.onPublisher(mysqlItems + "; CREATE TABLE t_new LIKE t; INSERT INTO t_new (id) VALUES (10); CREATE TABLE live LIKE t")
	p.onPublisher("CREATE TABLE a LIKE t; CREATE TABLE b LIKE t; CREATE TABLE c LIKE t; CREATE TABLE d LIKE t")
	p.subscribe("auto_refresh = false", "exclude_tables = '*.t_new'", "commit_interval = '1s'")
	p.sync()
	holder := p.session("pub")
	holder.run("LOCK TABLES a WRITE, b WRITE, c WRITE, d WRITE")
	holder.run("ALTER TABLE a ADD f int DEFAULT 1; ALTER TABLE b ADD f int DEFAULT 1; ALTER TABLE c ADD f int DEFAULT 1; ALTER TABLE d ADD f int DEFAULT 1")
	eventually(p.t, p.serac.url(), "SELECT count(*) FROM serac.tables WHERE state = 'copying'", "4")
	p.onPublisher("ALTER TABLE t ADD f int DEFAULT 1; RENAME TABLE t TO t_old; INSERT INTO live (id) VALUES (1)")
	eventually(p.t, p.serac.url(), "SELECT count(*) FROM pub.live", "1")
	p.onPublisher("RENAME TABLE t_new TO t; INSERT INTO live (id) VALUES (2)")
	eventually(p.t, p.serac.url(), "SELECT count(*) FROM pub.live", "2")
	holder.run("UNLOCK TABLES")
	p.sync()
	require.Equal(p.t, "t", p.onSerac("SELECT table_name FROM serac.tables WHERE table_name LIKE 't%' AND state <> 'left_out'"))
	p.requireEqual("t")
}

// A commit is in the log, and waits for a replica before anybody can see it.
func mariaDBCommitThatWaits(p *mysqlPair) {
	p.onPublisher(mysqlItems)
	p.setGlobal("rpl_semi_sync_master_wait_point", "AFTER_SYNC")
	p.setGlobal("rpl_semi_sync_master_timeout", "3600000")
	release := p.setGlobal("rpl_semi_sync_master_enabled", "ON")
	writer, done := p.session("pub"), make(chan error)
	go func() {
		_, err := writer.Execute("INSERT INTO t (id) VALUES (4)")
		done <- err
	}()
	p.awaitPublisher("SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync%'")
	p.subscribe()
	p.sync()
	release()
	require.NoError(p.t, <-done)
	p.requireEqual("t")
}

// While a snapshot waits for one XA transaction, another commits, and ordinary ones change its rows again.
func mariaDBChangesAfterXA(p *mysqlPair) {
	p.onPublisher(mysqlItems + "; CREATE TABLE other.t (id int PRIMARY KEY)")
	holder, writer := p.session("other"), p.session("pub")
	holder.run("XA START 'held'; INSERT INTO t VALUES (1); XA END 'held'; XA PREPARE 'held'")
	defer holder.run("XA ROLLBACK 'held'")
	before := p.counter("Com_xa_recover")
	p.subscribe()
	p.awaitPublisher("SELECT 1 FROM information_schema.global_status WHERE variable_name = 'Com_xa_recover' AND variable_value > " + before)
	writer.run("XA START 'x'; UPDATE t SET n = 50; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'; UPDATE t SET n = 60 WHERE id = 1; DELETE FROM t WHERE id = 2")
	p.requireEqual("t")
}

// What an account lacks leaves no gap in the log, whatever its name.
func mysqlAccountLikeASetting(p *mysqlPair) {
	p.onPublisher(mysqlItems + "; RENAME USER reader TO log_reader")
	p.connection = p.server.URL("log_reader")
	p.subscribe()
	p.sync()
	p.whileDown("ALTER USER log_reader WITH MAX_USER_CONNECTIONS 4; UPDATE t SET n = 7")
	p.requireRefusal("SELECT serac.sync('sub')", "53300")
	p.whileDown("ALTER USER log_reader WITH MAX_USER_CONNECTIONS 0")
	p.requireEqual("t")
	require.Zero(p.t, p.copiesAgain())
}

func (p *mysqlPair) restartPublisher(options ...string) {
	p.server.Stop(syscall.SIGTERM)
	p.server.Options = options
	p.server.Start()
}

// replicateFrom makes the server a replica, from the other's present on. It returns a wait for it to catch up.
func (p *mysqlPair) replicateFrom(primary *mysqlPair) (catchUp func()) {
	change, show, wait := "CHANGE REPLICATION SOURCE TO SOURCE_SSL = 1, ", "SHOW BINARY LOG STATUS", "SOURCE"
	if p.server.MariaDB {
		change, show, wait = "CHANGE MASTER TO ", "SHOW MASTER STATUS", "MASTER"
	}
	head := primary.session("").run(show)[0]
	p.onPublisher(fmt.Sprintf("%s%s_HOST = '127.0.0.1', %[2]s_PORT = %d, %[2]s_USER = 'admin', %[2]s_PASSWORD = '%[4]s', %[2]s_LOG_FILE = '%[5]s', %[2]s_LOG_POS = %[6]s; START REPLICA",
		change, wait, primary.server.Port, testbed.MySQLPassword, head[0], head[1]))
	return func() {
		head := primary.session("").run(show)[0]
		p.onPublisher(fmt.Sprintf("SELECT %s_POS_WAIT('%s', %s)", wait, head[0], head[1]))
	}
}

// A server that has left changes out of its log must not be followed on as if it had not.
func TestMySQLUnloggedSpells(t *testing.T) {
	needWholeMySQL(t)
	plain := []string{"log_slave_updates=OFF", "loose-gtid_mode=OFF"}
	p := startMySQLBed(t, plain...).newPair(t)
	p.onPublisher(mysqlItems)
	p.subscribe()
	p.sync()
	for _, option := range []string{"skip-log-bin", "binlog_ignore_db=pub"} {
		p.restartPublisher(append(plain, option)...)
		p.onPublisher("UPDATE t SET a = 'unlogged', n = n + 1")
		p.requireRefusal("SELECT serac.sync('sub')", "55000")
		p.restartPublisher(plain...)
		p.requireGap()
	}

	// A switch-over makes it a replica while the stream runs.
	successor := *p
	successor.server = testbed.StartMySQL(t, plain...)
	successor.session("").run("CREATE DATABASE pub; USE pub; " + mysqlItems)
	catchUp := p.replicateFrom(&successor)
	successor.onPublisher("INSERT INTO t (id) VALUES (9)")
	catchUp()
	require.Contains(t, p.requireRefusal("SELECT serac.sync('sub')", "55000").Detail, "_updates")
	p.restartPublisher("loose-gtid_mode=OFF")
	p.requireGap()
}

// MySQL 9.6 logs the rows of a cascade, unless it leaves foreign keys to InnoDB. So it does for the changes of an older primary too.
func TestMySQLNativeForeignKeys(t *testing.T) {
	if needWholeMySQL(t); os.Getenv("MYSQL_VERSION") != "9" {
		t.Skip("only MySQL 9.6 and later have the choice")
	}
	const native = "innodb_native_foreign_keys=ON"
	const family = `CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, parent int, CONSTRAINT falls FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
		INSERT INTO parent VALUES (1), (2), (3), (4), (5), (6), (7); INSERT INTO t SELECT id, id FROM parent; CREATE TABLE bystander (id int PRIMARY KEY)`
	p := startMySQLBed(t).newPair(t)
	p.onPublisher(family)
	p.subscribe("exclude_tables = 'pub.parent'")
	p.sync()
	p.onPublisher("DELETE FROM parent WHERE id = 5; GRANT SELECT ON other.* TO reader; ANALYZE TABLE t")
	p.onPublisher("INSERT INTO bystander VALUES (1); UPDATE bystander SET id = 2; REPLACE INTO bystander VALUES (2); DELETE FROM bystander")
	p.requireEqual("t")
	require.Zero(t, p.copiesAgain())

	p.restartPublisher(native)
	p.onPublisher("DELETE FROM parent WHERE id = 1")
	require.Contains(t, p.requireRefusal("SELECT serac.sync('sub')", "0A000").Message, `"falls"`)
	require.Contains(t, p.check("pub"), "falls")
	p.restartPublisher()
	p.requireEqual("t")

	const dropKey, addKey = "ALTER TABLE t DROP FOREIGN KEY falls", "ALTER TABLE t ADD CONSTRAINT falls FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE"
	for _, unseen := range []string{"DELETE FROM parent WHERE id = 2", "DELETE FROM parent WHERE id = 6; " + dropKey, addKey + "; DELETE FROM parent WHERE id = 7; " + dropKey} {
		p.onSerac("ALTER SUBSCRIPTION sub DISABLE")
		p.restartPublisher(native)
		p.onPublisher(unseen)
		p.restartPublisher()
		p.onSerac("ALTER SUBSCRIPTION sub ENABLE")
		p.requireEqual("t")
	}
	// This one comes while the stream runs.
	p.onPublisher(addKey)
	p.sync()

	primary := *p
	primary.server = testbed.StartMySQL(t, native)
	primary.session("").run("CREATE DATABASE pub; USE pub; " + family)
	catchUp := p.replicateFrom(&primary)
	primary.onPublisher("DELETE FROM parent WHERE id = 3")
	catchUp()
	p.requireEqual("t")
	require.Equal(t, "4", p.onSerac("SELECT id FROM pub.t"))
	require.NotContains(t, p.serac.Log(), "table=pub.bystander reason")
}

// A former primary is rebuilt under its old server_id, and takes over again. Its new log has the places of the old one.
func TestMySQLReturnOfARebuiltPrimary(t *testing.T) {
	if needWholeMySQL(t); os.Getenv("MYSQL_VERSION") != "mariadb" {
		t.Skip("MySQL gets a new server_uuid")
	}
	p := startMySQLBed(t).newPair(t)
	p.onPublisher("RESET MASTER; " + mysqlItems + "; FLUSH BINARY LOGS")
	p.subscribe()
	p.sync()
	stand := *p
	stand.server = testbed.StartMySQL(t)
	stand.session("").run("SET sql_log_bin = 0; CREATE DATABASE pub; USE pub; " + mysqlItems)
	catchUp := stand.replicateFrom(p)
	p.onPublisher("UPDATE t SET n = 10")
	catchUp()
	p.sync()
	stand.onPublisher("STOP REPLICA")
	p.onSerac("ALTER SUBSCRIPTION sub CONNECTION '" + stand.server.URL("admin") + "'")
	p.sync()

	time.Sleep(time.Second) // files are told apart by the second of their making
	p.onPublisher("RESET MASTER")
	catchUp = p.replicateFrom(&stand)
	stand.onPublisher("UPDATE t SET n = 11")
	p.sync()
	p.onSerac("ALTER SUBSCRIPTION sub DISABLE")
	stand.onPublisher("UPDATE t SET n = 12")
	catchUp()
	p.onPublisher("STOP REPLICA; FLUSH BINARY LOGS; FLUSH BINARY LOGS")
	p.onSerac("ALTER SUBSCRIPTION sub CONNECTION '" + p.connection + "'")
	p.onSerac("ALTER SUBSCRIPTION sub ENABLE")
	p.requireEqual("t")
	require.Zero(t, p.copiesAgain())
}
