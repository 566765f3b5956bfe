package regress

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

func fetch(t *testing.T, client *http.Client, url string) (status int, body string) {
	response, err := client.Get(url)
	require.NoError(t, err)
	defer func() { require.NoError(t, response.Body.Close()) }()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

func TestViewsMetricsAndLogsFollowASubscription(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	address := fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0])
	p.serac = startSerac(t, "--http-listen", address, "--log-format", "json")
	metrics := func() string {
		_, body := fetch(t, http.DefaultClient, "http://"+address+"/metrics")
		return body
	}
	p.onPublisher("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 2500); ANALYZE t; CREATE PUBLICATION pub FOR TABLE t")
	gate := p.startGate("TO STDOUT")
	p.subscribe("commit_interval = '1h'")
	<-gate.arrived
	const ofTable = "SELECT t.state, srsubstate, rows_copied, copy_percent, rows, data_files, delete_files FROM serac.tables t, pg_subscription_rel"
	require.Equal(t, "copying|d|0|0|0|0|0", p.onSerac(ofTable))
	require.Equal(t, "apply|\ntable synchronization|t", p.onSerac("SELECT worker_type, relid::regclass FROM pg_stat_subscription ORDER BY 1"))
	require.Contains(t, metrics(), `serac_subscription_state{state="copying",subscription="sub"} 1`)
	gate.open()
	p.sync()
	require.Equal(t, "ready|r|2500|100|2500|1|0", p.onSerac(ofTable))

	const ofSubscription = "SELECT state, lag_seconds > 0, staged_bytes > 0, received_position <> committed_position, lag_bytes > 0, wal_retained_bytes >= lag_bytes FROM serac.subscriptions"
	p.onPublisher("DELETE FROM t WHERE id <= 10")
	eventually(t, p.serac.url(), ofSubscription, "streaming|t|t|t|t|t")
	p.sync()
	require.Equal(t, "0|0|", p.onSerac("SELECT lag_seconds, staged_bytes, last_error FROM serac.subscriptions"))
	require.Equal(t, "ready|r|2500|100|2490|1|1", p.onSerac(ofTable))
	require.Contains(t, metrics(), `serac_subscription_changes_total{subscription="sub"} 10`)

	p.onSerac("ALTER SUBSCRIPTION sub SET (schema_changes = 'stop')")
	p.onPublisher("ALTER TABLE t ADD extra int")
	p.requireSyncFails("55000")
	require.Equal(t, "stopped|t|", p.onSerac(`SELECT state, last_error ~ '"extra" was added', pid FROM serac.subscriptions, pg_stat_subscription`))
	require.Regexp(t, `(?s)state\{state="stopped",subscription="sub"\} 1.*wal_retained_bytes\{subscription="sub"\} [1-9]`, metrics())
	status, _ := fetch(t, http.DefaultClient, "http://"+address+"/healthz")
	require.Equal(t, http.StatusOK, status)
	for line := range strings.Lines(p.serac.Log()) {
		require.True(t, json.Valid([]byte(line)), line)
	}
}

