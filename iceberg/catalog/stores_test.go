package catalog

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/cache"
	"serac/iceberg/internal/icebergtest"
	"serac/iceberg/maintenance"
	_ "serac/iceberg/store/azure"
	_ "serac/iceberg/store/gcs"
	"serac/iceberg/warehouse"
	"serac/internal/testbed"
)

var emulators = flag.Bool("stores", false, "also test the emulators of Google Cloud Storage and Azure")

// everyStore has the tests that must pass on each kind of warehouse. They use all packages under iceberg together.
var everyStore = map[string]func(*testing.T, *Catalog){
	"atomic":  commitsAreAllOrNothing,
	"merging": manyCommitsKeepFewManifests,
	"drop":    dropDeletesOnlyItsOwnFiles,
	"cache":   cacheHoldsWhatIsPinned,
	"deletes": cachedDeletesStayApart,
	"sweep":   sweepsBesideCommitsLeaveFilesTheirGrace,
}

func TestAFolder(t *testing.T) {
	for name, test := range everyStore {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newCatalog(t, filepath.Join(t.TempDir(), "with space")))
		})
	}
}

func TestStores(t *testing.T) {
	for kind, cloud := range testbed.StartClouds(t, *emulators) {
		t.Run("locations/"+kind, func(t *testing.T) { locationsAreThoseOfOtherEngines(t, cloud) })
		t.Run("vended queries/"+kind, func(t *testing.T) { aLocalWarehouseCachesVendedFiles(t, cloud) })
		for name, test := range everyStore {
			t.Run(name+"/"+kind, func(t *testing.T) { test(t, newCatalog(t, cloud.Warehouse(name))) })
		}
	}
}

func listed(t *testing.T, w *warehouse.Warehouse, folder string) []string {
	locations, err := w.List(t.Context(), folder)
	require.NoError(t, err)
	return locations
}

func commitsAreAllOrNothing(t *testing.T, c *Catalog) {
	a := create(t, c, "a")
	b := create(t, c, "b")
	refusal := errors.New("refused")
	_, err := c.Commit(t.Context(), []iceberg.Change{icebergtest.Adding(t, a, "lost")},
		func(*sql.Tx) error { return refusal })
	require.ErrorIs(t, err, refusal)
	_, err = c.Commit(t.Context(), []iceberg.Change{icebergtest.Adding(t, b, "first")}, nothingMore)
	require.NoError(t, err)
	_, err = c.Commit(t.Context(), []iceberg.Change{
		icebergtest.Adding(t, a, "lost"), icebergtest.Adding(t, b, "stale"),
	}, nothingMore)
	require.ErrorIs(t, err, iceberg.ErrConflict)
	require.Empty(t, icebergtest.Words(t, load(t, c, "a")))
	require.Equal(t, []string{"first"}, icebergtest.Words(t, load(t, c, "b")))
}

func manyCommitsKeepFewManifests(t *testing.T, c *Catalog) {
	commits := 120
	if testing.Short() {
		commits = 33
	}
	table := create(t, c, "t")
	var kept []string
	var previous []iceberg.File
	for i := range commits {
		change := icebergtest.Adding(t, table, fmt.Sprint("kept ", i), "deleted at once", "deleted later")
		var deletes iceberg.Deletes
		deletes.Add(change.Data[0].Location(), 1)
		for _, file := range previous {
			deletes.Add(file.Location(), 2)
		}
		var err error
		change.Deletes, err = table.WriteDeletes(t.Context(), deletes)
		require.NoError(t, err)
		versions, err := c.Commit(t.Context(), []iceberg.Change{change}, nothingMore)
		require.NoError(t, err)
		table = versions[0]
		previous = change.Data
		kept = append(kept, fmt.Sprint("kept ", i))
	}
	table = load(t, c, "t")
	require.ElementsMatch(t, append(kept, "deleted later"), icebergtest.Words(t, table))
	manifests, err := table.Manifests.Load(t.Context())
	require.NoError(t, err)
	require.Less(t, len(manifests), commits/3)
	require.Equal(t, fmt.Sprint(3*commits), table.Snapshots().LastWrite()["total-records"])
	require.Equal(t, fmt.Sprint(2*commits-1), table.Snapshots().LastWrite()["total-position-deletes"])

	change := icebergtest.Adding(t, table, "alone")
	change.Replace = true
	_, err = c.Commit(t.Context(), []iceberg.Change{change}, nothingMore)
	require.NoError(t, err)
	data, deletes, err := load(t, c, "t").Files(t.Context())
	require.NoError(t, err)
	require.Len(t, data, 1)
	require.Empty(t, deletes)
}

func dropDeletesOnlyItsOwnFiles(t *testing.T, c *Catalog) {
	// Both names become the same in a path.
	versions, err := c.Commit(t.Context(), []iceberg.Change{
		icebergtest.Adding(t, create(t, c, "../t"), "dropped"), icebergtest.Adding(t, create(t, c, "?/t"), "kept"),
	}, nothingMore)
	require.NoError(t, err)
	require.NoError(t, c.Revise(t.Context(), Revision{Removed: versions[:1]}, nothingMore))
	iceberg.Purge(t.Context(), versions[:1])
	_, err = c.Warehouse.Read(t.Context(), versions[0].MetadataLocation())
	require.Error(t, err)
	require.Equal(t, []string{"kept"}, icebergtest.Words(t, load(t, c, "?/t")))
}

