package cli

import (
	"context"
	"crypto/tls"
	"database/sql"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"serac/internal/outage"
	"serac/internal/pgerror"
	"serac/internal/task"
)

// A Postgres catalog has the roles, so nobody can log in before it has answered once.
// Until then, both listeners say why.
const (
	waitingMessage = "Serac is waiting for its catalog's database"
	// refusalTimeout is how long a client has to send its startup message.
	refusalTimeout = 2 * time.Second
	// maxRefusals bounds the clients that are being refused at a time.
	maxRefusals = 100
	acceptRetry = 100 * time.Millisecond
)

// awaitDatabase is openDatabase, but waits for a database that is unavailable, and refuses clients meanwhile.
func (c *serveCommand) awaitDatabase(
	ctx context.Context, listener *net.TCPListener, tlsConfig *tls.Config,
) (*sql.DB, error) {
	db, err := c.openDatabase(ctx)
	if !outage.Is(err) {
		return db, err
	}
	defer refuseClients(listener, tlsConfig)()
	err = outage.Await(ctx, "the catalog", err, func(ctx context.Context) (err error) {
		db, err = c.openDatabase(ctx)
		return err
	})
	return db, err
}

// refuseClients answers logins with 57P03 until stop is called, and leaves the listener open.
func refuseClients(listener *net.TCPListener, tlsConfig *tls.Config) (stop func()) {
	var stopping atomic.Bool
	var accepting task.Background
	accepting.Go(func() {
		refusals := task.NewGroup()
		refusals.SetLimit(maxRefusals)
		for !stopping.Load() {
			socket, err := listener.Accept()
			if err != nil {
				time.Sleep(acceptRetry)
				continue
			}
			refusals.Go(func() error { return refuseLogin(socket, tlsConfig) })
		}
	})
	return func() {
		stopping.Store(true)
		_ = listener.SetDeadline(time.Now()) // fails only on a closed listener
		accepting.Wait()
		_ = listener.SetDeadline(time.Time{})
	}
}

func refuseLogin(socket net.Conn, tlsConfig *tls.Config) (err error) {
	defer pgerror.Recover(&err)
	defer func() { socket.Close() }()
	if err := socket.SetDeadline(time.Now().Add(refusalTimeout)); err != nil {
		return err
	}
	for {
		backend := pgproto3.NewBackend(socket, socket)
		request, err := backend.ReceiveStartupMessage()
		if err != nil {
			return err
		}
		_, wantsTLS := request.(*pgproto3.SSLRequest)
		_, wantsGSS := request.(*pgproto3.GSSEncRequest)
		switch {
		case wantsTLS && tlsConfig != nil:
			_, err = io.WriteString(socket, "S")
			socket = tls.Server(socket, tlsConfig)
			tlsConfig = nil
		case wantsTLS || wantsGSS:
			_, err = io.WriteString(socket, "N")
		default:
			backend.Send(&pgproto3.ErrorResponse{
				Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: pgerror.CannotConnectNow,
				Message: waitingMessage, Hint: "The server's log has the cause.",
			})
			return backend.Flush()
		}
		if err != nil {
			return err
		}
	}
}

// lateRoutes answers every request with 503 until the routes are set.
type lateRoutes struct{ routes atomic.Pointer[http.ServeMux] }

func (l *lateRoutes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routes := l.routes.Load()
	if routes == nil {
		http.Error(w, "Serac is starting, or waiting for its catalog's database", http.StatusServiceUnavailable)
		return
	}
	routes.ServeHTTP(w, r)
}
