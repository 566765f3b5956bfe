package replication

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
)

// rows are those of a table (id, n), by id.
type rows map[uint32]uint32

// write sets a row's n. An n of 0 deletes the row.
type write struct {
	table string
	id, n uint32
}

var errCutOff = errors.New("the connection was cut off")

// fakeSource is a database in memory. Its transaction i is at the position i.
type fakeSource struct {
	mu  sync.Mutex
	log [][]write
	// born has the position from which each table exists.
	born map[string]int
	// changed is closed and replaced at each change.
	changed      chan struct{}
	acknowledged source.Position
	// cuts counts the times that all streams were ended, and restarts those that the server was replaced.
	cuts, restarts int
	// beforeRead may hold up or fail the copy of a table. reads counts its calls.
	beforeRead func(ctx context.Context, table string) error
	reads      map[string]int
}

func newFakeSource(tables ...string) *fakeSource {
	s := &fakeSource{born: map[string]int{}, changed: make(chan struct{}), reads: map[string]int{}}
	for _, name := range tables {
		s.create(name)
	}
	return s
}

func positionOf(index int) source.Position { return source.Position(fmt.Sprintf("%08d", index)) }

func indexOf(position source.Position) int {
	index, _ := strconv.Atoi(string(position)) // all positions here come from positionOf
	return index
}

// change edits the source, and wakes its streams.
func (s *fakeSource) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	close(s.changed)
	s.changed = make(chan struct{})
}

