package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

const mysqlItems = `CREATE TABLE t (id int PRIMARY KEY, a varchar(10), b varchar(10), n int, price decimal(6,2),
	kind enum('x','y'), z text);
	INSERT INTO t VALUES (1, 'a', 'b', 1, 1.5, 'x', 'z'), (2, 'a', 'b', 2, 2.5, 'y', 'z'),
		(3, 'a', 'b', NULL, NULL, NULL, NULL)`

func mysqlEvolution(p *mysqlPair) {
	p.OnPublisher(mysqlItems)
	p.Subscribe()
	p.RequireEqual("t")
	p.OnPublisher(`INSERT INTO t (id) VALUES (4); ALTER TABLE t ADD note text FIRST;
		UPDATE t SET note = 'new' WHERE id = 1`)
	p.RequireEqual("t")
	// Done in place, such a swap has MySQL 8.4.2 itself mix up the columns at the next ALTER.
	p.whileDown(`UPDATE t SET a = 'first' WHERE id = 2;
		ALTER TABLE t CHANGE a b varchar(10), CHANGE b a varchar(20), ALGORITHM = COPY;
		INSERT INTO t (id, a, b, z) VALUES (5, 'A', 'B', 'old');
		ALTER TABLE t DROP z, ADD z text; UPDATE t SET z = 'second' WHERE id = 3;
		/* widen */ ALTER TABLE pub.t MODIFY id bigint, MODIFY price decimal(12,2), MODIFY kind enum('x','y','w');
		UPDATE t SET id = 5000000000, price = 1234567890.12, kind = 'w' WHERE id = 1; DELETE FROM t WHERE id = 4;
		CREATE INDEX i ON t (n); ALTER TABLE t ENGINE = InnoDB COMMENT 'DROP a'`)
	p.RequireEqual("t")
	p.OnPublisher("SET sql_mode = 'ANSI_QUOTES'; SET NAMES latin1; ALTER TABLE \"t\" RENAME COLUMN n TO \"\xe9\"; " +
		"RENAME TABLE t TO u; UPDATE u SET a = 'moved'; OPTIMIZE TABLE u")
	p.RequireEqual("u")
	p.OnPublisher("INSERT INTO u (id) VALUES (6); TRUNCATE u; INSERT INTO u (id) VALUES (1)")
	p.RequireEqual("u")
	require.Zero(p.T, p.RecopyCount())
}

// requireNoticed wants each change to be followed by a migration or a comparison, whether it comes in the stream or in a
// backlog.
func (p *mysqlPair) requireNoticed(changes ...string) {
	p.T.Helper()
	for i, change := range changes {
		before := p.RecopyCount()
		if i%2 == 0 {
			p.OnPublisher(change)
		} else {
			p.whileDown(change)
		}
		p.RequireEqual("t")
		require.Greater(p.T, p.RecopyCount(), before, change)
	}
}

func mysqlUnseenChanges(p *mysqlPair) {
	p.OnPublisher(mysqlItems + `; CREATE TABLE other.log (n int);
		CREATE TRIGGER other.relay AFTER INSERT ON other.log FOR EACH ROW UPDATE pub.t SET n = NEW.n`)
	p.Subscribe()
	p.Sync()
	p.requireNoticed(
		"ALTER TABLE t ADD level int NOT NULL DEFAULT 7",
		"CREATE TABLE _t_gho LIKE t; INSERT INTO _t_gho (id, a) VALUES (1, 'ghost'), (2, 'ghost'); "+
			"RENAME TABLE t TO _t_del, _t_gho TO t; UPDATE t SET n = 9; DROP TABLE _t_del",
		"SET binlog_format = STATEMENT; UPDATE t SET a = 'statement'",
		"SET binlog_format = STATEMENT; INSERT INTO other.log VALUES (77)",
		"SET binlog_row_image = MINIMAL; INSERT INTO t (id) VALUES (8)",
	)
}

