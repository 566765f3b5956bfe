package fake

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
)

// Database is a source with one log, snapshots, rechecks and feedback. Its transaction i is at the position i.
type Database struct {
	// Reads is passed by each read of a table from a snapshot. Snapshots is passed, for the table "", by each snapshot,
	// and Sends by each transaction of a stream.
	Reads, Snapshots, Sends Gate
	// OpenSnapshots counts those that have not been closed.
	OpenSnapshots atomic.Int64

	monitor
	log          []transaction
	tables       map[string]definition
	acknowledged source.Position
	restarts     int
}

type transaction struct {
	writes    []Write
	committed time.Time
}

// definition counts what has been done to a table.
type definition struct{ AddedColumns, Rewrites int }

func (d definition) describe(name string) source.Table {
	table := Describe(name)
	for i := range d.AddedColumns {
		table.Columns = append(table.Columns, row.Column{Name: fmt.Sprint("extra", i), Type: row.Type{Kind: row.Int}})
		table.ColumnIDs = append(table.ColumnIDs, len(table.Columns))
	}
	table.Fingerprint, _ = json.Marshal(d) // numbers always have a JSON
	return table
}

// NewDatabase returns one with some empty tables.
func NewDatabase(tables ...string) *Database {
	d := &Database{monitor: monitor{changed: make(chan struct{})}, tables: map[string]definition{}}
	for _, name := range tables {
		d.Create(name)
	}
	return d
}

// Commit takes a transaction that writes each row at most once.
func (d *Database) Commit(writes ...Write) {
	d.change(func() { d.log = append(d.log, transaction{writes, time.Now()}) })
}

func (d *Database) alter(table string, edit func(*definition)) {
	d.change(func() {
		altered := d.tables[table]
		edit(&altered)
		d.tables[table] = altered
		d.log = append(d.log, transaction{committed: time.Now()})
	})
}

// Create makes a table.
func (d *Database) Create(table string) { d.alter(table, func(*definition) {}) }

// AddColumn is a migration that the stream accounts for. The column is NULL in all rows.
func (d *Database) AddColumn(table string) { d.alter(table, func(t *definition) { t.AddedColumns++ }) }

// Rewrite is a migration after which the table needs a new copy.
func (d *Database) Rewrite(table string) { d.alter(table, func(t *definition) { t.Rewrites++ }) }

// Restart cuts all streams, and gives later links another instance.
func (d *Database) Restart() {
	d.change(func() {
		d.restarts++
		d.cuts++
	})
}

// Present includes all transactions so far.
func (d *Database) Present() source.Position {
	return locked(&d.monitor, func() source.Position { return PositionOf(len(d.log)) })
}

// Acknowledged is the last position that a link has acknowledged.
func (d *Database) Acknowledged() source.Position {
	return locked(&d.monitor, func() source.Position { return d.acknowledged })
}

func (d *Database) definitions() map[string]definition {
	return locked(&d.monitor, func() map[string]definition { return maps.Clone(d.tables) })
}

func (d *Database) transactions() []transaction {
	return locked(&d.monitor, func() []transaction { return d.log })
}

// Names lists the tables in order.
func (d *Database) Names() []string { return slices.Sorted(maps.Keys(d.definitions())) }

// RowsAt returns a table as it was at a position.
func (d *Database) RowsAt(table string, at source.Position) Rows {
	found := Rows{}
	for _, t := range d.transactions()[:countOf(at)] {
		for _, w := range t.writes {
			if w.Table == table {
				found.play(w)
			}
		}
	}
	return found
}

// Describe implements source.Source.
func (d *Database) Describe(context.Context, bool) (source.Listing, error) {
	listing := source.Listing{Publications: []string{"pub"}}
	for _, name := range d.Names() {
		listing.Tables = append(listing.Tables, d.definitions()[name].describe(name))
	}
	return listing, nil
}

// Start implements source.Source.
func (d *Database) Start(
	ctx context.Context, _ pgerror.Notify, _ func(source.Checkpoint) error,
) (source.Checkpoint, source.Listing, error) {
	listing, err := d.Describe(ctx, false)
	return source.Checkpoint{Origin: "fake", Position: d.Present()}, listing, err
}

// Attach implements source.Attacher.
func (d *Database) Attach(context.Context, source.Checkpoint, bool) (source.Checkpoint, error) {
	return source.Checkpoint{Origin: "fake", Position: d.Present()}, nil
}

// Connect fails as a real source does if it was told to forget more than the reader has.
func (d *Database) Connect(_ context.Context, from source.Checkpoint) (source.Link, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if from.Position < d.acknowledged {
		report := pgerror.New(pgerror.ObjectNotInPrerequisiteState, "%s was acknowledged", d.acknowledged)
		return nil, &source.Gap{Report: report}
	}
	return &databaseLink{database: d, from: from.Position, cuts: d.cuts, instance: strconv.Itoa(d.restarts)}, nil
}

