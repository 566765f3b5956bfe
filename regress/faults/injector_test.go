package faults

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/internal/testbed/inprocess"
	"serac/regress/harness"
	"serac/server"
	"serac/staging"
)

// storage is one of the three things that Serac stores in.
type storage string

const (
	objectStore  storage = "store"
	catalogFile  storage = "catalog"
	stagingSpace storage = "staging"
)

// interference decides what becomes of one call.
type interference func(to storage, call func() error) error

// injector is a Serac in this process, all of whose calls to storage pass through an interference.
type injector struct {
	*harness.Pair
	interference atomic.Pointer[interference]
	warehouse    string
	stop         func()

	logMu sync.Mutex
	log   bytes.Buffer
}

func newInjector(t testing.TB, postgres *testbed.Postgres, s3 *testbed.S3) *injector {
	// A fault that the SDK retries would never reach Serac.
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	j := &injector{Pair: harness.NewDatabase(t, postgres)}
	j.S3 = s3
	j.Serac = &harness.Serac{
		Dir:     t.TempDir(),
		Address: fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0]),
	}
	proxy := httptest.NewServer(j.proxy(s3.Endpoint))
	t.Cleanup(proxy.Close)
	j.warehouse = strings.Replace(s3.Warehouse(t.Name()), s3.Endpoint, proxy.URL, 1)

	logger := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(j, nil)))
	t.Cleanup(func() {
		j.interfere(nil)
		j.stop()
		slog.SetDefault(logger)
		log.SetOutput(os.Stderr)
		text := j.logged()
		if t.Failed() {
			t.Logf("The end of Serac's log:\n%s", text[max(0, len(text)-5000):])
		}
	})
	j.start()
	return j
}

func (j *injector) start() {
	database, closeDatabase := inprocess.Open(j.T, inprocess.Options{
		Dir: j.Serac.Dir, Warehouse: j.warehouse, Password: harness.Password,
		Catalog: func(address string) *sql.DB { return sql.OpenDB(faultyCatalog{j, address}) },
		Staging: staging.Options{Intercept: func(m staging.Medium) staging.Medium { return faultyStaging{j, m} }},
	})
	listener, err := net.Listen("tcp", j.Serac.Address)
	require.NoError(j.T, err)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		server.Serve(ctx, listener, database, server.Limits{Sessions: 10, LoginTimeout: testbed.Patience})
	})
	j.stop = func() {
		cancel()
		serving.Wait()
		_ = closeDatabase() // it may meet an interference
	}
}

// restartAfterCrash is for a server whose calls all fail, so that it stores nothing more on its way down.
func (j *injector) restartAfterCrash() {
	j.stop()
	require.NoError(j.T, os.RemoveAll(filepath.Join(j.Serac.Dir, "staging")))
	j.interfere(nil)
	j.start()
}

func (j *injector) interfere(how interference) { j.interference.Store(&how) }

func (j *injector) pass(to storage, call func() error) error {
	if how := j.interference.Load(); how != nil && *how != nil {
		return (*how)(to, call)
	}
	return call()
}

func (j *injector) Write(line []byte) (int, error) {
	j.logMu.Lock()
	defer j.logMu.Unlock()
	return j.log.Write(line)
}

func (j *injector) logged() string {
	j.logMu.Lock()
	defer j.logMu.Unlock()
	return j.log.String()
}

// proxy answers a request that is to fail as S3 does when it throttles.
func (j *injector) proxy(endpoint string) http.HandlerFunc {
	target, err := url.Parse(endpoint)
	require.NoError(j.T, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	return func(w http.ResponseWriter, request *http.Request) {
		reply := httptest.NewRecorder()
		if j.pass(objectStore, func() error { forward.ServeHTTP(reply, request); return nil }) != nil {
			http.Error(w, "<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>",
				http.StatusServiceUnavailable)
			return
		}
		for name, values := range reply.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // the client may have gone
	}
}

type faultyStaging struct {
	*injector
	medium staging.Medium
}

func (f faultyStaging) Put(id uint64, content []byte) error {
	return f.pass(stagingSpace, func() error { return f.medium.Put(id, content) })
}

func (f faultyStaging) Visit(id uint64, use func([]byte) error) error {
	return f.pass(stagingSpace, func() error { return f.medium.Visit(id, use) })
}

func (f faultyStaging) Delete(ids []uint64, bytes int64) error {
	return f.pass(stagingSpace, func() error { return f.medium.Delete(ids, bytes) })
}

type faultyCatalog struct {
	*injector
	address string
}

func (f faultyCatalog) Driver() driver.Driver { return &sqlite3.SQLiteDriver{} }

func (f faultyCatalog) Connect(context.Context) (driver.Conn, error) {
	conn, err := f.Driver().Open(f.address)
	own, _ := conn.(*sqlite3.SQLiteConn)
	return faultyConnection{own, f.injector}, err
}

type faultyConnection struct {
	*sqlite3.SQLiteConn
	injector *injector
}

func (f faultyConnection) ExecContext(
	ctx context.Context, query string, args []driver.NamedValue,
) (result driver.Result, err error) {
	err = f.injector.pass(catalogFile, func() (err error) {
		result, err = f.SQLiteConn.ExecContext(ctx, query, args)
		return err
	})
	return result, err
}

func (f faultyConnection) QueryContext(
	ctx context.Context, query string, args []driver.NamedValue,
) (rows driver.Rows, err error) {
	err = f.injector.pass(catalogFile, func() (err error) {
		rows, err = f.SQLiteConn.QueryContext(ctx, query, args)
		return err
	})
	if err != nil && rows != nil {
		_ = rows.Close()
	}
	return rows, err
}

func (f faultyConnection) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := f.SQLiteConn.BeginTx(ctx, options)
	return faultyTransaction{tx, f.injector}, err
}

type faultyTransaction struct {
	driver.Tx
	injector *injector
}

func (f faultyTransaction) Commit() error {
	err := f.injector.pass(catalogFile, f.Tx.Commit)
	if err != nil {
		_ = f.Rollback() // there is nothing to undo if only the reply was lost
	}
	return err
}