func mysqlRewrites(p *mysqlPair) {
	p.OnPublisher(mysqlItems + `; CREATE TABLE other.plain (n int) ENGINE = MyISAM;
		CREATE TABLE bystander (id int PRIMARY KEY)`)
	p.Subscribe()
	p.Sync()
	p.requireNoticed(
		"SET sql_mode = ''; ALTER TABLE t MODIFY n int NOT NULL",
		"SET sql_mode = ''; UPDATE t SET a = 'abcdefgh'; ALTER TABLE t MODIFY a varchar(2); ALTER TABLE t MODIFY a varchar(10)",
		"ALTER TABLE t MODIFY price decimal(6,0)",
		"ALTER TABLE t ADD level int DEFAULT 3; ALTER TABLE t ALTER level DROP DEFAULT; "+
			"ALTER TABLE t ALTER level SET DEFAULT NULL",
		"ALTER TABLE t MODIFY n text",
		"ALTER TABLE t DROP PRIMARY KEY; INSERT INTO t (id, a) VALUES (1, 'twin'); "+
			"DELETE FROM t WHERE id = 1 AND a <> 'twin'; ALTER TABLE t ADD PRIMARY KEY (id)",
		"UPDATE t SET b = '😀'; SET sql_mode = ''; ALTER TABLE t CONVERT TO CHARACTER SET latin1",
		"ALTER TABLE t PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (2), PARTITION high "+
			"VALUES LESS THAN MAXVALUE); ALTER TABLE t TRUNCATE PARTITION low",
		"CREATE TABLE other.x LIKE t; ALTER TABLE other.x REMOVE PARTITIONING; INSERT INTO other.x (id) VALUES (0); "+
			"ALTER TABLE t EXCHANGE PARTITION low WITH TABLE other.x",
		"ALTER TABLE t PARTITION BY LIST (id) (PARTITION p VALUES IN (0, 1, 2, 3)); "+
			"ALTER TABLE t REORGANIZE PARTITION p INTO (PARTITION q VALUES IN (0, 2))",
		"DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)",
		"SET sql_log_bin = 0; ALTER TABLE t ADD unlogged int DEFAULT 5",
		"SET sql_log_bin = 0; ALTER TABLE t DROP unlogged",
		// The swap is beyond what a review reads ahead while the catalog is the same.
		"CREATE TABLE other.big (b longblob); INSERT INTO other.big VALUES (repeat('x', 3000000)); "+
			"CREATE TABLE n LIKE t; RENAME TABLE t TO other.old, n TO t",
	)
	require.NotContains(p.T, p.Serac.Log(), "table=pub.bystander reason")
	// The log keeps what a savepoint has undone, once a table without transactions is involved.
	// MySQL's GTIDs forbid that.
	if p.server.MariaDB {
		p.requireNoticed("BEGIN; INSERT INTO t (id) VALUES (20); SAVEPOINT s; INSERT INTO t (id) VALUES (21); " +
			"INSERT INTO other.plain VALUES (1); ROLLBACK TO s; COMMIT")
	}
}

func mysqlTablesComeAndGo(p *mysqlPair) {
	create := func(name string) string {
		return fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY); INSERT INTO %[1]s VALUES (1)", name)
	}
	subscribed := func() string {
		return p.OnSerac("SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM serac.tables")
	}
	p.OnPublisher(create("t1") + "; " + create("t2") + "; " + create("t_skip") + `; CREATE TABLE unfit (n int);
		CREATE VIEW t_view AS SELECT 1; ` + create("other.o"))
	p.Subscribe("include_tables = 'pub.t*, other.*'", "exclude_tables = '*.*_skip'")
	p.RequireEqual("t1", "t2")
	require.Equal(p.T, "t1 t2", subscribed())

	p.whileDown("INSERT INTO t2 VALUES (2); DROP TABLE t2; " + create("t3"))
	require.Contains(p.T, p.Notices("SELECT serac.sync('sub')"), `"pub.t2" has left the subscription`)
	require.Equal(p.T, "2", p.OnSerac("SELECT count(*) FROM pub.t2"))
	p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
	p.RequireEqual("t3")
	p.OnSerac("ALTER SUBSCRIPTION sub SET (auto_refresh)")
	p.OnPublisher(create("t4"))
	p.RequireEqual("t4")

	p.OnPublisher("GRANT SELECT ON other.* TO reader")
	p.OnSerac("ALTER SUBSCRIPTION sub ADD PUBLICATION other WITH (exclude_tables = 'pub.t_skip, pub.t1')")
	p.OnPublisher("INSERT INTO other.o VALUES (2)")
	p.Sync()
	require.Equal(p.T, "o t3 t4", subscribed())
	require.Equal(p.T, "2", p.OnSerac("SELECT count(*) FROM other.o"))

	// The stream needs no SELECT, and a table that cannot be seen has not been dropped.
	p.OnPublisher("REVOKE SELECT ON pub.* FROM reader")
	p.whileDown("INSERT INTO t3 VALUES (2)")
	p.RequireEqual("t3")
	require.Zero(p.T, p.RecopyCount())
	p.OnPublisher("ALTER TABLE t3 ADD n int DEFAULT 1")
	p.RequireRefusal("SELECT serac.sync('sub')", "42501")
	p.OnPublisher("GRANT SELECT ON pub.* TO reader")
	p.whileDown("INSERT INTO t3 VALUES (3, 3)")
	p.RequireEqual("t3", "t4")
}

