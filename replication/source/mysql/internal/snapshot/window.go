package snapshot

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/setup"
	"serac/replication/source/mysql/internal/stream"
)

const (
	// windowBytes bounds the rows that are kept from the log. Beyond it a table needs another snapshot.
	windowBytes = 64 << 20
	// entryBytes is a guess at what a kept row takes beside its values.
	entryBytes = 100
)

var errWindowFull = errors.New("the prepared transactions do not fit into a snapshot's window")

// window has the rows of the table that were changed within a bracket.
type window struct {
	// rows has, by key, the insert of the row's last version and then its adjustments. A deleted row has no change.
	rows map[string][]source.Change
	// ambiguous is set if those do not tell which rows the table has, so that it needs another snapshot.
	ambiguous bool
}

func (w *window) set(key row.Row, changes ...source.Change) {
	w.rows[string(key)] = changes
	// A NULL in a key stands for any date that does not exist, and so may mean several rows.
	w.ambiguous = w.ambiguous || slices.ContainsFunc(key.Cells(nil), row.Cell.IsNull)
}

func (w *window) emitAll(emit func(source.Change) error) error {
	for _, changes := range w.rows {
		for _, change := range changes {
			if err := emit(change); err != nil {
				return err
			}
		}
	}
	return nil
}

// readWindow decodes a table's changes in a bracket of the log.
//
// The bracket may start before the review's position: a commit that waits for a semi-synchronous replica is in the log
// long before it can be seen. That is why the decoder is a replay, and takes changes that the stream would pass over.
func readWindow(ctx context.Context, plan *stream.Plan, table *stream.Table, b bracket) (*window, error) {
	c := &collector{shape: &table.Shape, window: &window{rows: map[string][]source.Change{}}}
	narrowed := *plan
	narrowed.Tables = []*stream.Table{table}
	decoder := narrowed.NewReplay(ctx, c, c.markAmbiguous)
	defer decoder.Close()
	err := dump.Scan(ctx, plan.Start.Server, b.first, b.last, func(from *binlog.Reader, event *binlog.Event) error {
		// The read view has these rows. They are still needed once an XA transaction has put rows into the window, of
		// which they may be later versions.
		isSeen := event.Kind == binlog.Rows && !from.Transaction.XA && from.Transaction.At.Before(b.seen)
		if isSeen && len(c.window.rows) == 0 {
			return nil
		}
		return decoder.Visit(from, event)
	})
	if errors.Is(err, errWindowFull) {
		return c.window, c.markAmbiguous(narrowed.Tables, err)
	}
	return c.window, err
}

// collector is the source.Sink that fills a window.
type collector struct {
	shape  *source.Table
	window *window
	bytes  int
	// lastKey is that of the last row, whose adjustments come after it.
	lastKey string
}

// markAmbiguous is a stream.FaultHandler.
func (c *collector) markAmbiguous(tables []*stream.Table, _ error) error {
	c.window.ambiguous = c.window.ambiguous || len(tables) > 0
	return nil
}

func (c *collector) Begin(context.Context, source.Transaction) error { return nil }

func (c *collector) Reach(source.Position) {}

func (c *collector) NewSpool() source.Spool { return &memorySpool{collector: c} }

func (c *collector) Change(change source.Change) error {
	shape := c.shape
	w := c.window
	if w.ambiguous || change.Operation == source.Truncate || setup.LacksExactKey(*shape) || c.bytes > windowBytes {
		w.ambiguous = true
		return nil
	}
	c.bytes += entryBytes + len(change.OldKey) + len(change.New)
	change.New = slices.Clone(change.New)
	if change.Operation == source.Adjusted {
		w.rows[c.lastKey] = append(w.rows[c.lastKey], change)
		return nil
	}
	if len(change.OldKey) > 0 {
		w.set(change.OldKey)
	}
	if change.Operation != source.Delete {
		var key row.Row
		for column, cell := range change.New.Cells(nil) {
			if slices.Contains(shape.Key, column) {
				key = append(key, cell...)
			}
		}
		c.lastKey = string(key)
		w.set(key, source.Change{Operation: source.Insert, New: change.New})
	}
	return nil
}

// memorySpool holds a prepared XA transaction, within the collector's limit.
type memorySpool struct {
	bytes.Buffer
	collector *collector
}

func (m *memorySpool) Write(content []byte) (int, error) {
	m.collector.bytes += len(content)
	if m.collector.bytes > windowBytes {
		return 0, errWindowFull
	}
	return m.Buffer.Write(content)
}

func (m *memorySpool) Spill() error { return nil }

func (m *memorySpool) Close() error { return nil }
