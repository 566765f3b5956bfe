package iceberg

import (
	"slices"
	"testing"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/internal/testbed/restcatalog"
)

func commitOne(t *testing.T, c *Catalog, change Change) *Table {
	t.Helper()
	versions, err := c.Commit(t.Context(), []Change{change}, nothingMore)
	require.NoError(t, err)
	return versions[0]
}

// withSnapshots adds snapshots that have no files, each given as its id, its parent's, and its age in hours.
func withSnapshots(t *testing.T, base *Table, snapshots ...[3]int64) *Table {
	now := time.Now()
	grown := base.metadata
	for i, s := range snapshots {
		snapshot := &table.Snapshot{SnapshotID: s[0], SequenceNumber: int64(i + 1), ManifestList: "none"}
		snapshot.TimestampMs = now.Add(time.Duration(24-s[2]) * time.Hour).UnixMilli()
		if s[1] != 0 {
			snapshot.ParentSnapshotID = &s[1]
		}
		var err error
		grown, err = table.UpdateTableMetadata(grown, []table.Update{table.NewAddSnapshotUpdate(snapshot)}, "")
		require.NoError(t, err)
	}
	reversed, err := restcatalog.Reverse(grown, "snapshots")
	require.NoError(t, err)
	metadata, err := parseMetadata(reversed)
	require.NoError(t, err)
	return &Table{metadata: metadata}
}

func TestExpiryGoesByAgeAndNotByPlaceInTheList(t *testing.T) {
	base := create(t, newCatalog(t, t.TempDir()), "t")
	tomorrow := time.Now().Add(24 * time.Hour)
	line := withSnapshots(t, base, [3]int64{40, 0, 20}, [3]int64{10, 40, 10}, [3]int64{30, 10, 1}, [3]int64{20, 30, 0})
	require.Equal(t, []int64{40}, line.expiredSnapshots(tomorrow, 0))

	// Snapshot 1 was current until an hour ago, whatever was written to a branch before.
	forked := withSnapshots(t, base, [3]int64{1, 0, 20}, [3]int64{2, 1, 19}, [3]int64{3, 2, 18}, [3]int64{4, 1, 1})
	require.Equal(t, []int64{2}, forked.expiredSnapshots(tomorrow, 0))
}

func TestEveryListOfTheMetadataIsPutInOrder(t *testing.T) {
	c := newCatalog(t, t.TempDir())
	version := create(t, c, "t")
	for _, name := range []string{"a", "b"} {
		time.Sleep(2 * time.Millisecond) // the logs have nothing but times to go by
		wider, err := version.WithSchema(append(slices.Clone(version.Columns), row.Column{Name: name, Type: row.Type{Kind: row.Int}}), nil)
		require.NoError(t, err)
		updates, err := layoutUpdates(wider.metadata, wider.Columns, Layout{
			PartitionBy: Terms{{Column: name, Transform: Identity}}, SortBy: Terms{{Column: name, Transform: Identity}},
		})
		require.NoError(t, err)
		wider.metadata, err = table.UpdateTableMetadata(wider.metadata, updates, "")
		require.NoError(t, err)
		version = commitOne(t, c, Change{Table: wider})
	}
	reversed, err := restcatalog.Reverse(version.metadata, "snapshots", "schemas", "partition-specs", "sort-orders", "snapshot-log", "metadata-log")
	require.NoError(t, err)
	parsed, err := parseMetadata(reversed)
	require.NoError(t, err)
	wanted, err := version.MetadataJSON()
	require.NoError(t, err)
	got, err := (&Table{metadata: parsed}).MetadataJSON()
	require.NoError(t, err)
	require.Len(t, parsed.SortOrders(), 3)
	require.JSONEq(t, string(wanted), string(got))
}

func TestTheLastWriteOutlastsCompactionAndExpiry(t *testing.T) {
	c := newCatalog(t, t.TempDir())
	write := adding(t, create(t, c, "t"), "a")
	write.Properties = map[string]string{"serac.subscription-id": "s", maxSnapshotAge.name: "0"}
	version := commitOne(t, c, write)
	for range 3 {
		files, _, err := version.Files(t.Context())
		require.NoError(t, err)
		version = commitOne(t, c, Change{Table: version, Data: adding(t, version, "a").Data, Removed: files})
	}
	require.False(t, version.History()[0].IsFirst)
	require.Equal(t, "s", version.LastWrite()["serac.subscription-id"])
	require.Empty(t, commitOne(t, c, adding(t, version, "b")).LastWrite()["serac.subscription-id"])
}

func TestAColumnMayHaveTheNameOfAListsElements(t *testing.T) {
	c := newCatalog(t, t.TempDir())
	text := row.Type{Kind: row.String}
	columns := []row.Column{{Name: "tags.element", Type: text}, {Name: "tags_element", Type: text}}
	byIt := Layout{PartitionBy: Terms{{Column: "tags.element", Transform: Identity}}}
	version, err := c.Warehouse.NewTableWith(Name{"n", "t"}, columns, byIt)
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), []*Table{version}, nothingMore))
	version = load(t, c, "t")
	version, err = version.WithSchema(append(version.Columns, row.Column{Name: "tags", Type: row.ListOf(text)}), nil)
	require.NoError(t, err)
	commitOne(t, c, Change{Table: version})

	version = load(t, c, "t")
	require.NoError(t, version.Writable())
	require.Equal(t, byIt, version.Layout())
	require.Equal(t, "tags.element", version.Columns[0].Name)
	ids, err := spec.IndexByName(version.metadata.CurrentSchema())
	require.NoError(t, err)
	require.Equal(t, map[string]int{"tags_element_": 1, "tags_element": 2, "tags": 3, "tags.element": 4}, ids)
}
