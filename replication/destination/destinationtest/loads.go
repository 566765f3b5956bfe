package destinationtest

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/destination"
)

// replaceWith is what a session does with a copy.
func (r *replica) replaceWith(load destination.Load) {
	r.apply(truncate)
	require.NoError(r, r.table.AddLoad(load))
}

func loadReplacesRows(w *writer) {
	r := w.newReplica(keyed, insert(1, "old", "old"), insert(7, "old", "old"))
	load := r.load([]record{one}, nil, []record{two})
	require.Len(w, w.rowsOf(r.latest()), 2)
	r.replaceWith(load)
	r.apply(secondRows...)
	w.commit(r)
	load.Release(w.Context(), true)
	r.requireRows(moved, three)

	// A table that starts without a copy gets a load that nobody has written to or finished.
	empty := r.table.Version().NewLoad()
	defer empty.Release(w.Context(), true)
	r.replaceWith(empty)
	w.commit(r)
	r.requireRows()
}

func loadAddsToRows(w *writer) {
	r := w.newReplica(keyed, insert(1, "x", "y"))
	r.apply(update(1, "a1", "b1"))
	load := r.load([]record{two})
	defer load.Release(w.Context(), true)
	require.NoError(w, r.table.AddLoad(load))
	r.apply(secondRows...)
	w.commit(r)
	r.requireRows(moved, three)
}

func segmentsHaveEachRowOnce(w *writer) {
	parts := make([][]record, 3)
	for id := range uint32(100) {
		parts[id%3] = append(parts[id%3], record{id, fmt.Sprint(id), null})
	}
	load := w.newReplica(keyed).load(parts...)
	defer load.Release(w.Context(), false)
	for _, most := range []int{1, 2, 8} {
		segments := load.Segments(most)
		require.LessOrEqual(w, len(segments), most)
		var found []record
		for _, segment := range segments {
			before := len(found)
			require.NoError(w, segment.Scan(w.Context(), func(r row.Row) error {
				found = append(found, unpack(r))
				return nil
			}))
			require.EqualValues(w, len(found)-before, segment.Rows)
		}
		require.ElementsMatch(w, slices.Concat(parts...), found)
	}
}

func loadOutlastsItsBatch(w *writer) {
	r := w.newReplica(keyed)
	load := r.load([]record{one, two})
	defer load.Release(w.Context(), true)
	for _, lose := range []func(){
		func() {},
		func() { r.apply(truncate) },
		func() {
			change, err := r.table.Seal(w.Context(), false)
			require.NoError(w, err)
			change.Discard(w.Context())
		},
		func() { w.finish(w.prepare(false, r), rolledBack) },
	} {
		r.replaceWith(load)
		r.apply(remove(2), update(1, "lost", unchanged))
		lose()
		r.reopen()
		r.requireRows()
	}
	r.replaceWith(load)
	w.commit(r)
	r.requireRows(one, two)
}

func releaseKeepsWhatMayBeCommitted(w *writer) {
	w.needLostReplies()
	r := w.newReplica(keyed)
	load := r.load([]record{one, two})
	r.replaceWith(load)
	w.finish(w.prepare(false, r), replyLost)
	load.Release(w.Context(), true)
	r.reopen()
	r.requireRows(one, two)
}

func releasedLoadLeavesNoRows(w *writer) {
	r := w.newReplica(keyed, firstRows...)
	r.load([]record{three}).Release(w.Context(), false)
	unfinished := r.table.Version().NewLoad()
	require.NoError(w, unfinished.NewWriter().Write(w.Context(), three.pack()))
	unfinished.Release(w.Context(), false)
	w.finish(w.prepare(true, r), committed)
	r.requireRows(one, two)
}
