package layout_test

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/internal/icebergtest"
	"serac/iceberg/layout"
	"serac/internal/row"
)

const hourMicros = int64(time.Hour / time.Microsecond)

var everyKind = []row.Type{
	{Kind: row.Boolean}, {Kind: row.Int}, {Kind: row.Long}, {Kind: row.Float},
	{Kind: row.Double}, {Kind: row.Decimal, Precision: 20, Scale: 2},
	{Kind: row.Date}, {Kind: row.Time}, {Kind: row.Timestamp}, {Kind: row.Timestamptz},
	{Kind: row.UUID}, {Kind: row.String}, {Kind: row.Binary},
}

func randomValue(dice *rand.Rand, kind row.Kind) []byte {
	number := (dice.Int64N(2_000_000) - 1_000_000) >> dice.IntN(20)
	switch kind {
	case row.Boolean:
		return []byte{byte(dice.IntN(2))}
	case row.Int, row.Date:
		return binary.BigEndian.AppendUint32(nil, uint32(number/2))
	case row.Float:
		return binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(number)/3))
	case row.Double:
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(float64(number)/3))
	case row.Decimal:
		return layout.AppendUnscaled(nil, new(big.Int).Lsh(big.NewInt(number), uint(dice.IntN(45))))
	case row.Time:
		return binary.BigEndian.AppendUint64(nil, uint64(dice.Int64N(24*hourMicros)))
	case row.UUID:
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, dice.Uint64()>>1), dice.Uint64())
	case row.String, row.Binary:
		text := []byte{}
		for range dice.IntN(6) {
			text = append(text, []string{"a", "b", "\x00", "é", "🙂"}[dice.IntN(5)]...)
		}
		return text
	default:
		return binary.BigEndian.AppendUint64(nil, uint64(number*hourMicros-dice.Int64N(2)))
	}
}

func literalOf(t row.Type, value []byte) spec.Literal {
	switch v := layout.PartitionValue(t, value).(type) {
	case bool:
		return spec.NewLiteral(v)
	case int32:
		return spec.NewLiteral(v)
	case int64:
		return spec.NewLiteral(v)
	case float32:
		return spec.NewLiteral(v)
	case float64:
		return spec.NewLiteral(v)
	case spec.Decimal:
		return spec.NewLiteral(v)
	case spec.Date:
		return spec.NewLiteral(v)
	case spec.Time:
		return spec.NewLiteral(v)
	case spec.Timestamp:
		return spec.NewLiteral(v)
	case string:
		return spec.NewLiteral(v)
	default:
		if t.Kind == row.UUID {
			return spec.UUIDLiteral(value)
		}
		return spec.NewLiteral(value)
	}
}

// What a manifest says of each row's partition must be what iceberg-go's transforms give.
func TestEveryTransformAgreesWithTheLibrary(t *testing.T) {
	w := icebergtest.Open(t, t.TempDir())
	dice := rand.New(rand.NewPCG(1, 1))
	for _, stored := range everyKind {
		columns := []row.Column{{Name: "Odd name", Type: stored}}
		var fields layout.Fields
		for _, field := range (layout.Fields{
			{Transform: layout.Identity}, {Transform: layout.Bucket, Size: 7}, {Transform: layout.Truncate, Size: 3},
			{Transform: layout.Year}, {Transform: layout.Month}, {Transform: layout.Day}, {Transform: layout.Hour},
		}) {
			field.Column = "Odd name"
			if field.Check(columns) != nil {
				continue
			}
			for range 300 {
				value := randomValue(dice, stored.Kind)
				wanted := field.SpecTransform().Apply(
					spec.Optional[spec.Literal]{Valid: true, Val: literalOf(stored, value)})
				require.Equal(t, wanted.Val, literalOf(field.Apply(stored, value)), "%s of %s %x", field, stored, value)
			}
			if (!slices.Contains([]layout.Transform{layout.Year, layout.Month, layout.Hour}, field.Transform)) &&
				(stored.Kind != row.Decimal || field.Transform != layout.Identity) {
				fields = append(fields, field)
			}
		}
		rows := []row.Row{row.Row{}.AppendNull()}
		for range 6 {
			rows = append(rows, row.Row{}.Append(randomValue(dice, stored.Kind)))
		}
		table := icebergtest.NewWith(t, w, columns, layout.Layout{PartitionBy: fields})
		table = icebergtest.Stage(t, icebergtest.AddingRows(t, table, slices.Concat(rows, rows)...))
		written, _ := icebergtest.Files(t, table)
		table = icebergtest.Reload(t, table)
		require.Equal(t, fields, table.Layout().PartitionBy)
		data, _ := icebergtest.Files(t, table)
		partitions := map[string]bool{}
		var count int64
		for i, file := range data {
			require.Equal(t, written[i].Partition(), file.Partition(), "as written and as read")
			partitions[file.Partition()] = true
			count += file.Rows()
		}
		require.Len(t, partitions, len(data), "one file for each partition of %s", stored)
		require.EqualValues(t, 2*len(rows), count)
		requireWellLaid(t, table)
	}
}

