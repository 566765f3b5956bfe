package mysql

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestMySQLEdges has the unusual statements, values and addresses that have each led to a wrong result.
func TestMySQLEdges(t *testing.T) {
	needWholeMySQL(t)
	env := startEnvironment(t)
	for _, test := range []struct {
		name    string
		mariaDB bool
		run     func(*mysqlPair)
	}{
		{"DisguisedWrites", false, mysqlDisguisedWrites},
		{"KeysThatCoincide", false, mysqlKeysThatCoincide}, {"DeletedRows", false, mysqlDeletedRows},
		{"CopyOfKeysThatCoincide", false, mysqlCopyOfKeysThatCoincide}, {"Addresses", false, mysqlAddresses},
		{"Decimals", false, mysqlDecimals}, {"Packets", false, mysqlPackets},
		{"LateChangeLog", false, mysqlLateChangeLog},
		{"Dialect", true, mariaDBDialect}, {"GTIDsOutOfOrder", true, mariaDBGTIDsOutOfOrder},
	} {
		if env.server.MariaDB || !test.mariaDB {
			t.Run(test.name, func(t *testing.T) { test.run(env.newPair(t)) })
		}
	}
}

func mysqlDisguisedWrites(p *mysqlPair) {
	const asStatement = "SET binlog_format = STATEMENT; "
	p.OnPublisher(mysqlItems + `; CREATE TABLE mysql.beat (id int PRIMARY KEY, value bigint, at datetime(6));
		CREATE FUNCTION other.bump() RETURNS int DETERMINISTIC BEGIN UPDATE pub.t SET n = n + 1;RETURN 1;END`)
	p.Subscribe()
	p.Sync()
	p.OnPublisher(asStatement + `INSERT INTO mysql.beat(id, at) VALUES (1, UTC_TIMESTAMP(6))
		ON DUPLICATE KEY UPDATE at = UTC_TIMESTAMP(6);
		UPDATE mysql.beat SET value = 2 WHERE id IN (1, 2); DELETE FROM mysql.beat; ANALYZE TABLE t;
		CREATE TABLE other.parts (n int) PARTITION BY LIST (n) (PARTITION p VALUES IN (1));
		ALTER TABLE t ENGINE = 'InnoDB'`)
	p.RequireEqual("t")
	require.Zero(p.T, p.RecopyCount())
	p.requireNoticed(
		asStatement+"INSERT INTO mysql.beat (id, at, value) VALUES (1, NULL, 1), (2, NULL, other.bump())",
		asStatement+"UPDATE mysql.beat, t SET n = 40",
	)
	if p.server.MariaDB {
		p.requireNoticed(
			asStatement+"ANALYZE UPDATE t SET n = n + 10",
			asStatement+"ANALYZE FORMAT = JSON DELETE FROM t WHERE id = 2",
			asStatement+"CREATE TABLE other.made AS VALUES (other.bump())",
			"SET STATEMENT sort_buffer_size = 100000 FOR SET STATEMENT binlog_format = STATEMENT FOR UPDATE t SET n = 0",
		)
	}
}

// In cp1251 the byte 98 is no character, and armscii8 has two codes for a parenthesis.
func mysqlKeysThatCoincide(p *mysqlPair) {
	p.OnPublisher(`CREATE TABLE holed (k varchar(5) CHARSET cp1251 COLLATE cp1251_bin PRIMARY KEY, v int);
		INSERT INTO holed VALUES ('a?', 1);
		CREATE TABLE twice (k varchar(5) CHARSET armscii8 COLLATE armscii8_bin PRIMARY KEY, v int);
		INSERT INTO twice VALUES (x'29', 1)`)
	p.Subscribe()
	p.Sync()
	p.OnPublisher(`BEGIN; INSERT INTO holed VALUES (x'6198', 7); UPDATE holed SET v = 2 WHERE v = 1;
		INSERT INTO twice VALUES (x'A4', 7); UPDATE twice SET v = 2 WHERE v = 1; COMMIT`)
	p.RequireEqual("holed", "twice")
	p.OnPublisher("DELETE FROM holed WHERE v = 2; DELETE FROM twice WHERE v = 2")
	p.RequireEqual("holed", "twice")
	p.OnPublisher("BEGIN; INSERT INTO holed VALUES ('a?', 3); DELETE FROM holed WHERE v = 7; COMMIT")
	p.RequireEqual("holed", "twice")
}

// The log that is replayed over a copy deletes a key, while another row has a key that is adjusted to the same value.
func mysqlCopyOfKeysThatCoincide(p *mysqlPair) {
	p.OnPublisher(`CREATE TABLE t (k varchar(5) CHARSET cp1251 COLLATE cp1251_bin PRIMARY KEY, v int);
		INSERT INTO t VALUES (x'6198', 7)`)
	writer := p.session("pub")
	failure := make(chan error)
	ctx, stop := context.WithCancel(p.T.Context())
	go func() {
		err := writer.repeat(ctx, "BEGIN", "INSERT INTO t VALUES ('a?', 1)", "DELETE FROM t WHERE k = 'a?'", "COMMIT")
		failure <- errors.Join(err, writer.Rollback())
	}()
	finish := sync.OnceValue(func() error { stop(); return <-failure })
	defer func() { require.NoError(p.T, finish()) }()
	p.Subscribe()
	for range 8 {
		p.Sync()
		require.Equal(p.T, "a?|7", p.OnSerac("SELECT * FROM pub.t"))
		p.OnSerac("SELECT serac.resync('sub')")
	}
	require.NoError(p.T, finish())
	p.RequireEqual("t")

	// Where no adjustment marks such keys, only a snapshot helps.
	copies := p.CopyCount()
	p.OnPublisher("DELETE FROM t; ALTER TABLE t CONVERT TO CHARACTER SET gbk")
	p.RequireEqual("t")
	require.Greater(p.T, p.CopyCount(), copies)
	require.Contains(p.T, p.check("pub"), "one snapshot")
}

