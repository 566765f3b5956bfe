package mysql

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

// TestMySQLHazards has the actions of an administrator that the binary log shows only in part.
func TestMySQLHazards(t *testing.T) {
	needWholeMySQL(t)
	// In this time zone, clocks go back on the first Sunday of November.
	t.Setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
	env := startEnvironment(t)
	for _, test := range []struct {
		name    string
		mariaDB bool
		run     func(*mysqlPair)
	}{
		{"RebuiltWhileCopying", false, mysqlRebuiltWhileCopying},
		{"RebuildsThatChangeValues", false, mysqlRebuildsThatChangeValues},
		{"SwapsInTwoSteps", false, mysqlSwapsInTwoSteps}, {"SwapWhileCopying", false, mysqlSwapWhileCopying},
		{"CommitThatWaits", true, mariaDBCommitThatWaits},
		{"Connections", false, mysqlConnections}, {"VerifyWithoutStillness", false, mysqlVerifyUnderWrites},
		{"TableThatIsNeverStill", false, mysqlTableThatIsNeverIdle}, {"Bounds", false, mysqlBounds},
		{"LockPastXA", false, mysqlLockPastXA}, {"ChangesAfterXA", true, mariaDBChangesAfterXA},
		{"AccountLikeASetting", false, mysqlAccountLikeASetting},
	} {
		if env.server.MariaDB || !test.mariaDB {
			t.Run(test.name, func(t *testing.T) { test.run(env.newPair(t)) })
		}
	}
}

// awaitPublisher waits until a query there gives a row.
func (p *mysqlPair) awaitPublisher(sql string) {
	p.T.Helper()
	for deadline := time.Now().Add(testbed.Patience); p.OnPublisher(sql) == ""; time.Sleep(20 * time.Millisecond) {
		require.True(p.T, time.Now().Before(deadline), sql)
	}
}

// A read view does not see the rows of a partition that was built after it.
func mysqlRebuiltWhileCopying(p *mysqlPair) {
	p.OnPublisher("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT i, i FROM " + fixture.Series(19))
	for _, copies := range []bool{true, false} {
		p.OnPublisher(`ALTER TABLE t PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (5),
			PARTITION b VALUES LESS THAN (20))`)
		for _, change := range []string{
			"ALTER TABLE t REORGANIZE PARTITION b INTO (PARTITION b VALUES LESS THAN (10), " +
				"PARTITION c VALUES LESS THAN (20))",
			"ALTER TABLE t REBUILD PARTITION c",
			"OPTIMIZE TABLE t", "OPTIMIZE LOCAL TABLE t", "ALTER TABLE t PARTITION BY HASH (id) PARTITIONS 3",
			"ALTER TABLE t COALESCE PARTITION 1", "ALTER TABLE t ADD PARTITION PARTITIONS 2",
			"ALTER TABLE t REMOVE PARTITIONING", "ALTER TABLE t FORCE, ALGORITHM = COPY",
		} {
			p.whileReadWaits(copies, change)
			p.Sync()
			require.Equal(p.T, "19", p.OnSerac("SELECT count(*) FROM pub.t"), change)
		}
	}
}

