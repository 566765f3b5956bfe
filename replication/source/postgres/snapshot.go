package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"serac/internal/pgerror"
	"serac/replication/source"
)

const (
	// A table is split into parts of at least minPartBytes, and at most about maxPartBytes.
	minPartBytes = 32 << 20
	maxPartBytes = 1 << 30
	// A wait for a lock is reported after firstLockWait, and then at every laterLockWait.
	firstLockWait = "1s"
	laterLockWait = "10s"
	beginReading  = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "
)

// snapshot reads tables as they were at the starting point of a temporary slot.
//
// An idle transaction keeps the snapshot alive and holds no lock. Each part has a transaction of its own,
// so none of ours ever waits for a lock while another of ours holds one for longer than its read: a DDL
// queued between the two would be a deadlock that Postgres cannot see. The price is that a table may be
// rewritten between parts, after which it reads as empty; every part checks for that under its lock.
type snapshot struct {
	link     *link
	position source.Position
	anchor   *connection
	name     string
	waiting  source.Waiting

	mu   sync.Mutex
	idle []*connection
}

func (l *link) Snapshot(ctx context.Context, waiting source.Waiting) (source.Snapshot, error) {
	exporter, err := l.connect(ctx, walsender)
	if err != nil {
		return nil, err
	}
	defer exporter.close(ctx)
	s := &snapshot{link: l, waiting: waiting}
	if s.anchor, err = l.connect(ctx, ordinary); err != nil {
		return nil, err
	}
	slot, err := s.createSlot(ctx, exporter)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.position = slot.position
	// Exporting it again lets the slot go, which would otherwise hold back WAL for the whole copy.
	if err := s.anchor.query(ctx, &s.name, beginReading+quoteText(slot.snapshot)+"; SELECT to_json(pg_export_snapshot())"); err != nil {
		s.Close()
		return nil, err
	}
	slot.drop(ctx, exporter)
	return s, nil
}

// Instance implements source.Link. A restart may be a restore, or the promotion of a standby that was behind.
func (l *link) Instance() string { return l.history.String() + " " + l.server.Started }

func (s *snapshot) Position() source.Position { return s.position }

func (s *snapshot) Close() {
	for _, conn := range append(s.idle, s.anchor) {
		conn.close(context.Background())
	}
}

func selectFrom(table *fingerprint) string {
	var names []string
	for _, c := range table.Columns {
		names = append(names, c.Name)
	}
	columns := joinQuoted(names, func(name string) string { return quoteName(name) })
	if table.Partitioned {
		return "SELECT " + columns + " FROM " + quoteName(table.Schema, table.Name)
	}
	return "SELECT " + columns + " FROM ONLY " + quoteName(table.Schema, table.Name)
}

// read runs work in the snapshot, with the table locked.
func (s *snapshot) read(ctx context.Context, index int, work func(*connection) error) (err error) {
	conn, err := s.takeConnection(ctx)
	if err != nil {
		return err
	}
	if err = s.lock(ctx, conn, index); err == nil {
		err = work(conn)
	}
	if err == nil {
		_, err = conn.exec(ctx, "COMMIT")
	}
	if err != nil {
		conn.close(ctx)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, conn)
	return nil
}

func (s *snapshot) takeConnection(ctx context.Context) (*connection, error) {
	s.mu.Lock()
	if last := len(s.idle) - 1; last >= 0 {
		defer s.mu.Unlock()
		conn := s.idle[last]
		s.idle = s.idle[:last]
		return conn, nil
	}
	s.mu.Unlock()
	return s.link.connect(ctx, ordinary)
}