func mysqlDeletedRows(p *mysqlPair) {
	p.OnPublisher(`SET sql_mode = ''; CREATE TABLE t (words text, id int PRIMARY KEY, day date);
		CREATE TABLE keyless (n int, words text);
		INSERT INTO t VALUES ('one', 1, '2020-01-01'), ('two', 2, '0000-00-00'), ('three', 3, '0000-00-00'),
			('four', 4, NULL); INSERT INTO keyless VALUES (1, 'x')`)
	p.Subscribe("change_log", "full_row_identity")
	p.Sync()
	p.OnPublisher("DELETE FROM t WHERE id < 3; DELETE FROM keyless")
	p.Sync()
	require.Equal(p.T, "2", p.OnSerac("SELECT count(*) FROM serac.adjusted_values"))
	// Deleting a row with an unrepresentable value must not stop the subscription.
	p.OnSerac("ALTER SUBSCRIPTION sub SET (unrepresentable_values = 'stop')")
	p.OnPublisher("DELETE FROM t")
	p.RequireEqual("t", "keyless")
	require.Equal(p.T, "1|one|2020-01-01\n2|two|\n3||\n4|four|", p.OnSerac(`SELECT id, words, day FROM pub.t__changes
		WHERE _op = 'delete' ORDER BY _sequence`))
	require.Equal(p.T, "1|x", p.OnSerac("SELECT n, words FROM pub.keyless__changes WHERE _op = 'delete'"))
	require.Zero(p.T, p.RecopyCount())
}

func mysqlAddresses(p *mysqlPair) {
	p.OnPublisher(mysqlItems)
	plain := p.Connection
	rest := strings.TrimPrefix(plain, "mysql")
	for _, p.Connection = range []string{
		"MySQL" + rest, " " + plain + "/pub\n", "mysql+pymysql" + rest, "mysql2" + rest, plain + "?SSL-Mode=preferred",
	} {
		require.Empty(p.T, p.check("pub"), p.Connection)
	}
	// None of these may end in a connection that is less safe than it says.
	for _, options := range []string{
		"sslmode=verify-full;a=b", "sslmode=verify-full%",
		"sslmode=disable&ssl-mode=required", "sslmode=require&sslmode=disable",
	} {
		p.RequireRefusal(p.creation(plain+"?"+options, "pub"), "42601")
	}
	for _, foreign := range []string{
		"jdbc:mysql://127.0.0.1/pub?user=reader&password=secret", "jdbc:" + plain,
		"jdbc:mariadb:sequential://127.0.0.1/pub?password=secret",
		"reader:secret@tcp(127.0.0.1:3306)/pub?parseTime=true", "reader:/secret=@ @unix(/absent/mysql.sock)/",
		"mysql:host=127.0.0.1;password=secret",
	} {
		refusal := p.RequireRefusal(p.creation(foreign, "pub"), "42601")
		require.Contains(p.T, refusal.Hint, "mysql://user")
		require.NotContains(p.T, refusal.Message, "secret")
	}
	// These connection strings are for Postgres, though they look like MySQL's.
	for _, alike := range []string{"postgres://127.0.0.1:x/pub?password=a@tcp(b)/", "port=x password=a:b@tcp(c)/"} {
		require.Contains(p.T, p.RequireRefusal(p.creation(alike, "pub"), "42601").Hint, "postgres://user")
	}
}

func mariaDBDialect(p *mysqlPair) {
	p.OnPublisher(mysqlItems + `; CREATE TABLE years (id int PRIMARY KEY, y year(2));
		INSERT INTO years VALUES (1, 69), (2, 70)`)
	p.Subscribe()
	p.Sync()
	p.OnPublisher("INSERT INTO years VALUES (3, 69), (4, 70), (5, 0)")
	p.RequireEqual("years")
	p.requireNoticed("ALTER TABLE t ADD c int, ALTER c SET DEFAULT 5",
		"ALTER TABLE t ALTER COLUMN D SET DEFAULT 6, ADD d int DEFAULT NULL")
	p.OnPublisher("SET sql_mode = MSSQL; TRUNCATE [pub].[t]")
	p.RequireEqual("t")
}

// Two primaries that replicate each other in one domain write such a log.
func mariaDBGTIDsOutOfOrder(p *mysqlPair) {
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low
		VALUES LESS THAN (5), PARTITION high VALUES LESS THAN MAXVALUE);
		INSERT INTO t VALUES (1), (7)`)
	p.Subscribe()
	p.Sync()
	p.OnPublisher("SET gtid_seq_no = 100000; INSERT INTO t VALUES (8)")
	p.RequireEqual("t")
	p.OnPublisher("SET server_id = 7, gtid_seq_no = 99999; ALTER TABLE t TRUNCATE PARTITION low")
	p.RequireEqual("t")
}
