package query

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/storage"
)

func TestAConversionNeverChangesAValue(t *testing.T) {
	for _, c := range []struct {
		from, to datum.Type
		// converted is "" for a value that does not fit.
		text, converted string
	}{
		{datum.Int4, datum.Int8, "-7", "-7"},
		{datum.Int8, datum.Int2, "40000", ""},
		{datum.Numeric, datum.Int4, "2.00", "2"},
		{datum.Numeric, datum.Int4, "2.5", ""},
		{datum.Int8, datum.Float8, "9007199254740993", ""},
		{datum.Date, datum.Text, "2020-01-01", "2020-01-01"},
		{datum.Text, datum.Date, "today", ""},
		{datum.Int2.List(), datum.Int8.List(), "{1,NULL}", "{1,NULL}"},
	} {
		from := storage.ColumnOf("c", c.from)
		to := storage.ColumnOf("c", c.to)
		convert, err := NewConversion(from, to)
		require.NoError(t, err)
		value, err := datum.Parse(c.from, c.text, datum.Clock{Zone: time.UTC})
		require.NoError(t, err)
		packed, err := storage.AppendCell(nil, from.Type, c.from, value)
		require.NoError(t, err)

		packed, err = convert(nil, row.Cell(packed))
		if c.converted == "" {
			assert.ErrorContains(t, err, "does not fit", c.text)
			continue
		}
		require.NoError(t, err, c.text)
		value, err = storage.ReadCell(to.Type, c.to, row.Cell(packed))
		require.NoError(t, err)
		assert.Equal(t, c.converted, datum.Format(c.to, value, time.UTC))
	}
}

func TestSomeColumnsNeedNoConversionAndSomeHaveNone(t *testing.T) {
	convert, err := NewConversion(storage.ColumnOf("c", datum.JSONB), storage.ColumnOf("c", datum.Text))
	require.NoError(t, err)
	assert.Nil(t, convert)
	_, err = NewConversion(storage.ColumnOf("c", datum.Date), storage.ColumnOf("c", datum.Int4))
	assert.ErrorContains(t, err, "cannot hold")
}
