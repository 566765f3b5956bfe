package row

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var null = Row{}.AppendNull()

func cellOf(value any) Row {
	packed, _ := binary.Append(nil, binary.BigEndian, value)
	return Row{}.Append(packed)
}

func nest(cells ...Row) Row { return Row{}.Append(slices.Concat(cells...)) }

func TestNullEmptyAndUnchangedCellsDiffer(t *testing.T) {
	r, mark := Row{}.AppendNull().Append(nil).AppendUnchanged().Open()
	r = append(r, "late"...)
	r.Close(mark)
	cells := r.Cells(nil)
	require.Len(t, cells, 4)
	for i, value := range []string{"", "", "", "late"} {
		require.Equal(t, value, string(cells[i].Value()))
		require.Equal(t, i == 0, cells[i].IsNull())
		require.Equal(t, i == 2, cells[i].IsUnchanged())
	}
}

func TestJSONShowsEveryKind(t *testing.T) {
	pair := StructOf(Field{"n", intType}, Field{"l", ListOf(moneyType)})
	minusOne := cellOf(bytes.Repeat([]byte{0xff}, 16))
	for _, test := range []struct {
		of     Type
		cell   Row
		wanted string
	}{
		{intType, Row{}.AppendUnchanged(), `null`},
		{Type{Kind: Boolean}, cellOf(true), `true`},
		{Type{Kind: Long}, cellOf(int64(-2)), `-2`},
		{Type{Kind: Float}, cellOf(float32(0.1)), `"0.1"`},
		{Type{Kind: Double}, cellOf(0.25), `"0.25"`},
		{Type{Kind: Date}, cellOf(int32(-1)), `"1969-12-31"`},
		{Type{Kind: Time}, cellOf(int64(LastTime)), `"23:59:59.999999"`},
		{Type{Kind: Timestamp}, cellOf(int64(1)), `"1970-01-01T00:00:00.000001"`},
		{Type{Kind: Timestamptz}, cellOf(int64(0)), `"1970-01-01T00:00:00Z"`},
		{Type{Kind: UUID}, minusOne, `"ffffffff-ffff-ffff-ffff-ffffffffffff"`},
		{Type{Kind: Binary}, cellOf(uint8(10)), `"\\x0a"`},
		{ListOf(pair), nest(nest(cellOf(int32(1)), nest(minusOne, null)), null), `[{"l":["-0.01",null],"n":1},null]`},
		{pair, nest(null, nest()), `{"l":[],"n":null}`},
		{MapOf(textType, intType), nest(cellOf([]byte("k")), null), `[{"key":"k","value":null}]`},
		{MapOf(textType, intType), nest(), `[]`},
	} {
		columns := []Column{{Name: "left out", Type: intType}, {Name: "c", Type: test.of}}
		encoded, err := slices.Concat(null, test.cell).JSON(columns, []int{1})
		require.NoError(t, err)
		require.Equal(t, `{"c":`+test.wanted+`}`, string(encoded))
	}
}

func TestOnlyStandInsMayBeAdjusted(t *testing.T) {
	date := Type{Kind: Date}
	require.True(t, date.MayBeAdjusted(Cell(cellOf(int32(LastDay)))))
	require.False(t, date.MayBeAdjusted(Cell(cellOf(int32(LastDay-1)))))
	require.False(t, date.MayBeAdjusted(Cell(Row{}.AppendUnchanged())))
	require.True(t, Type{Kind: Timestamp}.MayBeAdjusted(Cell(cellOf(int64(FarthestMicros)))))
	require.True(t, moneyType.MayBeAdjusted(Cell(null)))
	require.True(t, ListOf(date).MayBeAdjusted(Cell(nest())))
}
