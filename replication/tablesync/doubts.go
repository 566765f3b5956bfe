package tablesync

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/replication/tablesync/internal/compare"
	"serac/replication/tablesync/internal/reading"
)

// Past these, the table is read under one snapshot.
const (
	mostDoubts      = 1_000_000
	mostDoubtRounds = 20
)

// doubts are the values of a draft that only the source can tell.
//
// An update may leave a large value out as unchanged. Over rows that are ahead of the stream, that is right as long as
// the row stays under its key: either the value is still the same, or a later change brings the new one. It is unknown
// if there is no row, and if the update changes the key, since the old key may have another row by now.
type doubts struct {
	columns  *compare.Columns
	textKeys *textKeys
	byKey    map[compare.Key]*doubt
	// hasOtherKey is set once changes have named their rows by another identity than the table's.
	hasOtherKey bool
	// isSettled is set once no row is ahead of the stream or wrong. A row that moves then only takes its doubt along, or
	// else a table whose keys keep changing would never be done.
	isSettled bool
}

// doubt is some values of one row. It is replaced, and not edited, when more of them become unknown.
type doubt struct {
	key row.Row
	// unknown has numbers of the replica's columns.
	unknown []int
}

func newDoubts(columns *compare.Columns, keys *textKeys) *doubts {
	return &doubts{columns: columns, textKeys: keys, byKey: map[compare.Key]*doubt{}}
}

// add notes that some columns of a key are unknown. It keeps neither argument.
func (d *doubts) add(key row.Row, columns []int) error {
	unknown := slices.DeleteFunc(slices.Clone(columns), func(number int) bool {
		return slices.Contains(d.columns.Key, number)
	})
	d.byKey[compare.KeyOf(key)] = &doubt{key: slices.Clone(key), unknown: unknown}
	if len(d.byKey) > mostDoubts {
		return cannotMend("too many of its rows have changed their keys")
	}
	return nil
}

// observe follows changes that the draft has taken, of which some had no row for their unchanged values.
func (d *doubts) observe(changes []source.Change, lacking []int) error {
	var cells []row.Cell
	var key row.Row
	mayShareKeys := d.columns.Source.Ambiguous || d.textKeys.anyAdjusted.Load()
	for i, change := range changes {
		_, lacks := slices.BinarySearch(lacking, i)
		if change.Operation == source.Truncate {
			clear(d.byKey)
			continue
		}
		if len(d.byKey) == 0 && !lacks && len(change.OldKey) == 0 && !mayShareKeys {
			continue
		}
		key = key[:0]
		if change.Operation != source.Delete {
			cells = change.New.Cells(cells[:0])
			key = d.columns.AppendKey(key, cells)
		}
		if d.mayBeShared(key) || d.mayBeShared(change.OldKey) {
			return cannotMend("a row has changed whose key may be that of another in the replica")
		}
		if change.Operation == source.Delete {
			delete(d.byKey, compare.KeyOf(change.OldKey))
			continue
		}
		leavesKey := len(change.OldKey) > 0 && !bytes.Equal(change.OldKey, key)
		if leavesKey {
			d.move(change.OldKey, key)
		}
		if err := d.observeRow(key, cells, lacks || leavesKey && !d.isSettled); err != nil {
			return err
		}
	}
	return nil
}

// move gives a row's doubt, if it has one, to its new key. What has been read by either key may be of another row.
func (d *doubts) move(from, to row.Row) {
	moved := d.byKey[compare.KeyOf(from)]
	delete(d.byKey, compare.KeyOf(from))
	delete(d.byKey, compare.KeyOf(to))
	if moved != nil {
		d.byKey[compare.KeyOf(to)] = &doubt{key: slices.Clone(to), unknown: moved.unknown}
	}
}

// mayBeShared reports whether the cells of a key may stand for more than one key of the source.
func (d *doubts) mayBeShared(key row.Row) bool {
	return d.columns.IsAdjusted(key) || d.textKeys.mayBeShared(key)
}

func (d *doubts) observeRow(key row.Row, cells []row.Cell, hasNoPast bool) error {
	isGiven := func(number int) bool { return !cells[number].IsUnchanged() }
	if hasNoPast && d.columns.Inherits(cells) {
		return d.add(key, slices.DeleteFunc(slices.Clone(d.columns.Fed), isGiven))
	}
	if known := d.byKey[compare.KeyOf(key)]; known != nil {
		known.unknown = slices.DeleteFunc(known.unknown, isGiven)
		if len(known.unknown) == 0 {
			delete(d.byKey, compare.KeyOf(key))
		}
	}
	return nil
}

