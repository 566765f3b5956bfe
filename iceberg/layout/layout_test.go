package layout

import (
	"testing"

	spec "github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
)

// These are for the tests in package layout_test, which write real tables.
var (
	AppendUnscaled = appendUnscaled
	PartitionValue = partitionValue
)

func (t Field) Check(columns []row.Column) error { return t.check(columns) }

func (t Field) SpecTransform() spec.Transform { return t.specTransform() }

func (t Field) Apply(source row.Type, value []byte) (row.Type, []byte) {
	return t.resultType(source), t.apply(source.Kind, value, new([16]byte))
}

func TestTruncatingStopsAtTheLeastInteger(t *testing.T) {
	for kind, least := range map[row.Kind][]byte{row.Int: {0x80, 0, 0, 0}, row.Long: {0x80, 0, 0, 0, 0, 0, 0, 0}} {
		require.Equal(t, least, truncate(kind, least, 10, nil))
	}
}

func TestALayoutFollowsItsColumns(t *testing.T) {
	date := row.Type{Kind: row.Date}
	before := []row.Column{
		{Name: "a", FieldID: 1, Type: date}, {Name: "b", FieldID: 2, Type: date}, {Name: "c", FieldID: 3, Type: date},
	}
	after := []row.Column{
		{Name: "renamed", FieldID: 1, Type: date}, {Name: "b", FieldID: 4, Type: date},
		{Name: "c", FieldID: 5, Type: row.Type{Kind: row.String}},
	}
	byDays := Layout{
		PartitionBy: Fields{
			{Column: "a", Transform: Day}, {Column: "b", Transform: Day}, {Column: "c", Transform: Day},
		},
	}
	require.Equal(t, "day(renamed), day(b)", byDays.CarryOver(before, after).PartitionBy.String())
}

func TestAFilterSkipsOnlyPartitionsWithoutItsValues(t *testing.T) {
	columns := []row.Column{{Name: "n", FieldID: 1, Type: row.Type{Kind: row.Long}}}
	partitioning, _, err := Layout{
		PartitionBy: Fields{{Column: "n", Transform: Truncate, Size: 10}},
	}.ForNewTable(columns)
	require.NoError(t, err)
	admits := Filter{Column: columns[0], Low: int64(19), High: int64(20)}.PartitionTest()
	for value, wanted := range map[any]bool{
		nil:       false,
		int64(0):  false,
		int64(10): true,
		int64(20): true,
		int64(30): false,
	} {
		require.Equal(t, wanted,
			admits(NewPartition(&partitioning, map[int]any{spec.PartitionDataIDStart: value})), value)
	}
}
