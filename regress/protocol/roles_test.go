package protocol

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/catalogdb"
	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

// namedSessions has a session on one server for each role that has run a statement.
type namedSessions struct {
	t        *testing.T
	server   string
	sessions map[string]*pgx.Conn
	warnings []string
}

// runLine returns the outcome of a statement, and the SQLSTATEs of its warnings.
func (c *namedSessions) runLine(role, sql string) string {
	if c.sessions[role] == nil {
		config, err := pgx.ParseConfig(c.server)
		require.NoError(c.t, err)
		if role != "postgres" {
			config.User = role
			config.Password = "secret"
		}
		config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
			if notice.Severity == "WARNING" {
				c.warnings = append(c.warnings, notice.Code)
			}
		}
		conn, err := pgx.ConnectConfig(c.t.Context(), config)
		require.NoError(c.t, err)
		c.t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
		c.sessions[role] = conn
	}
	c.warnings = nil
	result := harness.Outcome(c.t, c.sessions[role], sql)
	// Postgres repeats a warning for each column.
	return fmt.Sprint(result, slices.Compact(c.warnings))
}

// seracSchema gives Postgres the one schema that Serac has besides.
const seracSchema = "CREATE SCHEMA serac; GRANT USAGE ON SCHEMA serac TO PUBLIC"

func TestRolesBehaveAsPostgres(t *testing.T) {
	for _, method := range fixture.AccessMethods {
		t.Run(method, func(t *testing.T) {
			harness.UsePostgres18(t)
			p := harness.NewPair(t, testbed.StartPostgres(t), nil)
			p.OnPublisher(seracSchema)
			theirs := &namedSessions{t: t, server: p.Publisher, sessions: map[string]*pgx.Conn{}}
			ours := &namedSessions{t: t, server: p.SeracAsShop(), sessions: map[string]*pgx.Conn{}}
			for line := range strings.Lines(harness.ReadFile(t, "testdata/roles.sql")) {
				role, sql, _ := strings.Cut(line, ": ")
				if !strings.HasPrefix(line, "--") {
					assert.Equal(t, theirs.runLine(role, strings.ReplaceAll(sql, ":using", "")),
						ours.runLine(role, strings.ReplaceAll(sql, ":using", "USING "+method)), line)
				}
			}
		})
	}
}

func TestPsqlShowsRolesAsOnPostgres(t *testing.T) {
	harness.UsePostgres18(t)
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(seracSchema)
	const commands = `
		CREATE ROLE staff; CREATE USER ann CREATEROLE CONNECTION LIMIT 2 VALID UNTIL '2099-01-01Z' ADMIN staff;
		GRANT pg_monitor TO ann;
		CREATE SCHEMA s AUTHORIZATION ann; GRANT USAGE ON SCHEMA s TO staff;
		SET ROLE ann; CREATE TABLE s.t (id int PRIMARY KEY); CREATE VIEW s.v AS TABLE s.t;
		GRANT SELECT, UPDATE ON s.t TO staff WITH GRANT OPTION; REVOKE ALL ON s.v FROM ann;
		\du
		\drg
		\dp s.*
		\dn+ s
		\dn
		\dt s.*
		\di s.*
		\dRs
	`
	on := func(server string) string { return string(p.Psql([]byte(`\c :` + server + "\n" + commands))) }
	assert.Equal(t, strings.Replace(on("publisher"), ":publisher", ":serac", 1), on("serac"))
}

