package destinationtest

import (
	"errors"
	"math"
	"slices"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/source"
)

func (r *replica) openDraft() destination.Draft {
	return r.Destination.OpenDraft(r.table.Version(), r.shape, r.name.Table)
}

func (w *writer) replay(draft destination.Draft, changes ...source.Change) (lacking []int) {
	w.Helper()
	lent := lend(changes)
	lacking, err := draft.Replay(w.Context(), lent)
	require.NoError(w, err)
	overwrite(lent)
	return lacking
}

// finishDraft returns a load that is released at the end of the test.
func (w *writer) finishDraft(draft destination.Draft) destination.Load {
	w.Helper()
	load, err := draft.Finish(w.Context())
	require.NoError(w, err)
	w.Cleanup(func() { load.Release(w.Context(), true) })
	return load
}

func (r *replica) commitLoad(load destination.Load) {
	r.Helper()
	require.NoError(r, r.table.AddLoad(load))
	r.commit(r)
}

func collect(into *[]record) func(row.Row) error {
	return func(r row.Row) error {
		*into = append(*into, unpack(r))
		return nil
	}
}

func (r *replica) rowsOfDraft(draft destination.Draft) (found []record) {
	r.Helper()
	require.NoError(r, draft.Scan(r.Context(), r.shape.Columns, collect(&found)))
	return found
}

func (w *writer) rowsOfLoad(load destination.Load) (found []record) {
	w.Helper()
	for _, segment := range load.Segments(2) {
		before := len(found)
		require.NoError(w, segment.Scan(w.Context(), collect(&found)))
		require.EqualValues(w, len(found)-before, segment.Rows)
	}
	return found
}

func draftIsSeenOnlyAfterItsCommit(w *writer) {
	r := w.newReplica(keyed, firstRows...)
	discarded := r.openDraft()
	w.applyTo(discarded, remove(1), insert(9, "x", "y"))
	discarded.Discard(w.Context())

	draft := r.openDraft()
	w.applyTo(draft, secondRows...)
	r.reopen()
	w.applyTo(draft, insert(8, "x", "y"))
	w.applyTo(draft, remove(8))
	require.ElementsMatch(w, []record{moved, three}, r.rowsOfDraft(draft))
	load := w.finishDraft(draft)
	require.ElementsMatch(w, []record{moved, three}, w.rowsOfLoad(load))
	r.requireRows(one, two)

	// The first batch that takes the load is lost, with what it has done afterwards.
	require.NoError(w, r.table.AddLoad(load))
	r.apply(remove(3))
	w.finish(w.prepare(false, r), rolledBack)
	r.reopen()
	r.requireRows(one, two)
	require.NoError(w, r.table.AddLoad(load))
	r.apply(update(3, unchanged, "z"))
	w.commit(r)
	r.requireRows(moved, record{3, "a3", "z"})
}

func replayTakesRowsThatAreAheadOrWrong(w *writer) {
	r := w.newReplica(keyed, insert(9, "old", "old"))
	chunks := r.load([]record{one, two, three, {4, "x", "y"}}, []record{two, three, {5, "x", "y"}, {4, "x", "y"}})
	defer chunks.Release(w.Context(), true)
	draft := r.openDraft()
	w.applyTo(draft, truncate)
	require.NoError(w, draft.AddLoad(chunks))
	lacking := w.replay(draft,
		insert(1, "new", "new"), update(2, unchanged, "z"), remove(3), remove(6), move(4, 5, "w", unchanged),
		update(7, unchanged, "z"), update(7, unchanged, "zz"), update(8, "x", "y"))
	require.Equal(w, []int{5}, lacking)
	wanted := []record{{1, "new", "new"}, {2, "a2", "z"}, {5, "w", "y"}, {7, null, "zz"}, {8, "x", "y"}}
	load := w.finishDraft(draft)
	require.ElementsMatch(w, wanted, w.rowsOfLoad(load))
	r.commitLoad(load)
	r.requireRows(wanted...)

	draft = r.openDraft()
	require.Equal(w, []int{2}, w.replay(draft, remove(1), truncate, update(2, "x", unchanged)))
	r.commitLoad(w.finishDraft(draft))
	r.requireRows(record{2, "x", null})
}

func deleteIfNeedsNoKey(w *writer) {
	r := w.newReplica(keyless, slices.Concat(firstRows, firstRows)...)
	draft := r.openDraft()
	w.applyTo(draft, insert(3, "a3", "b1"), insert(3, "a3", "b3"))
	onlyB := r.shape.Columns[2:]
	require.NoError(w, draft.DeleteIf(w.Context(), onlyB, func(shown row.Row) (bool, error) {
		return textOf(row.Cell(shown)) == "b1", nil
	}))
	r.commitLoad(w.finishDraft(draft))
	r.requireRows(two, two, three)

	draft = r.openDraft()
	require.NoError(w, draft.DeleteIf(w.Context(), nil, func(row.Row) (bool, error) { return true, nil }))
	r.commitLoad(w.finishDraft(draft))
	r.requireRows()

	draft = r.openDraft()
	defer draft.Discard(w.Context())
	w.applyTo(draft, firstRows...)
	errPick := errors.New("the row cannot be judged")
	err := draft.DeleteIf(w.Context(), onlyB, func(row.Row) (bool, error) { return false, errPick })
	require.ErrorIs(w, err, errPick)
}