func sweepsBesideCommitsLeaveFilesTheirGrace(t *testing.T, c *Catalog) {
	commit := func(change iceberg.Change) *iceberg.Table {
		change.Properties = map[string]string{"serac.file-grace-ms": "0", "history.expire.max-snapshot-age-ms": "0"}
		versions, err := c.Commit(t.Context(), []iceberg.Change{change}, nothingMore)
		require.NoError(t, err)
		return versions[0]
	}
	sweep := func(table *iceberg.Table, oldestQuery time.Time) {
		_, err := c.Maintenance.Run(t.Context(), table, maintenance.Tasks{Sweep: true}, oldestQuery)
		require.NoError(t, err)
	}
	outdated := commit(icebergtest.Adding(t, create(t, c, "t"), "first"))
	unfinished := icebergtest.Adding(t, commit(icebergtest.Adding(t, outdated, "before the sweep")), "during the sweep")
	sweep(outdated, time.Now())
	read := commit(unfinished)
	began := time.Now()
	latest := commit(icebergtest.Adding(t, commit(iceberg.Change{Table: read, Replace: true}), "last"))
	for range 2 {
		sweep(latest, began)
	}
	require.Len(t, icebergtest.Words(t, read), 3)
	sweep(latest, time.Now())
	_, err := c.Warehouse.Read(t.Context(), unfinished.Data[0].Location())
	require.True(t, errors.Is(err, fs.ErrNotExist))
}

func cacheHoldsWhatIsPinned(t *testing.T, c *Catalog) {
	table := create(t, c, "t")
	first := icebergtest.Adding(t, table, "one").Data
	second := icebergtest.Adding(t, table, "two").Data
	local, err := cache.New(c.Warehouse, t.TempDir(), first[0].Bytes()*3/2)
	require.NoError(t, err)
	paths, release, err := local.Pin(t.Context(), first)
	require.NoError(t, err)
	stored, err := c.Warehouse.Read(t.Context(), first[0].Location())
	require.NoError(t, err)
	cached, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	require.Equal(t, stored, cached)
	if c.Warehouse.Dir() != "" {
		return // local files are read in place
	}
	_, _, err = local.Pin(t.Context(), second)
	require.ErrorIs(t, err, cache.ErrFull)
	require.FileExists(t, paths[0])
	release()
	replacing, _, err := local.Pin(t.Context(), second)
	require.NoError(t, err)
	require.FileExists(t, replacing[0])
	require.NoFileExists(t, paths[0])
}

func cachedDeletesStayApart(t *testing.T, c *Catalog) {
	table := create(t, c, "t")
	data := slices.Concat(icebergtest.Adding(t, table, "one").Data, icebergtest.Adding(t, table, "two").Data)
	deleting := func(from, to uint32) []iceberg.File {
		var deletes iceberg.Deletes
		for position := from; position < to; position += 2 {
			deletes.Add(data[1].Location(), position)
		}
		files, err := table.WriteDeletes(t.Context(), deletes)
		require.NoError(t, err)
		return files
	}
	few := deleting(1, 7)
	many := deleting(0, 20_000)
	local, err := cache.New(c.Warehouse, t.TempDir(), 1<<20)
	require.NoError(t, err)
	// Uniting two files' deletes must leave each as it was, for queries of older snapshots.
	for _, step := range []struct {
		files []iceberg.File
		count int
	}{{slices.Concat(few, many), 10_003}, {slices.Concat(many, few), 10_003}, {few, 3}, {many, 10_000}} {
		deleted, err := local.DeletedPositions(t.Context(), data, step.files)
		require.NoError(t, err)
		require.True(t, deleted[0].IsEmpty())
		require.EqualValues(t, step.count, deleted[1].GetCardinality())
	}
}

func locationsAreThoseOfOtherEngines(t *testing.T, cloud testbed.Cloud) {
	const prefix = "deep/a b+c=ü"
	c := newCatalog(t, cloud.Warehouse((&url.URL{Path: prefix}).EscapedPath()))
	root := cloud.Origin("lake") + "/" + prefix
	require.Empty(t, listed(t, c.Warehouse, root+"/n"))
	versions, err := c.Commit(t.Context(), []iceberg.Change{
		icebergtest.Adding(t, create(t, c, "t"), "word"),
	}, nothingMore)
	require.NoError(t, err)
	require.Regexp(t, `^\Q`+root+`\E/n/t-[0-9a-f]+$`, versions[0].Metadata.Location())
	whole := newCatalog(t, cloud.Warehouse("")).Warehouse
	require.Contains(t, listed(t, whole, root), versions[0].MetadataLocation())
	require.Len(t, listed(t, whole, root), len(listed(t, whole, root+"/n")), "the check at the start leaves no file")
	require.NotContains(t, fmt.Sprint(whole.ReaderProperties()), "secret")
}

func aLocalWarehouseCachesVendedFiles(t *testing.T, cloud testbed.Cloud) {
	c := newCatalog(t, t.TempDir())
	near := create(t, c, "local")
	remote := create(t, newCatalog(t, cloud.Warehouse("remote")), "remote")
	vended := func(context.Context) (map[string]string, error) { return cloud.Vended("lake"), nil }
	c.Warehouse.Vend(remote.Metadata.Location(), vended)
	local, err := cache.New(c.Warehouse, t.TempDir(), 1<<20)
	require.NoError(t, err)
	files := slices.Concat(icebergtest.Adding(t, remote, "far").Data, icebergtest.Adding(t, near, "near").Data)
	paths, release, err := local.Pin(t.Context(), files)
	require.NoError(t, err)
	defer release()
	for i, file := range files {
		cached, err := os.ReadFile(paths[i])
		require.NoError(t, err)
		stored, err := c.Warehouse.Read(t.Context(), file.Location())
		require.NoError(t, err)
		require.Equal(t, stored, cached)
		require.Contains(t, paths[i], local.Dirs()[i])
	}
}
