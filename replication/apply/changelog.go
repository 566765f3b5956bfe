package apply

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"time"

	"serac/internal/task"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/internal/changelog"
	"serac/replication/internal/fold"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// changeLog writes a replica's changes to a table of their own, which takes part in the replica's batches.
type changeLog struct {
	*table
	encoder *changelog.Encoder
	// last is the latest sequence number. A log is started once it has had a copy, if only of no rows.
	last    int64
	started bool
	// entries go with the replica's pending changes.
	entries []changelog.Entry
	// retired has the log's column for each of the source's that the replica has just dropped.
	retired map[int]int
	// horizon is the one that its committed files were last held against.
	horizon time.Time
}

// CheckChangeLog refuses a replica that cannot have one. It is given what has the log's name, or nil.
func CheckChangeLog(replica iceberg.Name, id string, columns []row.Column, log *target.Target) error {
	switch {
	case log == nil:
	case log.Heap != nil || log.Table.Property(iceberg.ChangeLogProperty) != id:
		return pgerror.New(pgerror.DuplicateTable, "table %q already exists, and is not the change log of %q", replica.ChangeLog(), replica).
			WithHint("Rename or drop it, or set change_log = false.")
	case log.Table.Writable() != nil:
		return pgerror.New(pgerror.FeatureNotSupported, "cannot write to table %q, since %v", log.Table.Name, log.Table.Writable()).
			WithHint("Set change_log = false, and rename or drop it.")
	}
	return changelog.Check(replica, columns)
}

// findChangeLogs returns what has the name of each table's log. All are nil without change_log.
func (s *Session) findChangeLogs(ctx context.Context) ([]*target.Target, error) {
	if !s.Subscription.Options.ChangeLog {
		return make([]*target.Target, len(s.tables)), nil
	}
	var names []iceberg.Name
	for _, t := range s.tables {
		names = append(names, t.Target.ChangeLog())
	}
	return s.Host.Targets(ctx, s.Subscription.Writer(), names)
}

// openChangeLog takes the replica as it was found, and as it is after openTable. It makes the log if that is missing.
func (s *Session) openChangeLog(ctx context.Context, t *table, before source.Table, found, to, existing *target.Target) (err error) {
	followed := t.ChangeLog
	defer func() { t.edited = t.edited || t.ChangeLog != followed }()
	if t.ChangeLog = ""; !s.Subscription.Options.ChangeLog {
		return nil
	}
	if err := CheckChangeLog(t.Target, to.ID, to.Columns, existing); err != nil {
		return err
	}
	if existing == nil {
		if existing, err = s.createChangeLog(ctx, t.Target, to); err != nil {
			return err
		}
	}
	version, lost, err := changelog.Follow(existing.Table, to.Columns)
	if err != nil {
		return err
	}
	t.ChangeLog, t.log = version.ID(), &changeLog{encoder: changelog.NewEncoder(version, len(to.Columns)), retired: map[int]int{}, table: &table{
		Plan:     Plan{Table: subscription.Table{Target: version.Name}},
		replica:  fold.NewReplica(&target.Target{Table: version}, source.Table{}, s.Staging, ""),
		reshaped: version != existing.Table,
	}}
	t.log.finish = func(ctx context.Context) (*iceberg.Change, error) {
		return t.log.finishBatch(ctx, s.Subscription.Options.ChangeLogRetention)
	}
	for number := len(t.Now.Columns) - t.Now.Retired; number < len(t.Now.Columns); number++ {
		if kept, isLost := lost[fieldOf(t.Now.ColumnIDs[number], before, found)]; isLost && version.Columns[kept].Type == t.Now.Columns[number].Type {
			t.log.retired[number] = kept
		}
	}
	if t.log.last, t.log.started, err = changelog.LastSequence(version); err != nil || t.State != subscription.Ready || t.ChangeLog == followed {
		return err
	}
	// The replica has gone on without it.
	return t.log.restate(ctx, to.Rows(), to.Table.Columns, copyStamp(s.committed))
}

