package fake

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"serac/internal/row"
	"serac/internal/task"
	"serac/replication/source"
)

// Work counts rows: those that were read whole, in chunks, from snapshots or by key, and those that were not.
type Work struct{ Read, Listed, Digested int }

// TakeWork returns what has been done on a table since the last call.
func (d *Database) TakeWork(table string) Work {
	return locked(&d.monitor, func() Work {
		done := d.tables[table].work
		d.tables[table].work = Work{}
		return done
	})
}

func (d *Database) count(table string, more Work) {
	d.mu.Lock()
	defer d.mu.Unlock()
	work := &d.tables[table].work
	work.Read += more.Read
	work.Listed += more.Listed
	work.Digested += more.Digested
}

// TakeConcurrency returns the most calls of readers that have read rows at one time since the last call.
func (d *Database) TakeConcurrency() int {
	return locked(&d.monitor, func() int {
		most := d.mostReading
		d.mostReading = 0
		return most
	})
}

func (d *Database) addReading(calls int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reading += calls
	d.mostReading = max(d.mostReading, d.reading)
}

// bounds is a source.Range. It has the rows in any of some regions whose id or place is from Low to High.
type bounds struct {
	ByID      bool
	Low, High int64
	// Layout is that of the table when it was planned.
	Layout  int
	Regions []source.Region
}

func (b bounds) encode() source.Range {
	text, _ := json.Marshal(b) // it has nothing that lacks a JSON
	return source.Range(text)
}

func decodeBounds(from source.Range) (b bounds, err error) {
	err = json.Unmarshal([]byte(from), &b)
	return b, err
}

func (b bounds) order(r *record) int64 {
	if b.ByID {
		return int64(int32(r.id))
	}
	return int64(r.place)
}

func (b bounds) holds(r *record) bool {
	if b.order(r) < b.Low || b.order(r) > b.High {
		return false
	}
	cells := Pack(r.id, r.n).Cells(nil)
	fails := func(c source.Condition) bool { return !c.Holds(row.Int, cells[c.Column-1]) }
	isIn := func(region source.Region) bool { return !slices.ContainsFunc(region, fails) }
	return len(b.Regions) == 0 || slices.ContainsFunc(b.Regions, isIn)
}

var allIDs = bounds{ByID: true, Low: math.MinInt64, High: math.MaxInt64}

// reader implements source.Reader.
type reader struct {
	database *Database
	reviewed schema
}

func (l *databaseLink) NewReader(table int, _ source.Waiting) source.Reader {
	l.database.OpenReaders.Add(1)
	return &reader{l.database, l.reviewed[l.followed[table].Name]}
}

func (r *reader) Close() { r.database.OpenReaders.Add(-1) }

