package catalogs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/bank"
	"serac/regress/harness/fixture"
)

// catalogProxy stands in front of a real REST catalog, and adds what that lacks: a login, vended credentials, and
// faults.
type catalogProxy struct {
	// intercept may answer a request by itself, and amend may change the catalog's reply.
	intercept func(w http.ResponseWriter, r *http.Request, catalog http.Handler) (answered bool)
	amend     func(r *http.Request, reply map[string]any)
}

// start returns the catalog with the proxy's URL in place of its own.
func (f catalogProxy) start(t *testing.T, s3 *testbed.S3, query string) *testbed.Catalog {
	catalog := testbed.StartRESTCatalog(t, s3)
	target, err := url.Parse(catalog.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		var reply map[string]any
		if f.amend == nil || response.StatusCode != http.StatusOK {
			return nil
		}
		decoder := json.NewDecoder(response.Body)
		decoder.UseNumber()
		if decoder.Decode(&reply) == nil {
			f.amend(response.Request, reply)
		}
		content, err := json.Marshal(reply)
		response.Header.Del("Content-Length")
		response.Body = io.NopCloser(bytes.NewReader(content))
		return err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.intercept == nil || !f.intercept(w, r, proxy) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	catalog.URL = server.URL + query
	return catalog
}

func needCatalogs(t *testing.T) *testbed.S3 {
	if !*everyCatalog {
		t.Skip("run make test-catalogs")
	}
	return testbed.StartS3(t)
}

func TestRESTCatalogThatVendsCredentials(t *testing.T) {
	s3 := needCatalogs(t)
	s3.AddAnnex(t)
	catalog := catalogProxy{amend: func(r *http.Request, reply map[string]any) {
		if r.Header.Get("X-Iceberg-Access-Delegation") == "vended-credentials" {
			reply["storage-credentials"] = []any{map[string]any{"prefix": "s3://lake/", "config": s3.Vended("lake")}}
		}
	}}.start(t, s3, "?vended-credentials=true")
	p := harness.NewDatabase(t, testbed.StartPostgres(t))
	s3.LimitTo(t, "annex")
	p.S3 = s3
	p.Catalog = catalog
	p.Serac = harness.StartSerac(t, "--catalog", catalog.URL)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe()
	p.Sync()
	p.Serac.Kill()
	p.Serac.Start()
	p.OnPublisher("DELETE FROM t WHERE id < 9; ALTER TABLE t ADD day date; UPDATE t SET day = 'infinity' WHERE id = 20")
	p.Sync()
	p.OnSerac("VACUUM FULL t")
	require.Equal(t, "t|992", p.OnSerac(`SELECT metadata_location LIKE 's3://lake/chosen/%', (SELECT count(*) FROM t)
		FROM serac.tables`))
	s3.LimitTo(t, "lake")
	p.RequireEqual("t")
	require.NotContains(t, p.Serac.Log(), testbed.S3SecretKey)
}

// Commits fail before and after they take effect, and tokens run out.
func TestRESTCatalogThroughFaults(t *testing.T) {
	s3 := needCatalogs(t)
	for _, offered := range []bool{true, false} {
		t.Run(fmt.Sprintf("transactions=%t", offered), func(t *testing.T) {
			var token, commits, transactions atomic.Int64
			catalog := catalogProxy{
				intercept: func(w http.ResponseWriter, r *http.Request, catalog http.Handler) bool {
					isTransaction := strings.HasSuffix(r.URL.Path, "/transactions/commit")
					switch {
					case r.URL.Path == "/v1/oauth/tokens" && r.FormValue("client_secret") == "hush+hush":
						w.Header().Set("Content-Type", "application/json")
						_, _ = fmt.Fprintf(w, `{"access_token": "%d", "token_type": "bearer"}`, token.Load())
						return true
					case r.Header.Get("Authorization") != fmt.Sprint("Bearer ", token.Load()):
						w.WriteHeader(http.StatusUnauthorized)
						return true
					case r.Method != http.MethodPost || !isTransaction && !strings.Contains(r.URL.Path, "/tables/"):
						return false
					case isTransaction:
						transactions.Add(1)
					}
					switch commits.Add(1) % 12 {
					case 4:
						catalog.ServeHTTP(httptest.NewRecorder(), r)
					case 8:
					case 10:
						token.Add(1)
						return false
					default:
						return false
					}
					w.WriteHeader(http.StatusBadGateway)
					return true
				},
				amend: func(_ *http.Request, reply map[string]any) {
					if endpoints, listed := reply["endpoints"].([]any); listed && !offered {
						reply["endpoints"] = slices.DeleteFunc(endpoints, func(e any) bool {
							return strings.Contains(fmt.Sprint(e), "transactions")
						})
					}
				},
			}.start(t, s3, "?credential=serac:hush+hush")
			p := harness.NewPairOnCatalog(t, catalog, s3)
			bank.CrashRepeatedly(p, 5, 7)
			stopLoad := bank.StartLoad(p, 6)
			for commits.Load() < 48 {
				p.Sync()
				bank.RequireBalance(t, p.Serac.URL())
			}
			stopLoad()
			p.Sync()
			p.RequireEqual("accounts", "ledger", "scratch")
			require.Zero(t, p.RecopyCount())
			require.Equal(t, offered, transactions.Load() > 0)
			require.NotContains(t, p.Serac.Log(), "hush")
		})
	}
}

// The compaction comes after the batch has committed in catalog.db, and before the REST catalog has it.
func TestRESTCatalogWithACompactionDuringACommit(t *testing.T) {
	s3 := needCatalogs(t)
	var armed atomic.Pointer[harness.Pair]
	var compaction atomic.Pointer[error]
	p := harness.NewPairOnCatalog(t, catalogProxy{
		intercept: func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
			if r.Method == http.MethodPost {
				if p := armed.Swap(nil); p != nil {
					compaction.Store(new(p.Python(harness.Script("compact.py")).Run()))
				}
			}
			return false
		},
	}.start(t, s3, ""), s3)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe("commit_interval = '1h'")
	for round := range 4 {
		if round == 2 {
			armed.Store(p)
		}
		p.OnPublisher("UPDATE t SET n = n + 1 WHERE id % 50 = 0; DELETE FROM t WHERE id = (SELECT min(id) FROM t)")
		p.Sync()
		p.RequireEqual("t")
	}
	require.NoError(t, *compaction.Load())
	require.Zero(t, p.RecopyCount())
}

