package snapshot

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/setup"
)

// To spare the server, a table waits retryPause longer before each further snapshot, up to maxMisses times that.
const (
	retryPause = 100 * time.Millisecond
	maxMisses  = 15
)

// Split divides a table into ranges of its key's first column. The first part also has the rows of the window.
func (s *snapshot) Split(ctx context.Context, index, readers int) (parts []source.Part, rows int64, err error) {
	t := s.tables[index]
	w := cmp.Or(s.windows[index], &window{})
	if w.ambiguous {
		return nil, 0, s.askForAnother(t)
	}
	t.misses.Store(0)
	rows = s.size(t).Rows
	readers = min(readers, len(s.readers.all))
	var bounds []string
	if readers > 1 && s.isLarge(t) && t.Now.Key != nil {
		err = s.withTable(ctx, t, func(conn *client.Conn) (err error) {
			bounds, err = findBounds(ctx, conn, &t.Now.Definition, rows, readers, func() { s.waiting(index, "") })
			return err
		})
	}
	for i, condition := range rangeConditions(&t.Now.Definition, bounds) {
		parts = append(parts, func(ctx context.Context, emit func(source.Change) error) error {
			err := s.withTable(ctx, t, func(conn *client.Conn) error {
				return s.readRange(ctx, conn, t, condition, w, emit)
			})
			if err != nil || i > 0 {
				return convert.Explain(err, "")
			}
			t.wasRead.Store(true)
			return w.emitAll(emit)
		})
	}
	return parts, rows, err
}

// askForAnother pauses and returns source.ErrSnapshotOutdated, to get a new snapshot for a table whose window is
// ambiguous. After maxMisses in a row, a comparison fails instead. A first copy only warns, since the next moment is as
// good as any later one.
func (s *snapshot) askForAnother(t *table) error {
	misses := t.misses.Add(1)
	s.waiting(t.Index, "a moment in which nothing changes the table on the publisher")
	if misses%maxMisses == 0 {
		grant := setup.GrantLock(s.plan.Start.Server, t.Shape.Schema)
		report := pgerror.New(pgerror.ObjectInUse, "table %q was changing at each of %d snapshots",
			t.Shape.Label(), misses).
			WithDetail("Without a lock, a snapshot needs a moment with no change to a table that has no key, "+
				"and with no commit of an XA transaction.").
			WithHint("Run %s on the publisher, and end any long transaction that has changed the table.", grant)
		if !t.Shape.Uncopied || t.wasRead.Load() {
			return report
		}
		slog.Warn(report.Message, "subscription", s.plan.Config.Subscription, "detail", report.Detail,
			"hint", report.Hint)
	}
	time.Sleep(time.Duration(min(misses, maxMisses)) * retryPause)
	return source.ErrSnapshotOutdated
}

// withTable runs work on a reader that holds the table's metadata lock, if the table is still that of the snapshot.
func (s *snapshot) withTable(ctx context.Context, t *table, work func(*client.Conn) error) error {
	err := s.readers.lend(ctx, func(conn *client.Conn) error {
		// If the lock has failed since the table is gone, the log says so, and that is the better error.
		lockErr := s.lockDefinition(ctx, conn, t)
		if err := cmp.Or(s.ddl.checkUnaltered(ctx, conn, t.Index), lockErr); err != nil {
			return err
		}
		return work(conn)
	})
	if client.HasCode(err, mysql.ER_TABLE_DEF_CHANGED) {
		return source.ErrSnapshotOutdated
	}
	return err
}

// lockDefinition takes the table's metadata lock. It waits for as long as another session keeps readers from the table.
func (s *snapshot) lockDefinition(ctx context.Context, conn *client.Conn, t *table) error {
	defer s.waiting(t.Index, "")
	for {
		err := conn.Exec(ctx, "SELECT 1 FROM "+catalog.QuoteTable(t.Now.Name)+" LIMIT 0")
		if !client.HasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT) {
			return err
		}
		s.waiting(t.Index, "a metadata lock on the publisher")
	}
}

// readRange emits the rows that meet a condition, but for those that the window has. It asks for them in binary, since
// the text of a FLOAT is rounded.
func (s *snapshot) readRange(
	ctx context.Context, conn *client.Conn, t *table, condition string, w *window, emit func(source.Change) error,
) error {
	var columns []convert.ColumnReader
	var expressions []string
	for i, id := range t.Shape.ColumnIDs {
		c := t.Now.Column(id)
		if c == nil {
			continue // it is retired
		}
		charset, err := s.plan.Start.Server.Charsets.Get(ctx, c.Type.Charset)
		if err != nil {
			return err
		}
		columns = append(columns, convert.ColumnReader{Read: c.Type.Selected(charset), Column: i})
		expressions = append(expressions, c.Type.Expression(client.QuoteName(c.Name)))
	}
	sql := "SELECT " + strings.Join(expressions, ", ") + " FROM " + catalog.QuoteTable(t.Now.Name) +
		" WHERE " + condition

	// A row of a result has a header of one byte, and marks its NULLs from the third bit on.
	const firstBit = 2
	builder := convert.RowBuilder{Table: &t.Shape, Adjust: s.plan.Config.Adjust, Index: t.Index}
	var key row.Row
	return conn.EachRow(ctx, sql, func(packet []byte) error {
		rest, err := builder.Read(columns, firstBit, packet[1:])
		if err != nil || len(rest) > 0 {
			return cmp.Or(err, client.ErrProtocol)
		}
		if len(w.rows) > 0 {
			key = builder.AppendKey(key[:0])
			// An adjusted key would have made the window ambiguous.
			// So if this key is adjusted, the window's row is another.
			if _, logged := w.rows[string(key)]; logged && !builder.HasAdjustedKey() {
				builder.ForgetAdjustments()
				return nil
			}
		}
		stored := builder.Row()
		if err := emit(source.Change{Operation: source.Insert, New: stored}); err != nil {
			return err
		}
		return builder.EmitAdjustments(stored, emit)
	})
}
