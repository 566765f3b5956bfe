package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/stretchr/testify/require"
)

// MySQLPassword is that of the accounts that tests make, and of admin, who may do anything.
const MySQLPassword = "publisher-secret"

// MySQL is a throw-away server with a binary log that Serac can follow. It is MariaDB if MYSQL_VERSION is mariadb.
type MySQL struct {
	*Process
	Port    int
	MariaDB bool
	// Options take effect at the next Start.
	Options []string

	t   testing.TB
	dir string
}

// StartMySQL makes and starts a server. Each option is "name=value".
func StartMySQL(t testing.TB, options ...string) *MySQL {
	t.Helper()
	m := &MySQL{
		Port:    FreePorts(t, 1)[0],
		MariaDB: os.Getenv("MYSQL_VERSION") == "mariadb",
		Options: options,
		t:       t,
		dir:     t.TempDir(),
	}
	setup := fmt.Sprintf("SET sql_log_bin = 0;\n"+
		"CREATE USER IF NOT EXISTS admin@'127.0.0.1' IDENTIFIED BY '%s';\n"+
		"GRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION;\n", MySQLPassword)
	require.NoError(t, os.WriteFile(filepath.Join(m.dir, "setup.sql"), []byte(setup), 0o600))
	if m.MariaDB {
		Output(t, exec.Command("mariadb-install-db", append(m.arguments(), "--skip-test-db")...))
	} else {
		// lower_case_table_names has to be given when the data folder is made.
		casing := slices.DeleteFunc(slices.Clone(options), func(option string) bool {
			return !strings.HasPrefix(option, "lower_case_table_names")
		})
		Output(t, exec.Command(m.program(), append(m.arguments(casing...), "--initialize-insecure")...))
	}
	m.Start()
	t.Cleanup(func() { m.Stop(syscall.SIGKILL) })
	return m
}

func (m *MySQL) program() string {
	if m.MariaDB {
		return Program(m.t, "mariadb", "mariadbd")
	}
	return Program(m.t, "mysql", "mysqld")
}

func (m *MySQL) arguments(options ...string) []string {
	own := []string{
		"no-defaults", "datadir=" + filepath.Join(m.dir, "data"), "tmpdir=" + m.dir,
		"skip-name-resolve", "innodb_doublewrite=0", "loose-debug-no-sync",
	}
	if os.Getuid() == 0 {
		own = append(own, "user=root")
	}
	all := slices.Concat(own, options)
	for i := range all {
		all[i] = "--" + all[i]
	}
	return all
}

// Start starts the server again after a Stop. A killed one loses nothing, though it does not sync.
func (m *MySQL) Start() {
	m.t.Helper()
	options := []string{
		"bind_address=127.0.0.1", fmt.Sprint("port=", m.Port), "socket=",
		fmt.Sprint("server_id=", m.Port), "init_file=" + filepath.Join(m.dir, "setup.sql"),
		"log_bin=binlog", "binlog_format=ROW", "binlog_row_metadata=FULL", "sync_binlog=0",
		"innodb_flush_log_at_trx_commit=2", "performance_schema=OFF", "max_allowed_packet=256M",
		"character_set_server=utf8mb4", "collation_server=utf8mb4_general_ci",
	}
	if m.MariaDB {
		options = append(options, "socket="+filepath.Join(m.dir, "s"), "log_slave_updates")
	} else {
		options = append(options, "mysqlx=OFF", "gtid_mode=ON", "enforce_gtid_consistency=ON")
	}
	m.Process = Start(m.t, exec.Command(m.program(), m.arguments(append(options, m.Options...)...)...),
		filepath.Join(m.dir, "log"), func() bool {
			conn, err := m.Connect("")
			return err == nil && conn.Quit() == nil
		})
}

// Connect logs in as admin.
func (m *MySQL) Connect(database string) (*client.Conn, error) {
	return client.Connect(fmt.Sprint("127.0.0.1:", m.Port), "admin", MySQLPassword, database,
		func(conn *client.Conn) error {
			conn.ReadTimeout = Patience
			return conn.SetCollation("utf8mb4_general_ci")
		})
}

// URL is Serac's way to an account.
func (m *MySQL) URL(user string, options ...string) string {
	return strings.TrimSuffix(
		fmt.Sprintf("mysql://%s:%s@127.0.0.1:%d?%s", user, MySQLPassword, m.Port, strings.Join(options, "&")), "?")
}
