package mysql

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
)

// TestMySQLHabits has what administrators and their tools do every day.
func TestMySQLHabits(t *testing.T) {
	needWholeMySQL(t)
	env := startEnvironment(t)
	t.Run("Reset", func(t *testing.T) { mysqlResetWhileStreaming(env.newPair(t), "DO 0") })
	t.Run("ResetAndFlush", func(t *testing.T) { mysqlResetWhileStreaming(env.newPair(t), "FLUSH BINARY LOGS") })
	if !env.server.MariaDB {
		t.Run("RestoreWithGTIDs", func(t *testing.T) { mysqlRestoreWithGTIDs(env.newPair(t)) })
		t.Run("HiddenGeneratedKeys", func(t *testing.T) { mysqlHiddenGeneratedKeys(env.newPair(t)) })
	}
}

// The stream is in the log's first file, whose name a reset gives to a new one. The server does not end it.
func mysqlResetWhileStreaming(p *mysqlPair, then string) {
	reset := "RESET BINARY LOGS AND GTIDS; "
	if p.server.MariaDB {
		reset = "RESET MASTER; "
	}
	p.OnPublisher(reset + mysqlItems + "; UPDATE t SET z = repeat('z', 5000)")
	p.Subscribe()
	p.Sync()
	p.OnPublisher(reset + "INSERT INTO t (id) VALUES (4); " + then)
	p.requireGap()
}

// By default, the dump of a server with GTIDs turns the log off for its restore.
func mysqlRestoreWithGTIDs(p *mysqlPair) {
	p.OnPublisher(mysqlItems)
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	// These transactions are purged before they are committed, which is no gap.
	p.OnPublisher("UPDATE t SET n = 7; FLUSH BINARY LOGS; UPDATE t SET n = 8")
	harness.Eventually(p.T, p.Serac.URL()+"&serac.live_reads=on", "SELECT min(n) FROM pub.t", "8")
	p.purgeLogs()
	p.RequireEqual("t")

	p.OnPublisher(`SET sql_log_bin = 0; SET GLOBAL gtid_purged = '+11111111-2222-3333-4444-555555555555:1-63';
		DROP TABLE t; ` + mysqlItems)
	require.Contains(p.T, p.RequireRefusal("SELECT serac.sync('sub')", "55000").Detail, "gtid_purged")
	p.requireGap()
}

func mysqlHiddenGeneratedKeys(p *mysqlPair) {
	show := p.setGlobal("show_gipk_in_create_table_and_information_schema", "OFF")
	p.OnPublisher(`SET sql_generate_invisible_primary_key = ON; CREATE TABLE t (n int);
		INSERT INTO t VALUES (1), (1), (2)`)
	p.Subscribe()
	p.Sync()
	p.OnPublisher("DELETE FROM t LIMIT 1; ALTER TABLE t ADD m int; UPDATE t SET m = n")
	p.Sync()
	show()
	p.whileDown("INSERT INTO t VALUES (3, 3)")
	p.RequireEqual("t")
	require.Zero(p.T, p.RecopyCount())
}
