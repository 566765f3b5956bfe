package fake

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"serac/internal/row"
	"serac/replication/destination"
)

// load implements destination.Load.
type load struct {
	base *version
	// draft has all rows of the table. It is nil if the load only adds rows.
	draft *batch

	mu   sync.Mutex
	rows []row.Row
	// saved are its keys in Memory.saved.
	saved    []string
	released bool
}

// savedRows are those of a writer that was saved.
type savedRows struct {
	base *version
	rows []row.Row
}

// SavedWriters counts those whose rows have not been abandoned or lost.
func (m *Memory) SavedWriters() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.saved)
}

// LoseSaved has all that was saved so far fail to be restored.
func (m *Memory) LoseSaved() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.saved)
}

func (v *version) NewLoad() destination.Load {
	v.owner.OpenLoads.Add(1)
	return &load{base: v}
}

func (l *load) NewWriter() destination.RowWriter { return &loadWriter{load: l} }

func (l *load) add(rows []row.Row, saved ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rows = append(l.rows, rows...)
	l.saved = append(l.saved, saved...)
}

func (l *load) Restore(_ context.Context, key []byte) error {
	m := l.base.owner
	m.mu.Lock()
	saved, found := m.saved[string(key)]
	m.mu.Unlock()
	if !found || saved.base.name != l.base.name || !suits(saved.base.columns, l.base.columns) {
		return fmt.Errorf("table %q: %w", l.base.name, destination.ErrLoadLost)
	}
	l.add(projectAll(saved.rows, saved.base.columns, l.base.columns), string(key))
	return nil
}

func suits(written, now []row.Column) bool {
	for _, was := range written {
		at := slices.IndexFunc(now, func(c row.Column) bool { return c.FieldID == was.FieldID })
		if at >= 0 && was.Type != now[at].Type && !was.Type.PromotesTo(now[at].Type) {
			return false
		}
	}
	return true
}

func (*load) Finish(context.Context) error { return nil }

func (l *load) Segments(int) []destination.Segment {
	scan := func(_ context.Context, visit func(row.Row) error) error {
		return scanRows(l.rows, l.base.columns, l.base.columns, visit)
	}
	return []destination.Segment{{Rows: int64(len(l.rows)), Scan: scan}}
}

func (l *load) Release(context.Context, bool) {
	l.released = true
	l.base.owner.OpenLoads.Add(-1)
}

func (l *load) Abandon(ctx context.Context) {
	l.Release(ctx, false)
	m := l.base.owner
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range l.saved {
		delete(m.saved, key)
	}
}

// loadWriter implements destination.RowWriter.
type loadWriter struct {
	load *load
	rows []row.Row
}

func (w *loadWriter) Write(_ context.Context, r row.Row) error {
	w.rows = append(w.rows, slices.Clone(r))
	return nil
}

func (w *loadWriter) Close() error {
	w.load.add(w.rows)
	return nil
}

func (w *loadWriter) Save(context.Context) ([]byte, error) {
	m := w.load.base.owner
	key := fmt.Sprint("saved ", m.saves.Add(1))
	w.load.add(w.rows, key)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.saved == nil {
		m.saved = map[string]savedRows{}
	}
	m.saved[key] = savedRows{base: w.load.base, rows: w.rows}
	return []byte(key), nil
}

func (w *loadWriter) Discard(context.Context) { w.rows = nil }
