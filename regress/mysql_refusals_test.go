package regress

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
)

func (p *mysqlPair) creation(connection, publication string, options ...string) string {
	return fmt.Sprintf("CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION %s WITH (%s)", connection, publication, strings.Join(append(options, "create_tables_using = 'iceberg'"), ", "))
}

func (p *mysqlPair) check(publication string) string {
	return p.onSerac(fmt.Sprintf("SELECT * FROM serac.check('%s', '%s')", p.connection, publication))
}

func mysqlRefusals(p *mysqlPair) {
	p.onPublisher(`CREATE TABLE fine (id int PRIMARY KEY); CREATE TABLE keyless (n int UNIQUE); CREATE TABLE plain (id int PRIMARY KEY) ENGINE = MyISAM;
		CREATE TABLE computed (id int PRIMARY KEY, twice int AS (id * 2) STORED); CREATE TABLE other.half (id int PRIMARY KEY, secret int);
		GRANT SELECT (id) ON other.half TO reader; DROP DATABASE IF EXISTS Mixed; CREATE DATABASE Mixed; GRANT SELECT ON Mixed.* TO reader`)
	report := p.check("pub")
	for _, table := range []string{"keyless", "plain", "computed"} {
		require.Contains(p.t, report, "pub."+table)
		require.Contains(p.t, p.requireRefusal(p.creation(p.connection, "pub", "include_tables = 'pub."+table+"'"), "0A000").Message, `"pub.`+table+`"`)
	}
	require.NotContains(p.t, report, "fine")
	require.Contains(p.t, p.requireRefusal(p.creation(p.connection, "other"), "42501").Hint, "GRANT SELECT ON `other`.`half`")
	require.Contains(p.t, p.check("mixed"), `PUBLICATION "Mixed"`)
	p.requireRefusal(p.creation(p.connection, "absent"), "42501")
	p.requireRefusal(p.creation(p.connection, "pub", "include_tables = 'fine'"), "22023")
	p.requireRefusal(p.creation(strings.Replace(p.connection, "secret", "wrong", 1), "pub"), "08006")
	for _, malformed := range []string{"mysql://reader:se/cret@127.0.0.1", "mysql://127.0.0.1", p.connection + "?colour=secret", p.connection + "?sslmode=secret"} {
		require.NotContains(p.t, p.requireRefusal(p.creation(malformed, "pub"), "42601").Message, "cret")
	}
	for _, privilege := range []string{"REPLICATION SLAVE", "REPLICATION CLIENT"} {
		p.onPublisher("REVOKE " + privilege + " ON *.* FROM reader")
		require.Contains(p.t, p.check("pub"), "GRANT "+privilege)
		p.requireRefusal(p.creation(p.connection, "pub", "include_tables = 'pub.fine'"), "42501")
		p.onPublisher("GRANT " + privilege + " ON *.* TO reader")
	}
	require.Equal(p.t, "0", p.onSerac("SELECT count(*) FROM pg_subscription"))
	require.Contains(p.t, p.notices(p.creation(p.server.URL("admin"), "absent")), `database "absent" does not exist`)
}