func TestLoginsFollowTheRole(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	logIn := func(password string) error {
		_, err := harness.Try(harness.LoginAs(t, s.URL(), "ann", password), "SELECT 1")
		return err
	}
	harness.Run(t, s.URL(), "CREATE ROLE ann PASSWORD 'first-secret'")
	harness.RequireCode(t, logIn("first-secret"), "28000")
	harness.RequireCode(t, logIn("wrong"), "28P01")
	for _, step := range []struct{ refusing, code, admitting string }{
		{"ALTER ROLE ann NOLOGIN", "28000", "ALTER ROLE ann LOGIN"},
		{"ALTER ROLE ann VALID UNTIL '2001-01-01'", "28P01", "ALTER ROLE ann VALID UNTIL 'infinity'"},
		{"ALTER ROLE ann PASSWORD NULL", "28P01", "ALTER ROLE ann PASSWORD 'first-secret'"},
		{"ALTER ROLE ann RENAME TO bob", "28P01", "ALTER ROLE bob RENAME TO ann"},
		{"ALTER ROLE ann CONNECTION LIMIT 0", "53300", "ALTER ROLE ann CONNECTION LIMIT -1"},
		{"REVOKE CONNECT ON DATABASE serac FROM PUBLIC", "42501", "GRANT CONNECT ON DATABASE serac TO PUBLIC"},
	} {
		harness.Run(t, s.URL(), step.refusing)
		harness.RequireCode(t, logIn("first-secret"), step.code)
		harness.Run(t, s.URL(), step.admitting)
		require.NoError(t, logIn("first-secret"), step.admitting)
	}

	// RFC 7677's example, whose password is "pencil".
	harness.Run(t, s.URL(), "ALTER ROLE ann PASSWORD 'SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$"+
		"WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU='")
	require.NoError(t, logIn("pencil"))
	harness.RequireCode(t, logIn("first-secret"), "28P01")

	harness.Run(t, s.URL(), "CREATE ROLE staff; CREATE USER cat PASSWORD 'secret' CONNECTION LIMIT 1")
	cat := harness.LoginAs(t, s.URL(), "cat", "secret")
	_, err := harness.Try(cat+"&role=staff", "SELECT 1")
	harness.RequireCode(t, err, "42501")
	harness.Run(t, s.URL(), "GRANT staff TO cat")
	require.Contains(t, harness.Outcome(t, harness.Connect(t, cat+"&role=staff"), `SET ROLE NONE; RESET ROLE;
		SELECT current_user`), "staff")
	_, err = harness.Try(cat, "SELECT 1")
	harness.RequireCode(t, err, "53300")

	for sql, code := range map[string]string{
		"CREATE ROLE x PASSWORD 'first-secret": "42601", "CREATE ROLE x PASSWORD = 'a' 'first-secret'": "42601",
		"CREATE ROLE x PASSWORD 'a' 'first-secret'":                   "42601",
		"CREATE ROLE x PASSWORD 'md5" + strings.Repeat("0", 32) + "'": "0A000",
		"CREATE ROLE x REPLICATION":                                   "0A000", "ALTER ROLE ann CREATEDB": "0A000",
		"ALTER ROLE ann SET search_path = a":                     "0A000",
		"GRANT SELECT (a) ON ALL TABLES IN SCHEMA public TO ann": "0A000", "DROP OWNED BY ann": "0A000",
	} {
		_, err := harness.Try(s.URL(), sql)
		require.NotContains(t, harness.RequireCode(t, err, code).Message, "first-secret")
	}
	require.NotRegexp(t, regexp.MustCompile("first-secret|pencil|WG5d8"), s.Log())
}