func TestCheckFindsEveryProblemAndItsFixesWork(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t, "max_slot_wal_keep_size=-1"), nil)
	p.requireMajor(15)
	p.onPublisher(`CREATE SCHEMA hidden; CREATE TABLE hidden.unreadable (id int PRIMARY KEY);
		CREATE TABLE guarded (id int PRIMARY KEY); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
		CREATE TABLE "Key Left Out" (id int PRIMARY KEY, v text); CREATE TABLE computed (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);
		CREATE TABLE nameless (id int PRIMARY KEY); ALTER TABLE nameless REPLICA IDENTITY NOTHING; CREATE TABLE keyless (id int);
		CREATE TABLE whole (id int PRIMARY KEY, v text, secret text); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE USER weak PASSWORD '` + testbed.PostgresPassword + `'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO weak;
		CREATE PUBLICATION pub FOR TABLE hidden.unreadable, guarded, "Key Left Out" (v), computed, nameless, keyless, whole (id, v); REVOKE SELECT ON whole FROM weak`)
	p.connection = strings.Replace(p.publisher, "//postgres:", "//weak:", 1)
	check := func(columns, publication string) string {
		return p.onSerac(fmt.Sprintf(`SELECT %s FROM serac.check('%s', '%s') ORDER BY object, severity`, columns, p.connection, publication))
	}
	require.Equal(t, "error|hidden.unreadable\nerror|hidden.unreadable\nwarning|max_slot_wal_keep_size\nwarning|public.Key Left Out\nerror|public.computed\n"+
		"error|public.guarded\nwarning|public.keyless\nwarning|public.nameless\nerror|public.whole\nwarning|public.whole\nerror|weak", check("severity, object", "pub"))
	require.Contains(t, check("problem", "absent"), `publication "absent" does not exist`)

	for fix := range strings.Lines(check("fix", "pub")) {
		if _, choice, isOpen := strings.Cut(fix, ": "); isOpen {
			fix = strings.Replace(choice, "…", "id", 1)
		}
		// The server was started with its own value of the setting.
		if !strings.Contains(fix, "ALTER SYSTEM") {
			p.onPublisher(fix)
		}
	}
	require.Equal(t, "f", p.onPublisher("SELECT has_column_privilege('weak', 'whole', 'secret', 'SELECT')"))
	require.Equal(t, "max_slot_wal_keep_size", check("object", "pub"))
	require.Contains(t, p.notices(fmt.Sprintf("CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION pub WITH (create_tables_using = 'iceberg')", p.connection)), "has no limit")
	p.sync()
}

func TestNoFixHarmsTheApplicationOrAnotherSubscriber(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t, "max_slot_wal_keep_size=-1", "synchronous_standby_names=*", "synchronous_commit=local"), nil)
	p.requireMajor(15)
	p.onPublisher(`CREATE TABLE guarded (id int PRIMARY KEY); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
		CREATE TABLE listed (id int PRIMARY KEY, v text); CREATE TABLE computed (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);
		CREATE TABLE whole (id int, secret text); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE TABLE keyed (id int PRIMARY KEY, v text); ALTER TABLE keyed REPLICA IDENTITY FULL;
		CREATE TABLE U&"keyless\000ADROP TABLE whole; --" (id int);
		CREATE TABLE root (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE UNLOGGED TABLE leaf PARTITION OF root DEFAULT;
		CREATE USER app REPLICATION PASSWORD '` + testbed.PostgresPassword + `'; GRANT ALL ON ALL TABLES IN SCHEMA public TO app;
		CREATE PUBLICATION pub FOR TABLE guarded, listed (v), computed, whole (id), keyed (id), U&"keyless\000ADROP TABLE whole; --", root
			WITH (publish_via_partition_root)`)
	p.onPublisher("SELECT pg_create_logical_replication_slot('stranger', 'pgoutput')")
	check := "FROM serac.check('" + strings.Replace(p.publisher, "//postgres:", "//app:", 1) + "', 'pub')"
	require.Equal(t, "9", p.onSerac("SELECT count(DISTINCT object) "+check))
	for fix := range strings.Lines(p.onSerac("SELECT fix " + check)) {
		require.Regexp(t, `^-- \w`, fix)
	}
}

func TestCheckOfAServerThatCannotReplicate(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t, "wal_level=minimal", "max_wal_senders=0", "max_replication_slots=1"), nil)
	p.onPublisher(oneTable)
	require.Equal(t, "max_replication_slots\nmax_wal_senders\nwal_level",
		p.onSerac("SELECT object FROM serac.check('"+p.publisher+"', 'pub') WHERE severity = 'error' AND fix ~ '^ALTER SYSTEM' ORDER BY 1"))
	p.onPublisher("CREATE ROLE rds_superuser")
	require.Equal(t, "0|1", p.onSerac("SELECT count(*) FILTER (WHERE fix !~ '^--'), count(*) FILTER (WHERE fix ~ 'rds.logical_replication = 1') FROM serac.check('"+p.publisher+"', 'pub')"))
	p.requireRefusal("SELECT serac.check('', 'pub')", "0A000")
	p.requireRefusal("SELECT * FROM serac.check('nonsense', 'pub')", "42601")
}
