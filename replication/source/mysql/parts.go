package mysql

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
)

const (
	// A table that needs one snapshot after another waits retryPause longer each time, up to mostMisses, to spare its server.
	retryPause = 100 * time.Millisecond
	mostMisses = 15
	// strideRows are the most that one query passes over on its way to a bound, so that none reaches its timeout.
	strideRows = 250_000
)

// Split implements source.Snapshot.
func (s *snapshot) Split(ctx context.Context, table, readers int) (parts []source.Part, rows int64, err error) {
	t := s.tables[table]
	w := cmp.Or(s.windows[t], &window{})
	if w.unclear {
		return nil, 0, s.miss(t)
	}
	t.misses.Store(0)
	var bounds []string
	if readers = min(readers, len(s.all)); readers > 1 && s.isLarge(t) && t.now.Key != nil {
		err = s.withTable(ctx, t, func(conn *connection) (err error) {
			bounds, err = s.findBounds(ctx, conn, t, readers)
			return err
		})
	}
	for i := 0; i <= len(bounds); i++ {
		condition := "TRUE"
		if i > 0 {
			condition += " AND " + t.leadingName() + " >= " + bounds[i-1]
		}
		if i < len(bounds) {
			condition += " AND " + t.leadingName() + " < " + bounds[i]
		}
		parts = append(parts, func(ctx context.Context, emit func(source.Change) error) error {
			err := s.withTable(ctx, t, func(conn *connection) error { return s.reads(ctx, conn, t, condition, w, emit) })
			if err != nil || i > 0 {
				return explain(err, "")
			}
			t.wasRead.Store(true)
			return w.emitAll(emit)
		})
	}
	return parts, s.sizes[t.last().name].rows, err
}

// miss asks for another snapshot. A copy never gives up, since the next moment is as good as any later one.
func (s *snapshot) miss(t *followed) error {
	misses := t.misses.Add(1)
	s.waiting(t.index, "a moment in which nothing changes the table on the publisher")
	if misses%mostMisses == 0 {
		report := pgerror.New(pgerror.ObjectInUse, "table %q was changing at each of %d snapshots", t.shape.Label(), misses).
			WithDetail("Without a lock, a snapshot needs a moment with no change to a table that has no key, and with no commit of an XA transaction.").
			WithHint("Run %s on the publisher, and end any long transaction that has changed the table.", s.state.grant(readAndLock, quoteName(t.shape.Schema)+".*"))
		if !t.shape.Uncopied || t.wasRead.Load() {
			return report
		}
		slog.Warn(report.Message, "subscription", s.server.config.Subscription, "detail", report.Detail, "hint", report.Hint)
	}
	time.Sleep(time.Duration(min(misses, mostMisses)) * retryPause)
	return source.ErrSnapshotOutdated
}

