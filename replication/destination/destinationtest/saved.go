package destinationtest

import (
	"slices"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/destination"
)

func (w *writer) save(load destination.Load, rows ...row.Row) []byte {
	w.Helper()
	to := load.NewWriter()
	for _, r := range rows {
		require.NoError(w, to.Write(w.Context(), r))
	}
	saved, err := to.Save(w.Context())
	require.NoError(w, err)
	return saved
}

// saveAndRelease saves some rows in a load of their own, as a process does that ends afterwards.
func (r *replica) saveAndRelease(rows ...row.Row) []byte {
	r.Helper()
	load := r.table.Version().NewLoad()
	defer load.Release(r.Context(), false)
	return r.save(load, rows...)
}

// restore returns a finished load that is released at the end of the test.
func (r *replica) restore(saved ...[]byte) destination.Load {
	r.Helper()
	load := r.table.Version().NewLoad()
	r.Cleanup(func() { load.Release(r.Context(), true) })
	for _, one := range saved {
		require.NoError(r, load.Restore(r.Context(), one))
	}
	require.NoError(r, load.Finish(r.Context()))
	return load
}

func (r *replica) requireLost(saved []byte) {
	r.Helper()
	load := r.table.Version().NewLoad()
	defer load.Release(r.Context(), false)
	require.ErrorIs(r, load.Restore(r.Context(), saved), destination.ErrLoadLost)
}

func savedRowsOutlastTheirLoad(w *writer) {
	r := w.newReplica(keyed)
	first := r.table.Version().NewLoad()
	saved := [][]byte{w.save(first, one.pack()), w.save(first)}
	require.NoError(w, first.NewWriter().Write(w.Context(), record{9, "not", "saved"}.pack()))
	first.Release(w.Context(), false)
	require.False(w, slices.ContainsFunc(saved[0], func(b byte) bool { return b < ' ' || b > '~' }))

	r.reopen()
	second := r.table.Version().NewLoad()
	for _, one := range saved {
		require.NoError(w, second.Restore(w.Context(), one))
	}
	discarded := second.NewWriter()
	require.NoError(w, discarded.Write(w.Context(), record{9, "given", "up"}.pack()))
	saved = append(saved, w.save(second, two.pack()))
	discarded.Discard(w.Context())
	closed := second.NewWriter()
	require.NoError(w, closed.Write(w.Context(), three.pack()))
	require.NoError(w, closed.Close())
	require.NoError(w, second.Finish(w.Context()))
	require.ElementsMatch(w, []record{one, two, three}, w.rowsOfLoad(second))
	second.Release(w.Context(), false)

	r.reopen()
	r.commitLoad(r.restore(saved...))
	r.requireRows(one, two)
}

func abandonedRowsAreLost(w *writer) {
	r := w.newReplica(keyed)
	restored := r.saveAndRelease(one.pack())
	kept := r.saveAndRelease(three.pack())
	load := r.table.Version().NewLoad()
	require.NoError(w, load.Restore(w.Context(), restored))
	saved := w.save(load, two.pack())
	load.Abandon(w.Context())
	r.requireLost(restored)
	r.requireLost(saved)

	r.requireLost(nil)
	r.requireLost(kept[:len(kept)/2])
	w.newReplica(keyed).requireLost(kept)
	require.Equal(w, []record{three}, w.rowsOfLoad(r.restore(kept)))
}

func savedRowsSuitOtherColumns(w *writer) {
	w.subtest("more and wider", func(w *writer) {
		r := w.newReplica(keyed)
		narrow := r.saveAndRelease(one.pack())
		r.reshape(widen)
		wider := r.saveAndRelease(wide(two, "c2"))
		r.reopen()
		r.requireLost(wider)
		r.reshape(widen)
		r.commitLoad(r.restore(narrow, wider))
		r.requirePacked(wide(one, null), wide(two, "c2"))
	})
	w.subtest("fewer", func(w *writer) {
		r := w.newReplica(keyless)
		saved := r.saveAndRelease(one.pack())
		r.reshape(func(columns []row.Column) []row.Column { return columns[1:] })
		r.commitLoad(r.restore(saved))
		r.requirePacked(appendText(keyOf(1), "b1"))
	})
	w.subtest("dropped and added again", func(w *writer) {
		r := w.newReplica(keyless)
		saved := r.saveAndRelease(one.pack())
		r.reshape(func(now []row.Column) []row.Column { return append(now[:2], columns[2]) })
		r.commitLoad(r.restore(saved))
		r.requireRows(record{1, "a1", null})
	})
}
