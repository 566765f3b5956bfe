package destinationtest

import (
	"reflect"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/maintenance"
	"serac/iceberg/warehouse"
	"serac/replication/destination"
)

// need returns a destination or table as an optional interface, and skips the test if it lacks that.
func need[Optional any](w *writer, destinationOrTable any) Optional {
	optional, ok := destinationOrTable.(Optional)
	if !ok {
		w.Skipf("the destination is no %v", reflect.TypeFor[Optional]())
	}
	return optional
}

// countRows returns how many rows a query sees through a fork's overlay.
func (w *writer) countRows(fork destination.Fork, committedRows int) int {
	overlay, err := fork.Overlay(w.Context())
	require.NoError(w, err)
	count := committedRows
	if overlay.Replace {
		count = 0
	}
	for _, file := range slices.Concat(overlay.Data, overlay.Local) {
		count += int(file.Rows())
	}
	for _, positions := range overlay.Deletes.All() {
		count -= int(positions.GetCardinality())
	}
	return count
}

func forkRunsAheadOfItsBatch(w *writer) {
	r := w.newReplica(keyed, firstRows...)
	forkable := need[destination.Forkable](w, r.table)
	local, err := warehouse.Open(w.Context(), w.TempDir())
	require.NoError(w, err)
	defer func() { require.NoError(w, local.Close()) }()
	r.apply(secondRows...)
	require.NoError(w, forkable.Flush())
	fork, err := forkable.Fork(w.Context(), local)
	require.NoError(w, err)
	require.Equal(w, 2, w.countRows(fork, 2))

	w.applyTo(fork, remove(2), move(3, 4, "fork", unchanged), insert(5, "x", "y"), insert(6, "x", "y"))
	require.Equal(w, 3, w.countRows(fork, 2))
	require.Equal(w, map[int]record{0: {4, "fork", "b3"}}, w.complete(fork, update(4, unchanged, unchanged)))
	w.applyTo(fork, truncate, insert(1, "x", "y"))
	require.Equal(w, 1, w.countRows(fork, 2))
	fork.Close(w.Context())

	r.requireRows(one, two)
	r.apply(update(3, unchanged, "z"))
	w.commit(r)
	r.requireRows(moved, record{3, "a3", "z"})
}

func maintenanceChangesNoRow(w *writer) {
	maintainer := need[destination.Maintainer](w, w.Destination)
	r := w.newReplica(keyed, firstRows...)
	r.apply(secondRows...)
	w.commit(r)
	planned, err := maintainer.PlanMaintenance(w.Context(), []destination.Table{r.table, w.newReplica(keyed).table})
	require.NoError(w, err)
	require.Len(w, planned, 2)
	for _, work := range planned {
		if work != nil {
			work.Discard(w.Context())
		}
	}
	vacuum := func() destination.Maintenance {
		work, err := maintainer.PlanVacuum(w.Context(), r.table, maintenance.Complete)
		require.NoError(w, err)
		require.NoError(w, work.Run(w.Context(), time.Now()))
		return work
	}
	vacuum().Discard(w.Context())
	r.requireRows(moved, three)

	// A batch and a new session come between the work and its commit.
	work := vacuum()
	r.apply(remove(2), insert(1, "a1", "b1"))
	w.commit(r)
	r.reopen()
	applied, err := work.Commit(w.Context(), r.table)
	require.NoError(w, err)
	require.True(w, applied)
	r.requireRows(one, three)
	r.requirePosition(w.position())
	r.apply(move(3, 4, unchanged, unchanged))
	w.commit(r)
	r.requireRows(one, record{4, "a3", "b3"})

	// Whether or not it is applied, work from before a TRUNCATE brings no row back.
	work = vacuum()
	r.apply(truncate, insert(2, "a2", "b2"))
	w.commit(r)
	_, err = work.Commit(w.Context(), r.table)
	require.NoError(w, err)
	r.requireRows(two)
}

func noticesOtherWriters(w *writer) {
	shared := need[destination.Shared](w, w.Destination)
	r := w.newReplica(keyed, firstRows...)
	first := r.latest()
	requireUntouched := func(version destination.Version) {
		rewritten, err := shared.Audit(w.Context(), version, subscriptionID)
		require.NoError(w, err)
		require.False(w, rewritten)
	}
	requireUntouched(first)
	_, err := shared.Audit(w.Context(), first, "another id")
	require.ErrorIs(w, err, destination.ErrRowsChanged)
	require.NoError(w, shared.CheckCurrent(w.Context(), []destination.Version{first}))

	r.apply(secondRows...)
	w.commit(r)
	require.ErrorIs(w, shared.CheckCurrent(w.Context(), []destination.Version{r.latest(), first}), iceberg.ErrConflict)
	requireUntouched(r.latest())
}
