package catalog

import (
	"database/sql"
	"errors"
	"net/http"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/internal/icebergtest"
	"serac/internal/catalogdb"
)

func nothingMore(*sql.Tx) error { return nil }

func newCatalog(t *testing.T, address string) *Catalog {
	db, err := catalogdb.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return New(db, icebergtest.Open(t, address))
}

func create(t *testing.T, c *Catalog, name string) *iceberg.Table {
	table, err := iceberg.NewTable(c.Warehouse, icebergtest.Name(name), icebergtest.WordColumns)
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), []*iceberg.Table{table}, nothingMore))
	return load(t, c, name)
}

// load reads a table from the store, as another process would.
func load(t *testing.T, c *Catalog, name string) *iceberg.Table {
	table, err := New(c.local.db, c.Warehouse).Latest(t.Context(), icebergtest.Name(name))
	require.NoError(t, err)
	return table
}

func commitOne(t *testing.T, c *Catalog, change iceberg.Change) *iceberg.Table {
	t.Helper()
	versions, err := c.Commit(t.Context(), []iceberg.Change{change}, nothingMore)
	require.NoError(t, err)
	return versions[0]
}

func TestEachStepOfACommitShowsItToMoreReaders(t *testing.T) {
	c, _ := withRESTCatalog(t)
	unpublished := func() []iceberg.Name {
		names, err := c.Unsent(t.Context(), func(*iceberg.Table) bool { return true })
		require.NoError(t, err)
		return names
	}
	a := load(t, c, "a")
	commit, err := c.PrepareCommit(t.Context(), []iceberg.Change{icebergtest.Adding(t, a, "word")})
	require.NoError(t, err)
	defer commit.Close()
	require.Empty(t, icebergtest.Words(t, load(t, c, "a")))

	require.NoError(t, catalogdb.Transact(t.Context(), c.local.db, commit.Record))
	require.Equal(t, []string{"word"}, icebergtest.Words(t, load(t, c, "a")))
	require.Equal(t, []iceberg.Name{a.Name}, unpublished())

	versions, err := commit.Publish(t.Context())
	require.NoError(t, err)
	require.Empty(t, unpublished())
	require.Equal(t, load(t, c, "a").MetadataLocation(), versions[0].MetadataLocation())
}

func TestACommitLocksItsNamesUntilItIsClosed(t *testing.T) {
	c := newCatalog(t, t.TempDir())
	a := create(t, c, "a")
	commit, err := c.PrepareCommit(t.Context(), []iceberg.Change{{Table: a}})
	require.NoError(t, err)
	_, isFree := c.local.names.TryLock(a.Name)
	require.False(t, isFree)
	commitOne(t, c, iceberg.Change{Table: create(t, c, "b")})
	commit.Close()
	commit.Close()
	commitOne(t, c, iceberg.Change{Table: a})
}

func TestAnAbortedRevisionLeavesNoTableInTheExternalCatalog(t *testing.T) {
	c, server := withRESTCatalog(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			server.Forget("n", path.Base(r.URL.Path))
			w.WriteHeader(http.StatusNoContent)
		}
		return r.Method == http.MethodDelete
	})
	table, err := iceberg.NewTable(c.Warehouse, icebergtest.Name("c"), icebergtest.WordColumns)
	require.NoError(t, err)
	err = c.Create(t.Context(), []*iceberg.Table{table}, func(*sql.Tx) error { return errors.New("disk full") })
	require.ErrorContains(t, err, "disk full")
	_, err = c.Adopt(t.Context(), []iceberg.Name{table.Name})
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b"}, tableNames(t, c))
}

func TestATakenNameIsAConflictThatLeavesNoFiles(t *testing.T) {
	c := newCatalog(t, t.TempDir())
	second, err := iceberg.NewTable(c.Warehouse, create(t, c, "t").Name, icebergtest.WordColumns)
	require.NoError(t, err)
	require.ErrorIs(t, c.Create(t.Context(), []*iceberg.Table{second}, nothingMore), iceberg.ErrConflict)
	require.Empty(t, listed(t, c.Warehouse, second.Metadata.Location()))
}

func TestSalvageGoesToTheNewestVersionThatLoads(t *testing.T) {
	c := newCatalog(t, t.TempDir())
	kept := commitOne(t, c, icebergtest.Adding(t, create(t, c, "t"), "kept"))
	lost := commitOne(t, c, icebergtest.Adding(t, kept, "lost"))
	require.NoError(t, c.Warehouse.Write(t.Context(), lost.MetadataLocation(), []byte("damaged")))
	state, err := New(c.local.db, c.Warehouse).State(t.Context())
	require.NoError(t, err)
	_, err = state.Table(t.Context(), kept.Name)
	name, _ := state.TableOf(err)
	require.Equal(t, kept.Name, name)

	require.NoError(t, c.Salvage(t.Context(), name, nothingMore))
	require.Equal(t, []string{"kept"}, icebergtest.Words(t, load(t, c, "t")))
}
