package iceberg_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/internal/icebergtest"
	"serac/iceberg/internal/metafile"
	"serac/iceberg/layout"
	"serac/internal/row"
	"serac/internal/testbed/restcatalog"
)

// withSnapshots adds snapshots that have no files, each given as its id, its parent's, and its age in hours.
func withSnapshots(t *testing.T, base *iceberg.Table, snapshots ...[3]int64) *iceberg.Table {
	now := time.Now()
	grown := base.Metadata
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
	metadata, err := metafile.Parse(reversed)
	require.NoError(t, err)
	return &iceberg.Table{Metadata: metadata}
}

func TestExpiryGoesByAgeAndNotByListOrder(t *testing.T) {
	base := icebergtest.New(t)
	tomorrow := time.Now().Add(24 * time.Hour)
	line := withSnapshots(t, base, [3]int64{40, 0, 20}, [3]int64{10, 40, 10}, [3]int64{30, 10, 1}, [3]int64{20, 30, 0})
	require.Equal(t, []int64{40}, line.Snapshots().Expired(tomorrow, 0))

	// Snapshot 1 was current until an hour ago, whatever was written to a branch before.
	forked := withSnapshots(t, base, [3]int64{1, 0, 20}, [3]int64{2, 1, 19}, [3]int64{3, 2, 18}, [3]int64{4, 1, 1})
	require.Equal(t, []int64{2}, forked.Snapshots().Expired(tomorrow, 0))
}

func TestEveryListOfTheMetadataIsPutInOrder(t *testing.T) {
	version := icebergtest.New(t)
	for _, name := range []string{"a", "b"} {
		time.Sleep(2 * time.Millisecond) // the logs have nothing but times to go by
		wider, err := version.WithSchema(
			append(slices.Clone(version.Columns), row.Column{Name: name, Type: row.Type{Kind: row.Int}}), nil)
		require.NoError(t, err)
		byIt := layout.Fields{{Column: name, Transform: layout.Identity}}
		updates, err := layout.Layout{PartitionBy: byIt, SortBy: byIt}.Updates(wider.Metadata, wider.Columns)
		require.NoError(t, err)
		wider.Metadata, err = table.UpdateTableMetadata(wider.Metadata, updates, "")
		require.NoError(t, err)
		version = icebergtest.Stage(t, iceberg.Change{Table: wider})
	}
	reversed, err := restcatalog.Reverse(version.Metadata, "snapshots", "schemas", "partition-specs", "sort-orders",
		"snapshot-log", "metadata-log")
	require.NoError(t, err)
	parsed, err := metafile.Parse(reversed)
	require.NoError(t, err)
	wanted, err := json.Marshal(version.Metadata)
	require.NoError(t, err)
	got, err := json.Marshal(parsed)
	require.NoError(t, err)
	require.Len(t, parsed.SortOrders(), 3)
	require.JSONEq(t, string(wanted), string(got))
}

func TestTheLastWriteOutlastsCompactionAndExpiry(t *testing.T) {
	write := icebergtest.Adding(t, icebergtest.New(t), "a")
	write.Properties = map[string]string{"serac.subscription-id": "s", "history.expire.max-snapshot-age-ms": "0"}
	version := icebergtest.Stage(t, write)
	for range 3 {
		files, _, err := version.Files(t.Context())
		require.NoError(t, err)
		version = icebergtest.Stage(t, iceberg.Change{
			Table:   version,
			Data:    icebergtest.Adding(t, version, "a").Data,
			Removed: files,
		})
	}
	require.False(t, version.Snapshots().History()[0].IsFirst)
	require.Equal(t, "s", version.Snapshots().LastWrite()["serac.subscription-id"])
	require.Empty(t,
		icebergtest.Stage(t, icebergtest.Adding(t, version, "b")).Snapshots().LastWrite()["serac.subscription-id"])
}

func TestAColumnMayHaveTheNameOfAListsElements(t *testing.T) {
	text := row.Type{Kind: row.String}
	columns := []row.Column{{Name: "tags.element", Type: text}, {Name: "tags_element", Type: text}}
	byIt := layout.Layout{PartitionBy: layout.Fields{{Column: "tags.element", Transform: layout.Identity}}}
	version := icebergtest.Reload(t, icebergtest.NewWith(t, icebergtest.Open(t, t.TempDir()), columns, byIt))
	version, err := version.WithSchema(append(version.Columns, row.Column{Name: "tags", Type: row.ListOf(text)}), nil)
	require.NoError(t, err)

	version = icebergtest.Reload(t, icebergtest.Stage(t, iceberg.Change{Table: version}))
	require.NoError(t, version.Writable())
	require.Equal(t, byIt, version.Layout())
	require.Equal(t, "tags.element", version.Columns[0].Name)
	ids, err := spec.IndexByName(version.Metadata.CurrentSchema())
	require.NoError(t, err)
	require.Equal(t, map[string]int{"tags_element_": 1, "tags_element": 2, "tags": 3, "tags.element": 4}, ids)
}

func TestAnOlderSnapshotHasItsNestedColumns(t *testing.T) {
	point := row.StructOf(row.Field{Name: "x", Type: row.Type{Kind: row.Int}})
	columns := append(slices.Clone(icebergtest.WordColumns), row.Column{Name: "point", Type: point})
	first := icebergtest.NewWith(t, icebergtest.Open(t, t.TempDir()), columns, layout.Layout{})
	first = icebergtest.Stage(t, iceberg.Change{Table: first})
	narrower, err := first.WithSchema(first.Columns[:1], nil)
	require.NoError(t, err)
	for _, later := range []*iceberg.Table{first, narrower} {
		past, err := icebergtest.Stage(t, iceberg.Change{Table: later}).At(first.SnapshotID())
		require.NoError(t, err)
		require.Equal(t, first.Columns, past.Columns)
	}
}
