package iceberg_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/internal/icebergtest"
	"serac/iceberg/layout"
	"serac/iceberg/warehouse"
	"serac/internal/row"
)

func TestDroppingFilesIsADelete(t *testing.T) {
	table := icebergtest.NewWith(t, icebergtest.Open(t, t.TempDir()), icebergtest.WordColumns, layout.Layout{
		PartitionBy: layout.Fields{{Column: "word", Transform: layout.Truncate, Size: 1}},
	})
	change := icebergtest.Adding(t, table, "ant", "bee", "ape", "bat")
	require.Len(t, change.Data, 2)
	table = icebergtest.Stage(t, iceberg.Change{Table: icebergtest.Stage(t, change), Dropped: change.Data[:1]})
	table = icebergtest.Reload(t, table)
	require.Equal(t, []string{"bee", "bat"}, icebergtest.Words(t, table))
	require.EqualValues(t, "delete", table.Metadata.CurrentSnapshot().Summary.Operation)
	require.Equal(t, "2", table.Snapshots().LastWrite()["deleted-records"])
	require.Equal(t, iceberg.Unchanged, table.Snapshots().Lineage())
}

func TestAWriteHasALimitOfPartitions(t *testing.T) {
	writer := icebergtest.NewWith(t, icebergtest.Open(t, t.TempDir()), icebergtest.WordColumns, layout.Layout{
		PartitionBy: layout.Fields{{Column: "word", Transform: layout.Identity}},
	}).NewWriter()
	defer writer.Discard(t.Context())
	var err error
	for i := range layout.MaxPartitions + 2 {
		_, _, err = writer.Write(t.Context(), row.Row{}.Append(fmt.Append(nil, i)))
		if err != nil {
			break
		}
	}
	require.ErrorContains(t, err, "more than 100000 partitions")
	require.Empty(t, writer.Finished())
}

func TestATrackerLearnsWhereHeldRowsGo(t *testing.T) {
	sorted := layout.Layout{SortBy: layout.Fields{{Column: "word", Transform: layout.Identity}}}
	table := icebergtest.NewWith(t, icebergtest.Open(t, t.TempDir()), icebergtest.WordColumns, sorted)
	var deletes iceberg.Deletes
	moves := map[uint32]uint32{}
	writer := table.NewTrackedWriter(&iceberg.RowTracker{
		Deletes: &deletes,
		Moved: func(from, to iceberg.RowAddress, _ row.Row) error {
			moves[from.Position] = to.Position
			return nil
		},
	})
	for _, word := range []string{"c", "deleted", "a"} {
		location, position, err := writer.Write(t.Context(), row.Row{}.Append([]byte(word)))
		require.NoError(t, err)
		require.True(t, writer.Holds(location))
		if word == "deleted" {
			deletes.Add(location, position)
		}
	}
	files, err := writer.Flush()
	require.NoError(t, err)
	require.Equal(t, map[uint32]uint32{0: 1, 2: 0}, moves)
	require.Empty(t, deletes.Locations())
	require.Equal(t, []string{"a", "c"},
		icebergtest.Words(t, icebergtest.Stage(t, iceberg.Change{Table: table, Data: files})))
}

func TestOnlyAFilesOwnFaultIsDamage(t *testing.T) {
	change := icebergtest.Adding(t, icebergtest.New(t), "word")
	table := icebergtest.Stage(t, change)
	stop := errors.New("stop")
	scan := func() error {
		return table.Scan(t.Context(), table.Columns, func(string, uint32, row.Row) error { return stop })
	}
	require.Equal(t, stop, scan())
	require.NoError(t,
		table.Warehouse.Write(t.Context(), change.Data[0].Location(), make([]byte, change.Data[0].Bytes())))
	require.ErrorIs(t, scan(), warehouse.ErrDamaged)
}

func TestDroppingAPartitionsColumnRetiresItsSpec(t *testing.T) {
	columns := append(slices.Clone(icebergtest.WordColumns), row.Column{Name: "kind", Type: row.Type{Kind: row.String}})
	byKind := layout.Layout{PartitionBy: layout.Fields{{Column: "kind", Transform: layout.Identity}}}
	table := icebergtest.NewWith(t, icebergtest.Open(t, t.TempDir()), columns, byKind)
	table = icebergtest.Stage(t,
		icebergtest.AddingRows(t, table, row.Row{}.Append([]byte("ant")).Append([]byte("insect"))))
	table, err := table.StageSchema(t.Context(), table.Columns[:1], nil)
	require.NoError(t, err)
	table = icebergtest.Reload(t, table)
	require.Len(t, table.Metadata.PartitionSpecs(), 1)
	require.Len(t, table.Snapshots().History(), 1)
	require.Equal(t, []string{"ant"}, icebergtest.Words(t, table))
}