func TestPrivilegesSurviveACrashAndEndWithTheRole(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), `CREATE ROLE staff; CREATE USER ann PASSWORD 'secret' IN ROLE staff; CREATE TABLE a (n int);
		CREATE TABLE b (n int) USING iceberg;
		CREATE TABLE closed (n int); CREATE VIEW v AS TABLE closed; GRANT SELECT ON a, b TO staff;
		GRANT SELECT ON v TO PUBLIC; GRANT INSERT ON a TO staff`)
	harness.Outcome(t, harness.Connect(t, s.URL()), "BEGIN; GRANT SELECT ON closed TO ann")
	s.Kill()
	s.Start()
	ann := harness.Connect(t, harness.LoginAs(t, s.URL(), "ann", "secret"))
	require.Equal(t, "42501", harness.Outcome(t, ann, "TABLE closed"))
	_, err := ann.PgConn().CopyFrom(t.Context(), strings.NewReader("1\n"), "COPY a FROM STDIN")
	require.NoError(t, err)

	// pgx prepares these once.
	const read, write = "SELECT FROM a, b, v WHERE a.n = $1", "UPDATE a SET n = $1"
	_, err = ann.Exec(t.Context(), read, 1)
	require.NoError(t, err)
	_, err = ann.Exec(t.Context(), write, 1)
	harness.RequireCode(t, err, "42501")
	harness.Run(t, s.URL(), "REVOKE SELECT ON a FROM staff; GRANT UPDATE ON a TO staff")
	_, err = ann.Exec(t.Context(), read, 1)
	harness.RequireCode(t, err, "42501")
	_, err = ann.Exec(t.Context(), write, 1)
	require.NoError(t, err)

	require.Contains(t, harness.Outcome(t, ann, "SET ROLE staff; TABLE b"), "SELECT 0")
	harness.Run(t, s.URL(), "DROP ROLE ann; CREATE USER ann SUPERUSER")
	for _, sql := range []string{"TABLE b", "RESET ROLE; TABLE v", "SET ROLE ann", "SET SESSION AUTHORIZATION ann"} {
		require.Equal(t, "42501", harness.Outcome(t, ann, sql), sql)
	}
}

func TestADroppedViewInASnapshotKeepsItsOwner(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), `CREATE USER ann PASSWORD 'secret' IN ROLE pg_read_all_data;
		CREATE VIEW peek AS SELECT subconninfo FROM pg_subscription; ALTER VIEW peek OWNER TO ann`)
	ann := harness.Connect(t, harness.LoginAs(t, s.URL(), "ann", "secret"))
	require.Contains(t, harness.Outcome(t, ann, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"), "SELECT 1")
	harness.Run(t, s.URL(), "DROP VIEW peek")
	require.Equal(t, "42501", harness.Outcome(t, ann, "TABLE peek"))
}

func TestTheSuperusersPasswordCanBeReset(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), "CREATE ROLE staff ROLE postgres; ALTER ROLE postgres PASSWORD 'forgotten'")
	s.Kill()
	db, err := catalogdb.Open(t.Context(), filepath.Join(s.Dir, "catalog.db"))
	require.NoError(t, err)
	_, err = db.Exec("DELETE FROM serac_roles WHERE name = 'postgres'")
	require.NoError(t, errors.Join(err, db.Close()))
	s.Start()
	require.Equal(t, "staff", harness.Run(t, s.URL(), `SELECT roleid::regrole FROM pg_auth_members
		WHERE member = 'postgres'::regrole`))
}

func TestPrivilegesOnAReplica(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.Subscribe()
	p.Sync()
	p.OnSerac("CREATE USER ann PASSWORD 'secret'")
	ann := harness.Connect(t, harness.LoginAs(t, p.Serac.URL(), "ann", "secret"))
	for _, sql := range []string{
		"TABLE t", "DELETE FROM t", "DROP TABLE t", "SELECT subconninfo FROM pg_subscription",
	} {
		require.Equal(t, "42501", harness.Outcome(t, ann, sql), sql)
	}
	require.Contains(t, harness.Outcome(t, ann, "SELECT subname FROM pg_subscription"), "SELECT 1")

	p.OnSerac("GRANT SELECT ON t TO ann")
	p.OnPublisher("INSERT INTO t VALUES (2)")
	p.Sync()
	require.Contains(t, harness.Outcome(t, ann, "TABLE t"), "SELECT 2")
	p.OnSerac("ALTER TABLE t OWNER TO ann")
	require.Equal(t, "55006", harness.Outcome(t, ann, "DELETE FROM t"))
	require.Equal(t, "2BP01", harness.Outcome(t, harness.Connect(t, p.Serac.URL()), "DROP ROLE ann"))
}
