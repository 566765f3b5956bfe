package fold

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
	"serac/staging"
)

// packKeys returns how a key of some kinds is packed, and its keys for some values of its first column.
func packKeys(t *testing.T, kinds ...row.Kind) (format []string, keys []staging.Key) {
	var table source.Table
	var others row.Row
	for i, kind := range kinds {
		table.Key = append(table.Key, i)
		table.Columns = append(table.Columns, row.Column{Type: row.Type{Kind: kind}})
		if i > 0 {
			others = others.Append(make([]byte, table.Columns[i].Type.Width()))
		}
	}
	packer := newKeyPacker(table)
	for i, column := range table.Columns {
		format = append(format, packer.packedType(i, column.Type))
	}
	keys = append(keys, packer.ofCells(append(row.Row{}.AppendNull(), others...)))
	for _, value := range []int64{math.MinInt32, -1, 0, 1, math.MaxInt32} {
		cell := binary.BigEndian.AppendUint64(nil, uint64(value))[longBytes-table.Columns[0].Type.Width():]
		key := packer.ofCells(append(row.Row{}.Append(cell), others...))
		require.NotContains(t, keys, key)
		keys = append(keys, key)
	}
	return format, keys
}

func TestAPromotionKeepsTheKeysOrChangesTheirFormat(t *testing.T) {
	for _, c := range []struct {
		others []row.Kind
		keeps  bool
	}{
		{nil, true},
		{[]row.Kind{row.Int}, true},
		{[]row.Kind{row.Timestamptz}, true},
		{[]row.Kind{row.String, row.Int}, true},
		{[]row.Kind{row.UUID}, true},
		{[]row.Kind{row.Int, row.Int}, false},
		{[]row.Kind{row.Long, row.Int}, false},
	} {
		format, keys := packKeys(t, append([]row.Kind{row.Int}, c.others...)...)
		promotedFormat, promotedKeys := packKeys(t, append([]row.Kind{row.Long}, c.others...)...)
		if c.keeps {
			require.Equal(t, format, promotedFormat, c.others)
			require.Equal(t, keys, promotedKeys, c.others)
		} else {
			require.NotEqual(t, format, promotedFormat, c.others)
		}
	}
}

func TestAPromotionInsideAListChangesTheFormat(t *testing.T) {
	require.NotEqual(t, kindsOf(row.ListOf(row.Type{Kind: row.Int})), kindsOf(row.ListOf(row.Type{Kind: row.Long})))
}
