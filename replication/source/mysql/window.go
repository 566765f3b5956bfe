package mysql

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
)

const (
	// windowBytes bounds the rows that are kept from the log. Beyond it a table needs another snapshot.
	windowBytes = 64 << 20
	entryBytes  = 100
	// The wait for commits that are on their way starts with firstPause.
	firstPause, longestPause = time.Millisecond, time.Second
)

// window has what the log says of a table, between the first place where a snapshot's views may be and the last.
type window struct {
	// last has the changes that make the last version of each key that was touched. That of a deleted one has none.
	last map[string][]source.Change
	// unclear is set if that does not tell which rows the table has.
	unclear bool
}

func (s *snapshot) beginFreely(ctx context.Context, control *connection) (err error) {
	// All views have the ordinary transactions before seen.
	var first, seen binlog.Place
	if s.state.mariaDB {
		first, seen, s.place, err = s.bracketOnMariaDB(ctx, control)
	} else {
		first, s.place, err = s.bracketOnMySQL(ctx, control)
	}
	if err != nil {
		return err
	}
	// A commit that waits for a replica is in the log long before a view has it, and so may be older than the review.
	var timeless []*followed
	for _, t := range s.tables {
		timeless = append(timeless, &followed{reviewed: t.reviewed, shape: t.shape, index: t.index, to: t.to})
	}
	collector := &collector{tables: s.tables, windows: map[*followed]*window{}}
	d := s.newDecoder(ctx, timeless, collector, func(tables []*followed, _ error) error {
		for _, t := range tables {
			collector.window(s.tables[t.index]).unclear = true
		}
		return nil
	})
	defer d.close()
	s.windows = collector.windows
	err = s.server.scan(ctx, s.state, first, s.place, func(from *dump, event *binlog.Event) error {
		if event.Kind == binlog.Rows && !from.Transaction.XA && from.Transaction.At.Before(seen) {
			// Once an XA transaction has put a row into a window, that needs its later versions too.
			if l := d.mapped[event.TableID()]; l == nil || s.windows[s.tables[l.table.index]] == nil {
				return nil
			}
		}
		return d.visit(from, event)
	})
	if errors.Is(err, errEnough) {
		return d.trouble(s.tables, err)
	}
	return err
}

// bracketOnMySQL begins the views, and returns places before and after them.
func (s *snapshot) bracketOnMySQL(ctx context.Context, control *connection) (first, last binlog.Place, err error) {
	if first, err = s.settledPlace(ctx, control); err == nil {
		err = s.begin(ctx)
	}
	if err == nil {
		last, err = control.head(ctx)
	}
	return first, last, err
}

// bracketOnMariaDB asks the views where they are. That may be before a place that has been streamed, which a snapshot must not be.
func (s *snapshot) bracketOnMariaDB(ctx context.Context, control *connection) (first, seen, last binlog.Place, err error) {
	head, err := control.head(ctx)
	if err == nil {
		err = control.awaitXA(ctx)
	}
	if err == nil {
		err = s.begin(ctx)
	}
	if err == nil {
		seen, err = s.all[0].viewPlace(ctx)
	}
	if err == nil {
		last, err = s.all[len(s.all)-1].viewPlace(ctx)
	}
	if first = seen; head.Before(first) {
		first = head
	} else if last.Before(head) {
		last = head
	}
	return first, seen, last, err
}

// awaitXA is for MariaDB, whose views have passed the commit of an XA transaction just before they can see it. One that stays
// prepared for longestPause is not in that step.
func (c *connection) awaitXA(ctx context.Context) error {
	prepared, err := c.query(ctx, "XA RECOVER")
	for pause := firstPause; len(prepared) > 0 && pause < longestPause && err == nil; pause *= 2 {
		var still [][]string
		time.Sleep(pause)
		still, err = c.query(ctx, "XA RECOVER")
		prepared = slices.DeleteFunc(prepared, func(id []string) bool {
			return !slices.ContainsFunc(still, func(other []string) bool { return slices.Equal(id, other) })
		})
	}
	return err
}

