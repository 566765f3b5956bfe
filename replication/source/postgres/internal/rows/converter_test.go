package rows

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/follow"
)

// newConverter is for a table (id, a), whose second column has the type.
func newConverter(t *testing.T, oid uint32, adjust bool) Converter {
	r := catalogtest.Table("a")
	r.Attributes[1].Type = oid
	now := fingerprint.New(r, catalog.Types{})
	described, err := now.Describe(nil)
	require.NoError(t, err)
	table := &follow.Table{Transition: fingerprint.Transition{Before: now, Now: now}, Columns: described.Columns}
	return NewConverter(table, convert.SQLASCII, adjust, new(uint32))
}

func TestAValueThatIcebergCannotHold(t *testing.T) {
	for _, c := range []struct {
		oid             uint32
		value, reported string
	}{
		{pgtype.DateOID, "infinity", "infinity"},
		{pgtype.TimeOID, "24:00:00", "24:00:00"},
		{pgtype.TextOID, "caf\xe9", `\x636166e9`},
	} {
		strict := newConverter(t, c.oid, false)
		_, err := strict.Append(nil, 1, []byte(c.value), false)
		require.ErrorContains(t, strict.Explain(1, err, ""), `column "a" of table "public.t" holds`)

		adjusting := newConverter(t, c.oid, true)
		stored, err := adjusting.Append(nil, 0, []byte("7"), false)
		require.NoError(t, err)
		require.False(t, adjusting.HasAdjustments())
		stored, err = adjusting.Append(stored, 1, []byte(c.value), false)
		require.NoError(t, err)
		var emitted []source.Change
		require.NoError(t, adjusting.EmitAdjustments(stored, 3, func(change source.Change) error {
			emitted = append(emitted, change)
			return nil
		}))
		require.Len(t, emitted, 1)
		require.Equal(t, 3, emitted[0].Table)
		cells := emitted[0].New.Cells(nil)
		require.JSONEq(t, `{"id": 7}`, string(cells[0].Value()))
		require.Equal(t, "a", string(cells[1].Value()))
		require.Equal(t, c.reported, string(cells[2].Value()))
		require.False(t, adjusting.HasAdjustments())
	}
}

func TestABinaryValueThatOnlyThePublisherCanSpellNeedsText(t *testing.T) {
	converter := newConverter(t, pgtype.TimestampOID, true)
	_, err := converter.Append(nil, 1, binary.BigEndian.AppendUint64(nil, math.MaxInt64-1), true)
	require.ErrorIs(t, err, source.ErrNeedsText)
}