func mysqlFixes(p *mysqlPair) {
	p.onPublisher(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE plain (n int) ENGINE = MyISAM;
		CREATE TABLE child (id int PRIMARY KEY, a int, b int, CONSTRAINT falls FOREIGN KEY (a) REFERENCES parent (id) ON DELETE CASCADE,
			CONSTRAINT clears FOREIGN KEY (b) REFERENCES parent (id) ON DELETE SET NULL); REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM reader`)
	definitions := func() [][]string {
		s := p.session("pub")
		return append(s.run("SHOW CREATE TABLE child"), s.run("SHOW CREATE TABLE plain")...)
	}
	before, report := definitions(), p.check("pub")
	problems := []string{"REPLICATION SLAVE", "REPLICATION CLIENT", "MyISAM", "has no key"}
	if p.onPublisher("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'") == "" {
		problems = append(problems, `"falls"`, `"clears"`)
	}
	for _, problem := range problems {
		require.Contains(p.t, report, problem)
	}
	for fix := range strings.Lines(p.onSerac("SELECT fix FROM serac.check('" + p.connection + "', 'pub')")) {
		_, err := p.session("pub").Execute(fix)
		require.NoError(p.t, err, fix)
	}
	require.Equal(p.t, before, definitions())
	require.NotContains(p.t, p.check("pub"), "REPLICATION")
}

// mysqlOddBytes has bytes without a UTF-8 form in values, a key and the catalog, on a server whose defaults would garble a copy.
func mysqlOddBytes(p *mysqlPair) {
	p.onPublisher(`CREATE TABLE odd (k varchar(5) CHARSET cp1250 PRIMARY KEY, label enum('a', x'E9') CHARSET binary, plain text CHARSET cp1250);
		CREATE TABLE fine (id int PRIMARY KEY, at timestamp); INSERT INTO fine VALUES (1, '2024-01-01'), (2, '2024-06-01');
		SET sql_mode = ''; INSERT INTO odd VALUES (x'81', 2, x'88'), (x'83', 1, 'a')`)
	undo := p.setGlobal("init_connect", "'SET sql_select_limit = 0, time_zone = ''+05:45'', sql_mode = ''ANSI'', character_set_results = latin1'")
	p.subscribe()
	p.sync()
	p.onPublisher("SET sql_mode = ''; INSERT INTO odd VALUES ('b', 2, x'90'); DELETE FROM odd WHERE hex(k) = '83'; INSERT INTO fine VALUES (3, now())")
	p.sync()
	require.Equal(p.t, "?|?|?\nb|?|?", p.onSerac("SELECT * FROM pub.odd ORDER BY k"))
	p.requireVerified()
	undo()
	p.requireEqual("fine")
}

func mysqlSettings(p *mysqlPair) {
	p.onPublisher(mysqlItems)
	require.Empty(p.t, p.check("pub"))
	undo := p.setGlobal("binlog_expire_logs_seconds", "3600")
	require.Contains(p.t, p.check("pub"), "binlog_expire_logs_seconds")
	undo()
	for variable, value := range map[string]string{"binlog_format": "MIXED", "binlog_row_image": "MINIMAL", "binlog_row_metadata": "MINIMAL"} {
		undo := p.setGlobal(variable, value)
		require.Contains(p.t, p.check("pub"), variable)
		require.Contains(p.t, p.requireRefusal(p.creation(p.connection, "pub"), "08P01").Message, variable)
		undo()
	}
	// Debian's MariaDB makes no certificate for itself.
	if p.server.MariaDB {
		p.requireRefusal(p.creation(p.server.URL("reader", "sslmode=require"), "pub"), "08006")
	} else {
		p.onPublisher("ALTER USER reader REQUIRE SSL")
		p.requireRefusal(p.creation(p.server.URL("reader", "ssl-mode=DISABLED"), "pub"), "08006")
		p.requireRefusal(p.creation(p.server.URL("reader", "sslmode=verify-ca"), "pub"), "08006")
		folder := p.onPublisher("SELECT @@datadir")
		p.onPublisher("ALTER USER reader REQUIRE X509")
		p.connection = p.server.URL("reader", "sslrootcert="+folder+"ca.pem")
		p.requireRefusal(p.creation(p.connection, "pub"), "08006")
		p.requireRefusal(p.creation(p.connection+"&sslcert="+folder+"client-cert.pem", "pub"), "42601")
		p.connection += "&ssl-cert=" + folder + "client-cert.pem&ssl-key=" + folder + "client-key.pem"
	}
	p.subscribe()
	p.sync()
	undo = p.setGlobal("binlog_row_metadata", "MINIMAL")
	p.onPublisher("UPDATE t SET n = 5")
	p.requireRefusal("SELECT serac.sync('sub')", "08P01")
	undo()
	p.requireEqual("t")
}