func mysqlRebuildsThatChangeValues(p *mysqlPair) {
	p.OnPublisher(`SET time_zone = '+00:00'; CREATE TABLE twice (id int PRIMARY KEY, at timestamp NULL);
		INSERT INTO twice VALUES (1, '2021-11-07 05:30:00'), (2, '2021-11-07 06:30:00');
		CREATE TABLE filled (id int NOT NULL UNIQUE, n int); INSERT INTO filled VALUES (1, NULL);
		CREATE TABLE zoned (id int PRIMARY KEY, at timestamp NULL, day date AS (date(at)) STORED);
		INSERT INTO zoned (id, at) VALUES (1, '2021-01-01 01:00:00');
		CREATE TABLE pure (id int PRIMARY KEY, at datetime, twice int AS (id * 2) STORED);
		INSERT INTO pure (id) VALUES (1)`)
	p.Subscribe("allow_generated_columns")
	p.Sync()
	p.OnPublisher(`ALTER TABLE pure FORCE, ALGORITHM = COPY; CREATE INDEX i ON pure (at);
		ALTER TABLE twice ADD n int, ALGORITHM = INSTANT; ALTER TABLE zoned FORCE, ALGORITHM = INPLACE`)
	p.RequireEqual("pure", "twice", "zoned")
	require.Zero(p.T, p.RecopyCount())
	for _, change := range [][2]string{
		{"twice", "ALTER TABLE twice FORCE, ALGORITHM = COPY"},
		{
			"twice",
			"SET time_zone = '+00:00'; UPDATE twice SET at = '2021-11-07 04:30:00' + INTERVAL id HOUR; " +
				"SET time_zone = DEFAULT; ALTER TABLE twice MODIFY at timestamp(3) NULL",
		},
		{"pure", `ALTER TABLE pure ADD late timestamp NULL; SET time_zone = '+00:00';
			INSERT INTO pure (id, late) VALUES (2, '2021-11-07 05:30:00'), (3, '2021-11-07 06:30:00');
			SET time_zone = DEFAULT; ALTER TABLE pure FORCE, ALGORITHM = COPY`},
		{
			"filled",
			"SET sql_mode = ''; ALTER TABLE filled ADD PRIMARY KEY (n), ALGORITHM = COPY; " +
				"ALTER TABLE filled DROP PRIMARY KEY; ALTER TABLE filled MODIFY n int NULL",
		},
	} {
		p.whileDown(change[1])
		p.RequireEqual(change[0])
	}
	copying := "SET old_alter_table = ON; "
	if p.server.MariaDB {
		copying = "SET alter_algorithm = COPY; "
	}
	for i, change := range []string{
		"ALTER TABLE zoned FORCE", "SET time_zone = '+00:00'; CREATE INDEX i ON zoned (at)", "OPTIMIZE TABLE zoned",
	} {
		p.OnPublisher(copying + change)
		p.Sync()
		require.Equal(p.T, []string{"2020-12-31", "2021-01-01"}[i%2], p.OnSerac("SELECT day FROM pub.zoned"), change)
		p.RequireEqual("zoned")
	}
}

func mysqlSwapsInTwoSteps(p *mysqlPair) {
	subscribed := func() string {
		return p.OnSerac(`SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM serac.tables
			WHERE state <> 'left_out'`)
	}
	p.OnPublisher(mysqlItems + "; CREATE TABLE u LIKE t")
	// The tables that take the name must have no replica of their own.
	p.Subscribe("exclude_tables = '*._*'", "auto_refresh = false")
	p.Sync()
	p.OnSerac("CREATE VIEW public.v AS SELECT id FROM pub.t")
	for i, steps := range [][2]string{
		{"RENAME TABLE t TO t_old", "RENAME TABLE t_new TO t"},
		{"ALTER TABLE t RENAME t_old", "ALTER TABLE t_new RENAME t; DROP TABLE t_old"},
		{"RENAME TABLE t TO _t_del", "RENAME TABLE t_new TO t"},
		{"RENAME TABLE t TO other.t", "RENAME TABLE t_new TO t"},
	} {
		p.OnPublisher(fmt.Sprintf(`DROP TABLE IF EXISTS t_old; CREATE TABLE t_new LIKE t;
			INSERT INTO t_new (id) VALUES (%d); %s`, 10+i, steps[0]))
		p.Sync()
		// The subscription reconnects, and checks its tables again, between the two steps of the swap.
		p.whileDown("UPDATE u SET n = 1")
		p.Sync()
		p.OnPublisher(steps[1] + "; UPDATE t SET n = 7")
		p.RequireEqual("t")
		require.Equal(p.T, "t u", subscribed(), steps)
		require.Equal(p.T, fmt.Sprint(10+i), p.OnSerac("SELECT id FROM public.v"))
	}
	// A restore from a dump leaves the name free for a moment too.
	p.OnPublisher("DROP TABLE t; DO sleep(0.3); " + mysqlItems)
	p.RequireEqual("t")

	// A table that has a replica keeps it under the new name.
	before := p.RecopyCount()
	p.OnPublisher("RENAME TABLE t TO w")
	p.Sync()
	p.OnPublisher("RENAME TABLE u TO t")
	p.RequireEqual("t", "w")
	require.Equal(p.T, before, p.RecopyCount())

	// A table that was renamed long ago keeps its replica. Only MariaDB logs a session's own clock.
	if p.server.MariaDB {
		p.OnPublisher("SET timestamp = unix_timestamp() - 7200; RENAME TABLE w TO archive")
		p.Sync()
		p.whileDown("CREATE TABLE w LIKE archive")
		p.RequireEqual("archive")
		require.Equal(p.T, "archive t", subscribed())
	}
}

