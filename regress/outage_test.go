package regress

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/internal/testbed/restcatalog"
)

func (s *serac) awaitLog(text string) {
	s.t.Helper()
	require.Eventually(s.t, func() bool { return strings.Contains(s.Log(), text) }, testbed.Patience, 20*time.Millisecond, text)
}

func TestAHostedCatalogThatIsAwayOrBusyOrLacksRenames(t *testing.T) {
	t.Parallel()
	catalog := restcatalog.Start(t)
	p := newDatabase(t, testbed.StartPostgres(t))
	p.serac = startSerac(t, "--catalog", catalog.URL)
	p.onPublisher("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int); INSERT INTO a VALUES (1); CREATE PUBLICATION pub FOR TABLE a, b")
	p.subscribe()
	p.sync()

	p.serac.kill()
	catalog.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	p.serac.start()
	p.serac.awaitLog("waiting for the catalog")
	require.Equal(t, "1", p.onSerac("CREATE TABLE heap AS TABLE a; TABLE heap"))
	eventually(t, p.serac.url(), "SELECT last_error LIKE '%catalog%' FROM serac.subscriptions", "t")
	catalog.Intercept(nil)
	p.onPublisher("INSERT INTO a VALUES (2)")
	p.sync()

	interruptions := strings.Count(p.serac.Log(), "replication was interrupted")
	var requests atomic.Int64
	catalog.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		throttled := requests.Add(1)%2 == 0
		if throttled {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return throttled
	})
	p.onPublisher("INSERT INTO a VALUES (3)")
	p.sync()
	require.Equal(t, interruptions, strings.Count(p.serac.Log(), "replication was interrupted"))

	catalog.Refuse(http.MethodPost, "/rename", http.StatusNotImplemented, "")
	p.onPublisher("ALTER TABLE b RENAME TO c; INSERT INTO a VALUES (4)")
	require.Contains(t, p.requireSyncFails("55000").Message, `"public.b"`)
	require.Equal(t, "a|ready\nb|stopped", p.onSerac("SELECT table_name, state FROM serac.tables ORDER BY 1"))
	require.Equal(t, "4", p.onSerac("SELECT count(*) FROM a"))
}

func TestATableThatTheCatalogRefusesStopsAlone(t *testing.T) {
	t.Parallel()
	catalog := restcatalog.Start(t)
	p := newDatabase(t, testbed.StartPostgres(t))
	p.serac = startSerac(t, "--catalog", catalog.URL)
	p.onPublisher("CREATE TABLE a (id int); CREATE TABLE b (id int); CREATE PUBLICATION pub FOR TABLE a, b")
	p.subscribe("commit_interval = '1s'")
	p.sync()

	const insert = "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)"
	catalog.Refuse(http.MethodPost, "/tables/b", http.StatusForbidden, "ForbiddenException")
	p.onPublisher(insert)
	eventually(t, p.serac.url(), "SELECT table_name, state FROM serac.tables ORDER BY 1", "a|ready\nb|stopped")
	p.onPublisher(insert)
	eventually(t, p.serac.url(), "SELECT count(*) FROM a", "2")

	catalog.Intercept(nil)
	p.onSerac("SELECT serac.resync('sub', 'b')")
	p.sync()
	require.Equal(t, "2", p.onSerac("SELECT count(*) FROM b"))
}

func TestQueriesGoOnWhileACommitWaitsForTheCatalog(t *testing.T) {
	t.Parallel()
	catalog := restcatalog.Start(t)
	s := startSerac(t, "--catalog", catalog.URL)
	run(t, s.url(), "CREATE TABLE lake (n int) USING iceberg; CREATE TABLE heap (n int)")
	const counts = "SELECT (SELECT count(*) FROM lake), (SELECT count(*) FROM heap)"
	var meanwhile atomic.Value
	catalog.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			seen, err := try(s.url(), counts)
			meanwhile.Store(fmt.Sprintf("%s %v", seen, err))
		}
		return false
	})
	run(t, s.url(), "INSERT INTO lake VALUES (1); INSERT INTO heap VALUES (1)")
	require.Equal(t, "0|0 <nil>", meanwhile.Load())
	require.Equal(t, "1|1", run(t, s.url(), counts))
}

func TestSeracStartsWithoutItsStore(t *testing.T) {
	t.Parallel()
	var status atomic.Int64
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	defer store.Close()
	s := newSerac(t, "--warehouse", "s3://lake?use_path_style=true&region=us-east-1&endpoint="+store.URL)
	status.Store(http.StatusForbidden)
	requireRefusalToStart(t, s.command(), "give Serac credentials")

	status.Store(http.StatusServiceUnavailable)
	s.start()
	s.awaitLog("waiting for the warehouse")
	require.Equal(t, "1", run(t, s.url(), "CREATE TABLE heap AS SELECT 1; TABLE heap"))
	require.Zero(t, s.Stop(syscall.SIGTERM))
}

func TestSeracWaitsForItsPostgresCatalog(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	requireRefusalToStart(t, newSerac(t, "--catalog", postgres.URL("absent")).command(), "a database that exists")

	postgres.Stop(syscall.SIGQUIT)
	address := fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0])
	s := newSerac(t, "--catalog", postgres.URL("postgres"), "--http-listen", address)
	health := func() int {
		response, err := http.Get("http://" + address + "/healthz")
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	s.Process = testbed.Start(t, s.command(), s.log, func() bool {
		_, err := try(s.url(), "")
		return err != nil && strings.Contains(err.Error(), "waiting for its catalog's database (SQLSTATE 57P03)")
	})
	require.Equal(t, http.StatusServiceUnavailable, health())
	postgres.Start()
	require.Eventually(t, func() bool { return testbed.Answers(s.url()) }, testbed.Patience, 20*time.Millisecond)
	require.Equal(t, http.StatusOK, health())
}

func TestAColumnNamedLikeAListsElementsReplicates(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher(`CREATE TABLE t ("tags.element" int PRIMARY KEY, tags text[], more int[]); INSERT INTO t VALUES (1, '{a}'), (2, '{b}');
		CREATE PUBLICATION pub FOR TABLE t`)
	p.subscribe()
	p.sync()
	p.onPublisher(`ALTER TABLE t ADD "more.element" text, ADD "more.list.element" text; UPDATE t SET "more.element" = 'x' WHERE tags = '{b}'`)
	p.sync()
	const rows = `SELECT "tags.element", tags, "more.element" FROM t ORDER BY 1`
	require.Equal(t, p.onPublisher(rows), p.onSerac(rows))
	require.Equal(t, "t", p.onSerac("SELECT matches FROM serac.verify('sub')"))
	require.Equal(t, "[(1, ['a'], None), (2, ['b'], 'x')]", p.inPython(openCatalog+
		"print(sorted((r['tags_element'], r['tags'], r['more_element']) for r in catalog.load_table('public.t').scan().to_arrow().to_pylist()))"))
}
