package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
)

// boundedReader fails the reads that start in some part of a file.
type boundedReader struct {
	io.ReaderAt
	from, to int64
}

func (r boundedReader) ReadAt(into []byte, offset int64) (int, error) {
	if r.from <= offset && offset < r.to {
		return 0, errors.New("the read was not needed")
	}
	return r.ReaderAt.ReadAt(into, offset)
}

func TestReadSpanPassesOverRowGroups(t *testing.T) {
	id := row.Column{Name: "id", Type: row.Type{Kind: row.Long}, FieldID: 2}
	columns := []row.Column{{Name: "low", Type: row.Type{Kind: row.Int}, FieldID: 1}, id}
	var file bytes.Buffer
	w := NewWriter(&file, columns, 64)
	var r row.Row
	for position := range int64(2*rowGroupRows + 10) {
		value := binary.BigEndian.AppendUint64(nil, uint64(position-5))
		r = r[:0].Append(value[4:]).Append(value)
		if err := w.Write(r); err != nil {
			t.Fatal(err)
		}
	}
	metrics, err := w.Close()
	require.NoError(t, err)
	groups := metrics.RowGroupOffsets
	require.Len(t, groups, 3)

	read := func(unread int, span Span) (found []int32) {
		in := boundedReader{bytes.NewReader(file.Bytes()), groups[unread], groups[unread+1]}
		skips := func(position int64) bool { return position == 4 }
		require.NoError(t, ReadSpan(in, metrics.Bytes, columns[:1], span, skips, func(position int64, r row.Row) error {
			found = append(found, int32(binary.BigEndian.Uint32(row.Cell(r).Value())))
			require.EqualValues(t, position-5, found[len(found)-1])
			return nil
		}))
		return found
	}
	require.Equal(t, []int32{-2, 0, 1}, read(1, Span{Column: id, Low: -2, High: 1}))
	const last = 2*rowGroupRows - 6 // of the second group
	require.Equal(t, []int32{last, last + 1}, read(0, Span{Column: id, Low: last, High: last + 1}))
	id.FieldID = 3
	require.Empty(t, read(0, Span{Column: id, High: 9}), "a column that the file lacks is NULL")
}
