// Package mysql is the source for MySQL and MariaDB, where a publication is a database. Nothing outside it knows of
// binary logs or GTIDs. This package only joins the parts under internal/, of which each uses only those above it:
//
//	wire, statement, convert, binlog   decode integers, SQL statements, values and the log's events
//	client                             connects, and runs statements
//	publisher                          describes one server: its identity, its settings and the extent of its log
//	dump                               has the server send its log
//	checkpoint                         finds a stored position again, tracks GTIDs, and notices gaps
//	catalog                            reads the tables' definitions, and has their stored fingerprints
//	setup                              checks the server, the account and the tables
//	history                            follows one table's columns through the log's statements
//	review                             finds out what has become of the tables since the checkpoint
//	stream                             turns events into changes
//	scan, visibility                   read rows with a query, and wait until queries see what the log has
//	pool                               keeps the readers' connections, and makes a read give way to DDL
//	chunk                              copies and hashes a table in ranges of its key
//	snapshot                           copies a table that has no usable key, as of one position
package mysql

import (
	"context"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/setup"
)

// Source is whichever server answers at a subscription's address. It keeps no connection open.
type Source struct {
	config   source.Config
	dialer   *client.Dialer
	charsets *publisher.Charsets
}

var (
	_ source.Attacher   = (*Source)(nil)
	_ source.Measurable = (*Source)(nil)
	_ source.Skippable  = (*Source)(nil)
)

// Handles reports whether a connection string is meant for this source.
func Handles(connection string) bool { return client.Recognizes(connection) }

// New checks the connection string. It does not connect.
func New(config source.Config) (*Source, error) {
	dialer, err := client.NewDialer(config)
	return &Source{config: config, dialer: dialer, charsets: publisher.NewCharsets(dialer)}, err
}

// Describe implements source.Source.
func (s *Source) Describe(ctx context.Context, _ bool) (source.Listing, error) {
	server, conn, err := publisher.Open(ctx, s.dialer, s.charsets)
	if err != nil {
		return source.Listing{}, err
	}
	defer conn.Close()
	return setup.Describe(ctx, server, conn, s.config)
}

// Start implements source.Source. It makes nothing on the server, and so has nothing to announce.
func (s *Source) Start(
	ctx context.Context, _ pgerror.Notify, _ func(source.Checkpoint) error,
) (source.Checkpoint, source.Listing, error) {
	at, err := s.Attach(ctx, source.Checkpoint{}, false)
	if err != nil {
		return at, source.Listing{}, err
	}
	listing, err := s.Describe(ctx, false)
	return at, listing, err
}

// Attach implements source.Attacher. It always starts at the present.
// The server has no slots, and so no backlog to start from.
func (s *Source) Attach(ctx context.Context, earlier source.Checkpoint, _ bool) (source.Checkpoint, error) {
	server, conn, err := publisher.Open(ctx, s.dialer, s.charsets)
	if err != nil {
		return source.Checkpoint{}, err
	}
	defer conn.Close()
	if err := setup.Refusal(server, nil); err != nil {
		return source.Checkpoint{}, err
	}
	return checkpoint.Present(ctx, server, conn, earlier.Position)
}

// Backlog implements source.Measurable. The server retains nothing for a subscription's sake.
func (s *Source) Backlog(ctx context.Context, committed source.Position) (backlog source.Backlog, _ error) {
	conn, err := s.dialer.Connect(ctx)
	if err != nil {
		return backlog, err
	}
	defer conn.Close()
	_, from := checkpoint.SplitPosition(committed)
	sizes, err := publisher.LogSizes(ctx, conn)
	for file, size := range sizes {
		if file == from.File {
			backlog.BehindBytes += max(size-from.Offset, 0)
		} else if file > from.File {
			backlog.BehindBytes += size
		}
	}
	return backlog, err
}

// ParsePosition implements source.Skippable.
func (s *Source) ParsePosition(text string) (source.Position, error) {
	return checkpoint.ParsePosition(text)
}
