package datetime

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/sql/internal/query/internal/datum"
)

func moment(t *testing.T, text string) int64 {
	value, err := datum.Parse(datum.Timestamp, text, datum.Clock{Zone: time.UTC})
	require.NoError(t, err)
	return value.(int64)
}

func TestExtract(t *testing.T) {
	for _, c := range []struct {
		unit, from string
		want       any
	}{
		{"isoyear", "2021-01-03", "2020"},
		{"week", "2021-01-03", "53"},
		{"century", "2000-12-31", "20"},
		{"year", "0001-01-01 BC", "-1"},
		{"second", "1969-12-31 23:59:58.5", "58.500000"},
		{"year", "-infinity", "-Infinity"},
		{"month", "infinity", nil},
	} {
		field, err := Extract(c.unit, datum.Timestamp, moment(t, c.from), time.UTC)
		require.NoError(t, err)
		assert.Equal(t, c.want, field, c)
	}
	_, err := Extract("hour", datum.Date, int64(0), time.UTC)
	assert.EqualError(t, err, `unit "hour" not supported for type date`)
}

func TestTruncate(t *testing.T) {
	for unit, want := range map[string]string{
		"hour": "2024-02-29 13:00", "week": "2024-02-26", "quarter": "2024-01-01", "century": "2001-01-01",
	} {
		start, err := Truncate(unit, datum.Timestamp, moment(t, "2024-02-29 13:45"), time.UTC)
		require.NoError(t, err)
		assert.Equal(t, moment(t, want), start, unit)
	}
}

func TestAgeBorrowsFromTheEarlierMonth(t *testing.T) {
	age, err := Age(moment(t, "2001-04-10"), moment(t, "1957-06-13"), time.UTC)
	require.NoError(t, err)
	assert.Equal(t, datum.Interval{Months: 43*12 + 9, Days: 27}, age)
}

func TestPatternsWriteAndRead(t *testing.T) {
	at := moment(t, "2024-05-05 13:04:09")
	text, err := SplitPattern(`Dy, FMDD Month "at" HH12:MI am`).Format(at, time.UTC)
	require.NoError(t, err)
	assert.Equal(t, "Sun, 5 May       at 01:04 pm", text)
	_, err = SplitPattern("DDth").Format(at, time.UTC)
	require.ErrorContains(t, err, `the pattern "DDth"`)

	read, err := Read(datum.Timestamptz, "05.05.2024 130409", "DD.MM.YYYY HH24MISS", time.UTC)
	require.NoError(t, err)
	assert.Equal(t, at, read)
	_, err = Read(datum.Date, "2023-02-29", "YYYY-MM-DD", time.UTC)
	assert.ErrorContains(t, err, "out of range")
}
