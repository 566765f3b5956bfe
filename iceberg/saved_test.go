package iceberg_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/internal/icebergtest"
	"serac/iceberg/layout"
	"serac/internal/row"
)

func TestSavedFilesKeepTheirPartitionsAndBounds(t *testing.T) {
	var columns []row.Column
	var laidOut layout.Layout
	var values, nulls row.Row
	for _, one := range []row.Type{
		{Kind: row.Int}, {Kind: row.Float}, {Kind: row.Decimal, Precision: 9, Scale: 2}, {Kind: row.Boolean},
		{Kind: row.Long}, {Kind: row.Double}, {Kind: row.Date}, {Kind: row.Time}, {Kind: row.Timestamptz},
		{Kind: row.UUID}, {Kind: row.String}, {Kind: row.Binary},
	} {
		name := string(one.Kind) + "_value"
		columns = append(columns, row.Column{Name: name, Type: one})
		laidOut.PartitionBy = append(laidOut.PartitionBy, layout.Field{Column: name, Transform: layout.Identity})
		value := make([]byte, one.Width())
		copy(value[max(0, len(value)-1):], []byte{1})
		if one.Kind == row.Int || one.Kind == row.Decimal {
			value = bytes.Repeat([]byte{0xff}, one.Width())
		}
		values = values.Append(value)
		nulls = nulls.AppendNull()
	}
	laidOut.PartitionBy[8].Transform = layout.Day
	laidOut.SortBy = laidOut.PartitionBy[4:5]
	first := icebergtest.NewWith(t, icebergtest.Open(t, t.TempDir()), columns, laidOut)
	written := icebergtest.AddingRows(t, first, values, nulls).Data
	encoded, err := json.Marshal(first.Describe(written))
	require.NoError(t, err)
	var saved iceberg.SavedFiles
	require.NoError(t, json.Unmarshal(encoded, &saved))

	wider := slices.Clone(first.Columns)
	wider[0].Type.Kind = row.Long
	wider[1].Type.Kind = row.Double
	wider[2].Type.Precision = 20
	promoted, err := first.WithSchema(wider, nil)
	require.NoError(t, err)
	for _, version := range []*iceberg.Table{first, promoted} {
		restored, err := version.Restore(t.Context(), saved, first.Columns)
		require.NoError(t, err)
		staged := icebergtest.Stage(t, iceberg.Change{Table: version, Data: restored})
		listed, _ := icebergtest.Files(t, icebergtest.Reload(t, staged))
		require.Len(t, listed, 2)
		for i, file := range listed {
			require.Equal(t, written[i].Location(), file.Location())
			require.Equal(t, written[i].Partition(), file.Partition())
			require.Equal(t, written[i].SortOrderID(), file.SortOrderID())
			for _, column := range version.Columns {
				low, high := file.Bounds(column)
				wantedLow, wantedHigh := written[i].Bounds(column)
				require.Equal(t, []any{wantedLow, wantedHigh}, []any{low, high}, column.Name)
			}
		}
	}

	saved.Spec = icebergtest.New(t).Metadata.PartitionSpec()
	_, err = first.Restore(t.Context(), saved, first.Columns)
	require.ErrorIs(t, err, iceberg.ErrUnusable)
}

func TestARewriteByAnotherEngineIsNoticed(t *testing.T) {
	rewrite := func(before *iceberg.Table, summary map[string]string) *iceberg.Table {
		snapshot := *before.Metadata.CurrentSnapshot()
		snapshot.ParentSnapshotID = new(snapshot.SnapshotID)
		snapshot.SnapshotID++
		snapshot.SequenceNumber++
		snapshot.TimestampMs = before.Metadata.LastUpdatedMillis()
		snapshot.Summary = &table.Summary{Operation: table.OpReplace, Properties: summary}
		after, err := before.StageUpdates(t.Context(), table.NewAddSnapshotUpdate(&snapshot),
			table.NewSetSnapshotRefUpdate(table.MainBranch, snapshot.SnapshotID, table.BranchRef, 0, 0, 0))
		require.NoError(t, err)
		return after
	}
	manifests := map[string]string{"manifests-replaced": "2"}
	data := map[string]string{"manifests-replaced": "2", "deleted-data-files": "1"}
	empty := icebergtest.New(t)
	own := icebergtest.Stage(t, icebergtest.Adding(t, empty, "a"))
	require.False(t, empty.Snapshots().RewrittenByOthers())
	require.False(t, own.Snapshots().RewrittenByOthers())
	require.False(t, rewrite(own, manifests).Snapshots().RewrittenByOthers())
	require.True(t, rewrite(own, nil).Snapshots().RewrittenByOthers())
	rewritten := rewrite(rewrite(own, data), manifests)
	require.True(t, rewritten.Snapshots().RewrittenByOthers())
	require.False(t, icebergtest.Stage(t, icebergtest.Adding(t, rewritten, "b")).Snapshots().RewrittenByOthers())
}