// requireWellLaid checks the files of the current spec, and that no delete reaches beyond its partition.
func requireWellLaid(t *testing.T, table *iceberg.Table) {
	data, deletes := icebergtest.Files(t, table)
	partitions := map[string]string{}
	for _, file := range data {
		partitions[file.Location()] = file.Partition()
		sorter := layout.NewSorter(table.Metadata, table.Columns, "", nil)
		if sorter != nil && file.PartitionValues().Spec.ID() == table.Metadata.DefaultPartitionSpec() {
			require.NoError(t, table.Reader().ScanFiles(t.Context(), []iceberg.File{file}, iceberg.Deletes{},
				table.Columns, func(_ string, _ uint32, r row.Row) error {
					sorter.Inspect(r)
					require.Equal(t, file.Partition(), sorter.Partition().Key)
					return nil
				}))
		}
	}
	each, _, err := table.Reader().ReadDeletes(t.Context(), deletes)
	require.NoError(t, err)
	for i, file := range deletes {
		for _, location := range each[i].Locations() {
			require.Equal(t, partitions[location], file.Partition())
		}
	}
}

func TestRowsAreSortedAsTheirValuesCompare(t *testing.T) {
	w := icebergtest.Open(t, t.TempDir())
	dice := rand.New(rand.NewPCG(2, 2))
	for i, stored := range everyKind {
		field := layout.Field{Column: "v", Transform: layout.Identity, Descending: i%2 == 1, NullsFirst: i%3 == 1}
		rows := []row.Row{row.Row{}.AppendNull()}
		for range 200 {
			rows = append(rows, row.Row{}.Append(randomValue(dice, stored.Kind)))
		}
		table := icebergtest.NewWith(t, w, []row.Column{{Name: "v", Type: stored}},
			layout.Layout{SortBy: layout.Fields{field}})
		table = icebergtest.Stage(t, icebergtest.AddingRows(t, table, rows...))
		var values []spec.Literal
		require.NoError(t, table.Scan(t.Context(), table.Columns, func(_ string, position uint32, r row.Row) error {
			if row.Cell(r).IsNull() {
				require.Equal(t, field.NullsFirst, position == 0)
			} else {
				values = append(values, literalOf(stored, slices.Clone(row.Cell(r).Value())))
			}
			return nil
		}))
		require.Len(t, values, 200)
		if field.Descending {
			slices.Reverse(values)
		}
		for i := 1; i < len(values); i++ {
			ascending, err := spec.ExpressionEvaluator(table.Metadata.CurrentSchema(),
				spec.LiteralPredicate(spec.OpLTEQ, spec.Reference("v"), values[i]), true)
			require.NoError(t, err)
			holds, err := ascending(oneValue{values[i-1].Any()})
			require.NoError(t, err)
			require.True(t, holds, "%s: %v before %v", stored, values[i-1], values[i])
		}
	}
}

// oneValue implements spec.StructLike.
type oneValue struct{ value any }

func (oneValue) Size() int     { return 1 }
func (v oneValue) Get(int) any { return v.value }
func (oneValue) Set(int, any)  {}
