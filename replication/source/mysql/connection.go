package mysql

import (
	"cmp"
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
	if plain := s.address; err != nil && plain.preferred && strings.Contains(err.Error(), "does not support TLS") {
		plain.tls = nil
		c, err = s.logIn(ctx, plain)
	}
	if reported, ok := errors.AsType[*mysql.MyError](err); ok && !isPassing(reported) {
		return nil, &source.Refusal{Report: pgerror.New(pgerror.ConnectionFailure, "could not connect to the publisher: %s", reported.Message).
			WithHint("Check the connection string, and that its account may log in from Serac's host.")}
	} else if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, fmt.Errorf("could not connect to the publisher: no MySQL server has answered at %s within %v", s.address.host, connectTimeout)
	} else if err != nil {
		return nil, errors.New("could not connect to the publisher: " + err.Error())
	}
	oldest := "8.0.20"
	c.version = strings.TrimPrefix(c.GetServerVersion(), "5.5.5-")
	if c.mariaDB = strings.Contains(c.version, "MariaDB"); c.mariaDB {
		oldest = "10.5.2"
	}
	if !isAtLeast(c.version, oldest) {
		err = pgerror.New(pgerror.FeatureNotSupported, "the publisher runs version %s", c.version).WithHint("Upgrade it to %s or later.", oldest)
	} else {
		err = c.applySettings(ctx)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func isAtLeast(version, oldest string) bool {
	var have, want [3]int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &have[0], &have[1], &have[2]) // a part that is missing counts as 0
	_, _ = fmt.Sscanf(oldest, "%d.%d.%d", &want[0], &want[1], &want[2])
	return slices.Compare(have[:], want[:]) >= 0
}

func (s *Server) logIn(ctx context.Context, to address) (c *connection, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	c = &connection{}
	if c.socket.Conn, err = (&net.Dialer{}).DialContext(ctx, "tcp", to.host); err != nil {
		return nil, err
	}
	err = c.during(ctx, func() (err error) {
		defer blameAnswer(&err)
		dial := func(context.Context, string, string) (net.Conn, error) { return &c.socket, nil }
		c.Conn, err = client.ConnectWithDialer(ctx, "tcp", to.host, to.user, to.password, "", dial, func(conn *client.Conn) error {
			conn.SetTLSConfig(to.tls)
			conn.SetAttributes(map[string]string{"program_name": "serac", "subscription": s.config.Subscription})
			// The copy reads results itself, and so has one form to know.
			conn.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES | mysql.CLIENT_DEPRECATE_EOF)
			return conn.SetCollation("utf8mb4_general_ci")
		})
		return err
	})
	if err != nil {
		c.socket.Close()
	}
	return c, err
}

// close says goodbye, since the server counts and logs the connections that do not.
func (c *connection) close() {
	if c.socket.SetDeadline(time.Now().Add(time.Second)) != nil || c.Quit() != nil {
		c.socket.Close()
	}
}

var errProtocol = errors.New("the publisher sent something that Serac cannot read")

// during closes the socket if the context ends before some work does. A panic in the work is Serac's own fault.
func (c *connection) during(ctx context.Context, work func() error) (err error) {
	stop := context.AfterFunc(ctx, func() { c.socket.Close() })
	returned := false
	defer func() {
		if !returned {
			c.socket.Close()
		}
		if !stop() {
			err = ctx.Err()
		}
	}()
	defer pgerror.Recover(&err)
	err = work()
	returned = true
	return err
}

// blameAnswer is deferred around calls of the client library alone, which panics at a packet that is cut short.
func blameAnswer(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", errProtocol, cause)
	}
}

func (c *connection) execute(sql string) (_ *mysql.Result, err error) {
	defer c.closeIfUnreadable(&err)
	defer blameAnswer(&err)
	result, err := c.Execute(sql)
	return result, serverError(err)
}

func (c *connection) prepare(sql string) (_ *client.Stmt, err error) {
	defer c.closeIfUnreadable(&err)
	defer blameAnswer(&err)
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
		for i, values := range result.Values {
			rows = append(rows, make([]string, len(values)))
			for j := range values {
				text, err := result.GetString(i, j)
				if err != nil {
					return err
				}
				// The catalog may have any bytes in an ENUM's label or an expression, and JSON would not keep them.
				rows[i][j] = strings.ToValidUTF8(text, "?")
			}
		}
		return nil
	})
	return rows, err
}

// first returns the first row of a query that must have one.
func (c *connection) first(ctx context.Context, sql string) ([]string, error) {
	rows, err := c.query(ctx, sql)
	if len(rows) == 0 {
		return nil, cmp.Or(err, errProtocol)
	}
	return rows[0], err
}

func (c *connection) exec(ctx context.Context, statements ...string) (err error) {
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = c.query(ctx, statements[i])
	}
	return err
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

// isPassing reports whether an error of the server's goes away by itself.
func isPassing(err *mysql.MyError) bool {
	const mariaDBKilled = 1927
	return strings.HasPrefix(err.State, "08") && err.Code != mysql.ER_NOT_SUPPORTED_AUTH_MODE || slices.Contains([]uint16{
		mysql.ER_CON_COUNT_ERROR, mysql.ER_TOO_MANY_USER_CONNECTIONS, mysql.ER_USER_LIMIT_REACHED, mysql.ER_SERVER_SHUTDOWN, mysql.ER_QUERY_INTERRUPTED,
		mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_DEADLOCK, mariaDBKilled,
	}, err.Code)
}

var deniedCodes = []uint16{
	mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR,
}

// reported keeps the server's own error beside the one that it is to Serac.
type reported struct {
	error
	code uint16
}

func (r reported) Unwrap() error { return r.error }

func serverError(err error) error {
	own, ok := errors.AsType[*mysql.MyError](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return errors.New("publisher: " + err.Error())
	case isPassing(own):
		return reported{errors.New("publisher: " + own.Message), own.Code}
	}
	report := pgerror.New(pgerror.ProtocolViolation, "the publisher reports: %s", own.Message)
	if slices.Contains(deniedCodes, own.Code) {
		report.Code, report.Hint = pgerror.InsufficientPrivilege, "The account needs SELECT, REPLICATION SLAVE and REPLICATION CLIENT."
	}
	return reported{&source.Refusal{Report: report}, own.Code}
}

func hasCode(err error, codes ...uint16) bool {
	own, ok := errors.AsType[reported](err)
	return ok && slices.Contains(codes, own.code)
}