func (w *window) emitAll(emit func(source.Change) error) error {
	for _, changes := range w.last {
		for _, change := range changes {
			if err := emit(change); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *followed) leadingName() string { return quoteName(t.now.Columns[t.now.Key[0]].Name) }

// withTable lends a connection that keeps a table's definition from changing, and no other table's.
func (s *snapshot) withTable(ctx context.Context, t *followed, work func(*connection) error) (err error) {
	var conn *connection
	select {
	case conn = <-s.idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { s.idle <- conn }()
	// A part that was given up has closed its connection, and the view has gone with that.
	if conn.abandoned {
		return source.ErrSnapshotOutdated
	}
	locking := s.lockTable(ctx, conn, t)
	if err = cmp.Or(s.vouch(ctx, conn, t), locking); err == nil {
		err = work(conn)
	}
	if conn.abandoned = conn.abandoned || conn.exec(ctx, "ROLLBACK TO SAVEPOINT unlocked") != nil; conn.abandoned {
		conn.socket.Close()
	}
	if hasCode(err, mysql.ER_TABLE_DEF_CHANGED) {
		return source.ErrSnapshotOutdated
	}
	return err
}

// lockTable waits for as long as another session keeps readers from the table.
func (s *snapshot) lockTable(ctx context.Context, conn *connection, t *followed) error {
	defer s.waiting(t.index, "")
	for {
		err := conn.exec(ctx, "SELECT 1 FROM "+quoteTable(t.now.Name)+" LIMIT 0")
		if !hasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT) {
			return err
		}
		s.waiting(t.index, "a metadata lock on the publisher")
	}
}

// findBounds returns rising values of the key's first column, as SQL.
func (s *snapshot) findBounds(ctx context.Context, conn *connection, t *followed, parts int) (bounds []string, err error) {
	name, of := t.leadingName(), t.now.Columns[t.now.Key[0]].Type
	from := " FROM " + quoteTable(t.now.Name) + " FORCE INDEX (" + quoteName(t.now.KeyName) + ")"
	if of.IsInteger() {
		ends, err := conn.first(ctx, fmt.Sprintf("SELECT concat(coalesce(min(%s), 0)), concat(coalesce(max(%[1]s), 0))%s", name, from))
		if err != nil {
			return nil, err
		}
		least, _ := new(big.Int).SetString(ends[0], 10)
		step, _ := new(big.Int).SetString(ends[1], 10)
		step.Sub(step, least).Div(step, big.NewInt(int64(parts)))
		for range parts - 1 {
			bounds = append(bounds, least.Add(least, step).String())
		}
		return slices.Compact(bounds), nil
	}
	// Only these compare with a literal in the order in which they sort.
	spelled := map[string]string{"char": "hex(%s)", "varchar": "hex(%s)", "binary": "hex(%s)", "varbinary": "hex(%s)",
		"date": "hex(concat(%s))", "datetime": "hex(concat(%s))", "timestamp": "hex(concat(%s))", "uuid": "hex(concat(%s))"}[of.Name]
	charset := cmp.Or(of.Charset, map[bool]string{true: "binary", false: "utf8mb4"}[strings.HasSuffix(of.Name, "binary")])
	// A key on a prefix gives no order, so the server would sort the whole table.
	prefixes, err := conn.query(ctx, fmt.Sprintf("SHOW INDEX FROM %s WHERE Key_name = %s AND Seq_in_index = 1 AND Sub_part IS NOT NULL", quoteTable(t.now.Name), quoteText(t.now.KeyName)))
	if err != nil || len(prefixes) > 0 || spelled == "" || !plainWord.MatchString(charset) {
		return nil, err
	}
	rows := s.sizes[t.last().name].rows / int64(parts)
	for condition, strides, stride := "TRUE", rows/strideRows+1, int64(1); len(bounds) < parts-1; stride++ {
		found, err := conn.query(ctx, fmt.Sprintf("SELECT "+spelled+"%s WHERE %s ORDER BY %[1]s LIMIT 1 OFFSET %[4]d", name, from, condition, rows/strides))
		if len(found) == 0 {
			return bounds, err
		}
		s.waiting(t.index, "") // a sign of life
		value := fmt.Sprintf("_%s x'%s'", charset, found[0][0])
		if condition = name + " > " + value; stride%strides == 0 {
			bounds = append(bounds, value)
		}
	}
	return bounds, nil
}

// reads leaves out the rows that a window has. It asks for them in binary, since the text of a FLOAT is rounded.
func (s *snapshot) reads(ctx context.Context, conn *connection, t *followed, condition string, w *window, emit func(source.Change) error) error {
	var fields []field
	var expressions []string
	for number, id := range t.shape.ColumnIDs {
		if c := t.now.column(id); c != nil {
			charset, err := s.server.charset(ctx, c.Type.Charset)
			if err != nil {
				return err
			}
			fields, expressions = append(fields, field{c.Type.Selected(charset), number}), append(expressions, c.Type.Expression(quoteName(c.Name)))
		}
	}
	// A result marks its NULLs from the third bit on.
	const firstBit = 2
	builder := rowBuilder{table: t, adjust: s.server.config.Adjust}
	var key row.Row
	return conn.eachRow(ctx, "SELECT "+strings.Join(expressions, ", ")+" FROM "+quoteTable(t.now.Name)+" WHERE "+condition, func(packet []byte) error {
		if rest, err := builder.read(fields, firstBit, packet[1:]); err != nil || len(rest) > 0 {
			return cmp.Or(err, errProtocol)
		}
		if len(w.last) > 0 {
			key = builder.appendKey(key[:0])
			// A window that is clear has no row with an adjusted key, so it would mean another.
			if _, logged := w.last[string(key)]; logged && !builder.hasAdjustedKey() {
				builder.adjusted = builder.adjusted[:0]
				return nil
			}
		}
		stored := builder.row()
		if err := emit(source.Change{Operation: source.Insert, New: stored}); err != nil {
			return err
		}
		return builder.report(stored, emit)
	})
}

// eachRow visits the packets of a prepared statement's rows. The library would print each date, and allocate for it.
func (c *connection) eachRow(ctx context.Context, sql string, visit func([]byte) error) error {
	return c.during(ctx, func() error {
		prepared, err := c.prepare(sql)
		if err != nil {
			return err
		}
		c.abandoned = true
		err = c.send(append(binary.LittleEndian.AppendUint32([]byte{4: mysql.COM_STMT_EXECUTE}, prepared.ID), 0, 1, 0, 0, 0))
		// The columns come first, after their count. Each list has a packet that ends it.
		for ends, counted := 0, false; ends < 2 && err == nil; counted = true {
			var packet []byte
			switch packet, err = c.receive(); {
			case err != nil || !counted:
			case packet[0] == mysql.EOF_HEADER:
				ends++
			case ends > 0:
				err = visit(packet)
			}
		}
		if err != nil && !hasCode(err, mysql.ER_TABLE_DEF_CHANGED) {
			return err
		}
		c.abandoned = false
		return cmp.Or(err, serverError(prepared.Close()))
	})
}
