package destinationtest

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/internal/row"
	"serac/internal/task"
	"serac/replication/destination"
	"serac/replication/source"
)

const subscriptionID = "the id"

// writer uses a destination as a subscription does.
type writer struct {
	*testing.T
	Driver
	// names counts the tables of the whole suite, and commits those that this test has tried.
	names   *atomic.Int64
	commits int
}

// replica is one table of a writer.
type replica struct {
	*writer
	name  iceberg.Name
	shape source.Table
	table destination.Table
}

// newReplica makes and opens a table, and commits some changes to it.
func (w *writer) newReplica(shape source.Table, changes ...source.Change) *replica {
	name := iceberg.Name{Namespace: "public", Table: fmt.Sprint("t", w.names.Add(1))}
	w.Create(w.T, name, columns)
	r := &replica{writer: w, name: name, shape: shape}
	r.open()
	w.Cleanup(func() { r.table.Discard(w.Context()) })
	r.apply(changes...)
	w.commit(r)
	return r
}

func (r *replica) latest() destination.Version { return r.Latest(r.T, r.name) }

// open starts from the catalog, as the next session would.
func (r *replica) open() {
	version := r.latest()
	require.True(r, r.Destination.Holds(version))
	r.shape.Columns = version.Columns()
	r.table = r.Destination.Open(version, r.shape, r.name.Table)
}

func (r *replica) reopen() {
	r.table.Discard(r.Context())
	r.open()
}

func (r *replica) setShape(shape source.Table) {
	shape.Columns = r.shape.Columns
	r.shape = shape
	require.NoError(r, r.table.SetShape(shape))
}

func (r *replica) apply(changes ...source.Change) destination.Missed {
	r.Helper()
	return r.applyTo(r.table, changes...)
}

// applyTo overwrites the changes afterwards, as a session does when it reads the next ones.
func (w *writer) applyTo(batch destination.Batch, changes ...source.Change) destination.Missed {
	w.Helper()
	lent := lend(changes)
	missed, err := batch.Apply(w.Context(), lent)
	require.NoError(w, err)
	overwrite(lent)
	return missed
}

func lend(changes []source.Change) []source.Change {
	lent := slices.Clone(changes)
	for i := range lent {
		lent[i].OldKey = slices.Clone(lent[i].OldKey)
		lent[i].New = slices.Clone(lent[i].New)
	}
	return lent
}

func overwrite(lent []source.Change) {
	for _, change := range lent {
		clear(change.OldKey)
		clear(change.New)
	}
}

// complete returns the whole rows that a batch has for some changes, by their numbers.
func (w *writer) complete(batch destination.Batch, changes ...source.Change) map[int]record {
	w.Helper()
	found := map[int]record{}
	require.NoError(w, batch.Complete(w.Context(), changes, func(number int, r row.Row) error {
		require.NotContains(w, found, number)
		found[number] = unpack(r)
		return nil
	}))
	return found
}

// position is that of the last commit that was tried.
func (w *writer) position() string { return fmt.Sprintf("%08d", w.commits) }

// prepare seals the batches of some tables. It returns nil if none of them changes anything.
func (w *writer) prepare(force bool, replicas ...*replica) destination.Commit {
	w.Helper()
	var changes []destination.Change
	for _, r := range replicas {
		change, err := r.table.Seal(w.Context(), force)
		require.NoError(w, err)
		if change != nil {
			changes = append(changes, change)
		}
	}
	if changes == nil {
		return nil
	}
	w.commits++
	for _, change := range changes {
		change.SetProperty(destination.NameProperty, "sub")
		change.SetProperty(destination.IDProperty, subscriptionID)
		change.SetProperty(destination.PositionProperty, w.position())
	}
	commit, err := w.Destination.Prepare(w.Context(), changes)
	require.NoError(w, err)
	return commit
}

// outcome is how the catalog's transaction ends.
type outcome int

const (
	committed outcome = iota
	rolledBack
	replyLost
)

var errRollBack = errors.New("another part of the transaction has failed")

// finish takes a commit through its steps. Unless it is committed, its tables have to be opened again.
func (w *writer) finish(commit destination.Commit, how outcome) {
	w.Helper()
	defer commit.End(false)
	var wanted error
	if how == rolledBack {
		wanted = errRollBack
	}
	commit.Begin()
	err := catalogdb.Transact(w.Context(), w.Catalog, func(tx *sql.Tx) error {
		if err := commit.Record(tx); err != nil {
			return err
		}
		return wanted
	})
	require.ErrorIs(w, err, wanted)
	if how == committed {
		commit.End(true)
		require.NoError(w, commit.Publish(w.Context()))
	}
}

func (w *writer) commit(replicas ...*replica) {
	w.Helper()
	if commit := w.prepare(false, replicas...); commit != nil {
		w.finish(commit, committed)
	}
}

func (w *writer) rowsOf(version destination.Version) (found []record) {
	w.Helper()
	require.NoError(w, version.Scan(w.Context(), version.Columns(), collect(&found)))
	return found
}

// requireRows looks at the version that the batch is on top of, and at the one in the catalog.
func (r *replica) requireRows(wanted ...record) {
	r.Helper()
	require.ElementsMatch(r, wanted, r.rowsOf(r.table.Version()))
	require.ElementsMatch(r, wanted, r.rowsOf(r.latest()))
}

// load returns a finished load, with one writer for each list of rows. The writers run side by side.
func (r *replica) load(parts ...[]record) destination.Load {
	r.Helper()
	load := r.table.Version().NewLoad()
	group := task.NewGroup()
	for _, part := range parts {
		to := load.NewWriter()
		group.Go(func() error {
			for _, one := range part {
				lent := one.pack()
				if err := to.Write(r.Context(), lent); err != nil {
					return err
				}
				clear(lent)
			}
			return to.Close()
		})
	}
	require.NoError(r, group.Wait())
	require.NoError(r, load.Finish(r.Context()))
	return load
}
