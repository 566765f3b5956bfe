package fingerprint

import (
	"encoding/binary"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
)

// partitioned returns a root whose key has a type, with a leaf for each bound.
func partitioned(keyType uint32, modifier int32, bounds ...string) *Table {
	r := catalogtest.Table()
	r.Attributes[0].Type = keyType
	r.Attributes[0].Modifier = modifier
	r.Partitioned = true
	r.Partitions = map[uint32]catalog.Partition{}
	r.Places = map[uint32]catalog.Place{}
	for i, bound := range bounds {
		oid := uint32(i + 1)
		r.Partitions[oid] = catalog.Partition{Leaf: true, JoinedEmpty: true, Storage: catalog.Storage{File: oid}}
		r.Places[oid] = catalog.Place{Parent: r.OID, Column: "id", Bound: bound}
	}
	return New(r, catalog.Types{})
}

func TestABoundIsExactOnlyIfCellsCanTellIt(t *testing.T) {
	const numeric52 = 5<<16 + 2 + 4
	for _, c := range []struct {
		keyType  uint32
		modifier int32
		bound    string
		exact    bool
	}{
		{pgtype.Int4OID, -1, "FOR VALUES FROM ('-1') TO (MAXVALUE)", true},
		{pgtype.Int4OID, -1, "FOR VALUES FROM (1, 2) TO (3, 4)", false},
		{pgtype.Int4OID, -1, "DEFAULT", false},
		{pgtype.BoolOID, -1, "FOR VALUES IN (true, NULL)", true},
		{pgtype.TextOID, -1, "FOR VALUES IN ('', '''')", true},
		{pgtype.TextOID, -1, "FOR VALUES FROM ('a') TO ('b')", false},
		{pgtype.BPCharOID, 6, "FOR VALUES IN ('a ')", true},
		{pgtype.BPCharOID, -1, "FOR VALUES IN ('a ')", false},
		{pgtype.Float8OID, -1, "FOR VALUES IN ('0')", false},
		{pgtype.NumericOID, -1, "FOR VALUES IN (1.0)", false},
		{pgtype.NumericOID, numeric52, "FOR VALUES FROM (MINVALUE) TO (1.50)", true},
		{pgtype.NumericOID, numeric52, "FOR VALUES FROM (1.50) TO (MAXVALUE)", false},
		{pgtype.NumericOID, numeric52, "FOR VALUES IN (NULL)", false},
		{pgtype.DateOID, -1, "FOR VALUES IN ('9999-12-31')", false},
		{pgtype.DateOID, -1, "FOR VALUES FROM ('2020-01-01') TO ('20000-01-01')", false},
		{pgtype.TimestamptzOID, -1, "FOR VALUES FROM ('2020-01-01 00:00:00+00') TO (MAXVALUE)", true},
	} {
		assert.Equal(t, c.exact, partitioned(c.keyType, c.modifier, c.bound).Partitions[1].Exact, c.bound)
	}
	quoted := partitioned(pgtype.TextOID, -1, "FOR VALUES IN ('NULL', NULL)").Partitions[1].Region[0].In
	assert.Equal(t, row.Row{}.Append([]byte("NULL")).AppendNull().Cells(nil), quoted)
}

func TestRangesOverlapUnlessOneEndsFirst(t *testing.T) {
	// A limit of 0 stands for none.
	span := func(from, to uint32) source.Condition {
		limit := func(n uint32) row.Cell {
			if n == 0 {
				return nil
			}
			return row.Cell(row.Row{}.Append(binary.BigEndian.AppendUint32(nil, n)))
		}
		return source.Condition{From: limit(from), To: limit(to)}
	}
	for limits, overlap := range map[[4]uint32]bool{
		{1, 5, 5, 9}: false, {1, 6, 5, 9}: true, {1, 9, 4, 5}: true, {0, 5, 5, 0}: false, {0, 5, 0, 1}: true,
		{0, 6, 5, 0}: true, {1, 0, 7, 0}: true,
	} {
		a := span(limits[0], limits[1])
		b := span(limits[2], limits[3])
		assert.Equal(t, overlap, intersect(row.Int, a, b), limits)
		assert.Equal(t, overlap, intersect(row.Int, b, a), limits)
	}
}

func TestALeafWithoutAStoredBoundLeavesByARewrite(t *testing.T) {
	described, err := partitioned(pgtype.Int4OID, -1, "FOR VALUES IN (1)", "FOR VALUES IN (2)").Describe(nil)
	require.NoError(t, err)
	stored, err := Decode([]source.Table{described})
	require.NoError(t, err)
	now := partitioned(pgtype.Int4OID, -1, "FOR VALUES IN (1)")
	require.Equal(t, []source.Region{stored[0].Partitions[2].Region}, Compare(stored[0], now).Migration.Emptied)

	stored[0].Partitions[2] = catalog.Partition{Leaf: true}
	require.Equal(t, source.Rewritten, Compare(stored[0], now).Outcome)
}

func TestAnExceptionThatCameAndWentRaisesASuspicion(t *testing.T) {
	r := catalogtest.Table()
	r.Routes[0].Removals++
	difference := Compare(New(catalogtest.Table(), catalog.Types{}), New(r, catalog.Types{}))
	require.Contains(t, difference.Suspicion.Event, "publication")
	require.Equal(t, source.Evolved, difference.Outcome)
	require.True(t, difference.IsHarmless())
}
