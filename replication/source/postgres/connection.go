package postgres

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
)

const (
	connectTimeout = 30 * time.Second
	closeTimeout   = 2 * time.Second
	oldestMajor    = 14
)

// connection is a connection to the publisher. It sends only simple queries, as a walsender demands.
// Its methods take and return UTF-8, whatever the database's encoding.
type connection struct {
	*pgconn.PgConn
	server
}

type server struct {
	Major int
	// Started tells the server from others behind the same address.
	Started string
	Standby bool
	Role    string

	EncodingName string
	// CharacterBytes is the length of the encoding's longest code.
	CharacterBytes int
	encoding       *convert.Encoding
}

// is reports whether two connections lead to the same server, in the same role.
func (s server) is(other server) bool {
	s.encoding, other.encoding = nil, nil
	return s == other
}

// identityQuery has the role in hex, since the encoding is not known yet.
const identityQuery = `SELECT json_build_object(
	'major', current_setting('server_version_num')::int / 10000, 'started', pg_postmaster_start_time(), 'standby', pg_is_in_recovery(),
	'role', encode(convert_to(current_user, 'SQL_ASCII'), 'hex'), 'encodingName', getdatabaseencoding(),
	'characterBytes', pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())))`

type connectionKind bool

const (
	ordinary  connectionKind = false
	walsender connectionKind = true
)

func (p *Publisher) connect(ctx context.Context, kind connectionKind) (*connection, error) {
	conn, err := p.logIn(ctx, kind)
	if err != nil {
		return nil, err
	}
	if err := p.learnEncoding(ctx, conn); err != nil {
		conn.close(ctx)
		return nil, err
	}
	conn.Role = conn.encoding.Decode(conn.Role)
	return conn, nil
}

// logIn returns a connection that is only good for ASCII.
func (p *Publisher) logIn(ctx context.Context, kind connectionKind) (*connection, error) {
	config := p.connection.Copy()
	if kind == walsender {
		config.RuntimeParams["replication"] = "database"
	}
	opened, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, p.connectFailure(err)
	}
	conn := &connection{PgConn: opened}
	if err := conn.prepare(ctx); err != nil {
		conn.close(ctx)
		return nil, err
	}
	return conn, nil
}

func (c *connection) prepare(ctx context.Context) error {
	if err := c.applySettings(ctx); err != nil {
		return err
	}
	if err := c.query(ctx, &c.server, identityQuery); err != nil {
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

// close also waits for the cancel request that pgconn sends after an interrupted query.
func (c *connection) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = c.Close(ctx) // the socket is closed either way
	select {
	case <-c.CleanupDone():
	case <-ctx.Done():
	}
}

// exec runs statements and returns the first row of the last one, or nil.
func (c *connection) exec(ctx context.Context, sql string) ([][]byte, error) {
	sql, err := c.encode(sql)
	if err != nil {
		return nil, err
	}
	results, err := c.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, publisherError(c.decodeError(err))
	}
	if len(results) == 0 || len(results[len(results)-1].Rows) == 0 {
		return nil, nil
	}
	values := results[len(results)-1].Rows[0]
	for i, value := range values {
		if !c.encoding.IsPlain(value) {
			values[i] = []byte(c.encoding.Decode(string(value)))
		}
	}
	return values, nil
}

// CopyTo is pgconn's, for a statement in UTF-8. The rows come in the database's encoding.
func (c *connection) CopyTo(ctx context.Context, to io.Writer, sql string) (pgconn.CommandTag, error) {
	sql, err := c.encode(sql)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	tag, err := c.PgConn.CopyTo(ctx, to, sql)
	return tag, c.decodeError(err)
}

// decodeError converts the texts of an error that the server has sent, in place.
func (s server) decodeError(err error) error {
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, text := range []*string{&reported.Message, &reported.Detail, &reported.Hint} {
			*text = s.encoding.Decode(*text)
		}
	}
	return err
}

// query decodes a result of one JSON value. Without one, it leaves into as it is.
func (c *connection) query(ctx context.Context, into any, sql string) error {
	result, err := c.exec(ctx, sql)
	if err != nil || result == nil || result[0] == nil {
		return err
	}
	return json.Unmarshal(result[0], into)
}

func quoteName(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// quoteText relies on standard_conforming_strings.
func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func joinQuoted(texts []string, quote func(string) string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, ", ")
}

func oidArray(oids []uint32) string {
	return "'{" + strings.ReplaceAll(strings.Trim(fmt.Sprint(oids), "[]"), " ", ",") + "}'::oid[]"
}

// passing reports whether an error of the publisher's goes away by itself.
func passing(err *pgconn.PgError) bool {
	const connectionException, rollback, operatorIntervention = "08", "40", "57"
	return slices.Contains([]string{pgerror.ObjectInUse, pgerror.LockNotAvailable, pgerror.TooManyConnections}, err.Code) ||
		slices.Contains([]string{connectionException, rollback, operatorIntervention}, err.Code[:min(2, len(err.Code))])
}

func publisherError(err error) error {
	reported, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || passing(reported) {
		return fmt.Errorf("publisher: %w", err)
	}
	report := &pgerror.Error{Code: reported.Code, Message: "the publisher reports: " + reported.Message, Detail: reported.Detail, Hint: reported.Hint}
	// To retry an error in the data would read the whole table again, in vain.
	if strings.HasPrefix(report.Code, pgerror.DataException[:2]) {
		return report.WithHint("If a row filter fails, correct the filter before you touch the row, whose change would fail the stream too. "+
			"Otherwise mend the value on the publisher. %s", source.CopyAgain)
	}
	return &source.Refusal{Report: report}
}

func (p *Publisher) connectFailure(err error) error {
	if p.config.Restricted && strings.Contains(err.Error(), "authentication method requirement") {
		return &source.Refusal{Report: source.ErrPasswordRequired("The publisher did not ask for one.")}
	}
	// Before the login, the server's messages are in whatever encoding its locale has.
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok && !passing(reported) {
		message := strings.ToValidUTF8(reported.Message, "?")
		return &source.Refusal{Report: pgerror.New(pgerror.ConnectionFailure, "could not connect to the publisher: %s", message).
			WithHint("Check the connection string. Its role needs LOGIN and REPLICATION, and a line in pg_hba.conf.")}
	}
	// Wrapped, a missing socket file would pass for a missing file of the warehouse.
	return errors.New("could not connect to the publisher: " + strings.ToValidUTF8(err.Error(), "?"))
}

func hasCode(err error, code string) bool {
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok {
		return reported.Code == code
	}
	report, ok := errors.AsType[*pgerror.Error](err)
	return ok && report.Code == code
}
