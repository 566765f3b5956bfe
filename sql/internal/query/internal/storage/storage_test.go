package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
)

func withModifier(t datum.Type, modifier int32) datum.Type {
	t.Modifier = modifier
	return t
}

var (
	numeric5and2 = withModifier(datum.Numeric, 5<<16|2+4)
	varchar3     = withModifier(datum.Varchar, 3+4)
)

func store(t *testing.T, of datum.Type, text string) (row.Column, row.Row, error) {
	value, err := datum.Parse(of, text, datum.Clock{Zone: time.UTC})
	require.NoError(t, err)
	c := ColumnOf("c", of)
	packed, err := AppendCell(nil, c.Type, of, value)
	return c, packed, err
}

func TestTypesAndValuesComeBackFromAColumn(t *testing.T) {
	for of, text := range map[datum.Type]string{
		datum.Bool: "t", datum.Int2: "-2", datum.Int8: "-5000000000", datum.Float4: "1.1", datum.Float8: "NaN",
		numeric5and2: "-123.40", datum.Numeric: "1.50", varchar3: "é x", datum.Bytea: `\x00ff`,
		datum.Date: "1969-12-31", datum.Time: "01:02:03", datum.Timestamptz: "2020-01-01 00:00:00+00",
		datum.UUID: "123e4567-e89b-12d3-a456-426614174000", datum.Duration: "1 mon -1 days", datum.JSONB: `{"a": 1}`,
		datum.Int4.List(): "{1,NULL}", datum.Text.List(): "{}",
	} {
		c, packed, err := store(t, of, text)
		require.NoError(t, err, text)
		assert.Equal(t, of, TypeOf(c))
		value, err := ReadCell(c.Type, of, row.Cell(packed))
		require.NoError(t, err, text)
		assert.Equal(t, text, datum.Format(of, value, time.UTC))
	}
}

func TestAValueMustFitItsColumn(t *testing.T) {
	for _, c := range []struct {
		of         datum.Type
		text, code string
	}{
		{varchar3, "four", pgerror.StringDataRightTruncation},
		{varchar3.List(), "{one,four}", pgerror.StringDataRightTruncation},
		{numeric5and2, "999.995", pgerror.NumericValueOutOfRange},
		{numeric5and2, "NaN", pgerror.FeatureNotSupported},
		{datum.Time, "24:00", pgerror.FeatureNotSupported},
	} {
		_, _, err := store(t, c.of, c.text)
		require.Error(t, err, c.text)
		assert.Equal(t, c.code, pgerror.From(err, "").Code, c.text)
	}
}

func TestAColumnOfAnotherEngineHasThePlainestType(t *testing.T) {
	assert.Equal(t, datum.Int4, TypeOf(row.Column{Type: row.Type{Kind: row.Int}}))
	assert.Equal(t, datum.Text.List(), TypeOf(row.Column{Type: row.ListOf(row.Type{Kind: row.String})}))
	assert.Equal(t, datum.Text, ParquetType(ColumnOf("c", datum.Duration)))
}
