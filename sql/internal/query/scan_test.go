package query

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/row"
)

// The columns are stored in a dictionary, in one that overflows, with zstd's matches, and with Huffman coding alone.
func TestScansSkipExactlyTheDeletedRows(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	f := newFixture(t, smallMemory)
	var columns []row.Column
	for _, name := range []string{"few", "growing", "serial", "scattered"} {
		columns = append(columns, row.Column{Name: name, Type: row.Type{Kind: row.Long}})
	}
	table := f.store("t", columns)
	dice := rand.New(rand.NewPCG(7, 8))
	var count, serial int
	var sums [4]int
	for _, file := range []struct {
		rows      int
		isDeleted func(position int) bool
	}{
		{300_000, func(position int) bool { return position%97 == 0 || position > 65_000 && position < 140_000 }},
		{1000, func(int) bool { return false }},
		{1000, func(position int) bool { return position == 63 }},
		{129, func(position int) bool { return position == 64 || position == 128 }},
		{70_000, func(int) bool { return true }},
	} {
		var deletes iceberg.Deletes
		writer := table.NewWriter()
		for i := range file.rows {
			serial++
			values := []int{dice.IntN(50), i / 2000 * dice.IntN(1<<30), serial / 4, dice.IntN(1 << 24)}
			texts := [][]byte{}
			for _, value := range values {
				texts = append(texts, fmt.Append(nil, value))
			}
			location, position, err := writer.Write(t.Context(), f.pack(columns, texts))
			require.NoError(t, err)
			if file.isDeleted(i) {
				deletes.Add(location, position)
				continue
			}
			count++
			for column, value := range values {
				sums[column] += value
			}
		}
		table = f.commit(table, writer, deletes)
	}
	assert.Equal(t, []string{fmt.Sprintf(`"%d" "%d" "%d" "%d" "%d"`, count, sums[0], sums[1], sums[2], sums[3])},
		f.rows("SELECT count(*), sum(few), sum(growing), sum(serial), sum(scattered) FROM t"))
	assert.Equal(t, []string{fmt.Sprintf(`"%d"`, count)}, f.rows("SELECT count(*) FROM t"))
	assert.Equal(t, []string{`"75532"`}, f.rows("SELECT serial FROM t ORDER BY serial DESC LIMIT 1"))
}
