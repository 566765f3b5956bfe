package mysql

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
)

func (p *mysqlPair) creation(connection, publication string, options ...string) string {
	return fmt.Sprintf("CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION %s WITH (%s)",
		connection, publication, strings.Join(append(options, "create_tables_using = 'iceberg'"), ", "))
}

func (p *mysqlPair) check(publication string) string {
	return p.OnSerac(fmt.Sprintf("SELECT * FROM serac.check('%s', '%s')", p.Connection, publication))
}

func mysqlRefusals(p *mysqlPair) {
	p.OnPublisher(`CREATE TABLE fine (id int PRIMARY KEY); CREATE TABLE keyless (n int UNIQUE);
		CREATE TABLE plain (id int PRIMARY KEY) ENGINE = MyISAM;
		CREATE TABLE computed (id int PRIMARY KEY, twice int AS (id * 2) STORED);
		CREATE TABLE other.half (id int PRIMARY KEY, secret int);
		GRANT SELECT (id) ON other.half TO reader; DROP DATABASE IF EXISTS Mixed; CREATE DATABASE Mixed;
		GRANT SELECT ON Mixed.* TO reader`)
	report := p.check("pub")
	for _, table := range []string{"keyless", "plain", "computed"} {
		require.Contains(p.T, report, "pub."+table)
		require.Contains(p.T, p.RequireRefusal(p.creation(p.Connection, "pub", "include_tables = 'pub."+table+"'"),
			"0A000").Message, `"pub.`+table+`"`)
	}
	require.NotContains(p.T, report, "fine")
	require.Contains(p.T, p.RequireRefusal(p.creation(p.Connection, "other"), "42501").Hint,
		"GRANT SELECT ON `other`.`half`")
	require.Contains(p.T, p.check("mixed"), `PUBLICATION "Mixed"`)
	p.RequireRefusal(p.creation(p.Connection, "absent"), "42501")
	p.RequireRefusal(p.creation(p.Connection, "pub", "include_tables = 'fine'"), "22023")
	p.RequireRefusal(p.creation(strings.Replace(p.Connection, "secret", "wrong", 1), "pub"), "08006")
	for _, malformed := range []string{
		"mysql://reader:se/cret@127.0.0.1", "mysql://127.0.0.1",
		p.Connection + "?colour=secret", p.Connection + "?sslmode=secret",
	} {
		require.NotContains(p.T, p.RequireRefusal(p.creation(malformed, "pub"), "42601").Message, "cret")
	}
	for _, privilege := range []string{"REPLICATION SLAVE", "REPLICATION CLIENT"} {
		p.OnPublisher("REVOKE " + privilege + " ON *.* FROM reader")
		require.Contains(p.T, p.check("pub"), "GRANT "+privilege)
		p.RequireRefusal(p.creation(p.Connection, "pub", "include_tables = 'pub.fine'"), "42501")
		p.OnPublisher("GRANT " + privilege + " ON *.* TO reader")
	}
	require.Equal(p.T, "0", p.OnSerac("SELECT count(*) FROM pg_subscription"))
	require.Contains(p.T, p.Notices(p.creation(p.server.URL("admin"), "absent")), `database "absent" does not exist`)
}

