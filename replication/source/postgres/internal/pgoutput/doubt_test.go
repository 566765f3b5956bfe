package pgoutput

import (
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/follow"
)

func inDoubt(t *testing.T) *follow.Set {
	tables := followed(t)
	tables.Tables[0].InDoubt = &tables.Tables[0].Transition
	return tables
}

func TestDoubtEndsAtTheReview(t *testing.T) {
	got, err := decode(t, source.Config{}, inDoubt(t),
		begin(1, 0x10), relation("b", "a"), insert("1", "x", "y"), insert("no number", "x", "u"), commit(0x10),
		begin(2, 0x20), relation(), insert("2"), commit(0x20),
		begin(3, 0x60), insert("3"))
	require.ErrorIs(t, err, source.ErrChanged)
	require.Equal(t, journal{
		"begin 1", "insert 1 y", "insert NULL NULL", "reach 11", "begin 2", "insert 2 NULL", "reach 21", "begin 3",
	}, got)
}

func TestACastGivesAValueOfTheNewTypeOrNone(t *testing.T) {
	plain := func(oid uint32) convert.Type { return convert.Type{OID: oid, Modifier: -1} }
	listOf := func(oid uint32) convert.Type { return convert.Type{OID: oid, Modifier: -1, List: true, Delimiter: ","} }
	for _, c := range []struct {
		from, to    convert.Type
		value, want string
	}{
		{plain(pgtype.Int4OID), plain(pgtype.Int8OID), "-1", "-1"},
		{plain(pgtype.Int8OID), plain(pgtype.Int4OID), "5000000000", ""},
		{plain(pgtype.Float4OID), plain(pgtype.Float8OID), "0.1", "0.10000000149011612"},
		{plain(pgtype.DateOID), plain(pgtype.TimestampOID), "2020-02-03", "2020-02-03 00:00:00"},
		{plain(pgtype.TextOID), plain(pgtype.DateOID), "03-02-2020", ""},
		{plain(pgtype.TextOID), plain(pgtype.TimeOID), "99:00:00", ""},
		{listOf(pgtype.Int4OID), listOf(pgtype.Int8OID), "{1,NULL}", "{1,NULL}"},
	} {
		var want row.Row
		if c.want != "" {
			var err error
			want, err = convert.New(c.to, nil).Text.Cell(nil, []byte(c.want))
			require.NoError(t, err)
		}
		got, err := newCast(c.from, c.to, nil).cell([]byte(c.value), false)
		require.NoError(t, err)
		assert.Equal(t, want, got, c.value)
	}
	_, err := newCast(plain(pgtype.Int4OID), plain(pgtype.TextOID), nil).cell([]byte(u32(1)), true)
	require.ErrorIs(t, err, source.ErrNeedsText)
}