func (r *reader) AwaitVisible(ctx context.Context) error {
	d := r.database
	earlier := d.transactions()
	for {
		d.mu.Lock()
		waits := slices.ContainsFunc(earlier, func(t *transaction) bool { return t.invisible })
		changed := d.changed
		d.mu.Unlock()
		if !waits {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *reader) Position(context.Context) (source.Position, error) {
	d := r.database
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unflushed != nil {
		return PositionOf(len(d.log) + 1), nil
	}
	return PositionOf(len(d.log)), nil
}

func (r *reader) Plan(_ context.Context, purpose source.Purpose, regions []source.Region) (source.Extent, error) {
	d := r.database
	d.mu.Lock()
	defer d.mu.Unlock()
	table := d.tables[r.reviewed.name]
	traits := r.reviewed.traits
	extent := source.Extent{Rows: int64(len(table.rows)), NeedsSnapshot: traits.NeedsSnapshot}
	if purpose == source.ToCompare && !traits.NoSpans && !traits.Whole {
		all := allIDs
		all.Regions = regions
		extent.Ranges = []source.Range{all.encode()}
		return extent, nil
	}
	const places = math.MaxUint32 + 1
	count := int64(max(1, traits.Ranges))
	for i := range count {
		part := bounds{Low: i * places / count, High: (i+1)*places/count - 1, Layout: table.layout, Regions: regions}
		extent.Ranges = append(extent.Ranges, part.encode())
	}
	return extent, nil
}

// look returns the rows within some bounds that are visible now, in order, and the definition that they are shown in.
// That has the reviewed columns, and the present labels.
func (r *reader) look(within bounds) (found []*record, shown definition, _ error) {
	d := r.database
	d.mu.Lock()
	defer d.mu.Unlock()
	table := d.tables[r.reviewed.name]
	if table.rewrites() != r.reviewed.rewrites() || !within.ByID && within.Layout != table.layout {
		return nil, shown, source.ErrSnapshotOutdated
	}
	if r.reviewed.traits.ChecksColumns && table.Added != r.reviewed.Added {
		return nil, shown, source.ErrChanged
	}
	visible := slices.DeleteFunc(slices.Clone(d.log), func(t *transaction) bool { return t.invisible })
	if d.unflushed != nil {
		visible = append(visible, d.unflushed)
	}
	for _, candidate := range replay(visible, r.reviewed.name) {
		if within.holds(candidate) {
			found = append(found, candidate)
		}
	}
	slices.SortFunc(found, func(a, b *record) int { return cmp.Compare(within.order(a), within.order(b)) })
	return found, definition{Added: r.reviewed.Added, Relabels: table.Relabels}, nil
}

func (r *reader) Cut(_ context.Context, from source.Range, rows int64) (source.Chunk, source.Range, error) {
	if rows < 1 {
		return source.Chunk{}, "", errors.New("a chunk must have rows")
	}
	first, err := decodeBounds(from)
	if err != nil {
		return source.Chunk{}, "", err
	}
	found, _, err := r.look(first)
	if err != nil {
		return source.Chunk{}, "", err
	}
	rows = min(rows, cmp.Or(r.reviewed.traits.ChunkRows, rows), int64(len(found)))
	var rest source.Range
	if rows < int64(len(found)) {
		others := first
		first.High = first.order(found[rows-1])
		others.Low = first.High + 1
		rest = others.encode()
	}
	chunk := source.Chunk{Range: first.encode(), Rows: rows}
	if first.ByID {
		chunk.Span = &source.Span{Low: first.Low, High: first.High}
	}
	return chunk, rest, nil
}

// scan visits the rows of a range that picks wants, as they were at its start.
func (r *reader) scan(
	ctx context.Context, of source.Range, picks func(*record, row.Row) bool, visit func(*record, row.Row) error,
) error {
	r.database.addReading(1)
	defer r.database.addReading(-1)
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.database.Reads.pass(ctx, r.reviewed.name); err != nil {
		return err
	}
	within, err := decodeBounds(of)
	if err != nil {
		return err
	}
	found, shown, err := r.look(within)
	if err != nil {
		return err
	}
	for _, each := range found {
		packed := shown.pack(each)
		if picks != nil && !picks(each, packed) {
			continue
		}
		if err := r.takeTime(ctx); err != nil {
			return err
		}
		if err := visit(each, packed); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) takeTime(ctx context.Context) error {
	if r.reviewed.traits.RowTime > 0 {
		task.Sleep(ctx, r.reviewed.traits.RowTime)
	}
	return ctx.Err()
}

// emit spoils the row afterwards, since it is only valid during the call.
func (r *reader) emit(ctx context.Context, packed row.Row, work Work, to func(source.Change) error) error {
	if err := r.database.Emits.pass(ctx, r.reviewed.name); err != nil {
		return err
	}
	r.database.count(r.reviewed.name, work)
	defer clear(packed)
	return to(source.Change{Operation: source.Insert, New: packed})
}

func (r *reader) Read(ctx context.Context, chunk source.Chunk, emit func(source.Change) error) error {
	if err := r.database.Copies.pass(ctx, r.reviewed.name); err != nil {
		return err
	}
	return r.scan(ctx, chunk.Range, nil, func(_ *record, packed row.Row) error {
		return r.emit(ctx, packed, Work{Read: 1}, emit)
	})
}

func (r *reader) ReadKeys(ctx context.Context, keys []row.Row, emit func(source.Change) error) error {
	wanted := map[uint32]bool{}
	for _, key := range keys {
		id, _ := key.Next()
		wanted[binary.BigEndian.Uint32(id.Value())] = true
	}
	picks := func(each *record, _ row.Row) bool {
		return wanted[each.id] || r.reviewed.traits.Inexact && wanted[each.id-1]
	}
	return r.scan(ctx, allIDs.encode(), picks, func(_ *record, packed row.Row) error {
		return r.emit(ctx, packed, Work{Read: 1}, emit)
	})
}

func (r *reader) Digest(ctx context.Context, chunk source.Chunk, buckets int) ([]source.Digest, error) {
	if buckets < 1 || buckets&(buckets-1) != 0 {
		return nil, errors.New("the buckets must be a power of two")
	}
	if err := r.database.Digests.pass(ctx, r.reviewed.name); err != nil {
		return nil, err
	}
	digests := make([]source.Digest, buckets)
	err := r.scan(ctx, chunk.Range, nil, func(each *record, packed row.Row) error {
		r.database.count(r.reviewed.name, Work{Digested: 1})
		hash := r.hashAtSource(each, packed)
		digests[hash%uint64(buckets)].Rows++
		digests[hash%uint64(buckets)].Sum += hash
		return nil
	})
	if err != nil {
		return nil, err
	}
	return digests, nil
}

func (r *reader) List(
	ctx context.Context, chunk source.Chunk, selection source.Selection, emit func(source.Change, uint64) error,
) error {
	picks := func(each *record, packed row.Row) bool {
		return selection.Buckets[r.hashAtSource(each, packed)%uint64(len(selection.Buckets))]
	}
	return r.scan(ctx, chunk.Range, picks, func(each *record, packed row.Row) error {
		var listed, others row.Row
		for number, cell := range packed.Cells(nil) {
			if slices.Contains(selection.Columns, number) {
				listed = append(listed, cell...)
			} else {
				listed = listed.AppendUnchanged()
				others = append(others, cell...)
			}
		}
		return r.emit(ctx, listed, Work{Listed: 1}, func(change source.Change) error {
			return emit(change, r.hashAtSource(each, others))
		})
	})
}

func (*reader) NewHasher(columns []int) source.Hasher {
	return func(cells []row.Cell) uint64 {
		var picked row.Row
		for _, number := range columns {
			picked = append(picked, cells[number]...)
		}
		return hashOf(picked)
	}
}

func (r *reader) hashAtSource(of *record, cells row.Row) uint64 {
	if r.reviewed.traits.Inexact && of.id%5 == 0 {
		return ^hashOf(cells)
	}
	return hashOf(cells)
}

func hashOf(cells row.Row) uint64 {
	sum := sha256.Sum256(cells)
	return binary.BigEndian.Uint64(sum[:])
}
