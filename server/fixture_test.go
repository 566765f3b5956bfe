package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/internal/testbed/inprocess"
	"serac/sql"
)

const password = "secret"

// fixture is a whole server in this process. It is its own listener, of connections that are pipes in memory.
type fixture struct {
	arrivals chan net.Conn
	closed   chan struct{}
	config   *pgconn.Config
	errorLog errorLog
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{arrivals: make(chan net.Conn), closed: make(chan struct{})}
	var err error
	f.config, err = pgconn.ParseConfig(
		fmt.Sprintf("postgres://%s:%s@127.0.0.1/serac?sslmode=disable&statement_timeout=1s", sql.Superuser, password))
	require.NoError(t, err)
	logger := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(&f.errorLog, &slog.HandlerOptions{Level: slog.LevelError})))
	t.Cleanup(func() { slog.SetDefault(logger) })

	dir := t.TempDir()
	database, closeDatabase := inprocess.Open(t, inprocess.Options{
		Dir:       dir,
		Warehouse: filepath.Join(dir, "warehouse"),
		Password:  password,
	})
	t.Cleanup(func() { require.NoError(t, closeDatabase()) })
	var serving sync.WaitGroup
	ctx := t.Context() // not to be asked for once a fuzz target runs
	serving.Go(func() { Serve(ctx, f, database, Limits{Sessions: 2, LoginTimeout: 2 * testbed.Patience}) })
	t.Cleanup(serving.Wait)
	return f
}

func (f *fixture) Accept() (net.Conn, error) {
	select {
	case socket := <-f.arrivals:
		return socket, nil
	case <-f.closed:
		return nil, net.ErrClosed
	}
}

func (f *fixture) Close() error {
	close(f.closed)
	return nil
}

func (f *fixture) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

// client is one end of a pipe.
type client struct {
	net.Conn
	// released is closed when the server has done with the other end.
	released chan struct{}
	loggedIn bool
}

type serverEnd struct {
	net.Conn
	release func()
}

func (s serverEnd) Close() error {
	defer s.release()
	return s.Conn.Close()
}

func (f *fixture) dial() client {
	near, far := net.Pipe()
	released := make(chan struct{})
	f.arrivals <- serverEnd{far, sync.OnceFunc(func() { close(released) })}
	return client{Conn: near, released: released}
}

func (f *fixture) logIn(t testing.TB) (*pgconn.PgConn, client) {
	c := f.dial()
	config := f.config.Copy()
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return c.Conn, nil }
	conn, err := pgconn.ConnectConfig(context.Background(), config)
	require.NoError(t, err)
	c.loggedIn = true
	return conn, c
}

// errorLog has what the server did not foresee, such as a session's panic.
type errorLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *errorLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *errorLog) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.text.Reset()
	return l.text.String()
}
