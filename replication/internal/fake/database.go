package fake

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// Database is a source with one log, readers, snapshots, rechecks and feedback. Its transaction i is at the position i.
// It takes all the liberties that the contracts of package source leave it.
type Database struct {
	// Reads is passed by each call that reads rows, before it has seen any, and Emits by each row that a Reader emits.
	// Snapshots is passed, for the table "", by each snapshot, and Sends by each transaction of a stream.
	Reads, Emits, Snapshots, Sends Gate
	// Copies and Digests are passed before Reads, by the calls that read chunks or snapshots whole, or digest a chunk.
	Copies, Digests Gate
	// Connects is passed, for the table "", by each new link.
	Connects Gate
	// OpenSnapshots and OpenReaders count those that have not been closed.
	OpenSnapshots, OpenReaders atomic.Int64

	monitor
	log []*transaction
	// unflushed would be the log's next transaction.
	unflushed    *transaction
	tables       map[string]*relation
	places       *rand.Rand
	acknowledged source.Position
	restarts     int
	// reading counts the calls of readers that are running.
	reading, mostReading int
}

// Traits are how a table of a Database behaves. They must be set before it is followed.
type Traits struct {
	// Whole makes the whole row its key.
	Whole bool
	// Toasts has updates mark the values that they keep as unchanged.
	Toasts bool
	// NoSpans has it compared by the places of its rows, as it is copied.
	NoSpans bool
	// NeedsSnapshot is that of source.Extent.
	NeedsSnapshot bool
	// Inexact has the source hash every fifth id otherwise than a Hasher does, and ReadKeys emit rows beside the keys.
	Inexact bool
	// ChecksColumns has a Reader fail with source.ErrChanged once a column has been added.
	ChecksColumns bool
	// Ranges is how many a plan by places has, if more than one.
	Ranges int
	// ChunkRows limits a chunk, unless it is 0.
	ChunkRows int64
	// RowTime is how long a Reader takes for each row that it emits or digests.
	RowTime time.Duration
}

// relation is a table of a Database.
type relation struct {
	definition
	traits Traits
	// rows include those that reads cannot see yet.
	rows records
	// layout counts the times that all rows have got new places.
	layout  int
	refills []refill
	work    Work
}

// record is one version of a row.
type record struct {
	id, n uint32
	// place is where it is stored. Each version has another, in no order.
	place uint32
	// first is its n when it was inserted, and born how many columns had been added then. See definition.pack.
	first uint32
	born  int
}

// records are a table's rows, by id.
type records map[uint32]*record

// effect is a change to one row. An insert has no old version, and a delete no new one. A truncate has neither.
type effect struct {
	table    string
	old, new *record
	// added is how many columns the table had got by then.
	added int
}

func (r records) play(e effect) {
	if e.operation() == source.Truncate {
		clear(r)
	}
	if e.old != nil {
		delete(r, e.old.id)
	}
	if e.new != nil {
		r[e.new.id] = e.new
	}
}

func (e effect) operation() source.Operation {
	switch {
	case e.old == nil && e.new == nil:
		return source.Truncate
	case e.old == nil:
		return source.Insert
	case e.new == nil:
		return source.Delete
	default:
		return source.Update
	}
}

func (e effect) touches(picks func(id uint32) bool) bool {
	return e.old != nil && picks(e.old.id) || e.new != nil && picks(e.new.id)
}

type transaction struct {
	effects   []effect
	committed time.Time
	// unlogged is set if the stream does not show the effects.
	unlogged bool
	// alters names a table that it gives the definition defined.
	alters  string
	defined definition
	// spoils names a table that the stream cannot follow past this.
	spoils string
	// invisible is set while reads do not see it. It alone changes once the transaction is in the log.
	invisible bool
}

// NewDatabase returns one with some empty tables.
func NewDatabase(tables ...string) *Database {
	d := &Database{
		monitor: monitor{changed: make(chan struct{})},
		tables:  map[string]*relation{},
		places:  rand.New(rand.NewPCG(1, 2)),
	}
	for _, name := range tables {
		d.Create(name)
	}
	return d
}

// SetTraits changes how a table behaves.
func (d *Database) SetTraits(table string, traits Traits) {
	d.change(func() { d.tables[table].traits = traits })
}

// Commit makes some writes in one transaction.
func (d *Database) Commit(writes ...Write) {
	d.change(func() { d.commit(&transaction{}, writes) })
}

// Truncate empties a table, and the stream shows that.
func (d *Database) Truncate(table string) {
	d.change(func() {
		d.reveal(table, anyRow)
		clear(d.tables[table].rows)
		d.commit(&transaction{effects: []effect{{table: table}}}, nil)
	})
}

// CommitUnlogged is Commit for writes that the stream never shows.
func (d *Database) CommitUnlogged(writes ...Write) {
	d.change(func() { d.commit(&transaction{unlogged: true}, writes) })
}

// CommitUnreadable is Commit for a write at which the stream fails with source.Stale, unless its table is InDoubt.
func (d *Database) CommitUnreadable(write Write) {
	d.change(func() { d.commit(&transaction{unlogged: true, spoils: write.Table}, []Write{write}) })
}

// CommitInvisibly is Commit for a transaction that is streamed before readers see it, as when it waits for a standby.
// They do once reveal is called, or once another transaction has needed one of its locks.
func (d *Database) CommitInvisibly(writes ...Write) (reveal func()) {
	t := &transaction{invisible: true}
	d.change(func() { d.commit(t, writes) })
	return func() { d.change(func() { t.invisible = false }) }
}

// FlushDelay is the longest that a transaction stays out of the log.
const FlushDelay = 10 * time.Second

