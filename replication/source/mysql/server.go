// Package mysql is the source for MySQL and MariaDB, where a publication is a database. Nothing outside it knows of
// binary logs or GTIDs.
//
// The server keeps nothing for a subscription, so all that is needed to resume is in the checkpoint. Its log has every
// statement that defines a table, which is how columns are followed: the stream ends at one that matters, and the next
// review reads ahead to the present and holds what it finds against the catalog.
package mysql

import (
	"context"
	"regexp"
	"strings"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/convert"
)

// Server is one of MySQL or MariaDB.
type Server struct {
	config   source.Config
	address  address
	charsets charsets
}

var (
	_ source.Measurable = (*Server)(nil)
	_ source.Skippable  = (*Server)(nil)
)

// New checks the connection string. It does not connect.
func New(config source.Config) (*Server, error) {
	address, err := parseAddress(config)
	return &Server{config: config, address: address, charsets: charsets{byName: map[string]*convert.Charset{}, ofCollation: map[uint16]string{}}}, err
}

// once does some work on a connection of its own.
func (s *Server) once(ctx context.Context, work func(*connection) error) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.close()
	return work(conn)
}

// Attach implements source.Source. Without a slot, there is no backlog to start from.
func (s *Server) Attach(ctx context.Context, earlier source.Checkpoint, _ bool) (checkpoint source.Checkpoint, err error) {
	err = s.once(ctx, func(conn *connection) error {
		state, err := readState(ctx, conn)
		if err == nil {
			err = state.refusal()
		}
		if err == nil {
			checkpoint, err = s.present(ctx, conn, state, earlier)
		}
		return err
	})
	return checkpoint, err
}

// Backlog implements source.Measurable. Nothing is retained for a subscription's sake.
func (s *Server) Backlog(ctx context.Context, committed source.Position) (backlog source.Backlog, err error) {
	_, from := placeOf(committed)
	err = s.once(ctx, func(conn *connection) error {
		sizes, err := conn.logSizes(ctx)
		for file, size := range sizes {
			if file == from.File {
				backlog.BehindBytes += max(size-from.Offset, 0)
			} else if file > from.File {
				backlog.BehindBytes += size
			}
		}
		return err
	})
	return backlog, err
}

// patterns matches database.table against any of some patterns, in which * stands for any text.
func patterns(list []string, ignoreCase bool) *regexp.Regexp {
	flags := "(?s)"
	if ignoreCase {
		flags = "(?is)"
	}
	var choices []string
	for _, pattern := range list {
		choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*"))
	}
	return regexp.MustCompile(flags + "^(?:" + strings.Join(choices, "|") + ")$")
}