// The log passes the first step of a swap while the table waits for its comparison, behind more locked ones than Serac
// reads at once.
func mysqlSwapWhileCopying(p *mysqlPair) {
	p.OnPublisher(mysqlItems + `; CREATE TABLE t_new LIKE t; INSERT INTO t_new (id) VALUES (10);
		CREATE TABLE live LIKE t`)
	p.OnPublisher("CREATE TABLE a LIKE t; CREATE TABLE b LIKE t; CREATE TABLE c LIKE t; CREATE TABLE d LIKE t")
	p.Subscribe("auto_refresh = false", "exclude_tables = '*.t_new'", "commit_interval = '1s'", "copy_connections = 1")
	p.Sync()
	holder := p.session("pub")
	holder.run("LOCK TABLES a WRITE, b WRITE, c WRITE, d WRITE")
	holder.run(`ALTER TABLE a MODIFY n text; ALTER TABLE b MODIFY n text; ALTER TABLE c MODIFY n text;
		ALTER TABLE d MODIFY n text`)
	harness.Eventually(p.T, p.Serac.URL(), "SELECT count(*) FROM serac.tables WHERE state = 'copying'", "4")
	p.OnPublisher("ALTER TABLE t MODIFY n text; RENAME TABLE t TO t_old; INSERT INTO live (id) VALUES (1)")
	harness.Eventually(p.T, p.Serac.URL(), "SELECT count(*) FROM pub.live", "1")
	p.OnPublisher("RENAME TABLE t_new TO t; INSERT INTO live (id) VALUES (2)")
	harness.Eventually(p.T, p.Serac.URL(), "SELECT count(*) FROM pub.live", "2")
	holder.run("UNLOCK TABLES")
	p.Sync()
	require.Equal(p.T, "t", p.OnSerac(`SELECT table_name FROM serac.tables WHERE table_name LIKE 't%'
		AND state <> 'left_out'`))
	p.RequireEqual("t")
}

// A commit is in the log, and waits for a replica before anybody can see it.
func mariaDBCommitThatWaits(p *mysqlPair) {
	p.OnPublisher(mysqlItems)
	p.setGlobal("rpl_semi_sync_master_wait_point", "AFTER_SYNC")
	p.setGlobal("rpl_semi_sync_master_timeout", "3600000")
	release := p.setGlobal("rpl_semi_sync_master_enabled", "ON")
	writer := p.session("pub")
	done := make(chan error)
	go func() {
		_, err := writer.Execute("INSERT INTO t (id) VALUES (4)")
		done <- err
	}()
	p.awaitPublisher("SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync%'")
	p.Subscribe()
	p.Sync()
	release()
	require.NoError(p.T, <-done)
	p.RequireEqual("t")
}

// While a snapshot waits for one XA transaction, another commits, and ordinary ones change its rows again.
func mariaDBChangesAfterXA(p *mysqlPair) {
	p.OnPublisher(mysqlItems + "; CREATE TABLE other.t (id int PRIMARY KEY)")
	holder := p.session("other")
	writer := p.session("pub")
	holder.run("XA START 'held'; INSERT INTO t VALUES (1); XA END 'held'; XA PREPARE 'held'")
	defer holder.run("XA ROLLBACK 'held'")
	before := p.counter("Com_xa_recover")
	p.Subscribe()
	p.awaitPublisher(`SELECT 1 FROM information_schema.global_status WHERE variable_name = 'Com_xa_recover'
		AND variable_value > ` + before)
	writer.run(`XA START 'x'; UPDATE t SET n = 50; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
		UPDATE t SET n = 60 WHERE id = 1; DELETE FROM t WHERE id = 2`)
	p.RequireEqual("t")
}