func (c *connection) viewPlace(ctx context.Context) (place binlog.Place, err error) {
	status, err := c.settings(ctx, "SHOW SESSION STATUS", "Binlog_snapshot_file", "Binlog_snapshot_position")
	if place.Offset = number(status["binlog_snapshot_position"]); err == nil {
		_, place.File, err = binlog.SplitName(status["binlog_snapshot_file"])
	}
	return place, err
}

// settledPlace returns one before which every commit can be seen. MySQL counts the transactions that it has logged and
// not committed, and commits in the order of its log. So none of them is before a place that as many have come after.
func (s *snapshot) settledPlace(ctx context.Context, control *connection) (binlog.Place, error) {
	place, err := control.head(ctx)
	ordered := s.state.variables["binlog_order_commits"] == "ON"
	for later, counted, pause := 0, place, firstPause; err == nil; pause = min(2*pause, longestPause) {
		var head binlog.Place
		var pending int
		if head, err = control.head(ctx); err == nil {
			pending, err = control.pendingCommits(ctx)
		}
		if err == nil && pending > later && ordered {
			err = s.server.scan(ctx, s.state, counted, head, func(_ *dump, event *binlog.Event) error {
				if event.Begins {
					later++
				}
				return nil
			})
		}
		if counted = head; pending <= later {
			break
		}
		time.Sleep(pause)
	}
	return place, err
}

func (c *connection) pendingCommits(ctx context.Context) (int, error) {
	const variable = "ongoing_anonymous_transaction_count"
	owned, err := c.first(ctx, "SELECT @@global.gtid_owned")
	if err != nil {
		return 0, err
	}
	status, err := c.settings(ctx, "SHOW GLOBAL STATUS", variable)
	if err == nil && status[variable] == "" {
		err = errProtocol
	}
	return strings.Count(owned[0], "#") + int(number(status[variable])), err
}

// collector is the sink that fills the windows.
type collector struct {
	tables  []*followed
	windows map[*followed]*window
	bytes   int
	// key is that of the last row, whose adjustments come after it.
	key string
}

func (c *collector) window(t *followed) *window {
	if c.windows[t] == nil {
		c.windows[t] = &window{last: map[string][]source.Change{}}
	}
	return c.windows[t]
}

func (c *collector) Begin(context.Context, source.Transaction) error { return nil }

func (c *collector) Reach(source.Position) {}

func (c *collector) NewSpool() source.Spool { return &memorySpool{collector: c} }

func (c *collector) Change(change source.Change) error {
	shape := &c.tables[change.Table].shape
	w := c.window(c.tables[change.Table])
	if w.unclear = w.unclear || change.Operation == source.Truncate || needsStillness(*shape) || c.bytes > windowBytes; w.unclear {
		return nil
	}
	c.bytes, change.New = c.bytes+entryBytes+len(change.OldKey)+len(change.New), slices.Clone(change.New)
	if change.Operation == source.Adjusted {
		w.last[c.key] = append(w.last[c.key], change)
		return nil
	}
	if len(change.OldKey) > 0 {
		w.set(change.OldKey)
	}
	if change.Operation != source.Delete {
		var key row.Row
		for number, cell := range change.New.Cells(nil) {
			if slices.Contains(shape.Key, number) {
				key = append(key, cell...)
			}
		}
		c.key = string(key)
		w.set(key, source.Change{Operation: source.Insert, New: change.New})
	}
	return nil
}

func (w *window) set(key row.Row, changes ...source.Change) {
	// A NULL in a key stands for any date that does not exist.
	w.last[string(key)], w.unclear = changes, w.unclear || slices.ContainsFunc(key.Cells(nil), row.Cell.IsNull)
}

type memorySpool struct {
	bytes.Buffer
	collector *collector
}

func (m *memorySpool) Write(content []byte) (int, error) {
	if m.collector.bytes += len(content); m.collector.bytes > windowBytes {
		return 0, errEnough
	}
	return m.Buffer.Write(content)
}

func (m *memorySpool) Spill() error { return nil }

func (m *memorySpool) Close() error { return nil }
