package catalogdb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// silenceTimeout is a little more than a statement may take.
const silenceTimeout = 35 * time.Second

// ErrUnreachable is the failure to connect to a Postgres catalog, or to hear from it.
var ErrUnreachable = errors.New("the catalog's database cannot be used")

type connector struct{ driver.Connector }

// newConnector ends connections that fall silent. Transactions ignore cancellation, and would wait for a host that has
// vanished until the system gives up on it, long after another has taken its address.
func newConnector(config *pgx.ConnConfig, timeout time.Duration) driver.Connector {
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, timeout}, nil
	}
	return connector{stdlib.GetConnector(*config)}
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return conn, err
}

// explainClosed marks the loss of a connection as ErrUnreachable, since pgx may say no more than "conn closed".
func explainClosed(err error) error {
	if errors.Is(err, pgconn.ErrConnClosed) && !errors.Is(err, ErrUnreachable) {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return err
}

// watchedConn closes itself when a read or write takes too long. It uses a timer, because pgx sets the deadlines.
type watchedConn struct {
	net.Conn
	timeout time.Duration
}

func (c watchedConn) Read(buffer []byte) (int, error)  { return c.watch(c.Conn.Read, buffer) }
func (c watchedConn) Write(buffer []byte) (int, error) { return c.watch(c.Conn.Write, buffer) }

func (c watchedConn) watch(transfer func([]byte) (int, error), buffer []byte) (int, error) {
	timer := time.AfterFunc(c.timeout, func() { _ = c.Close() })
	count, err := transfer(buffer)
	if !timer.Stop() && err != nil {
		err = fmt.Errorf("%w: it has been silent for %s", ErrUnreachable, c.timeout)
	}
	return count, err
}
