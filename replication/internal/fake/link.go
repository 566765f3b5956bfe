package fake

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
)

type databaseLink struct {
	database *Database
	from     source.Position
	cuts     int
	instance string

	reviewedAt source.Position
	reviewed   map[string]schema
	followed   []source.Table
}

var (
	_ source.Attacher    = (*Database)(nil)
	_ source.Readable    = (*databaseLink)(nil)
	_ source.Snapshotter = (*databaseLink)(nil)
	_ source.Rechecker   = (*databaseLink)(nil)
	_ source.Feedback    = (*databaseLink)(nil)
)

func (l *databaseLink) Review(_ context.Context, tables []source.Table) (source.Review, error) {
	d := l.database
	d.mu.Lock()
	defer d.mu.Unlock()
	d.flush()
	l.reviewedAt = PositionOf(len(d.log))
	l.reviewed = d.schemasLocked()
	review := source.Review{Position: l.reviewedAt}
	for _, t := range tables {
		var before definition
		if err := json.Unmarshal(t.Fingerprint, &before); err != nil {
			return review, err
		}
		review.Tables = append(review.Tables, d.diff(before, l.reviewed[t.Name]))
	}
	for _, name := range slices.Sorted(maps.Keys(l.reviewed)) {
		if !slices.ContainsFunc(tables, func(t source.Table) bool { return t.Name == name }) {
			review.Joined = append(review.Joined, source.TableDiff{Table: l.reviewed[name].describe()})
		}
	}
	return review, nil
}

func (l *databaseLink) Recheck(_ context.Context, upTo source.Position) (map[int]json.RawMessage, error) {
	if upTo > l.reviewedAt && !maps.Equal(l.reviewed, l.database.schemas()) {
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

func (l *databaseLink) send(ctx context.Context, sink source.Sink, at source.Position, t *transaction) error {
	if err := l.database.Sends.pass(ctx, ""); err != nil {
		return err
	}
	if err := l.checkReadable(at, t); err != nil {
		return err
	}
	if err := sink.Begin(ctx, source.Transaction{At: at, ID: string(at), Committed: t.committed}); err != nil {
		return err
	}
	for _, e := range t.effects {
		number := followedAs(l.followed, e.table, at)
		if t.unlogged || number < 0 {
			continue
		}
		change := l.reviewed[e.table].changeOf(e, l.isInDoubt(number, at))
		change.Table = number
		if err := sink.Change(change); err != nil {
			return err
		}
	}
	return nil
}

func (l *databaseLink) isInDoubt(table int, at source.Position) bool {
	return l.followed[table].InDoubt && at < l.reviewedAt
}

// checkReadable leaves a rewrite that the review has not seen to Recheck.
func (l *databaseLink) checkReadable(at source.Position, t *transaction) error {
	number := followedAs(l.followed, t.spoils, at)
	if number < 0 || l.isInDoubt(number, at) {
		return nil
	}
	isReviewed := l.reviewed[t.spoils].rewrites() == l.database.schemas()[t.spoils].rewrites()
	if at >= l.reviewedAt && !isReviewed {
		return nil
	}
	return &source.Stale{Tables: []string{l.followed[number].ID}, Reason: "The log has a change that cannot be read."}
}

// changeOf gives an effect the columns of the schema. In doubt, those that were added after it are NULL.
func (s schema) changeOf(e effect, inDoubt bool) source.Change {
	change := source.Change{Operation: e.operation()}
	switch {
	case e.old == nil:
	case s.traits.Whole:
		change.OldKey = s.pack(e.old)
	case e.new == nil || e.new.id != e.old.id:
		change.OldKey = Pack(e.old.id)
	}
	if e.new == nil {
		return change
	}
	toasts := s.traits.Toasts && !s.traits.Whole && e.old != nil
	for number, cell := range s.pack(e.new).Cells(nil) {
		existed := number < firstAdded+e.added
		switch {
		case inDoubt && !existed:
			change.New = change.New.AppendNull()
		case toasts && existed && isKept(e, number, cell):
			change.New = change.New.AppendUnchanged()
		default:
			change.New = append(change.New, cell...)
		}
	}
	return change
}

// isKept reports whether an update leaves a value outside the key as it was.
func isKept(e effect, number int, cell row.Cell) bool {
	if number >= firstAdded {
		return !cell.IsNull()
	}
	return number > 0 && e.old.n == e.new.n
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

func (l *databaseLink) Snapshot(ctx context.Context, _ int, _ source.Waiting) (source.Snapshot, error) {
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
	reviewed := s.link.reviewed[s.link.followed[table].Name]
	part := func(ctx context.Context, emit func(source.Change) error) error {
		if err := from.Copies.pass(ctx, reviewed.name); err != nil {
			return err
		}
		if err := from.Reads.pass(ctx, reviewed.name); err != nil {
			return err
		}
		for _, r := range replay(from.transactions()[:countOf(s.at)], reviewed.name) {
			from.count(reviewed.name, Work{Read: 1})
			if err := emit(source.Change{Operation: source.Insert, New: reviewed.pack(r)}); err != nil {
				return err
			}
		}
		return nil
	}
	return []source.Part{part}, 0, nil
}
