package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	driver "github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/replication/source"
)

const connectTimeout = 30 * time.Second

// Dialer makes connections to whichever server answers at a subscription's address.
type Dialer struct {
	address      address
	subscription string
}

// NewDialer checks the connection string. It does not connect.
func NewDialer(config source.Config) (*Dialer, error) {
	address, err := parseAddress(config)
	return &Dialer{address: address, subscription: config.Subscription}, err
}

// Connect logs in, checks the server's version, and applies the session's settings.
func (d *Dialer) Connect(ctx context.Context) (*Conn, error) {
	c, err := d.logIn(ctx, d.address)
	if err != nil && d.address.preferred && strings.Contains(err.Error(), "does not support TLS") {
		plain := d.address
		plain.tls = nil
		c, err = d.logIn(ctx, plain)
	}
	if err != nil {
		return nil, d.explainLogin(ctx, err)
	}
	c.Version = strings.TrimPrefix(c.driver.GetServerVersion(), "5.5.5-")
	c.MariaDB = strings.Contains(c.Version, "MariaDB")
	if err := c.checkVersion(); err != nil {
		c.Close()
		return nil, err
	}
	if err := c.applySettings(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (d *Dialer) logIn(ctx context.Context, to address) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	dialed, err := new(net.Dialer).DialContext(ctx, "tcp", to.host)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket{Conn: dialed}}
	err = c.During(ctx, func() error { return c.handshake(ctx, to, d.subscription) })
	if err != nil {
		c.Abort()
		return nil, err
	}
	return c, nil
}

func (c *Conn) handshake(ctx context.Context, to address, subscription string) (err error) {
	defer recoverDriver(&err)
	dial := func(context.Context, string, string) (net.Conn, error) { return &c.socket, nil }
	configure := func(conn *driver.Conn) error {
		conn.SetTLSConfig(to.tls)
		conn.SetAttributes(map[string]string{"program_name": "serac", "subscription": subscription})
		// EachRow reads the packets of a result itself. Without these capabilities they have only one form.
		conn.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES | mysql.CLIENT_DEPRECATE_EOF)
		return conn.SetCollation("utf8mb4_general_ci")
	}
	c.driver, err = driver.ConnectWithDialer(ctx, "tcp", to.host, to.user, to.password, "", dial, configure)
	return err
}

func (d *Dialer) explainLogin(ctx context.Context, err error) error {
	const failed = "could not connect to the publisher"
	if answer, ok := errors.AsType[*mysql.MyError](err); ok && !isTransient(answer) {
		report := pgerror.New(pgerror.ConnectionFailure, "%s: %s", failed, answer.Message).
			WithHint("Check the connection string, and that its account may log in from Serac's host.")
		return &source.Refusal{Report: report}
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fmt.Errorf("%s: no MySQL server has answered at %s within %v", failed, d.address.host, connectTimeout)
	}
	return errors.New(failed + ": " + err.Error())
}

func (c *Conn) checkVersion() error {
	oldest := "8.0.20"
	if c.MariaDB {
		oldest = "10.5.2"
	}
	if c.IsAtLeast(oldest) {
		return nil
	}
	return pgerror.New(pgerror.FeatureNotSupported, "the publisher runs version %s", c.Version).
		WithHint("Upgrade it to %s or later.", oldest)
}
