package mysql

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/source"
)

const (
	connectTimeout = 30 * time.Second
	// queryTimeout is for all but the reading of tables and of the log, so only a lost connection should reach it.
	queryTimeout = 2 * time.Minute
)

// connection is one to the server, for one goroutine.
type connection struct {
	*client.Conn
	socket  socket
	version string
	mariaDB bool
	answer  packets
	// abandoned is set if it was left in the middle of a result.
	abandoned bool
}

func (s *Server) connect(ctx context.Context) (*connection, error) {
	c, err := s.logIn(ctx, s.address)
	if err != nil && s.address.preferred && strings.Contains(err.Error(), "does not support TLS") {
		plain := s.address
		plain.tls = nil
		c, err = s.logIn(ctx, plain)
	}
	if err != nil {
		return nil, s.explainLogin(ctx, err)
	}
	c.version = strings.TrimPrefix(c.GetServerVersion(), "5.5.5-")
	c.mariaDB = strings.Contains(c.version, "MariaDB")
	if err := c.checkVersion(); err != nil {
		c.close()
		return nil, err
	}
	if err := c.applySettings(ctx); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (s *Server) explainLogin(ctx context.Context, err error) error {
	const failed = "could not connect to the publisher"
	if answer, ok := errors.AsType[*mysql.MyError](err); ok && !isTransient(answer) {
		report := pgerror.New(pgerror.ConnectionFailure, "%s: %s", failed, answer.Message).
			WithHint("Check the connection string, and that its account may log in from Serac's host.")
		return &source.Refusal{Report: report}
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fmt.Errorf("%s: no MySQL server has answered at %s within %v", failed, s.address.host, connectTimeout)
	}
	return errors.New(failed + ": " + err.Error())
}

func (c *connection) checkVersion() error {
	oldest := "8.0.20"
	if c.mariaDB {
		oldest = "10.5.2"
	}
	if isAtLeast(c.version, oldest) {
		return nil
	}
	return pgerror.New(pgerror.FeatureNotSupported, "the publisher runs version %s", c.version).
		WithHint("Upgrade it to %s or later.", oldest)
}

func isAtLeast(version, oldest string) bool {
	var have, want [3]int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &have[0], &have[1], &have[2]) // a part that is missing counts as 0
	_, _ = fmt.Sscanf(oldest, "%d.%d.%d", &want[0], &want[1], &want[2])
	return slices.Compare(have[:], want[:]) >= 0
}

func (s *Server) logIn(ctx context.Context, to address) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	dialed, err := new(net.Dialer).DialContext(ctx, "tcp", to.host)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket{Conn: dialed}}
	err = c.during(ctx, func() error { return c.handshake(ctx, to, s.config.Subscription) })
	if err != nil {
		c.socket.Close()
		return nil, err
	}
	return c, nil
}

func (c *connection) handshake(ctx context.Context, to address, subscription string) (err error) {
	defer recoverClient(&err)
	dial := func(context.Context, string, string) (net.Conn, error) { return &c.socket, nil }
	configure := func(conn *client.Conn) error {
		conn.SetTLSConfig(to.tls)
		conn.SetAttributes(map[string]string{"program_name": "serac", "subscription": subscription})
		// The copy reads results itself, and so has one form to know.
		conn.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES | mysql.CLIENT_DEPRECATE_EOF)
		return conn.SetCollation("utf8mb4_general_ci")
	}
	c.Conn, err = client.ConnectWithDialer(ctx, "tcp", to.host, to.user, to.password, "", dial, configure)
	return err
}

// close says goodbye, since the server counts and logs the connections that do not.
func (c *connection) close() {
	defer c.socket.Close()
	if err := c.socket.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return
	}
	_ = c.Quit() // the socket is closed anyway
}

// during closes the socket if the context ends before some work does. It does so after a panic too, which is a bug of
// Serac's and may have left an answer half read.
func (c *connection) during(ctx context.Context, work func() error) error {
	stop := context.AfterFunc(ctx, func() { c.socket.Close() })
	returned := false
	err := task.Call(func() error {
		err := work()
		returned = true
		return err
	})
	if !returned {
		c.socket.Close()
	}
	if !stop() {
		return ctx.Err()
	}
	return err
}

// recoverClient is deferred around calls of go-mysql's client alone, which panics at a packet that is cut short.
func recoverClient(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", errProtocol, cause)
	}
}

func (c *connection) execute(sql string) (_ *mysql.Result, err error) {
	defer c.closeIfUnreadable(&err)
	defer recoverClient(&err)
	result, err := c.Execute(sql)
	return result, serverError(err)
}

func (c *connection) prepare(sql string) (_ *client.Stmt, err error) {
	defer c.closeIfUnreadable(&err)
	defer recoverClient(&err)
	prepared, err := c.Prepare(sql)
	return prepared, serverError(err)
}

// closeIfUnreadable keeps the rest of an answer from passing for the next.
func (c *connection) closeIfUnreadable(err *error) {
	if errors.Is(*err, errProtocol) {
		c.socket.Close()
	}
}

// query returns all values as text, with "" for NULL.
func (c *connection) query(ctx context.Context, sql string) (rows [][]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err = c.during(ctx, func() error {
		result, err := c.execute(sql)
		if err != nil || result.Resultset == nil {
			return err
		}
		rows, err = textRows(result.Resultset)
		return err
	})
	return rows, err
}

func textRows(result *mysql.Resultset) ([][]string, error) {
	var rows [][]string
	for i, values := range result.Values {
		texts := make([]string, len(values))
		for j := range values {
			text, err := result.GetString(i, j)
			if err != nil {
				return nil, err
			}
			// The catalog may have any bytes in an ENUM's label or an expression, and JSON would not keep them.
			texts[j] = strings.ToValidUTF8(text, "?")
		}
		rows = append(rows, texts)
	}
	return rows, nil
}

// first returns the first row of a query that must have one.
func (c *connection) first(ctx context.Context, sql string) ([]string, error) {
	rows, err := c.query(ctx, sql)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errProtocol
	}
	return rows[0], nil
}

func (c *connection) exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := c.query(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// settings reads a list of names and values.
func (c *connection) settings(ctx context.Context, show string, names ...string) (map[string]string, error) {
	rows, err := c.query(ctx, show+" WHERE Variable_name IN ("+joinQuoted(names, quoteText)+")")
	values := map[string]string{}
	for _, pair := range rows {
		values[strings.ToLower(pair[0])] = pair[1]
	}
	return values, err
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// quoteText relies on an empty sql_mode.
func quoteText(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text) + "'"
}

func joinQuoted(texts []string, quote func(string) string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, ", ")
}

// number is 0 for NULL.
func number(text string) int64 {
	value, _ := strconv.ParseInt(text, 10, 64)
	return value
}
