// Package wal has the publisher's write-ahead log as a subscription sees it: LSNs as positions, transaction ids, and
// the history of timelines that a checkpoint must lie on.
package wal

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/jackc/pglogrepl"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
)

// SQL for the end of the publisher's WAL.
const (
	// FlushedLSN is as far as the WAL can be streamed.
	FlushedLSN = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END"
	// writtenLSN includes every commit that other sessions can see.
	writtenLSN = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END"
)

// Position pads an LSN, so that positions order as strings and still read as pg_lsn.
func Position(lsn pglogrepl.LSN) source.Position {
	return source.Position(fmt.Sprintf("%08X/%08X", uint32(lsn>>32), uint32(lsn)))
}

// Parse reads an LSN that the server has printed.
func Parse(text string) (source.Position, error) {
	lsn, err := pglogrepl.ParseLSN(text)
	return Position(lsn), err
}

var lsnForm = regexp.MustCompile(`^[[:xdigit:]]{1,8}/[[:xdigit:]]{1,8}$`)

// ParseInput reads an LSN that a user has typed, and refuses what Postgres's own SKIP does.
func ParseInput(text string) (source.Position, error) {
	if !lsnForm.MatchString(text) {
		return "", pgerror.New(pgerror.InvalidTextRepresentation, "invalid input syntax for type pg_lsn: %q", text)
	}
	position, err := Parse(text)
	if position == Position(0) {
		return "", pgerror.New(pgerror.InvalidParameterValue, "invalid WAL location (LSN): %s", text)
	}
	return position, err
}

// Flushed returns the position up to which the WAL can be streamed.
func Flushed(ctx context.Context, conn *client.Conn) (source.Position, error) {
	return readPosition(ctx, conn, FlushedLSN)
}

// Written returns a position that includes every commit that other sessions can see. It may not be flushed yet.
func Written(ctx context.Context, conn *client.Conn) (source.Position, error) {
	return readPosition(ctx, conn, writtenLSN)
}

func readPosition(ctx context.Context, conn *client.Conn, expression string) (source.Position, error) {
	var lsn string
	if err := conn.Query(ctx, &lsn, "SELECT to_json("+expression+")"); err != nil {
		return "", err
	}
	return Parse(lsn)
}

// AwaitFlush returns a position that can be streamed, and that includes every commit that could be seen at the call.
// It waits no longer than three rounds of the WAL writer, within which an asynchronous commit is flushed. Other WAL
// may stay unflushed for much longer.
func AwaitFlush(ctx context.Context, conn *client.Conn) (source.Position, error) {
	var roundMilliseconds int64
	err := conn.Query(ctx, &roundMilliseconds, "SELECT setting FROM pg_settings WHERE name = 'wal_writer_delay'")
	if err != nil {
		return "", err
	}
	written, err := Written(ctx, conn)
	if err != nil {
		return "", err
	}
	deadline := time.Now().Add(3 * time.Duration(roundMilliseconds) * time.Millisecond)
	for {
		flushed, err := Flushed(ctx, conn)
		if err != nil || flushed >= written || time.Now().After(deadline) {
			return flushed, err
		}
		time.Sleep(client.PollPeriod)
	}
}