func renameInCatalog(p *harness.Pair, from, to string) {
	inPython(p, openCatalog+fmt.Sprintf("catalog.rename_table('public.%s', 'public.%s')", from, to))
}

func TestRESTCatalogWhereATableIsRenamed(t *testing.T) {
	s3 := needCatalogs(t)
	var refusing atomic.Bool
	p := harness.NewPairOnCatalog(t, catalogProxy{
		intercept: func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
			refused := r.Method == http.MethodPost && refusing.Load()
			if refused {
				w.WriteHeader(http.StatusForbidden)
			}
			return refused
		},
	}.start(t, s3, ""), s3)
	p.OnSerac("CREATE TABLE mine USING iceberg AS SELECT 7 AS n")
	renameInCatalog(p, "mine", "theirs")
	p.RequireRefusal("DROP TABLE mine", "42P01")
	require.Equal(t, "[{'n': 7}]",
		inPython(p, openCatalog+"print(catalog.load_table('public.theirs').scan().to_arrow().to_pylist())"))

	// The table is away while a batch waits to be published.
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe()
	p.Sync()
	refusing.Store(true)
	p.RequireRefusal("CREATE TABLE more (n int) USING iceberg", "55000")
	p.OnPublisher("UPDATE t SET n = 1")
	p.RequireSyncFails("55000")
	p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
	p.Serac.Kill()
	refusing.Store(false)
	renameInCatalog(p, "t", "away")
	p.Serac.Start()
	harness.Eventually(t, p.Serac.URL(), "SELECT count(*) FROM pg_tables WHERE tablename = 't'", "0")
	renameInCatalog(p, "away", "t")
	p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
	require.Contains(t, p.RequireSyncFails("55000").Message, "changed by another program")
	p.OnSerac("SELECT serac.resync('sub', 't')")
	p.Sync()
	p.RequireEqual("t")
}
