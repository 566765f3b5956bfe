package convert

import (
	"cmp"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"
)

// TestTextAndBinaryGiveTheSameCell has pgx encode each value in binary.
func TestTextAndBinaryGiveTheSameCell(t *testing.T) {
	const numeric10and3 = 10<<16 + 3 + 4
	types := pgtype.NewMap()
	for _, c := range []struct {
		Type
		wireOID uint32
		texts   []string
	}{
		{Type: Type{OID: pgtype.BoolOID}, texts: []string{"t", "f"}},
		{Type: Type{OID: pgtype.Int2OID}, texts: []string{"-32768", "7"}},
		{Type: Type{OID: pgtype.Int8OID}, texts: []string{"-9223372036854775808"}},
		{Type: Type{OID: pgtype.OIDOID}, texts: []string{"4294967295"}},
		{Type: Type{OID: pgtype.Float8OID}, texts: []string{"0.1", "NaN", "-Infinity"}},
		{Type: Type{OID: pgtype.NumericOID, Modifier: numeric10and3}, texts: []string{"-1234567.890", "0.001"}},
		{Type: Type{OID: pgtype.NumericOID, Modifier: -1}, texts: []string{"-10000.00001", "0.5", "NaN"}},
		{Type: Type{OID: pgtype.DateOID}, texts: []string{"2024-02-29", "0044-03-15 BC"}},
		{Type: Type{OID: pgtype.TimeOID}, texts: []string{"23:59:59.5"}},
		{Type: Type{OID: pgtype.TimestamptzOID}, texts: []string{"1969-12-31 23:59:59.999999+00"}},
		{Type: Type{OID: pgtype.UUIDOID}, texts: []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
		{Type: Type{OID: pgtype.ByteaOID}, texts: []string{`\x00ff`}},
		{
			Type:    Type{OID: pgtype.TextOID, List: true, Delimiter: ","},
			wireOID: pgtype.TextArrayOID,
			texts:   []string{`{a,NULL,"NULL","b,\"c",""}`},
		},
	} {
		oid := cmp.Or(c.wireOID, c.OID)
		codec := New(c.Type, nil)
		for _, text := range c.texts {
			var value any
			require.NoError(t, types.Scan(oid, pgtype.TextFormatCode, []byte(text), &value))
			wire, err := types.Encode(oid, pgtype.BinaryFormatCode, value, nil)
			require.NoError(t, err)
			fromText, err := codec.Text.Cell(nil, []byte(text))
			require.NoError(t, err, text)
			fromBinary, err := codec.Binary.Cell(nil, wire)
			require.NoError(t, err, text)
			require.Equal(t, fromText, fromBinary, text)
		}
	}
}

func TestAnArrayOfSeveralDimensionsIsFlattened(t *testing.T) {
	codec := New(Type{OID: pgtype.Int4OID, List: true, Delimiter: ","}, nil)
	flat, err := codec.Text.Cell(nil, []byte("{1,2,NULL,4}"))
	require.NoError(t, err)
	for text, why := range map[string]error{"{{1,2},{NULL,4}}": errDimensions, "[0:3]={1,2,NULL,4}": errLowerBound} {
		_, err := codec.Text.Cell(nil, []byte(text))
		require.ErrorIs(t, err, why)
		nearest, err := codec.Nearest(nil, []byte(text))
		require.NoError(t, err)
		require.Equal(t, flat, nearest)
	}
}