type databaseLink struct {
	database *Database
	from     source.Position
	cuts     int
	instance string

	reviewedAt source.Position
	reviewed   map[string]definition
	followed   []source.Table
}

var (
	_ source.Attacher    = (*Database)(nil)
	_ source.Snapshotter = (*databaseLink)(nil)
	_ source.Rechecker   = (*databaseLink)(nil)
	_ source.Feedback    = (*databaseLink)(nil)
)

func (l *databaseLink) Review(_ context.Context, tables []source.Table) (source.Review, error) {
	d := l.database
	d.mu.Lock()
	defer d.mu.Unlock()
	l.reviewedAt = PositionOf(len(d.log))
	l.reviewed = maps.Clone(d.tables)
	review := source.Review{Position: l.reviewedAt}
	for _, t := range tables {
		var before definition
		if err := json.Unmarshal(t.Fingerprint, &before); err != nil {
			return review, err
		}
		now := l.reviewed[t.Name]
		diff := source.TableDiff{Table: now.describe(t.Name)}
		switch {
		case now.Rewrites != before.Rewrites:
			diff.Outcome = source.Rewritten
			diff.Alteration = "It was rewritten."
		case now != before:
			diff.Outcome = source.Evolved
			diff.Alteration = "A column was added."
		}
		review.Tables = append(review.Tables, diff)
	}
	for _, name := range slices.Sorted(maps.Keys(l.reviewed)) {
		if !slices.ContainsFunc(tables, func(t source.Table) bool { return t.Name == name }) {
			review.Joined = append(review.Joined, source.TableDiff{Table: l.reviewed[name].describe(name)})
		}
	}
	return review, nil
}

func (l *databaseLink) Recheck(_ context.Context, upTo source.Position) (map[int]json.RawMessage, error) {
	if upTo > l.reviewedAt && !maps.Equal(l.reviewed, l.database.definitions()) {
		return nil, source.ErrChanged
	}
	return nil, nil
}

func (l *databaseLink) Stream(ctx context.Context, sink source.Sink) error {
	next := countOf(l.from)
	return l.database.stream(ctx, l.cuts, func() (bool, error) {
		log := l.database.transactions()
		if next == len(log) {
			return false, nil
		}
		if err := l.send(ctx, sink, PositionOf(next), log[next]); err != nil {
			return false, err
		}
		next++
		sink.Reach(PositionOf(next))
		return true, nil
	})
}

func (l *databaseLink) send(ctx context.Context, sink source.Sink, at source.Position, t transaction) error {
	if err := l.database.Sends.pass(ctx, ""); err != nil {
		return err
	}
	if err := sink.Begin(ctx, source.Transaction{At: at, Committed: t.committed}); err != nil {
		return err
	}
	for _, w := range t.writes {
		change, isChange := l.database.RowsAt(w.Table, at).play(w)
		change.Table = followedAs(l.followed, w.Table, at)
		if !isChange || change.Table < 0 {
			continue
		}
		if change.Operation != source.Delete {
			change.New = l.widen(w.Table, change.New)
		}
		if err := sink.Change(change); err != nil {
			return err
		}
	}
	return nil
}

// widen gives a row the columns that the review has found.
func (l *databaseLink) widen(table string, r row.Row) row.Row {
	for range l.reviewed[table].AddedColumns {
		r = r.AppendNull()
	}
	return r
}

func (l *databaseLink) Follow(tables []source.Table) { l.followed = tables }

func (*databaseLink) Origin(source.Position) string { return "fake" }

func (l *databaseLink) Instance() string { return l.instance }

func (l *databaseLink) Position(context.Context) (source.Position, error) {
	return l.database.Present(), nil
}

func (l *databaseLink) Acknowledge(at source.Position) {
	l.database.change(func() { l.database.acknowledged = at })
}

func (*databaseLink) RequestPosition() {}

func (*databaseLink) Close() {}

func (l *databaseLink) Snapshot(ctx context.Context, _ source.Waiting) (source.Snapshot, error) {
	at := l.database.Present()
	if err := l.database.Snapshots.pass(ctx, ""); err != nil {
		return nil, err
	}
	l.database.OpenSnapshots.Add(1)
	return snapshot{l, at}, nil
}

type snapshot struct {
	link *databaseLink
	at   source.Position
}

func (s snapshot) Position() source.Position { return s.at }

func (s snapshot) Close() { s.link.database.OpenSnapshots.Add(-1) }

func (s snapshot) Split(_ context.Context, table, _ int) ([]source.Part, int64, error) {
	from := s.link.database
	name := s.link.followed[table].Name
	part := func(ctx context.Context, emit func(source.Change) error) error {
		if err := from.Reads.pass(ctx, name); err != nil {
			return err
		}
		for id, n := range from.RowsAt(name, s.at) {
			if err := emit(source.Change{Operation: source.Insert, New: s.link.widen(name, Pack(id, n))}); err != nil {
				return err
			}
		}
		return nil
	}
	return []source.Part{part}, 0, nil
}