// CommitUnflushed is Commit for a transaction that readers see before it is in the log, as without a synchronous
// commit. It gets there after FlushDelay, with the next one, or with Present. Until then Restart loses it.
func (d *Database) CommitUnflushed(writes ...Write) {
	d.change(func() {
		d.commit(&transaction{}, writes)
		last := len(d.log) - 1
		d.unflushed = d.log[last]
		d.log = d.log[:last]
	})
	time.AfterFunc(FlushDelay, func() { d.change(d.flush) })
}

func (d *Database) flush() {
	if d.unflushed != nil {
		d.log = append(d.log, d.unflushed)
		d.unflushed = nil
	}
}

func (d *Database) commit(t *transaction, writes []Write) {
	d.flush()
	for _, w := range writes {
		table := d.tables[w.Table]
		if table == nil {
			continue
		}
		d.reveal(w.Table, func(id uint32) bool { return id == w.ID || w.From != nil && id == *w.From })
		e := table.effectOf(w, d.places.Uint32())
		if e.old != nil || e.new != nil {
			table.rows.play(e)
			t.effects = append(t.effects, e)
		}
	}
	t.committed = time.Now()
	d.log = append(d.log, t)
}

// reveal stands for waiting for the locks on some rows.
func (d *Database) reveal(table string, picks func(id uint32) bool) {
	holdsLock := func(e effect) bool { return e.table == table && e.touches(picks) }
	for _, t := range d.log {
		if t.invisible && slices.ContainsFunc(t.effects, holdsLock) {
			t.invisible = false
		}
	}
}

// effectOf has neither version for a write that finds nothing to do.
func (r *relation) effectOf(w Write, place uint32) effect {
	e := effect{table: w.Table, old: r.rows[w.ID], added: len(r.Added)}
	next := record{n: w.N, first: w.N, born: len(r.Added)}
	switch {
	case w.From != nil && (e.old != nil || r.rows[*w.From] == nil):
		return effect{}
	case w.From != nil:
		e.old = r.rows[*w.From]
		next = *e.old
	case w.Deletes:
		return e
	case e.old != nil:
		next = *e.old
		next.n = w.N
	}
	next.id = w.ID
	next.place = place
	e.new = &next
	return e
}

// Restart cuts all streams, and gives later links another instance.
func (d *Database) Restart() {
	d.change(func() {
		d.restarts++
		d.cuts++
		d.unflushed = nil
		for _, t := range d.log {
			t.invisible = false
		}
		for name, table := range d.tables {
			table.rows = replay(d.log, name)
		}
	})
}

// Present includes all transactions so far.
func (d *Database) Present() (present source.Position) {
	d.change(func() {
		d.flush()
		present = PositionOf(len(d.log))
	})
	return present
}

// Acknowledged is the last position that a link has acknowledged.
func (d *Database) Acknowledged() source.Position {
	return locked(&d.monitor, func() source.Position { return d.acknowledged })
}

func (d *Database) transactions() []*transaction {
	return locked(&d.monitor, func() []*transaction { return d.log })
}

// Names lists the tables in order.
func (d *Database) Names() []string { return slices.Sorted(maps.Keys(d.schemas())) }

func replay(log []*transaction, table string) records {
	found := records{}
	for _, t := range log {
		for _, e := range t.effects {
			if e.table == table {
				found.play(e)
			}
		}
	}
	return found
}

// RowsAt returns a table as it was at a position.
func (d *Database) RowsAt(table string, at source.Position) Rows {
	found := Rows{}
	for id, r := range replay(d.transactions()[:countOf(at)], table) {
		found[id] = r.n
	}
	return found
}

// ContentAt returns all columns of a table as it was at a position, by Format and sorted.
func (d *Database) ContentAt(table string, at source.Position) (lines []string) {
	log := d.transactions()[:countOf(at)]
	var then schema
	for _, t := range log {
		if t.alters == table {
			then.definition = t.defined
		}
	}
	columns := then.describe().Columns
	for _, r := range replay(log, table) {
		lines = append(lines, Format(columns, then.pack(r)))
	}
	slices.Sort(lines)
	return lines
}

// Content is ContentAt for the present.
func (d *Database) Content(table string) []string { return d.ContentAt(table, d.Present()) }

// Sent is a change as the stream names it.
type Sent struct {
	At        source.Position
	Operation source.Operation
	ID        uint32
}

// SentSince lists a table's changes from a position on.
func (d *Database) SentSince(table string, from source.Position) (sent []Sent) {
	for count, t := range d.transactions() {
		at := PositionOf(count)
		for _, e := range t.effects {
			if e.table == table && at >= from && !t.unlogged {
				sent = append(sent, Sent{at, e.operation(), cmp.Or(e.new, e.old, &record{}).id})
			}
		}
	}
	return sent
}

// Describe implements source.Source.
func (d *Database) Describe(context.Context, bool) (source.Listing, error) {
	listing := source.Listing{Publications: []string{"pub"}}
	for _, name := range d.Names() {
		listing.Tables = append(listing.Tables, d.schemas()[name].describe())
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
func (d *Database) Connect(ctx context.Context, from source.Checkpoint) (source.Link, error) {
	if err := d.Connects.pass(ctx, ""); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if from.Position < d.acknowledged {
		report := pgerror.New(pgerror.ObjectNotInPrerequisiteState, "%s was acknowledged", d.acknowledged)
		return nil, &source.Gap{Report: report}
	}
	return &databaseLink{database: d, from: from.Position, cuts: d.cuts, instance: strconv.Itoa(d.restarts)}, nil
}