func TestMySQLNamesWithoutCase(t *testing.T) {
	needWholeMySQL(t)
	p := startEnvironment(t, "lower_case_table_names=1").newPair(t)
	p.OnPublisher(mysqlItems)
	p.OnSerac(p.creation(p.Connection, `"PUB"`, "include_tables = 'Pub.T'"))
	p.Sync()
	p.OnPublisher("TRUNCATE PUB.T; INSERT INTO T (id, a) VALUES (9, 'a'); ALTER TABLE T RENAME COLUMN A TO c")
	p.RequireEqual("t")
	require.Zero(t, p.RecopyCount())
}

func mysqlCascades(p *mysqlPair) {
	p.OnPublisher(`CREATE TABLE parent (id int PRIMARY KEY);
		CREATE TABLE t (id int PRIMARY KEY, parent int, CONSTRAINT plain FOREIGN KEY (parent) REFERENCES parent (id));
		INSERT INTO parent VALUES (1), (2), (3); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)`)
	p.Subscribe()
	p.Sync()
	const cascade = `ALTER TABLE t DROP FOREIGN KEY plain;
		ALTER TABLE t ADD CONSTRAINT falls FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE
			ON UPDATE SET NULL`
	p.OnPublisher(cascade + "; DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 20 WHERE id = 2")
	if p.OnPublisher("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'") != "" {
		p.RequireEqual("t", "parent")
		require.Zero(p.T, p.RecopyCount())
		return
	}
	require.Contains(p.T, p.RequireRefusal("SELECT serac.sync('sub')", "0A000").Message, `"falls"`)
	p.RequireRefusal(fmt.Sprintf(`CREATE SUBSCRIPTION two CONNECTION '%s' PUBLICATION pub
		WITH (target_schema = 'two', create_tables_using = 'iceberg')`, p.Connection), "0A000")
	p.OnPublisher("ALTER TABLE t DROP FOREIGN KEY falls")
	p.RequireEqual("t", "parent")
}

func mysqlXA(p *mysqlPair) {
	prepare := func(id int) {
		p.OnPublisher(
			fmt.Sprintf("XA START 'x%d'; INSERT INTO t VALUES (%[1]d); XA END 'x%[1]d'; XA PREPARE 'x%[1]d'", id))
	}
	// MariaDB hands a transaction over once it has noticed that its session is gone.
	conclude := func(sql string) {
		for s := p.session(""); ; {
			if _, err := s.Execute(sql); err == nil || !strings.Contains(err.Error(), "XAER_NOTA") {
				require.NoError(p.T, err)
				return
			}
		}
	}
	p.OnPublisher("CREATE TABLE t (id int PRIMARY KEY)")
	prepare(1)
	p.Subscribe()
	p.RequireEqual("t")
	conclude("XA COMMIT 'x1'")
	p.RequireEqual("t")
	require.Equal(p.T, 1, p.RecopyCount())

	prepare(2)
	prepare(3)
	p.OnPublisher(`FLUSH BINARY LOGS; XA START 'one'; INSERT INTO t VALUES (4); XA END 'one';
		XA COMMIT 'one' ONE PHASE`)
	p.RequireEqual("t")
	p.Serac.Kill()
	p.Serac.Start()
	conclude("XA ROLLBACK 'x3'")
	p.RequireEqual("t")
	p.Serac.Kill()
	p.Serac.Start()
	conclude("XA COMMIT 'x2'")
	p.RequireEqual("t")
	require.Equal(p.T, "1\n2\n4", p.OnSerac("SELECT id FROM pub.t ORDER BY 1"))
	require.Equal(p.T, 1, p.RecopyCount())
}

