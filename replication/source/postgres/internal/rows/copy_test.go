package rows

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/follow"
)

// decode reads the output of COPY for a table (id, a), which has one retired column.
func decode(inBinary bool, messages ...string) ([]row.Row, error) {
	now := fingerprint.New(catalogtest.Table("a"), catalog.Types{})
	table := &follow.Table{
		Transition: fingerprint.Transition{Before: now, Now: now, Retired: now.Columns[1:]},
		Columns:    make([]row.Column, 3),
	}
	var decoded []row.Row
	decoder := NewCopy(table, nil, source.Config{Binary: inBinary}, func(change source.Change) error {
		decoded = append(decoded, slices.Clone(change.New))
		return nil
	})
	for _, message := range messages {
		if err := decoder.take([]byte(message)); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}

const binaryID = "\x00\x02" + "\x00\x00\x00\x04\x00\x00\x00\x07"

func TestBothFormatsGiveTheSameRows(t *testing.T) {
	id := slices.Clip(row.Row{}.Append([]byte{0, 0, 0, 7}))
	want := []row.Row{id.Append([]byte("a\t\\N\n")).AppendNull(), id.AppendNull().AppendNull()}
	fromText, err := decode(false, "7\t"+`a\t\\N\n`+"\n", "7\t"+`\N`+"\n")
	require.NoError(t, err)
	assert.Equal(t, want, fromText)
	fromBinary, err := decode(true, binaryHeader+binaryID+"\x00\x00\x00\x05a\t\\N\n",
		binaryID+"\xff\xff\xff\xff", binaryTrailer)
	require.NoError(t, err)
	assert.Equal(t, want, fromBinary)
}

func TestMalformedRowsAreErrors(t *testing.T) {
	for _, message := range []string{"7\n", "7\ta\tb\n", "7\ta", "x\ta\n"} {
		_, err := decode(false, message)
		assert.Error(t, err, message)
	}
	for _, message := range []string{binaryID, binaryHeader + binaryID, binaryHeader + binaryID + "\xff\xff\xff\xffx"} {
		_, err := decode(true, message)
		assert.Error(t, err, message)
	}
}
