package destinationtest

import (
	"github.com/stretchr/testify/require"

	"serac/replication/destination"
)

// secondRows turns firstRows into moved and three.
var (
	secondRows   = changes{remove(1), update(2, unchanged, "x"), insert(3, "a3", "b3")}
	moved, three = record{2, "a2", "x"}, record{3, "a3", "b3"}
)

func (r *replica) requirePosition(wanted string) {
	r.Helper()
	require.Equal(r, wanted, r.table.Version().Property(destination.PositionProperty))
	require.Equal(r, wanted, r.latest().Property(destination.PositionProperty))
}

func showsNothingBeforeTheCommit(w *writer) {
	r := w.newReplica(keyed, firstRows...)
	before := w.position()
	r.apply(secondRows...)
	r.requireRows(one, two)
	commit := w.prepare(false, r)
	r.requireRows(one, two)
	r.requirePosition(before)
	w.finish(commit, committed)
	r.requireRows(moved, three)
	r.requirePosition(w.position())
	require.Empty(w, r.latest().Property("no such property"))
}

func oldVersionsNeverChange(w *writer) {
	r := w.newReplica(keyed)
	empty := r.latest()
	r.apply(firstRows...)
	w.commit(r)
	first := r.latest()
	firstPosition := w.position()
	for _, later := range []changes{secondRows, {truncate}, {insert(1, "x", "y")}} {
		r.apply(later...)
		w.commit(r)
		require.Empty(w, w.rowsOf(empty))
		require.ElementsMatch(w, []record{one, two}, w.rowsOf(first))
		require.Equal(w, firstPosition, first.Property(destination.PositionProperty))
	}
}

// givingUpLeavesTheOldVersion stops a batch at each step, and then commits the same changes.
func givingUpLeavesTheOldVersion(w *writer) {
	for name, giveUp := range map[string]func(*replica){
		"applied": func(*replica) {},
		"sealed": func(r *replica) {
			change, err := r.table.Seal(r.Context(), false)
			require.NoError(r, err)
			change.Discard(r.Context())
		},
		"prepared":    func(r *replica) { r.prepare(false, r).End(false) },
		"rolled back": func(r *replica) { r.finish(r.prepare(false, r), rolledBack) },
	} {
		w.subtest(name, func(w *writer) {
			r := w.newReplica(keyed, firstRows...)
			before := w.position()
			r.apply(insert(8, "lost", "lost"), remove(2))
			giveUp(r)
			r.reopen()
			r.requireRows(one, two)
			r.requirePosition(before)
			r.apply(secondRows...)
			w.commit(r)
			r.requireRows(moved, three)
		})
	}
}

func (w *writer) needLostReplies() {
	if w.NeverLosesReplies {
		w.Skip("the driver's catalog never loses a reply")
	}
}

func positionTellsOfALostReply(w *writer) {
	w.needLostReplies()
	r := w.newReplica(keyed, firstRows...)
	r.apply(secondRows...)
	w.finish(w.prepare(false, r), replyLost)
	r.reopen()
	r.requirePosition(w.position())
	r.requireRows(moved, three)
	r.apply(remove(2), update(3, "y", unchanged))
	w.commit(r)
	r.requireRows(record{3, "y", "b3"})
}

func tablesMoveTogether(w *writer) {
	a := w.newReplica(keyed, firstRows...)
	b := w.newReplica(keyed)
	a.apply(secondRows...)
	b.apply(firstRows...)
	w.finish(w.prepare(false, a, b), rolledBack)
	a.reopen()
	b.reopen()
	a.requireRows(one, two)
	b.requireRows()

	a.apply(secondRows...)
	b.apply(firstRows...)
	w.commit(b, a)
	a.requireRows(moved, three)
	b.requireRows(one, two)
	a.requirePosition(w.position())
	b.requirePosition(w.position())
}

func sealsNothingUnlessForced(w *writer) {
	r := w.newReplica(partial, firstRows...)
	require.Nil(w, w.prepare(false, r))
	r.apply(remove(9))
	require.Nil(w, w.prepare(false, r))

	w.finish(w.prepare(true, r), committed)
	r.requirePosition(w.position())
	r.requireRows(one, two)

	// A table whose Seal has returned nil has started its next batch.
	require.Nil(w, w.prepare(false, r))
	r.apply(secondRows...)
	w.commit(r)
	r.requireRows(moved, three)
}
