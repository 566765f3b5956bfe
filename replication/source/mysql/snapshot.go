package mysql

// A snapshot is one or more transactions, and a position. MySQL does not say where in its log a transaction's view is,
// and shows a commit only some time after it has logged it. There are two ways to a position that can be proved:
//
// Under a lock on the tables, nothing is on its way, and all views are at the end of the log.
//
// Without one, the views lie between a place before which every commit can be seen, and the end of the log after them.
// The log between the two, which is short, has the last version of every row that they may disagree on. So the copy takes
// those rows from there, and all others from a view, and is exactly the table at the later place. See window.go.

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/statement"
)

const (
	// A table of splitBytes is worth several connections, of which there are mostReaders.
	splitBytes  = 16 << 20
	mostReaders = 4
	// lockPatience is how long writers may have to wait behind a lock that is not granted.
	lockPatience = 1500 * time.Millisecond
	// After that they are left alone for lockRespite.
	lockRespite = 30 * time.Second
	// parallelConnections leaves room for a command beside all the readers.
	parallelConnections = leastConnections + mostReaders + 1
)

type snapshot struct {
	*link
	place   binlog.Place
	waiting source.Waiting
	// idle has the connections that no part is using.
	idle    chan *connection
	all     []*connection
	sizes   map[statement.Name]tableSize
	windows map[*followed]*window

	mu sync.Mutex
	// altered has the tables that a statement has changed between the snapshot and scanned.
	altered map[*followed]bool
	scanned binlog.Place
}

type tableSize struct{ bytes, rows int64 }

// Snapshot implements source.Link. It works after the link has been closed too.
func (l *link) Snapshot(ctx context.Context, waiting source.Waiting) (_ source.Snapshot, err error) {
	s := &snapshot{link: l, waiting: waiting, idle: make(chan *connection, mostReaders), sizes: map[statement.Name]tableSize{}, altered: map[*followed]bool{}}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	control, err := l.server.connectAgain(ctx, l.state)
	if err != nil {
		return nil, err
	}
	defer control.close()
	err = l.selection.each(ctx, control, "DATA_LENGTH, TABLE_ROWS", "TABLES", "", func(name statement.Name, values []string) {
		s.sizes[l.state.key(name)] = tableSize{number(values[0]), number(values[1])}
	})
	if err != nil {
		return nil, err
	}
	mayLock, mayReload, err := control.lockPrivileges(ctx)
	if err != nil {
		return nil, err
	}
	mayLock = mayLock && time.Now().UnixMilli() >= l.nextLock.Load()
	// Each further view makes the stretch of log longer in which a table may have to be still.
	retrying := slices.ContainsFunc(l.tables, func(t *followed) bool { return t.misses.Load() > 0 })
	parallel := (mayLock || mayReload && !retrying) && l.state.allowsConnections(parallelConnections) &&
		slices.ContainsFunc(l.tables, func(t *followed) bool { return t.shape.Uncopied && s.isLarge(t) })
	if err := s.addReaders(ctx, parallel); err != nil {
		return nil, err
	}
	// MariaDB knows where a view is.
	keyless := !l.state.mariaDB && slices.ContainsFunc(l.tables, func(t *followed) bool { return needsStillness(t.shape) })
	var lock *connection
	if mayLock && (parallel || keyless || retrying) {
		if lock, err = s.lock(ctx); err != nil {
			return nil, err
		}
	}
	if lock != nil {
		err = s.beginLocked(ctx, lock)
	} else {
		err = s.beginFreely(ctx, control)
	}
	s.scanned = s.place
	return s, err
}

// Instance implements source.Link. A restart keeps all that the server's log has shown.
func (l *link) Instance() string { return l.state.id }

// needsStillness reports whether a table lacks a key that tells its rows apart, so that a window is of no use to it.
func needsStillness(t source.Table) bool { return t.Whole || t.Loose }

func (s *snapshot) isLarge(t *followed) bool { return s.sizes[t.last().name].bytes >= splitBytes }

