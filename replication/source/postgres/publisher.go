// Package postgres is the source for Postgres publications. Nothing outside it knows of LSNs or pgoutput.
package postgres

import (
	"context"
	"fmt"
	"regexp"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// The end of the publisher's WAL: as far as it can be streamed, and as far as its commits can be seen.
const (
	flushedLSN = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END"
	writtenLSN = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END"
)

var lsnForm = regexp.MustCompile(`^[[:xdigit:]]{1,8}/[[:xdigit:]]{1,8}$`)

// Publisher is a Postgres server with publications.
type Publisher struct {
	config     source.Config
	connection *pgconn.Config
}

var (
	_ source.SlotKeeper = (*Publisher)(nil)
	_ source.Upgradable = (*Publisher)(nil)
	_ source.Filtering  = (*Publisher)(nil)
	_ source.Measurable = (*Publisher)(nil)
	_ source.Skippable  = (*Publisher)(nil)
	_ source.Feedback   = (*link)(nil)
)

// New checks the connection string. It does not connect.
func New(config source.Config) (*Publisher, error) {
	if len(config.Include)+len(config.Exclude) > 0 {
		return nil, pgerror.New(pgerror.FeatureNotSupported, "include_tables and exclude_tables are only for MySQL").WithHint("Choose the tables in the publication.")
	}
	connection, err := parseConnection(config)
	return &Publisher{config: config, connection: connection}, err
}

// positionOf pads the LSN, so that positions order as strings and still read as pg_lsn.
func positionOf(lsn pglogrepl.LSN) source.Position {
	return source.Position(fmt.Sprintf("%08X/%08X", uint32(lsn>>32), uint32(lsn)))
}

func parsePosition(text string) (source.Position, error) {
	lsn, err := pglogrepl.ParseLSN(text)
	return positionOf(lsn), err
}

func (c *connection) position(ctx context.Context, expression string) (source.Position, error) {
	var lsn string
	if err := c.query(ctx, &lsn, "SELECT to_json("+expression+")"); err != nil {
		return "", err
	}
	return parsePosition(lsn)
}

// ParsePosition implements source.Skippable.
func (p *Publisher) ParsePosition(text string) (source.Position, error) {
	if !lsnForm.MatchString(text) {
		return "", pgerror.New(pgerror.InvalidTextRepresentation, "invalid input syntax for type pg_lsn: %q", text)
	}
	position, err := parsePosition(text)
	if position == positionOf(0) {
		return "", pgerror.New(pgerror.InvalidParameterValue, "invalid WAL location (LSN): %s", text)
	}
	return position, err
}

// once does some work on a connection of its own.
func (p *Publisher) once(ctx context.Context, kind connectionKind, work func(*connection) error) error {
	conn, err := p.connect(ctx, kind)
	if err != nil {
		return err
	}
	defer conn.close(ctx)
	return work(conn)
}

// Backlog implements source.Measurable.
func (p *Publisher) Backlog(ctx context.Context, committed source.Position) (backlog source.Backlog, err error) {
	// This is asked often, and needs no encoding.
	conn, err := p.logIn(ctx, ordinary)
	if err != nil {
		return backlog, err
	}
	defer conn.close(ctx)
	err = conn.query(ctx, &backlog, fmt.Sprintf(`SELECT json_build_object('behindBytes', greatest(lsn - %s::pg_lsn, 0),
		'retainedBytes', (SELECT lsn - restart_lsn FROM pg_replication_slots WHERE slot_name = %s)) FROM (SELECT %s) now (lsn)`,
		quoteText(string(committed)), quoteText(p.config.Slot), flushedLSN))
	return backlog, err
}