// locked reads something of the source.
func locked[T any](s *fakeSource, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

func (s *fakeSource) commit(writes ...write) { s.change(func() { s.log = append(s.log, writes) }) }

func (s *fakeSource) create(table string) {
	s.change(func() {
		s.born[table] = len(s.log)
		s.log = append(s.log, nil)
	})
}

func (s *fakeSource) cutStreams() { s.change(func() { s.cuts++ }) }

func (s *fakeSource) onRead(hook func(context.Context, string) error) {
	s.change(func() { s.beforeRead = hook })
}

func (s *fakeSource) readsOf(table string) int {
	return locked(s, func() int { return s.reads[table] })
}

func (s *fakeSource) present() source.Position {
	return locked(s, func() source.Position { return positionOf(len(s.log)) })
}

func (s *fakeSource) names() []string {
	return locked(s, func() []string { return slices.Sorted(maps.Keys(s.born)) })
}

func (s *fakeSource) rowsAt(table string, at source.Position) rows {
	found := rows{}
	for _, transaction := range locked(s, func() [][]write { return s.log[:indexOf(at)] }) {
		for _, w := range transaction {
			switch {
			case w.table != table:
			case w.n == 0:
				delete(found, w.id)
			default:
				found[w.id] = w.n
			}
		}
	}
	return found
}

func describeFake(name string) source.Table {
	integer := row.Type{Kind: row.Int}
	return source.Table{
		ID:          name,
		Schema:      "public",
		Name:        name,
		ColumnIDs:   []int{1, 2},
		Identity:    source.Identity{Key: []int{0}},
		Fingerprint: []byte("{}"),
		Columns:     []row.Column{{Name: "id", Type: integer, Identifier: true}, {Name: "n", Type: integer}},
	}
}

func packed(values ...uint32) (r row.Row) {
	for _, value := range values {
		r = r.Append(binary.BigEndian.AppendUint32(nil, value))
	}
	return r
}

func (s *fakeSource) Describe(context.Context, bool) (source.Listing, error) {
	listing := source.Listing{Publications: []string{"pub"}}
	for _, name := range s.names() {
		listing.Tables = append(listing.Tables, describeFake(name))
	}
	return listing, nil
}

func (s *fakeSource) Start(
	ctx context.Context, _ pgerror.Notify, _ func(source.Checkpoint) error,
) (source.Checkpoint, source.Listing, error) {
	listing, err := s.Describe(ctx, false)
	return source.Checkpoint{Origin: "fake", Position: s.present()}, listing, err
}

func (s *fakeSource) Attach(context.Context, source.Checkpoint, bool) (source.Checkpoint, error) {
	return source.Checkpoint{Origin: "fake", Position: s.present()}, nil
}

// Connect fails as a real source does if it was told to forget more than the reader has.
func (s *fakeSource) Connect(_ context.Context, from source.Checkpoint) (source.Link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from.Position < s.acknowledged {
		return nil, &source.Gap{
			Report: pgerror.New(pgerror.ObjectNotInPrerequisiteState, "%s was acknowledged", s.acknowledged),
		}
	}
	return &fakeLink{source: s, from: from.Position, cuts: s.cuts, instance: strconv.Itoa(s.restarts)}, nil
}

type fakeLink struct {
	source   *fakeSource
	from     source.Position
	cuts     int
	instance string

	reviewedAt source.Position
	reviewed   []string
	followed   []source.Table
}

func (l *fakeLink) Review(_ context.Context, tables []source.Table) (source.Review, error) {
	l.reviewedAt = l.source.present()
	l.reviewed = l.source.names()
	review := source.Review{Position: l.reviewedAt}
	for _, t := range tables {
		review.Tables = append(review.Tables, source.TableDiff{Table: describeFake(t.Name)})
	}
	for _, name := range l.reviewed {
		if !slices.ContainsFunc(tables, func(t source.Table) bool { return t.Name == name }) {
			review.Joined = append(review.Joined, source.TableDiff{Table: describeFake(name)})
		}
	}
	return review, nil
}

func (l *fakeLink) Recheck(_ context.Context, upTo source.Position) (map[int]json.RawMessage, error) {
	if upTo > l.reviewedAt && !slices.Equal(l.reviewed, l.source.names()) {
		return nil, source.ErrChanged
	}
	return nil, nil
}

func (l *fakeLink) Stream(ctx context.Context, sink source.Sink) error {
	s := l.source
	for next := indexOf(l.from); ; {
		s.mu.Lock()
		end := len(s.log)
		changed := s.changed
		isCut := s.cuts != l.cuts
		s.mu.Unlock()
		if isCut {
			return errCutOff
		}
		for ; next < end; next++ {
			if err := l.send(ctx, sink, next); err != nil {
				return err
			}
			sink.Reach(positionOf(next + 1))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

// send takes a transaction that writes each row at most once.
func (l *fakeLink) send(ctx context.Context, sink source.Sink, index int) error {
	at := positionOf(index)
	if err := sink.Begin(ctx, source.Transaction{At: at, Committed: time.Now()}); err != nil {
		return err
	}
	for _, w := range locked(l.source, func() []write { return l.source.log[index] }) {
		number := slices.IndexFunc(l.followed, func(t source.Table) bool { return t.Name == w.table })
		if number < 0 || at < l.followed[number].Since {
			continue
		}
		_, existed := l.source.rowsAt(w.table, at)[w.id]
		change := source.Change{Operation: source.Insert, Table: number, New: packed(w.id, w.n)}
		switch {
		case w.n == 0 && !existed:
			continue
		case w.n == 0:
			change = source.Change{Operation: source.Delete, Table: number, OldKey: packed(w.id)}
		case existed:
			change.Operation = source.Update
		}
		if err := sink.Change(change); err != nil {
			return err
		}
	}
	return nil
}

func (l *fakeLink) Follow(tables []source.Table) { l.followed = tables }

func (l *fakeLink) Origin(source.Position) string { return "fake" }

func (l *fakeLink) Instance() string { return l.instance }

func (l *fakeLink) Position(context.Context) (source.Position, error) { return l.source.present(), nil }

func (l *fakeLink) Acknowledge(at source.Position) {
	l.source.change(func() { l.source.acknowledged = at })
}

func (l *fakeLink) RequestPosition() {}

func (l *fakeLink) Close() {}

func (l *fakeLink) Snapshot(context.Context, source.Waiting) (source.Snapshot, error) {
	return fakeSnapshot{l, l.source.present()}, nil
}

type fakeSnapshot struct {
	link *fakeLink
	at   source.Position
}

func (s fakeSnapshot) Position() source.Position { return s.at }

func (s fakeSnapshot) Close() {}

func (s fakeSnapshot) Split(_ context.Context, table, _ int) ([]source.Part, int64, error) {
	from := s.link.source
	name := s.link.followed[table].Name
	part := func(ctx context.Context, emit func(source.Change) error) error {
		from.mu.Lock()
		from.reads[name]++
		beforeRead := from.beforeRead
		from.mu.Unlock()
		if beforeRead != nil {
			if err := beforeRead(ctx, name); err != nil {
				return err
			}
		}
		for id, n := range from.rowsAt(name, s.at) {
			if err := emit(source.Change{Operation: source.Insert, New: packed(id, n)}); err != nil {
				return err
			}
		}
		return nil
	}
	return []source.Part{part}, 0, nil
}