var grantedPrivileges = regexp.MustCompile(`^GRANT ([A-Z_, ]+) ON (\*\.\*)?`)

// lockPrivileges may promise too much, since a grant may be on another database.
func (c *connection) lockPrivileges(ctx context.Context) (mayLock, mayReload bool, err error) {
	grants, err := c.query(ctx, "SHOW GRANTS")
	for _, grant := range grants {
		if found := grantedPrivileges.FindStringSubmatch(grant[0]); found != nil {
			mayLock = mayLock || strings.Contains(found[1], "LOCK TABLES") || found[1] == "ALL PRIVILEGES"
			mayReload = mayReload || strings.Contains(found[1], "RELOAD")
		}
	}
	return mayLock, mayReload, err
}

func (s *snapshot) addReaders(ctx context.Context, parallel bool) error {
	for len(s.all) == 0 || parallel && len(s.all) < mostReaders {
		conn, err := s.server.connectAgain(ctx, s.state)
		if err != nil {
			return err
		}
		s.all = append(s.all, conn)
		s.idle <- conn
		if err := conn.exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"); err != nil {
			return err
		}
	}
	return nil
}

// lock returns the connection that holds one, or nil. It does not flush: a flush that gives up behind a long query still
// keeps all others from that table until the query ends.
func (s *snapshot) lock(ctx context.Context) (*connection, error) {
	var locks []string
	for _, t := range s.tables {
		if !t.isEnding() {
			locks = append(locks, quoteTable(t.now.Name)+" READ")
		}
	}
	conn, err := s.server.connectAgain(ctx, s.state)
	if err != nil {
		return nil, err
	}
	// The server's limit holds for each table by itself. It also lets go of a client that has left, or that falls silent.
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	err = conn.exec(ctx, "SET lock_wait_timeout = 1, wait_timeout = 5", "LOCK TABLES "+strings.Join(locks, ", "))
	// MariaDB grants it past a prepared transaction whose session has ended, and lets that commit.
	if err == nil && conn.mariaDB {
		var prepared [][]string
		if prepared, err = conn.query(ctx, "XA RECOVER"); len(prepared) > 0 {
			err = errors.New("an XA transaction is prepared")
		}
	}
	if err != nil {
		slog.Info("a snapshot goes without a lock", "subscription", s.server.config.Subscription, "cause", err)
		s.nextLock.Store(time.Now().Add(lockRespite).UnixMilli())
		conn.close()
		return nil, nil
	}
	return conn, nil
}

func (s *snapshot) begin(ctx context.Context) (err error) {
	for i := 0; i < len(s.all) && err == nil; i++ {
		err = s.all[i].exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT", "SAVEPOINT unlocked")
	}
	return err
}

func (s *snapshot) beginLocked(ctx context.Context, lock *connection) (err error) {
	defer lock.close()
	if err = s.begin(ctx); err == nil {
		s.place, err = lock.head(ctx)
	}
	return err
}

func (s *snapshot) Position() source.Position { return s.position(s.place) }

func (s *snapshot) Close() {
	for _, conn := range s.all {
		conn.close()
	}
}

// vouch makes sure that a table, which the caller has locked, is still the one of the snapshot. A view hides later rows, but not a later definition.
func (s *snapshot) vouch(ctx context.Context, conn *connection, t *followed) error {
	head, err := conn.head(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.server.scan(ctx, s.state, s.scanned, head, func(_ *dump, event *binlog.Event) error {
		for _, edit := range event.Edits {
			for _, other := range s.tables {
				if s.state.concerns(edit, other.last().name) && (edit.Action == statement.Truncate || s.state.disturbs(edit, other.now)) {
					s.altered[other] = true
				}
			}
		}
		return nil
	})
	if err == nil && s.scanned.Before(head) {
		s.scanned = head
	}
	if err == nil && s.altered[t] {
		return source.ErrSnapshotOutdated
	}
	return err
}