func draftCanChangeWhatItScans(w *writer) {
	r := w.newReplica(keyed, firstRows...)
	draft := r.openDraft()
	w.applyTo(draft, insert(3, "a3", "b3"))
	require.NoError(w, draft.Scan(w.Context(), r.shape.Columns, func(stored row.Row) error {
		found := unpack(stored)
		w.replay(draft, update(found.ID, unchanged, found.B+"+"))
		return nil
	}))
	r.commitLoad(w.finishDraft(draft))
	r.requireRows(record{1, "a1", "b1+"}, record{2, "a2", "b2+"}, record{3, "a3", "b3+"})
}

func draftIsLostToALaterCommit(w *writer) {
	r := w.newReplica(keyed, firstRows...)
	draftOf := func(shape source.Table, changes ...source.Change) destination.Load {
		draft := w.Destination.OpenDraft(r.table.Version(), shape, r.name.Table)
		w.applyTo(draft, changes...)
		return w.finishDraft(draft)
	}
	editing := draftOf(r.shape, remove(1))
	adding := draftOf(source.Table{}, insert(3, "a3", "b3"))
	replacing := draftOf(r.shape, truncate, insert(2, "a2", "b2"))
	r.apply(update(1, "x", "y"))
	w.commit(r)
	require.ErrorIs(w, r.table.AddLoad(editing), destination.ErrLoadLost)

	r.reopen()
	r.apply(remove(2))
	r.commitLoad(adding)
	r.requireRows(record{1, "x", "y"}, three)
	r.commitLoad(replacing)
	r.requireRows(two)
}

func scansASpan(w *writer) {
	r := w.newReplica(keyed)
	require.Zero(w, r.latest().Rows())
	const minusOne = math.MaxUint32
	for _, ids := range [][]uint32{{minusOne, 1, 2}, {10, 11, 12}, {3, math.MaxInt32}} {
		for _, id := range ids {
			r.apply(insert(id, "a", "b"))
		}
		w.commit(r)
	}
	r.apply(remove(11))
	w.commit(r)
	version := r.latest()
	require.Positive(w, version.Rows())
	all := version.Columns()
	for span, wanted := range map[[2]int64][]uint32{
		{math.MinInt64, math.MaxInt64}: {minusOne, 1, 2, 3, 10, 12, math.MaxInt32},
		{math.MinInt64, 1}:             {minusOne, 1},
		{2, 11}:                        {2, 3, 10},
		{4, 9}:                         nil,
		{1 << 31, math.MaxInt64}:       nil,
	} {
		var found []uint32
		err := version.ScanSpan(w.Context(), []row.Column{all[2], all[0], all[1]},
			source.Span{Column: 2, Low: span[0], High: span[1]}, func(stored row.Row) error {
				cells := stored.Cells(nil)
				require.Equal(w, "ba", textOf(cells[0])+textOf(cells[1]))
				found = append(found, idOf(cells[2]))
				return nil
			})
		require.NoError(w, err)
		require.ElementsMatch(w, wanted, found, span)
	}
	errEnough := errors.New("one row is enough")
	some := source.Span{Column: 1, High: 20}
	err := version.ScanSpan(w.Context(), all, some, func(row.Row) error { return errEnough })
	require.ErrorIs(w, err, errEnough)
}

// reshape opens the table in other columns, which are not committed yet.
func (r *replica) reshape(change func(columns []row.Column) []row.Column) {
	if r.Reshape == nil {
		r.Skip("the driver cannot change columns")
	}
	version := r.Reshape(r.T, r.name, change(slices.Clone(r.latest().Columns())))
	r.table.Discard(r.Context())
	r.shape.Columns = version.Columns()
	r.table = r.Destination.Open(version, r.shape, r.name.Table)
}

// widen promotes the key, and adds a column.
func widen(columns []row.Column) []row.Column {
	columns[1].Type = row.Type{Kind: row.Long}
	return append(columns, row.Column{Name: "c", Type: row.Type{Kind: row.String}})
}

// wide returns a row in the columns that widen gives.
func wide(r record, c string) row.Row {
	id := append(make([]byte, 4), row.Cell(keyOf(r.ID)).Value()...)
	return appendText(appendText(appendText(nil, r.A).Append(id), r.B), c)
}

func (r *replica) requirePacked(wanted ...row.Row) {
	r.Helper()
	var found []row.Row
	version := r.latest()
	require.NoError(r, version.Scan(r.Context(), version.Columns(), func(stored row.Row) error {
		found = append(found, slices.Clone(stored))
		return nil
	}))
	require.ElementsMatch(r, wanted, found)
}

func draftTakesColumnsThatAreNotCommitted(w *writer) {
	r := w.newReplica(keyed, firstRows...)
	r.apply(update(2, unchanged, "b2")) // so that a destination has an index in the old columns
	w.commit(r)
	r.reshape(widen)
	draft := r.openDraft()
	change := source.Change{Operation: source.Update, New: wide(record{1, unchanged, unchanged}, "c1")}
	require.Empty(w, w.replay(draft, change))
	var found []row.Row
	span := source.Span{Column: 1, Low: 2, High: 2}
	require.NoError(w, draft.ScanSpan(w.Context(), r.shape.Columns, span, func(stored row.Row) error {
		found = append(found, slices.Clone(stored))
		return nil
	}))
	require.Equal(w, []row.Row{wide(two, null)}, found)
	r.commitLoad(w.finishDraft(draft))
	r.requirePacked(wide(one, "c1"), wide(two, null))
}
