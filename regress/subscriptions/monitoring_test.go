package subscriptions

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

func TestViewsMetricsAndLogsFollowASubscription(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	address := fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0])
	p.Serac = harness.StartSerac(t, "--http-listen", address, "--log-format", "json")
	metrics := func() string {
		_, body := harness.Fetch(t, http.DefaultClient, "http://"+address+"/metrics")
		return body
	}
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 2500); ANALYZE t;
		CREATE PUBLICATION pub FOR TABLE t`)
	hold := gate.Start(p, "TO STDOUT")
	p.Subscribe("commit_interval = '1h'")
	<-hold.Arrived
	const ofTable = `SELECT t.state, srsubstate, rows_copied, copy_percent, rows, data_files, delete_files
		FROM serac.tables t, pg_subscription_rel`
	require.Equal(t, "copying|d|0|0|0|0|0", p.OnSerac(ofTable))
	require.Equal(t, "apply|\ntable synchronization|t", p.OnSerac(`SELECT worker_type, relid::regclass
		FROM pg_stat_subscription ORDER BY 1`))
	require.Contains(t, metrics(), `serac_subscription_state{state="copying",subscription="sub"} 1`)
	hold.Open()
	p.Sync()
	require.Equal(t, "ready|r|2500|100|2500|1|0", p.OnSerac(ofTable))

	const ofSubscription = `SELECT state, lag_seconds > 0, staged_bytes > 0, received_position <> committed_position,
		lag_bytes > 0, wal_retained_bytes >= lag_bytes FROM serac.subscriptions`
	p.OnPublisher("DELETE FROM t WHERE id <= 10")
	harness.Eventually(t, p.Serac.URL(), ofSubscription, "streaming|t|t|t|t|t")
	p.Sync()
	require.Equal(t, "0|0|", p.OnSerac("SELECT lag_seconds, staged_bytes, last_error FROM serac.subscriptions"))
	require.Equal(t, "ready|r|2500|100|2490|1|1", p.OnSerac(ofTable))
	require.Contains(t, metrics(), `serac_subscription_changes_total{subscription="sub"} 10`)

	p.OnSerac("ALTER SUBSCRIPTION sub SET (schema_changes = 'stop')")
	p.OnPublisher("ALTER TABLE t ADD extra int")
	p.RequireSyncFails("55000")
	require.Equal(t, "stopped|t|", p.OnSerac(`SELECT state, last_error ~ '"extra" was added', pid
		FROM serac.subscriptions, pg_stat_subscription`))
	require.Regexp(t,
		`(?s)state\{state="stopped",subscription="sub"\} 1.*wal_retained_bytes\{subscription="sub"\} [1-9]`, metrics())
	status, _ := harness.Fetch(t, http.DefaultClient, "http://"+address+"/healthz")
	require.Equal(t, http.StatusOK, status)
	for line := range strings.Lines(p.Serac.Log()) {
		require.True(t, json.Valid([]byte(line)), line)
	}
}

func TestCheckFindsEveryProblemAndItsFixesWork(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t, "max_slot_wal_keep_size=-1"), nil)
	p.RequireMajor(15)
	p.OnPublisher(`CREATE SCHEMA hidden; CREATE TABLE hidden.unreadable (id int PRIMARY KEY);
		CREATE TABLE guarded (id int PRIMARY KEY); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
		CREATE TABLE "Key Left Out" (id int PRIMARY KEY, v text);
		CREATE TABLE computed (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);
		CREATE TABLE nameless (id int PRIMARY KEY); ALTER TABLE nameless REPLICA IDENTITY NOTHING;
		CREATE TABLE keyless (id int);
		CREATE TABLE whole (id int PRIMARY KEY, v text, secret text); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE USER weak PASSWORD '` + testbed.PostgresPassword + `'; GRANT SELECT
		ON ALL TABLES IN SCHEMA public TO weak;
		CREATE PUBLICATION pub FOR TABLE hidden.unreadable, guarded, "Key Left Out" (v), computed, nameless, keyless,
			whole (id, v); REVOKE SELECT ON whole FROM weak`)
	p.Connection = strings.Replace(p.Publisher, "//postgres:", "//weak:", 1)
	check := func(columns, publication string) string {
		return p.OnSerac(fmt.Sprintf(`SELECT %s FROM serac.check('%s', '%s')
			ORDER BY object, severity`, columns, p.Connection, publication))
	}
	require.Equal(t,
		strings.Join([]string{
			"error|hidden.unreadable", "error|hidden.unreadable", "warning|max_slot_wal_keep_size",
			"warning|public.Key Left Out", "error|public.computed", "error|public.guarded", "warning|public.keyless",
			"warning|public.nameless", "error|public.whole", "warning|public.whole", "error|weak",
		}, "\n"), check("severity, object", "pub"))
	require.Contains(t, check("problem", "absent"), `publication "absent" does not exist`)

	for fix := range strings.Lines(check("fix", "pub")) {
		if _, choice, isOpen := strings.Cut(fix, ": "); isOpen {
			fix = strings.Replace(choice, "…", "id", 1)
		}
		// The server was started with its own value of the setting.
		if !strings.Contains(fix, "ALTER SYSTEM") {
			p.OnPublisher(fix)
		}
	}
	require.Equal(t, "f", p.OnPublisher("SELECT has_column_privilege('weak', 'whole', 'secret', 'SELECT')"))
	require.Equal(t, "max_slot_wal_keep_size", check("object", "pub"))
	require.Contains(t, p.Notices(fmt.Sprintf(`CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION pub
		WITH (create_tables_using = 'iceberg')`, p.Connection)), "has no limit")
	p.Sync()
}

func TestNoFixHarmsTheApplicationOrAnotherSubscriber(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t, "max_slot_wal_keep_size=-1", "synchronous_standby_names=*",
		"synchronous_commit=local"), nil)
	p.RequireMajor(15)
	p.OnPublisher(`CREATE TABLE guarded (id int PRIMARY KEY); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
		CREATE TABLE listed (id int PRIMARY KEY, v text);
		CREATE TABLE computed (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);
		CREATE TABLE whole (id int, secret text); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE TABLE keyed (id int PRIMARY KEY, v text); ALTER TABLE keyed REPLICA IDENTITY FULL;
		CREATE TABLE U&"keyless\000ADROP TABLE whole; --" (id int);
		CREATE TABLE root (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE UNLOGGED TABLE leaf PARTITION OF root DEFAULT;
		CREATE USER app REPLICATION PASSWORD '` + testbed.PostgresPassword +
		`'; GRANT ALL ON ALL TABLES IN SCHEMA public TO app;
		CREATE PUBLICATION pub FOR TABLE guarded, listed (v), computed, whole (id), keyed (id),
			U&"keyless\000ADROP TABLE whole; --", root
			WITH (publish_via_partition_root)`)
	p.OnPublisher("SELECT pg_create_logical_replication_slot('stranger', 'pgoutput')")
	check := "FROM serac.check('" + strings.Replace(p.Publisher, "//postgres:", "//app:", 1) + "', 'pub')"
	require.Equal(t, "9", p.OnSerac("SELECT count(DISTINCT object) "+check))
	for fix := range strings.Lines(p.OnSerac("SELECT fix " + check)) {
		require.Regexp(t, `^-- \w`, fix)
	}
}

func TestCheckOfAServerThatCannotReplicate(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t,
		testbed.StartPostgres(t, "wal_level=minimal", "max_wal_senders=0", "max_replication_slots=1"), nil)
	p.OnPublisher(fixture.OneTable)
	require.Equal(t, "max_replication_slots\nmax_wal_senders\nwal_level",
		p.OnSerac("SELECT object FROM serac.check('"+p.Publisher+`', 'pub') WHERE severity = 'error'
			AND fix ~ '^ALTER SYSTEM' ORDER BY 1`))
	p.OnPublisher("CREATE ROLE rds_superuser")
	require.Equal(t, "0|1",
		p.OnSerac(
			"SELECT count(*) FILTER (WHERE fix !~ '^--'), count(*) FILTER (WHERE fix ~ 'rds.logical_replication = "+
				"1') FROM serac.check('"+p.Publisher+"', 'pub')"))
	p.RequireRefusal("SELECT serac.check('', 'pub')", "0A000")
	p.RequireRefusal("SELECT * FROM serac.check('nonsense', 'pub')", "42601")
}