func mysqlCompression(p *mysqlPair) {
	p.OnPublisher("CREATE TABLE t (id int PRIMARY KEY, words longtext)")
	p.Subscribe()
	p.Sync()
	if p.server.MariaDB {
		p.setGlobal("log_bin_compress", "ON")
		p.setGlobal("log_bin_compress_min_len", "10")
	} else {
		p.setGlobal("binlog_transaction_compression", "ON")
		p.OnPublisher("SET gtid_next = 'AUTOMATIC:tagged'; INSERT INTO t VALUES (-1, 'tagged')")
	}
	p.OnPublisher("INSERT INTO t SELECT i, repeat('word ', 50) FROM " + fixture.Series(3000) + `;
		FLUSH BINARY LOGS; BEGIN;
		UPDATE t SET words = concat(words, id);
		DELETE FROM t WHERE id % 3 = 0; COMMIT; ALTER TABLE t ADD compressed_statement int; XA START 'c';
		DELETE FROM t WHERE id = 1; XA END 'c'; XA PREPARE 'c'; XA COMMIT 'c'`)
	p.RequireEqual("t")
	// A change of checksum starts a new file. The row is longer than a packet.
	p.setGlobal("binlog_checksum", "NONE")
	p.whileDown("INSERT INTO t (id, words) VALUES (0, repeat('x', 17000000)); DELETE FROM t WHERE id > 10")
	p.RequireEqual("t")
	p.requireVerified()
	require.Zero(p.T, p.RecopyCount())
}

func mysqlOptions(p *mysqlPair) {
	p.OnPublisher(mysqlItems)
	p.Subscribe("change_log", "dropped_columns = 'keep'", "commit_interval = '1h'")
	p.Sync()
	p.OnPublisher("UPDATE t SET a = 'live' WHERE id = 1; DELETE FROM t WHERE id = 2")
	harness.Eventually(p.T, p.Serac.URL()+"&serac.live_reads=on",
		"SELECT string_agg(a, ' ' ORDER BY id) FROM pub.t", "live a")
	require.Equal(p.T, "streaming|t", p.OnSerac("SELECT state, lag_bytes > 0 FROM serac.subscriptions"))
	p.whileDown("INSERT INTO t (id, z) VALUES (4, 'last'); ALTER TABLE t DROP z; INSERT INTO t (id) VALUES (5)")
	p.Sync()
	require.Equal(p.T, []string{"z"}, p.compare("t"))
	require.Equal(p.T, "4|last\n5|", p.OnSerac("SELECT id, z FROM pub.t WHERE id > 3 ORDER BY 1"))
	require.Equal(p.T, "2", p.OnSerac("SELECT count(*) FROM pub.t__changes WHERE id > 3"))

	p.OnSerac("ALTER SUBSCRIPTION sub SET (schema_changes = 'stop')")
	p.OnPublisher("ALTER TABLE t ADD note text")
	require.Contains(p.T, p.RequireRefusal("SELECT serac.sync('sub')", "55000").Detail, `"note" was added`)
	p.OnSerac("ALTER SUBSCRIPTION sub SET (schema_changes = 'apply')")
	p.Sync()
	require.Zero(p.T, p.RecopyCount())

	p.OnPublisher("SET sql_log_bin = 0; UPDATE t SET n = 99 WHERE id = 3")
	require.Equal(p.T, "f", p.OnSerac("SELECT matches FROM serac.verify('sub')"))
	p.OnSerac("SELECT serac.resync('sub')")
	p.Sync()
	p.requireVerified()

	// A partial replica is never repaired unasked.
	p.OnSerac("DROP SUBSCRIPTION sub")
	p.Subscribe("copy_data = false", "target_schema = 'part'", "origin = none")
	// Only MariaDB lets a session pass for another server.
	if p.server.MariaDB {
		p.OnPublisher("SET server_id = 7; INSERT INTO t (id) VALUES (7)")
	}
	p.OnPublisher("INSERT INTO t (id) VALUES (6); DELETE FROM t WHERE id = 1")
	p.Sync()
	require.Equal(p.T, "6", p.OnSerac("SELECT id FROM part.t"))
	p.OnPublisher("SET binlog_format = STATEMENT; DELETE FROM t")
	p.RequireRefusal("SELECT serac.sync('sub')", "55000")
}
