package catalogs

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
	"serac/regress/harness"
)

func awaitLog(s *harness.Serac, text string) {
	s.T.Helper()
	require.Eventually(s.T, func() bool {
		return strings.Contains(s.Log(), text)
	}, testbed.Patience, 20*time.Millisecond, text)
}

func TestAHostedCatalogThatIsAwayOrBusyOrLacksRenames(t *testing.T) {
	t.Parallel()
	catalog := restcatalog.Start(t)
	p := harness.NewDatabase(t, testbed.StartPostgres(t))
	p.Serac = harness.StartSerac(t, "--catalog", catalog.URL)
	p.OnPublisher(`CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int); INSERT INTO a VALUES (1);
		CREATE PUBLICATION pub FOR TABLE a, b`)
	p.Subscribe()
	p.Sync()

	p.Serac.Kill()
	catalog.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	p.Serac.Start()
	awaitLog(p.Serac, "waiting for the catalog")
	require.Equal(t, "1", p.OnSerac("CREATE TABLE heap AS TABLE a; TABLE heap"))
	harness.Eventually(t, p.Serac.URL(), "SELECT last_error LIKE '%catalog%' FROM serac.subscriptions", "t")
	catalog.Intercept(nil)
	p.OnPublisher("INSERT INTO a VALUES (2)")
	p.Sync()

	interruptions := strings.Count(p.Serac.Log(), "replication was interrupted")
	var requests atomic.Int64
	catalog.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		throttled := requests.Add(1)%2 == 0
		if throttled {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return throttled
	})
	p.OnPublisher("INSERT INTO a VALUES (3)")
	p.Sync()
	require.Equal(t, interruptions, strings.Count(p.Serac.Log(), "replication was interrupted"))

	catalog.Refuse(http.MethodPost, "/rename", http.StatusNotImplemented, "")
	p.OnPublisher("ALTER TABLE b RENAME TO c; INSERT INTO a VALUES (4)")
	require.Contains(t, p.RequireSyncFails("55000").Message, `"public.b"`)
	require.Equal(t, "a|ready\nb|stopped", p.OnSerac("SELECT table_name, state FROM serac.tables ORDER BY 1"))
	require.Equal(t, "4", p.OnSerac("SELECT count(*) FROM a"))
}

func TestATableThatTheCatalogRefusesStopsAlone(t *testing.T) {
	t.Parallel()
	catalog := restcatalog.Start(t)
	p := harness.NewDatabase(t, testbed.StartPostgres(t))
	p.Serac = harness.StartSerac(t, "--catalog", catalog.URL)
	p.OnPublisher("CREATE TABLE a (id int); CREATE TABLE b (id int); CREATE PUBLICATION pub FOR TABLE a, b")
	p.Subscribe("commit_interval = '1s'")
	p.Sync()

	const insert = "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)"
	catalog.Refuse(http.MethodPost, "/tables/b", http.StatusForbidden, "ForbiddenException")
	p.OnPublisher(insert)
	harness.Eventually(t, p.Serac.URL(), "SELECT table_name, state FROM serac.tables ORDER BY 1", "a|ready\nb|stopped")
	p.OnPublisher(insert)
	harness.Eventually(t, p.Serac.URL(), "SELECT count(*) FROM a", "2")

	catalog.Intercept(nil)
	p.OnSerac("SELECT serac.resync('sub', 'b')")
	p.Sync()
	require.Equal(t, "2", p.OnSerac("SELECT count(*) FROM b"))
}

func TestQueriesGoOnWhileACommitWaitsForTheCatalog(t *testing.T) {
	t.Parallel()
	catalog := restcatalog.Start(t)
	s := harness.StartSerac(t, "--catalog", catalog.URL)
	harness.Run(t, s.URL(), "CREATE TABLE lake (n int) USING iceberg; CREATE TABLE heap (n int)")
	const counts = "SELECT (SELECT count(*) FROM lake), (SELECT count(*) FROM heap)"
	var meanwhile atomic.Value
	catalog.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			seen, err := harness.Try(s.URL(), counts)
			meanwhile.Store(fmt.Sprintf("%s %v", seen, err))
		}
		return false
	})
	harness.Run(t, s.URL(), "INSERT INTO lake VALUES (1); INSERT INTO heap VALUES (1)")
	require.Equal(t, "0|0 <nil>", meanwhile.Load())
	require.Equal(t, "1|1", harness.Run(t, s.URL(), counts))
}

func TestSeracStartsWithoutItsStore(t *testing.T) {
	t.Parallel()
	var status atomic.Int64
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(status.Load()))
	}))
	defer store.Close()
	s := harness.NewSerac(t, "--warehouse", "s3://lake?use_path_style=true&region=us-east-1&endpoint="+store.URL)
	status.Store(http.StatusForbidden)
	harness.RequireRefusalToStart(t, s.Command(), "give Serac credentials")

	status.Store(http.StatusServiceUnavailable)
	s.Start()
	awaitLog(s, "waiting for the warehouse")
	require.Equal(t, "1", harness.Run(t, s.URL(), "CREATE TABLE heap AS SELECT 1; TABLE heap"))
	require.Zero(t, s.Stop(syscall.SIGTERM))
}

func TestSeracWaitsForItsPostgresCatalog(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	harness.RequireRefusalToStart(t, harness.NewSerac(t, "--catalog", postgres.URL("absent")).Command(),
		"a database that exists")

	postgres.Stop(syscall.SIGQUIT)
	address := fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0])
	s := harness.NewSerac(t, "--catalog", postgres.URL("postgres"), "--http-listen", address)
	health := func() int {
		response, err := http.Get("http://" + address + "/healthz")
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	s.Process = testbed.Start(t, s.Command(), s.LogPath, func() bool {
		_, err := harness.Try(s.URL(), "")
		return err != nil && strings.Contains(err.Error(), "waiting for its catalog's database (SQLSTATE 57P03)")
	})
	require.Equal(t, http.StatusServiceUnavailable, health())
	postgres.Start()
	require.Eventually(t, func() bool { return testbed.Answers(s.URL()) }, testbed.Patience, 20*time.Millisecond)
	require.Equal(t, http.StatusOK, health())
}

func TestAColumnNamedLikeAListsElementsReplicates(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t ("tags.element" int PRIMARY KEY, tags text[], more int[]);
		INSERT INTO t VALUES (1, '{a}'), (2, '{b}');
		CREATE PUBLICATION pub FOR TABLE t`)
	p.Subscribe()
	p.Sync()
	p.OnPublisher(`ALTER TABLE t ADD "more.element" text, ADD "more.list.element" text;
		UPDATE t SET "more.element" = 'x' WHERE tags = '{b}'`)
	p.Sync()
	const rows = `SELECT "tags.element", tags, "more.element" FROM t ORDER BY 1`
	require.Equal(t, p.OnPublisher(rows), p.OnSerac(rows))
	require.Equal(t, "t", p.OnSerac("SELECT matches FROM serac.verify('sub')"))
	require.Equal(t, "[(1, ['a'], None), (2, ['b'], 'x')]", inPython(p, openCatalog+
		"print(sorted((r['tags_element'], r['tags'], "+
		"r['more_element']) for r in catalog.load_table('public.t').scan().to_arrow().to_pylist()))"))
}
