package client

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"serac/internal/pgerror"
	"serac/replication/source/postgres/internal/convert"
)

const (
	// CloseTimeout bounds the wait for the publisher to notice that a connection has ended.
	CloseTimeout = 2 * time.Second
	// PollPeriod is the pause between two queries that wait for something to change on the publisher.
	PollPeriod = 50 * time.Millisecond

	oldestMajor = 14
)

// Conn is a connection to the publisher. It sends only simple queries, as a walsender demands.
type Conn struct {
	Server
	// Raw converts no text and classifies no error. It is nil after Hijack.
	Raw *pgconn.PgConn `json:"-"`
	// PID is that of the server process. A proxy may have given Raw another.
	PID int
}

// Server is what a connection has learned about the publisher at its start.
type Server struct {
	Major int
	// Started is the postmaster's start time, which tells the server from others behind the same address.
	Started string
	Standby bool
	Role    string

	EncodingName string
	// CharacterBytes is the length of the encoding's longest code.
	CharacterBytes int
	Encoding       *convert.Encoding `json:"-"`
}

// is reports whether two connections lead to the same server, in the same role.
func (s Server) is(other Server) bool {
	s.Encoding = nil
	other.Encoding = nil
	return s == other
}

// serverQuery has the role in hex, since the encoding is not known yet.
const serverQuery = `SELECT json_build_object(
	'major', current_setting('server_version_num')::int / 10000, 'started', pg_postmaster_start_time(),
	'standby', pg_is_in_recovery(), 'role', encode(convert_to(current_user, 'SQL_ASCII'), 'hex'),
	'encodingName', getdatabaseencoding(), 'pid', pg_backend_pid(),
	'characterBytes', pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())))`

func (c *Conn) prepare(ctx context.Context) error {
	if err := c.applySettings(ctx); err != nil {
		return err
	}
	if err := c.Query(ctx, c, serverQuery); err != nil {
		return err
	}
	if c.Major < oldestMajor {
		return pgerror.New(pgerror.FeatureNotSupported, "the publisher runs Postgres %d", c.Major).
			WithHint("Upgrade it to Postgres %d or later.", oldestMajor)
	}
	role, err := hex.DecodeString(c.Role)
	c.Role = string(role)
	return err
}

// Close also waits for the cancel request that pgconn sends after an interrupted query. It does nothing to a
// connection that is nil or hijacked.
func (c *Conn) Close(ctx context.Context) {
	if c == nil || c.Raw == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CloseTimeout)
	defer cancel()
	_ = c.Raw.Close(ctx) // the socket is closed either way
	select {
	case <-c.Raw.CleanupDone():
	case <-ctx.Done():
	}
}

// Hijack hands the socket to the caller, who has to close it.
func (c *Conn) Hijack(ctx context.Context) (net.Conn, error) {
	if err := c.Raw.SyncConn(ctx); err != nil {
		return nil, Classify(err)
	}
	hijacked, err := c.Raw.Hijack()
	if err != nil {
		return nil, err
	}
	c.Raw = nil
	return hijacked.Conn, nil
}

// Exec runs statements and returns the first row of the last one, or nil. A COMMIT at their end does not count.
func (c *Conn) Exec(ctx context.Context, sql string) ([][]byte, error) {
	sql, err := c.Encode(sql)
	if err != nil {
		return nil, err
	}
	results, err := c.Raw.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, Classify(c.DecodeError(err))
	}
	if last := len(results) - 1; last > 0 && results[last].CommandTag.String() == "COMMIT" {
		results = results[:last]
	}
	if len(results) == 0 || len(results[len(results)-1].Rows) == 0 {
		return nil, nil
	}
	values := results[len(results)-1].Rows[0]
	for i, value := range values {
		if !c.Encoding.IsPlain(value) {
			values[i] = []byte(c.Encoding.Decode(string(value)))
		}
	}
	return values, nil
}

// Query decodes a result of one JSON value. If there is no row, or the value is NULL, it leaves into as it is.
func (c *Conn) Query(ctx context.Context, into any, sql string) error {
	result, err := c.Exec(ctx, sql)
	if err != nil || result == nil || result[0] == nil {
		return err
	}
	return json.Unmarshal(result[0], into)
}

// CopyTo runs COPY TO STDOUT. Each row is one write, in the database's encoding.
func (c *Conn) CopyTo(ctx context.Context, to io.Writer, sql string) error {
	sql, err := c.Encode(sql)
	if err != nil {
		return Classify(err)
	}
	if _, err := c.Raw.CopyTo(ctx, to, sql); err != nil {
		return Classify(c.DecodeError(err))
	}
	return nil
}

// Backend is a server process. The start time tells it from a later one with the same PID.
type Backend struct {
	PID     int
	Started string
}

// Backend returns the process that serves the connection.
func (c *Conn) Backend(ctx context.Context) (Backend, error) {
	const query = `SELECT json_build_object('pid', pid, 'started', backend_start)
		FROM pg_stat_get_activity(pg_backend_pid())`
	var own Backend
	err := c.Query(ctx, &own, query)
	return own, err
}

// IsIdle reports whether the connection is open, and in no transaction.
func (c *Conn) IsIdle() bool { return !c.Raw.IsClosed() && !c.Raw.IsBusy() && c.Raw.TxStatus() == 'I' }
