package copies

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness/source"
)

// onOwnMySQL is for a case that would disturb the others on a server.
func onOwnMySQL(t *testing.T) *shop {
	if !*wholeMySQL {
		t.Skip("make test-mysql runs this")
	}
	t.Parallel()
	return &shop{source.OnMySQL(t, testbed.StartMySQL(t))}
}

func TestMySQLResyncAfterAPurgeCompares(t *testing.T) {
	s := onOwnMySQL(t)
	s.copyOrders(orderRows)
	s.Serac.Kill()
	s.OnPublisher(fourDifferences + "; FLUSH BINARY LOGS")
	// MariaDB keeps an old file until it has written a checkpoint.
	s.Await("the log is purged", func() bool {
		files := strings.Split(s.OnPublisher("SHOW BINARY LOGS"), "\n")
		last, _, _ := strings.Cut(files[len(files)-1], "|")
		s.OnPublisher("PURGE BINARY LOGS TO '" + last + "'")
		return len(files) == 1
	})
	s.Serac.Start()
	s.requireResyncCompares()
}

func TestMySQLWriteAsAStatementIsCompared(t *testing.T) {
	s := onOwnMySQL(t)
	s.copyOrders(orderRows)
	require.Less(t, s.shareRead(func() { s.OnPublisher("SET binlog_format = STATEMENT; " + fourDifferences) }), 0.1)
	s.requireSame("orders")
}

// A date that does not exist is NULL in the replica, and so within no bounds.
func TestMySQLPartitionsByDateAreDerived(t *testing.T) {
	s := onOwnMySQL(t)
	s.OnPublisher(`CREATE TABLE t (id int, day date NOT NULL, PRIMARY KEY (id, day)) PARTITION BY RANGE COLUMNS (day) (
			PARTITION january VALUES LESS THAN ('2021-02-01'), PARTITION february VALUES LESS THAN ('2021-03-01'),
			PARTITION rest VALUES LESS THAN (MAXVALUE));
		INSERT INTO t VALUES (1, '2021-01-31'), (2, '2021-02-01'), (3, '2021-03-01')`)
	s.Subscribe()
	s.Sync()
	s.OnPublisher("ALTER TABLE t DROP PARTITION january")
	s.Sync()
	s.requireSame("t")
	require.Zero(t, s.DoubtCount())

	s.OnPublisher("SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO t VALUES (4, '2021-02-30')")
	s.Sync()
	s.OnPublisher("ALTER TABLE t TRUNCATE PARTITION february")
	s.Sync()
	require.Equal(t, "3", s.OnSerac("SELECT id FROM t"))

	s.OnPublisher(`CREATE TABLE _other LIKE t; ALTER TABLE _other REMOVE PARTITIONING;
		SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO _other VALUES (5, '2021-02-30');
		ALTER TABLE t EXCHANGE PARTITION february WITH TABLE _other`)
	s.Sync()
	require.Equal(t, "3\n5", s.OnSerac("SELECT id FROM t ORDER BY id"))
}

// A dump's restore turns the log off, and leaves a table with the same definition.
func TestMySQLRestoredDumpIsRepaired(t *testing.T) {
	s := onOwnMySQL(t)
	s.copyOrders(2000, "verify_interval = '1s'", "commit_interval = '200ms'")
	s.OnPublisher("SET sql_log_bin = 0; CREATE TABLE _dump LIKE orders; " + fillOrders("_dump", 11, 2000) +
		"; DROP TABLE orders; CREATE TABLE orders LIKE _dump; INSERT INTO orders SELECT * FROM _dump")
	s.awaitSame("orders")
}

func TestMySQLNewPrimaryIsCompared(t *testing.T) {
	s := onOwnMySQL(t)
	successor := testbed.StartMySQL(t)
	change := s.onMariaDB(
		"CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'admin', "+
			"MASTER_PASSWORD = '%s', MASTER_USE_GTID = slave_pos",
		"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'admin', "+
			"SOURCE_PASSWORD = '%s', SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1")
	s.OnPublisher("CREATE TABLE orders (id int PRIMARY KEY, amount int, note text); " + fillOrders("orders", 1, 1000))
	s.Subscribe("commit_interval = '200ms'")
	s.Sync()
	catchUp := fmt.Sprintf(s.onMariaDB("SELECT MASTER_GTID_WAIT('%s')", "SELECT WAIT_FOR_EXECUTED_GTID_SET('%s')"),
		s.OnPublisher(s.onMariaDB("SELECT @@gtid_binlog_pos", "SELECT @@global.gtid_executed")))

	admin, err := successor.Connect("")
	require.NoError(t, err)
	defer func() { _ = admin.Quit() }()
	for _, statement := range []string{
		fmt.Sprintf(change, s.MySQL.Port, testbed.MySQLPassword), "START REPLICA", catchUp, "STOP REPLICA",
	} {
		_, err := admin.Execute(statement)
		require.NoError(t, err, statement)
	}
	s.MySQL = successor
	s.OnPublisher(s.Unlogged("orders", fourDifferences))
	s.OnSerac("ALTER SUBSCRIPTION sub CONNECTION '" + successor.URL(s.Reader) + "'")
	s.awaitSame("orders")
	s.AwaitOnSerac(statusQuery("orders", "rows_repaired"), "4")
}

func (s *shop) onMariaDB(there, elsewhere string) string {
	if s.MySQL.MariaDB {
		return there
	}
	return elsewhere
}

// A rebuild computes a stored column anew, in the time zone of its session.
func TestMySQLSessionTimeZoneIsNoticed(t *testing.T) {
	s := onOwnMySQL(t)
	s.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, at timestamp NULL, hour int AS (hour(at)) STORED);
		SET time_zone = '+00:00'; INSERT INTO t (id, at) VALUES (1, '2030-01-01 12:00:00')`)
	s.Subscribe("allow_generated_columns", "commit_interval = '200ms'")
	s.Sync()
	s.OnPublisher("SET time_zone = '+03:00'; ALTER TABLE t FORCE, ALGORITHM = COPY")
	s.AwaitOnSerac("SELECT hour FROM t", s.OnPublisher("SELECT hour FROM t"))
}