func mysqlFixes(p *mysqlPair) {
	p.OnPublisher(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE plain (n int) ENGINE = MyISAM;
		CREATE TABLE child (id int PRIMARY KEY, a int, b int, CONSTRAINT falls FOREIGN KEY (a) REFERENCES parent (id)
			ON DELETE CASCADE,
			CONSTRAINT clears FOREIGN KEY (b) REFERENCES parent (id) ON DELETE SET NULL);
		REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM reader`)
	definitions := func() [][]string {
		s := p.session("pub")
		return append(s.run("SHOW CREATE TABLE child"), s.run("SHOW CREATE TABLE plain")...)
	}
	before := definitions()
	report := p.check("pub")
	problems := []string{"REPLICATION SLAVE", "REPLICATION CLIENT", "MyISAM", "has no key"}
	if p.OnPublisher("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'") == "" {
		problems = append(problems, `"falls"`, `"clears"`)
	}
	for _, problem := range problems {
		require.Contains(p.T, report, problem)
	}
	for fix := range strings.Lines(p.OnSerac("SELECT fix FROM serac.check('" + p.Connection + "', 'pub')")) {
		_, err := p.session("pub").Execute(fix)
		require.NoError(p.T, err, fix)
	}
	require.Equal(p.T, before, definitions())
	require.NotContains(p.T, p.check("pub"), "REPLICATION")
}

// mysqlOddBytes has bytes without a UTF-8 form in values, a key and the catalog, on a server whose defaults would
// garble a copy.
func mysqlOddBytes(p *mysqlPair) {
	p.OnPublisher(`CREATE TABLE odd (k varchar(5) CHARSET cp1250 PRIMARY KEY, label enum('a', x'E9') CHARSET binary,
		plain text CHARSET cp1250);
		CREATE TABLE fine (id int PRIMARY KEY, at timestamp);
		INSERT INTO fine VALUES (1, '2024-01-01'), (2, '2024-06-01');
		SET sql_mode = ''; INSERT INTO odd VALUES (x'81', 2, x'88'), (x'83', 1, 'a')`)
	undo := p.setGlobal("init_connect",
		"'SET sql_select_limit = 0, time_zone = ''+05:45'', sql_mode = ''ANSI'', character_set_results = latin1'")
	p.Subscribe()
	p.Sync()
	p.OnPublisher(`SET sql_mode = ''; INSERT INTO odd VALUES ('b', 2, x'90'); DELETE FROM odd WHERE hex(k) = '83';
		INSERT INTO fine VALUES (3, now())`)
	p.Sync()
	require.Equal(p.T, "?|?|?\nb|?|?", p.OnSerac("SELECT * FROM pub.odd ORDER BY k"))
	p.requireVerified()
	undo()
	p.RequireEqual("fine")
}

func mysqlSettings(p *mysqlPair) {
	p.OnPublisher(mysqlItems)
	require.Empty(p.T, p.check("pub"))
	undo := p.setGlobal("binlog_expire_logs_seconds", "3600")
	require.Contains(p.T, p.check("pub"), "binlog_expire_logs_seconds")
	undo()
	for variable, value := range map[string]string{
		"binlog_format":       "MIXED",
		"binlog_row_image":    "MINIMAL",
		"binlog_row_metadata": "MINIMAL",
	} {
		undo := p.setGlobal(variable, value)
		require.Contains(p.T, p.check("pub"), variable)
		require.Contains(p.T, p.RequireRefusal(p.creation(p.Connection, "pub"), "08P01").Message, variable)
		undo()
	}
	// Debian's MariaDB makes no certificate for itself.
	if p.server.MariaDB {
		p.RequireRefusal(p.creation(p.server.URL("reader", "sslmode=require"), "pub"), "08006")
	} else {
		p.OnPublisher("ALTER USER reader REQUIRE SSL")
		p.RequireRefusal(p.creation(p.server.URL("reader", "ssl-mode=DISABLED"), "pub"), "08006")
		p.RequireRefusal(p.creation(p.server.URL("reader", "sslmode=verify-ca"), "pub"), "08006")
		folder := p.OnPublisher("SELECT @@datadir")
		p.OnPublisher("ALTER USER reader REQUIRE X509")
		p.Connection = p.server.URL("reader", "sslrootcert="+folder+"ca.pem")
		p.RequireRefusal(p.creation(p.Connection, "pub"), "08006")
		p.RequireRefusal(p.creation(p.Connection+"&sslcert="+folder+"client-cert.pem", "pub"), "42601")
		p.Connection += "&ssl-cert=" + folder + "client-cert.pem&ssl-key=" + folder + "client-key.pem"
	}
	p.Subscribe()
	p.Sync()
	undo = p.setGlobal("binlog_row_metadata", "MINIMAL")
	p.OnPublisher("UPDATE t SET n = 5")
	p.RequireRefusal("SELECT serac.sync('sub')", "08P01")
	undo()
	p.RequireEqual("t")
}