// replay is the replica.ApplyFunc for rows that may be ahead of the changes, or wrong.
func (d *draft) replay(ctx context.Context, changes []source.Change) (destination.Missed, error) {
	if d.doubts.hasOtherKey {
		return destination.Missed{}, cannotMend("it has had another key")
	}
	lacking, err := d.Rows.Replay(ctx, changes)
	if err != nil {
		return destination.Missed{}, err
	}
	return destination.Missed{}, d.doubts.observe(changes, lacking)
}

// applyExactly is the replica.ApplyFunc for changes to rows that are known.
func (d *draft) applyExactly(ctx context.Context, changes []source.Change) (destination.Missed, error) {
	missed, err := d.Rows.Apply(ctx, changes)
	if err != nil || len(d.doubts.byKey) == 0 {
		return missed, err
	}
	return missed, d.doubts.observe(changes, nil)
}

// resolveDoubts reads the unknown values by their keys, and again those of the rows that have moved meanwhile. All
// other values must be right.
func (d *draft) resolveDoubts(ctx context.Context) error {
	d.doubts.isSettled = true
	for round := 0; len(d.doubts.byKey) > 0; round++ {
		if round == mostDoubtRounds {
			return cannotMend("rows with large values keep changing their keys")
		}
		if err := d.resolve(ctx, maps.Clone(d.doubts.byKey)); err != nil {
			return err
		}
	}
	return nil
}

// resolve reads some rows, and then lets the stream catch up. A value that is still unknown then has not changed since
// before it was read.
func (d *draft) resolve(ctx context.Context, asked map[compare.Key]*doubt) error {
	answers := compare.NewSpill(d.job.storage.Staging, 0)
	defer answers.Close()
	if err := d.readRows(ctx, asked, answers); err != nil {
		return err
	}
	if err := d.catchUpWithReads(ctx); err != nil {
		return err
	}
	columns := d.job.columns
	err := answers.Each(0, func(answer []row.Cell) error {
		cells := row.Row(answer[0].Value()).Cells(nil)
		key := compare.KeyOf(columns.AppendKey(nil, cells))
		open := d.doubts.byKey[key]
		if open == nil || open != asked[key] {
			return nil
		}
		delete(d.doubts.byKey, key)
		update := source.Change{Operation: source.Update, New: keepOnly(cells, slices.Concat(columns.Key, open.unknown))}
		return d.Repair(ctx, d.at, update, slices.Clone(answer[1].Value()))
	})
	if err != nil {
		return err
	}
	for key, open := range asked {
		switch {
		case d.doubts.byKey[key] != open:
		case d.job.sync.Partial:
			delete(d.doubts.byKey, key) // only the replica has the row
		default:
			return cannotMend(compare.ErrKeyUnreadable.Error())
		}
	}
	return d.Flush(ctx)
}

// readRows writes a record for each row: its cells in the replica's columns, and its adjustments.
func (d *draft) readRows(ctx context.Context, asked map[compare.Key]*doubt, into *compare.Spill) error {
	j := d.job
	var keys []row.Row
	for _, open := range asked {
		key, ok := j.columns.SourceKey(open.key)
		if !ok {
			return cannotMend("its key has another type than the source's")
		}
		keys = append(keys, key)
	}
	if err := j.source.AwaitVisible(ctx); err != nil {
		return err
	}
	mapper := target.Mapper{Mapping: j.template.Mapping}
	rows := reading.WholeRows{Visit: func(r, adjusted row.Row) error {
		mapped, err := mapper.AppendRow(nil, r)
		if err != nil {
			return err
		}
		return into.Add(0, row.Row{}.Append(mapped).Append(adjusted))
	}}
	if err := j.source.ReadKeys(ctx, keys, rows.Emit); err != nil {
		return err
	}
	return rows.Flush()
}

// keepOnly returns a row in which all but some columns are unchanged.
func keepOnly(cells []row.Cell, kept []int) (r row.Row) {
	for number, cell := range cells {
		if slices.Contains(kept, number) {
			r = append(r, cell...)
		} else {
			r = r.AppendUnchanged()
		}
	}
	return r
}
