package subscriptions

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

// requireGranted shows that a statement is refused until the superuser runs another.
func requireGranted(p *harness.Pair, role, sql, grant string) {
	p.T.Helper()
	fixture.RequireRefusalAs(p, role, sql, "42501")
	p.OnSerac(grant)
	fixture.RunAs(p, role, sql)
}

func TestSubscriptionsBelongToTheirOwner(t *testing.T) {
	t.Parallel()
	p := fixture.NewPairWithRoles(t)
	p.OnPublisher("CREATE SCHEMA s; CREATE TABLE s.u (id int PRIMARY KEY); ALTER PUBLICATION pub ADD TABLE s.u")
	requireGranted(p, "ann", "SELECT * FROM serac.check('"+p.Connection+"', 'pub')",
		"GRANT pg_create_subscription TO ann")
	p.OnSerac("REVOKE pg_create_subscription FROM ann")
	requireGranted(p, "ann", harness.CreateSubscription(p.Connection, "create_tables_using = 'iceberg'"),
		"GRANT pg_create_subscription TO ann")
	fixture.RunAs(p, "ann", "SELECT serac.sync('sub')")
	require.Equal(t, "ann|ann|ann", fixture.RunAs(p, "bob", `SELECT pg_get_userbyid(subowner), tableowner,
		pg_get_userbyid(nspowner)
		FROM pg_subscription, pg_tables, pg_namespace WHERE tablename = 'u' AND nspname = 's'`))
	fixture.RequireRefusalAs(p, "ann", "SELECT subconninfo FROM pg_subscription", "42501")
	requireGranted(p, "bob", "SELECT serac.sync('sub')", "GRANT SELECT ON t TO bob")

	for _, sql := range []string{
		"ALTER SUBSCRIPTION sub REFRESH PUBLICATION", "ALTER SUBSCRIPTION sub SET (commit_interval = '1s')",
		"ALTER SUBSCRIPTION sub SKIP (lsn = NONE)",
		"ALTER SUBSCRIPTION sub CONNECTION '" + p.Connection + "'",
		"COMMENT ON SUBSCRIPTION sub IS 'shop'", "ALTER SUBSCRIPTION sub DISABLE",
		"ALTER SUBSCRIPTION sub RENAME TO other; ALTER SUBSCRIPTION other RENAME TO sub",
		"ALTER SUBSCRIPTION sub OWNER TO ann",
	} {
		requireGranted(p, "bob", sql, "GRANT ann TO bob")
		p.OnSerac("REVOKE ann FROM bob")
	}
	requireGranted(p, "ann", "ALTER SUBSCRIPTION sub OWNER TO bob", "GRANT bob TO ann")
	p.OnSerac("REVOKE bob FROM ann; REVOKE SELECT ON t FROM bob")
	require.Contains(t, p.RequireRefusal("DROP ROLE bob", "2BP01").Detail, "subscription")
	requireGranted(p, "ann", "DROP SUBSCRIPTION sub", "ALTER SUBSCRIPTION sub OWNER TO ann")
	p.OnSerac("DROP ROLE bob")
}

func TestTargetsOfAnotherOwner(t *testing.T) {
	t.Parallel()
	for _, method := range fixture.AccessMethods {
		t.Run(method, func(t *testing.T) {
			p := fixture.NewPairWithRoles(t)
			p.OnSerac("CREATE TABLE t (id int, n int) USING " + method + `; ALTER TABLE t OWNER TO bob;
				GRANT pg_create_subscription TO ann`)
			const sync = "SELECT serac.sync('sub')"
			requireGranted(p, "ann", harness.CreateSubscription(p.Connection, "binary"), "GRANT bob TO ann")
			fixture.RunAs(p, "ann", sync)
			p.OnSerac("REVOKE bob FROM ann")
			p.OnPublisher("INSERT INTO t VALUES (2, 2)")
			fixture.RequireRefusalAs(p, "ann", sync, "42501")
			const lastError = "SELECT last_error ~ 'cannot SET ROLE' FROM serac.subscriptions"
			require.Equal(t, []string{"t", ""}, []string{
				fixture.RunAs(p, "ann", lastError), fixture.RunAs(p, "bob", lastError),
			})
			p.OnSerac("GRANT pg_monitor TO bob")
			require.Equal(t, "t", fixture.RunAs(p, "bob", lastError))

			fixture.RunAs(p, "ann", "ALTER SUBSCRIPTION sub SET (run_as_owner)")
			for _, change := range []string{
				"INSERT INTO t VALUES (3, 3)", "UPDATE t SET n = 0", "DELETE FROM t WHERE id = 1", "TRUNCATE t",
			} {
				p.OnPublisher(change)
				requireGranted(p, "ann", sync, "GRANT "+strings.Fields(change)[0]+" ON t TO ann")
				require.Equal(t, p.OnPublisher("TABLE t ORDER BY 1"), p.OnSerac("TABLE t ORDER BY 1"))
			}
			fixture.RunAs(p, "ann", "DROP SUBSCRIPTION sub")
			p.OnSerac("REVOKE TRUNCATE ON t FROM ann")
			requireGranted(p, "ann", harness.CreateSubscription(p.Connection, "run_as_owner, overwrite_iceberg_data"),
				"GRANT TRUNCATE ON t TO ann")
		})
	}
}