// lock takes its lock with a SELECT, since LOCK TABLE needs more than column grants.
func (s *snapshot) lock(ctx context.Context, conn *connection, index int) error {
	table := s.link.tables[index].now
	// pg_class shows the table as of the snapshot, and the functions show it as it is now.
	locking := fmt.Sprintf(`%s LIMIT 0;
		SELECT to_json(relfilenode = coalesce(pg_relation_filenode(oid), 0) AND oid = %s::regclass) FROM pg_class WHERE oid = %d`,
		selectFrom(table), quoteText(quoteName(table.Schema, table.Name)), table.OID)
	defer s.waiting(index, "")
	for timeout := firstLockWait; ; timeout = laterLockWait {
		var intact bool
		err := conn.query(ctx, &intact, fmt.Sprintf("%s%s; SET LOCAL lock_timeout = '%s'; %s", beginReading, quoteText(s.name), timeout, locking))
		if err == nil && !intact {
			return source.ErrSnapshotOutdated
		}
		if !hasCode(err, pgerror.LockNotAvailable) {
			return err
		}
		if _, err := conn.exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
		what, err := describeLockWait(ctx, conn, table)
		if err != nil {
			return err
		}
		slog.Info("the copy is waiting for "+what, "subscription", s.link.publisher.config.Subscription, "table", table.label())
		s.waiting(index, what)
	}
}

// sizeQuery takes the table, its leaves, and its entries in the publications if all have a row filter.
const sizeQuery = `SELECT json_build_object('bytes', sum(pg_relation_size(oid)), 'pages', max(pg_relation_size(oid)) / current_setting('block_size')::int,
	'rows', sum(greatest(reltuples::int8, pg_stat_get_live_tuples(oid))), 'ranged', has_table_privilege(%d::oid, 'SELECT'), 'filter', %s)
	FROM pg_class WHERE oid = ANY (%s)`

// filterOf returns SQL for the text of the table's row filters, which is NULL if they are gone.
func filterOf(table *fingerprint) string {
	if table.Places.unfiltered() {
		return "'true'"
	}
	var entries []uint32
	for _, p := range table.Places {
		entries = append(entries, p.Entry)
	}
	return fmt.Sprintf(`(SELECT string_agg('(' || pg_get_expr(prqual, prrelid) || ')', ' OR ') FROM pg_publication_rel WHERE oid = ANY (%s))`, oidArray(entries))
}

func (s *snapshot) Split(ctx context.Context, index, readers int) ([]source.Part, int64, error) {
	table := s.link.tables[index]
	var size struct {
		Bytes, Pages, Rows int64
		// Ranged is false under column grants, which hide ctid.
		Ranged bool
		Filter string
	}
	stored := []uint32{table.now.OID}
	if table.now.Partitioned {
		stored = slices.DeleteFunc(slices.Collect(maps.Keys(table.now.Partitions)), func(oid uint32) bool { return !table.now.Partitions[oid].Leaf })
	}
	err := s.read(ctx, index, func(conn *connection) error {
		return conn.query(ctx, &size, fmt.Sprintf(sizeQuery, table.now.OID, filterOf(table.now), oidArray(stored)))
	})
	if err == nil && size.Filter == "" {
		err = source.ErrChanged
	}
	if err != nil {
		return nil, 0, err
	}
	count, filter := max(min(size.Bytes/minPartBytes, int64(readers)), size.Bytes/maxPartBytes), " WHERE ("+size.Filter+")"
	if count <= 1 || !size.Ranged {
		return []source.Part{s.part(index, filter)}, size.Rows, nil
	}
	var parts []source.Part
	for i := range count {
		where := fmt.Sprintf("%s AND ctid >= '(%d,0)'", filter, size.Pages*i/count)
		if i < count-1 {
			where += fmt.Sprintf(" AND ctid < '(%d,0)'", size.Pages*(i+1)/count)
		}
		parts = append(parts, s.part(index, where))
	}
	return parts, size.Rows, nil
}

func (s *snapshot) part(index int, where string) source.Part {
	return func(ctx context.Context, emit func(source.Change) error) error {
		followed := s.link.tables[index]
		table := followed.now
		decoder := &copyDecoder{rowConverter: s.link.newRowConverter(followed, new(uint32)), binary: s.link.publisher.config.Binary && !followed.needsText(), emit: emit}
		command := "COPY (" + selectFrom(table) + where + ") TO STDOUT"
		if decoder.binary {
			command += " (FORMAT binary)"
		}
		return s.read(ctx, index, func(conn *connection) error {
			if _, err := conn.CopyTo(ctx, decoder, command); err != nil && decoder.err == nil {
				return publisherError(err)
			}
			return decoder.err
		})
	}
}
