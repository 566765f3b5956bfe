// Package client connects to a publisher and runs queries there. Its connections have the same settings on every
// server, take and return UTF-8 whatever the database's encoding, and sort the server's errors into those that pass
// and those that need an operator.
package client

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"serac/replication/source"
)

const connectTimeout = 30 * time.Second

// Kind is the kind of server process that a connection gets.
type Kind bool

// A walsender takes replication commands as well as SQL.
const (
	Ordinary  Kind = false
	Walsender Kind = true
)

// Dialer makes connections to one publisher.
type Dialer struct {
	config     *pgconn.Config
	restricted bool
	// pinned is the only server that Connect accepts, or nil for any.
	pinned *Server
}

// NewDialer checks the connection string. It does not connect.
func NewDialer(config source.Config) (*Dialer, error) {
	parsed, err := parseConnection(config)
	if err != nil {
		return nil, err
	}
	return &Dialer{config: parsed, restricted: config.Restricted}, nil
}

// PinnedTo returns a dialer whose Connect fails unless it reaches the same server process as an earlier connection.
func (d *Dialer) PinnedTo(server Server) *Dialer {
	return &Dialer{config: d.config, restricted: d.restricted, pinned: &server}
}

// Connect makes a connection.
func (d *Dialer) Connect(ctx context.Context, kind Kind) (*Conn, error) {
	conn, err := d.ConnectASCII(ctx, kind)
	if err != nil {
		return nil, err
	}
	conn.Encoding, err = readEncoding(ctx, conn, d.config.Database)
	if err != nil {
		conn.Close(ctx)
		return nil, err
	}
	conn.Role = conn.Encoding.Decode(conn.Role)
	if d.pinned != nil && !conn.is(*d.pinned) {
		conn.Close(ctx)
		return nil, errors.New("the publisher restarted, or its address leads to more than one server")
	}
	return conn, nil
}

// ConnectASCII saves the time that it takes to learn the database's encoding. The connection is only good for ASCII.
func (d *Dialer) ConnectASCII(ctx context.Context, kind Kind) (*Conn, error) {
	config := d.config.Copy()
	if kind == Walsender {
		config.RuntimeParams["replication"] = "database"
	}
	raw, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, connectError(err, d.restricted)
	}
	conn := &Conn{Raw: raw}
	if err := conn.prepare(ctx); err != nil {
		conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}