// A missing privilege is no gap in the log, even if the account is named like a setting.
func mysqlAccountLikeASetting(p *mysqlPair) {
	p.OnPublisher(mysqlItems + "; RENAME USER reader TO log_reader")
	p.Connection = p.server.URL("log_reader")
	p.Subscribe()
	p.Sync()
	p.whileDown("ALTER USER log_reader WITH MAX_USER_CONNECTIONS 4; UPDATE t SET n = 7")
	p.RequireRefusal("SELECT serac.sync('sub')", "53300")
	p.whileDown("ALTER USER log_reader WITH MAX_USER_CONNECTIONS 0")
	p.RequireEqual("t")
	require.Zero(p.T, p.RecopyCount())
}

func (p *mysqlPair) restartPublisher(options ...string) {
	p.server.Stop(syscall.SIGTERM)
	p.server.Options = options
	p.server.Start()
}

// replicateFrom makes the server a replica, from the other's present on. It returns a wait for it to catch up.
func (p *mysqlPair) replicateFrom(primary *mysqlPair) (catchUp func()) {
	change := "CHANGE REPLICATION SOURCE TO SOURCE_SSL = 1, "
	show := "SHOW BINARY LOG STATUS"
	wait := "SOURCE"
	if p.server.MariaDB {
		change = "CHANGE MASTER TO "
		show = "SHOW MASTER STATUS"
		wait = "MASTER"
	}
	head := primary.session("").run(show)[0]
	p.OnPublisher(
		fmt.Sprintf("%s%s_HOST = '127.0.0.1', %[2]s_PORT = %d, %[2]s_USER = 'admin', %[2]s_PASSWORD = '%[4]s', "+
			"%[2]s_LOG_FILE = '%[5]s', %[2]s_LOG_POS = %[6]s; START REPLICA",
			change, wait, primary.server.Port, testbed.MySQLPassword, head[0], head[1]))
	return func() {
		head := primary.session("").run(show)[0]
		p.OnPublisher(fmt.Sprintf("SELECT %s_POS_WAIT('%s', %s)", wait, head[0], head[1]))
	}
}

// A server that has left changes out of its log must stop the subscription, even once it logs again.
func TestMySQLUnloggedSpells(t *testing.T) {
	needWholeMySQL(t)
	plain := []string{"log_slave_updates=OFF", "loose-gtid_mode=OFF"}
	p := startEnvironment(t, plain...).newPair(t)
	p.OnPublisher(mysqlItems)
	p.Subscribe()
	p.Sync()
	for _, option := range []string{"skip-log-bin", "binlog_ignore_db=pub"} {
		p.restartPublisher(append(plain, option)...)
		p.OnPublisher("UPDATE t SET a = 'unlogged', n = n + 1")
		p.RequireRefusal("SELECT serac.sync('sub')", "55000")
		p.restartPublisher(plain...)
		p.requireGap()
	}

	// A switch-over makes it a replica while the stream runs.
	successor := *p
	successor.server = testbed.StartMySQL(t, plain...)
	successor.session("").run("CREATE DATABASE pub; USE pub; " + mysqlItems)
	catchUp := p.replicateFrom(&successor)
	successor.OnPublisher("INSERT INTO t (id) VALUES (9)")
	catchUp()
	require.Contains(t, p.RequireRefusal("SELECT serac.sync('sub')", "55000").Detail, "_updates")
	p.restartPublisher("loose-gtid_mode=OFF")
	p.requireGap()
}