// fieldOf returns the replica's field for the source's column with an id, or 0.
func fieldOf(id int, from source.Table, replica *target.Target) int {
	number := slices.Index(from.ColumnIDs, id)
	for _, column := range replica.Columns {
		if number >= 0 && column.Name == from.Columns[number].Name {
			return column.FieldID
		}
	}
	return 0
}

func (s *Session) createChangeLog(ctx context.Context, name iceberg.Name, replica *target.Target) (*target.Target, error) {
	empty, err := changelog.New(s.Catalog.Warehouse, name, replica.ID, replica.Columns)
	if err == nil {
		err = s.Catalog.Create(ctx, []*iceberg.Table{empty}, func(*sql.Tx) error { return nil })
	}
	if err != nil {
		return nil, err
	}
	made, err := s.Host.Targets(ctx, s.Subscription.Writer(), []iceberg.Name{empty.Name})
	if err != nil {
		return nil, err
	}
	if made[0] == nil {
		return nil, iceberg.ErrConflict
	}
	return made[0], nil
}

// note goes with each push to the replica. The row is as the source has sent it.
func (l *changeLog) note(stamp changelog.Stamp, sent row.Row) {
	entry := changelog.Entry{Stamp: stamp}
	if len(l.retired) > 0 && len(sent) > 0 {
		cells, lost := sent.Cells(nil), map[int]row.Cell{}
		for from, to := range l.retired {
			lost[to] = cells[from]
		}
		entry.Lost = l.encoder.Lost(lost)
	}
	l.entries = append(l.entries, entry)
}

func (l *changeLog) write(ctx context.Context, sequence int64, change source.Change, key []int, entry changelog.Entry) error {
	encoded, err := l.encoder.Encode(sequence, change, key, entry)
	if err != nil {
		return err
	}
	return l.replica.Append(ctx, encoded)
}

// applyWith logs a table's pending changes while its replica takes them.
func (l *changeLog) applyWith(ctx context.Context, t *table) error {
	first, entries, key := l.last+1, l.entries, t.mapper.Shape.Key
	l.last, l.entries, l.writes = l.last+int64(len(entries)), nil, target.Inserts
	written := make([]bool, len(entries))
	err := t.replica.Complete(ctx, t.pending, func(i int, whole row.Row) error {
		change := t.pending[i]
		change.New, written[i] = whole, true
		return l.write(ctx, first+int64(i), change, key, entries[i])
	})
	if err != nil {
		return err
	}
	logging := task.NewGroup()
	logging.Go(func() (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			if !written[i] {
				err = l.write(ctx, first+int64(i), t.pending[i], key, entries[i])
			}
		}
		return err
	})
	err = t.replica.Apply(ctx, t.pending)
	return errors.Join(err, logging.Wait())
}

// expire has the batch drop the days that have passed out of a retention, which may be 0 for none.
func (l *changeLog) expire(ctx context.Context, retention time.Duration) (expired []iceberg.File, err error) {
	horizon := changelog.Horizon(time.Now(), retention)
	if retention == 0 || !horizon.After(l.horizon) {
		return nil, nil
	}
	l.horizon = horizon
	committed, _, err := l.replica.Table().Files(ctx)
	_, expired = changelog.Split(l.replica.Table(), committed, horizon)
	return expired, err
}

// finishBatch is Replica.Finish for the log.
func (l *changeLog) finishBatch(ctx context.Context, retention time.Duration) (*iceberg.Change, error) {
	expired, err := l.expire(ctx, retention)
	if err != nil || l.writes == 0 && !l.reshaped && expired == nil {
		return nil, err
	}
	l.writes, l.reshaped = 0, false
	l.replica.Force()
	change, err := l.replica.Finish(ctx)
	if err != nil {
		return nil, err
	}
	var late []iceberg.File
	if retention > 0 {
		change.Data, late = changelog.Split(change.Table, change.Data, l.horizon)
	}
	change.Table.Discard(ctx, late)
	change.Dropped, change.Properties = expired, map[string]string{changelog.SequenceProperty: strconv.FormatInt(l.last, 10)}
	return change, nil
}
