package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
)

var (
	intType  = row.Type{Kind: row.Int}
	textType = row.Type{Kind: row.String}
	null     = row.Row{}.AppendNull()
)

func number(n int32) row.Row { return row.Row{}.Append(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func text(s string) row.Row { return row.Row{}.Append([]byte(s)) }

func nest(cells ...row.Row) row.Row { return row.Row{}.Append(slices.Concat(cells...)) }

func named(name string, t row.Type) row.Field { return row.Field{Name: name, Type: t} }

// columnsOf numbers all fields depth first, from 1.
func columnsOf(types ...row.Type) (columns []row.Column) {
	lastID := 0
	var numberInside func(t row.Type) row.FieldIDs
	numberInside = func(t row.Type) (ids row.FieldIDs) {
		for _, field := range t.Fields() {
			lastID++
			ids += row.NewFieldIDs(lastID)
			ids += numberInside(field.Type)
		}
		return ids
	}
	for i, t := range types {
		lastID++
		column := row.Column{Name: fmt.Sprint("c", i), Type: t, FieldID: lastID}
		column.NestedIDs = numberInside(t)
		columns = append(columns, column)
	}
	return columns
}

func randomType(dice *rand.Rand, depth int) row.Type {
	if depth == 0 {
		return primitiveTypes[dice.IntN(len(primitiveTypes))]
	}
	inner := func() row.Type { return randomType(dice, dice.IntN(depth)) }
	switch dice.IntN(3) {
	case 0:
		return row.ListOf(randomType(dice, depth-1))
	case 1:
		return row.MapOf(inner(), randomType(dice, depth-1))
	default:
		// The names are not in alphabetical order, which the library would give them.
		fields := []row.Field{named("z", inner()), named("m", randomType(dice, depth-1)), named("a", inner())}
		return row.StructOf(fields[dice.IntN(2) : 2+dice.IntN(2)]...)
	}
}

func randomRows(dice *rand.Rand, columns []row.Column, count int) []row.Row {
	rows := make([]row.Row, count)
	for i := range rows {
		for _, column := range columns {
			rows[i] = appendRandomCell(rows[i], dice, column.Type, i)
		}
	}
	return rows
}

func readAt(file []byte, columns []row.Column, positions []int64) (rows []row.Row, err error) {
	err = Read(bytes.NewReader(file), int64(len(file)), columns, slices.Values(positions),
		func(_ int64, r row.Row) error {
			rows = append(rows, slices.Clone(r))
			return nil
		})
	return rows, err
}

// requireRows reads all rows of a file, and then some with gaps between them.
func requireRows(t *testing.T, file []byte, columns []row.Column, wanted []row.Row) {
	t.Helper()
	for _, stride := range []int{1, 2, 7, 997} {
		var positions []int64
		for position := stride - 1; position < len(wanted); position += stride {
			positions = append(positions, int64(position))
		}
		rows, err := readAt(file, columns, positions)
		require.NoError(t, err)
		require.Len(t, rows, len(positions))
		for i, position := range positions {
			if !bytes.Equal(wanted[position], rows[i]) {
				require.Equal(t, wanted[position], rows[i], "row %d at a stride of %d", position, stride)
			}
		}
	}
}

// requireRoundTrip writes rows, and has both Arrow and Read give them back.
func requireRoundTrip(t *testing.T, columns []row.Column, rows []row.Row) arrow.Table {
	t.Helper()
	file, _ := write(t, columns, rows)
	table := readWithArrow(t, file)
	for i, column := range columns {
		requireArrowField(t, column, table.Schema().Field(i), true)
	}
	require.Equal(t, rows, packArrowRows(t, table))
	requireRows(t, file, columns, rows)
	return table
}

func TestRandomTypesComeBack(t *testing.T) {
	for seed := range uint64(60) {
		dice := rand.New(rand.NewPCG(seed, 0))
		columns := columnsOf(randomType(dice, 1+dice.IntN(5)), intType, randomType(dice, 1+dice.IntN(3)))
		count := 1 + dice.IntN(200)
		if seed%20 == 0 {
			count = 4 * batchRows
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Log(columns[0].Type, columns[2].Type)
			rows := randomRows(dice, columns, count)
			table := requireRoundTrip(t, columns, rows)
			foreign := writeWithArrow(t, table, arrowparquet.WithDataPageSize(64), arrowparquet.WithBatchSize(16),
				arrowparquet.WithDictionaryDefault(seed%2 == 0))
			requireRows(t, foreign, columns, rows)
		})
	}
}

func TestNullAndEmptyDifferAtEveryLevel(t *testing.T) {
	entry := row.StructOf(named("numbers", row.ListOf(intType)), named("word", textType))
	columns := columnsOf(row.ListOf(row.MapOf(textType, entry)))
	inMap := func(value row.Row) row.Row { return nest(nest(text("k"), value)) }
	requireRoundTrip(t, columns, []row.Row{
		null, nest(), nest(null), nest(nest()), nest(nest(), null, nest()),
		inMap(null), inMap(nest(null, null)), inMap(nest(nest(), text(""))), inMap(nest(nest(null), null)),
		inMap(nest(nest(number(1), null, number(2)), text("w"))),
	})
}

func TestRowGroupsHoldWholeNestedRows(t *testing.T) {
	columns := columnsOf(row.MapOf(intType, row.ListOf(intType)))
	rows := make([]row.Row, rowGroupRows+10)
	for i := range rows {
		rows[i] = nest(number(int32(i)), nest(number(1), null))
	}
	file, metrics := write(t, columns, rows)
	require.Len(t, metrics.RowGroupOffsets, 2)
	read, err := readAt(file, columns, []int64{0, rowGroupRows - 1, rowGroupRows, rowGroupRows + 1})
	require.NoError(t, err)
	require.Equal(t, slices.Concat(rows[:1], rows[rowGroupRows-1:rowGroupRows+2]), read)
}

func TestTheDeepestTypeIsStoredAndADeeperOneRefused(t *testing.T) {
	deepest := intType
	rows := []row.Row{number(7), null}
	for range row.MaxDepth {
		deepest = row.ListOf(deepest)
		for i := range rows {
			rows[i] = nest(rows[i], null)
		}
		rows = append(rows, nest())
	}
	requireRoundTrip(t, columnsOf(deepest), rows)

	var file bytes.Buffer
	_, err := NewWriter(&file, columnsOf(row.ListOf(deepest)), 16).Close()
	require.EqualError(t, err, `column "c0": structs, lists and maps are nested more than 32 deep`)
	require.Zero(t, file.Len())
}

func TestMalformedNestedCellsAreRefused(t *testing.T) {
	pair := row.StructOf(named("a", intType), named("b", intType))
	for _, test := range []struct {
		of      row.Type
		cell    row.Row
		message string
	}{
		{row.MapOf(intType, intType), nest(null, number(1)), `no value for column "c0.key"`},
		{row.MapOf(intType, intType), nest(number(1)), `no value for column "c0.value"`},
		{row.ListOf(intType), nest(row.Row{}.AppendUnchanged()), `no value for column "c0.element"`},
		{pair, nest(number(1)), `no value for column "c0.b"`},
		{pair, nest(null, null, null), `too many values for the fields of column "c0"`},
	} {
		writer := NewWriter(&bytes.Buffer{}, columnsOf(test.of), 16)
		require.NoError(t, writer.Write(test.cell))
		_, err := writer.Close()
		require.ErrorContains(t, err, test.message)
	}
}

func TestOnlyFieldsOutsideListsAndMapsHaveCountsAndBounds(t *testing.T) {
	const inStruct, inList, key, value = 3, 5, 7, 8
	columns := columnsOf(row.StructOf(
		named("s", row.StructOf(named("n", intType))), named("l", row.ListOf(intType)),
		named("m", row.MapOf(intType, intType))))
	_, metrics := write(t, columns, []row.Row{
		null, nest(null, null, null), nest(nest(null), nest(), nest()),
		nest(nest(number(9)), nest(number(100)), nest(number(1), number(2))), nest(nest(number(4)), null, null),
	})
	require.Equal(t, []int{inStruct, inList, key, value}, slices.Sorted(maps.Keys(metrics.ColumnBytes)))
	require.Equal(t, map[int]int64{inStruct: 5}, metrics.Values)
	require.Equal(t, map[int]int64{inStruct: 3}, metrics.Nulls)
	require.Equal(t, map[int][]byte{inStruct: {4, 0, 0, 0}}, metrics.Lower)
	require.Equal(t, map[int][]byte{inStruct: {9, 0, 0, 0}}, metrics.Upper)
}

func TestFieldsOfStructsAreMatchedByID(t *testing.T) {
	stored := row.ListOf(row.StructOf(named("tags", row.ListOf(textType)), named("n", intType)))
	file, _ := write(t, columnsOf(stored), []row.Row{
		nest(nest(nest(text("a"), text("b")), number(1)), null, nest(null, number(2))), nest(),
	})
	listOfStructs := func(ids row.FieldIDs, fields ...row.Field) []row.Column {
		return []row.Column{{Type: row.ListOf(row.StructOf(fields...)), FieldID: 1, NestedIDs: ids}}
	}
	long := func(n byte) row.Row { return row.Row{}.Append([]byte{0, 0, 0, 0, 0, 0, 0, n}) }

	// One field is new, one is dropped, and one is renamed and widened.
	evolved := listOfStructs(row.NewFieldIDs(2, 9, 5), named("new", intType),
		named("renamed", row.Type{Kind: row.Long}))
	requireRows(t, file, evolved, []row.Row{nest(nest(null, long(1)), null, nest(null, long(2))), nest()})

	// With none of its fields left, a struct is still NULL only where it was.
	replaced := listOfStructs(row.NewFieldIDs(2, 9), named("new", intType))
	requireRows(t, file, replaced, []row.Row{nest(nest(null), null, nest(null)), nest()})
}

func TestAColumnOfAnotherShapeIsRefused(t *testing.T) {
	types := []row.Type{
		intType, row.ListOf(intType), row.ListOf(row.ListOf(intType)),
		row.MapOf(intType, intType), row.StructOf(named("a", intType)),
	}
	for _, stored := range types {
		file, _ := write(t, columnsOf(stored), []row.Row{null})
		for _, wanted := range types {
			_, err := readAt(file, columnsOf(wanted), []int64{0})
			require.Equal(t, stored == wanted, err == nil, "%s as %s: %v", stored, wanted, err)
		}
	}
}

func TestRequiredFieldsOfAnotherWriterAreRead(t *testing.T) {
	element := arrowField(2, "element", arrow.StructOf(arrowField(3, "n", arrow.PrimitiveTypes.Int32, false)), false)
	table := arrowTable(t, arrowField(1, "c", arrow.ListOfField(element), false),
		`[{"c": []}, {"c": [{"n": 1}, {"n": 2}]}]`)
	columns := columnsOf(row.ListOf(row.StructOf(named("n", intType))))
	requireRows(t, writeWithArrow(t, table), columns, []row.Row{nest(), nest(nest(number(1)), nest(number(2)))})
}

// A page of Parquet's first version may end inside a row, unless the file has an offset index.
func TestAListThatSpansPagesIsReadWhole(t *testing.T) {
	var lists []string
	for length := range 40 {
		lists = append(lists,
			fmt.Sprintf(`{"c": [%s"last"]}`, strings.Repeat(fmt.Sprintf(`"w%d", `, length), length*7%40)))
	}
	field := arrowField(1, "c", arrow.ListOfField(arrowField(2, "element", arrow.BinaryTypes.String, true)), true)
	table := arrowTable(t, field, "["+strings.Join(lists, ",")+"]")
	file := writeWithArrow(t, table, arrowparquet.WithDataPageSize(1), arrowparquet.WithBatchSize(8),
		arrowparquet.WithDictionaryDefault(false))
	requireRows(t, file, columnsOf(row.ListOf(textType)), packArrowRows(t, table))
}