func TestOnlySuperusersLendTheServersCredentials(t *testing.T) {
	p := fixture.NewPairWithRoles(t)
	passfile := filepath.Join(t.TempDir(), "pgpass")
	require.NoError(t, os.WriteFile(passfile, []byte("*:*:*:*:"+testbed.PostgresPassword), 0o600))
	t.Setenv("PGPASSWORD", testbed.PostgresPassword)
	t.Setenv("PGPASSFILE", passfile)
	t.Setenv("PGDATABASE", "shop")
	p.Serac.Kill()
	p.Serac.Start()
	p.OnSerac("GRANT pg_create_subscription TO ann")
	bare := fmt.Sprintf("host=127.0.0.1 port=%d user=postgres", p.Postgres.Port)
	whole := bare + " dbname=shop password=" + testbed.PostgresPassword
	for connection, code := range map[string]string{
		bare:                "2F003",
		bare + " password=": "2F003",
		strings.Replace(p.Connection, ":"+testbed.PostgresPassword, "", 1): "2F003",
		bare + ",password=" + testbed.PostgresPassword:                     "42601",
		bare + " passfile=" + passfile:                                     "42501",
		whole + " sslcert=" + passfile:                                     "42501",
		whole + " service=shop":                                            "42501",
		p.Connection + "&sslrootcert=" + passfile:                          "42501",
		p.Connection + "&ssl%6bey=" + passfile:                             "42501",
	} {
		fixture.RequireRefusalAs(p, "ann",
			harness.CreateSubscription(connection, "create_tables_using = 'iceberg'"), code)
		fixture.RequireRefusalAs(p, "ann", "SELECT * FROM serac.check('"+connection+"', 'pub')", code)
	}
	findings := "SELECT count(*) FROM serac.check('" + bare + " password=" + testbed.PostgresPassword +
		"', 'pub') WHERE problem ~ 'does not exist'"
	require.Equal(t, []string{"0", "1"}, []string{
		p.OnSerac(findings), fixture.RunAs(p, "ann", findings),
	}, "PGDATABASE is for superusers")
	for _, ending := range []string{"?", "?application_name=a@b"} {
		fixture.RunAs(p, "ann",
			"SELECT * FROM serac.check('"+strings.TrimSuffix(p.Connection, "?sslmode=disable")+ending+"', 'pub')")
	}
	fixture.RequireRefusalAs(p, "ann",
		harness.CreateSubscription(whole, "create_tables_using = 'iceberg', target_schema = 'bob'"), "42501")
	fixture.RequireRefusalAs(p, "ann", harness.CreateSubscription(bare, "password_required = false"), "42501")

	p.OnSerac(harness.CreateSubscription(bare, "create_tables_using = 'iceberg'"))
	p.Sync()
	p.OnSerac("ALTER TABLE t OWNER TO ann")
	p.OnSerac("ALTER SUBSCRIPTION sub OWNER TO ann")
	fixture.RequireRefusalAs(p, "ann", "SELECT serac.sync('sub')", "2F003")
	fixture.RequireRefusalAs(p, "ann", "ALTER SUBSCRIPTION sub SET (password_required = false)", "42501")
	p.OnSerac("ALTER SUBSCRIPTION sub SET (password_required = false)")
	fixture.RunAs(p, "ann", "SELECT serac.sync('sub')")
	requireGranted(p, "ann", "ALTER SUBSCRIPTION sub CONNECTION '"+whole+"'",
		"ALTER SUBSCRIPTION sub SET (password_required)")
	fixture.RunAs(p, "ann", "SELECT serac.sync('sub')")

	p.Postgres.WriteFile("pg_hba.conf", []byte("host all all 127.0.0.1/32 trust"))
	p.OnPublisher("SELECT pg_reload_conf()")
	require.Eventually(t, func() bool {
		return testbed.Answers(harness.LoginAs(t, p.Publisher, "postgres", "wrong"))
	}, testbed.Patience, testbed.Patience/1000)
	fixture.RequireRefusalAs(p, "ann", "ALTER SUBSCRIPTION sub REFRESH PUBLICATION", "2F003")
	require.NotContains(t, p.Serac.Log(), testbed.PostgresPassword)
}