// MySQL 9.6 logs the rows of a cascade, unless it leaves foreign keys to InnoDB. That also holds for changes that it
// replicates from an older primary.
func TestMySQLNativeForeignKeys(t *testing.T) {
	needWholeMySQL(t)
	if os.Getenv("MYSQL_VERSION") != "9" {
		t.Skip("only MySQL 9.6 and later have the choice")
	}
	const native = "innodb_native_foreign_keys=ON"
	const family = `CREATE TABLE parent (id int PRIMARY KEY);
		CREATE TABLE t (id int PRIMARY KEY, parent int, CONSTRAINT falls FOREIGN KEY (parent) REFERENCES parent (id)
			ON DELETE CASCADE);
		INSERT INTO parent VALUES (1), (2), (3), (4), (5), (6), (7); INSERT INTO t SELECT id, id FROM parent;
		CREATE TABLE bystander (id int PRIMARY KEY)`
	p := startEnvironment(t).newPair(t)
	p.OnPublisher(family)
	p.Subscribe("exclude_tables = 'pub.parent'")
	p.Sync()
	p.OnPublisher("DELETE FROM parent WHERE id = 5; GRANT SELECT ON other.* TO reader; ANALYZE TABLE t")
	p.OnPublisher(`INSERT INTO bystander VALUES (1); UPDATE bystander SET id = 2; REPLACE INTO bystander VALUES (2);
		DELETE FROM bystander`)
	p.RequireEqual("t")
	require.Zero(t, p.RecopyCount())

	p.restartPublisher(native)
	p.OnPublisher("DELETE FROM parent WHERE id = 1")
	require.Contains(t, p.RequireRefusal("SELECT serac.sync('sub')", "0A000").Message, `"falls"`)
	require.Contains(t, p.check("pub"), "falls")
	p.restartPublisher()
	p.RequireEqual("t")

	const dropKey, addKey = "ALTER TABLE t DROP FOREIGN KEY falls", `ALTER TABLE t ADD CONSTRAINT falls FOREIGN KEY
		(parent) REFERENCES parent (id) ON DELETE CASCADE`
	for _, unseen := range []string{
		"DELETE FROM parent WHERE id = 2", "DELETE FROM parent WHERE id = 6; " + dropKey,
		addKey + "; DELETE FROM parent WHERE id = 7; " + dropKey,
	} {
		p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
		p.restartPublisher(native)
		p.OnPublisher(unseen)
		p.restartPublisher()
		p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
		p.RequireEqual("t")
	}
	// This one comes while the stream runs.
	p.OnPublisher(addKey)
	p.Sync()

	primary := *p
	primary.server = testbed.StartMySQL(t, native)
	primary.session("").run("CREATE DATABASE pub; USE pub; " + family)
	catchUp := p.replicateFrom(&primary)
	primary.OnPublisher("DELETE FROM parent WHERE id = 3")
	catchUp()
	p.RequireEqual("t")
	require.Equal(t, "4", p.OnSerac("SELECT id FROM pub.t"))
	require.NotContains(t, p.Serac.Log(), "table=pub.bystander reason")
}

// A former primary is rebuilt under its old server_id, and takes over again.
// Its new log repeats the positions of the old one.
func TestMySQLReturnOfARebuiltPrimary(t *testing.T) {
	needWholeMySQL(t)
	if os.Getenv("MYSQL_VERSION") != "mariadb" {
		t.Skip("MySQL gets a new server_uuid")
	}
	p := startEnvironment(t).newPair(t)
	p.OnPublisher("RESET MASTER; " + mysqlItems + "; FLUSH BINARY LOGS")
	p.Subscribe()
	p.Sync()
	stand := *p
	stand.server = testbed.StartMySQL(t)
	stand.session("").run("SET sql_log_bin = 0; CREATE DATABASE pub; USE pub; " + mysqlItems)
	catchUp := stand.replicateFrom(p)
	p.OnPublisher("UPDATE t SET n = 10")
	catchUp()
	p.Sync()
	stand.OnPublisher("STOP REPLICA")
	p.OnSerac("ALTER SUBSCRIPTION sub CONNECTION '" + stand.server.URL("admin") + "'")
	p.Sync()

	time.Sleep(time.Second) // files are told apart by the second of their making
	p.OnPublisher("RESET MASTER")
	catchUp = p.replicateFrom(&stand)
	stand.OnPublisher("UPDATE t SET n = 11")
	p.Sync()
	p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
	stand.OnPublisher("UPDATE t SET n = 12")
	catchUp()
	p.OnPublisher("STOP REPLICA; FLUSH BINARY LOGS; FLUSH BINARY LOGS")
	p.OnSerac("ALTER SUBSCRIPTION sub CONNECTION '" + p.Connection + "'")
	p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
	p.RequireEqual("t")
	require.Zero(t, p.RecopyCount())
}
