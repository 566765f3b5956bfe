package datum

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
)

func mustParse(t *testing.T, of Type, text string) any {
	value, err := Parse(of, text, Clock{Zone: time.UTC})
	require.NoError(t, err, text)
	return value
}

func TestInputGivesPostgresOutputInTextAndThroughBinary(t *testing.T) {
	for _, c := range []struct {
		of            Type
		input, output string
	}{
		{Bool, " Yes", "t"},
		{Int2, "-32768", "-32768"},
		{Int4, "0x_ff", "255"},
		{Int8, "1_000", "1000"},
		{OID, "-1", "4294967295"},
		{Float4, "1.1", "1.1"},
		{Float8, "1e15", "1e+15"},
		{Float8, "-inf", "-Infinity"},
		{Numeric, "1.50e1", "15.0"},
		{Numeric, "-.00010", "-0.00010"},
		{Numeric, "nan", "NaN"},
		{Bytea, `a\\\001`, `\x615c01`},
		{UUID, "{123E4567E89B12D3A456426614174000}", "123e4567-e89b-12d3-a456-426614174000"},
		{Date, "March 15, 0044 BC", "0044-03-15 BC"},
		{Date, "-infinity", "-infinity"},
		{Time, "1:02 pm", "13:02:00"},
		{Timestamp, "1969-12-31T23:59:59.50", "1969-12-31 23:59:59.5"},
		{Timestamptz, "2026-03-29 02:30+05:45", "2026-03-28 20:45:00+00"},
		{Duration, "1.5 months 2 hours ago", "-1 mons -15 days -02:00:00"},
		{Duration, "P1Y2M-3DT4H", "1 year 2 mons -3 days +04:00:00"},
		{JSON, `{"b":1,  "b":2}`, `{"b":1,  "b":2}`},
		{JSONB, `{"aa":1e2,"b":1,"b":[]}`, `{"b": [], "aa": 100}`},
		{Int4.List(), "{ 1 ,null}", "{1,NULL}"},
		{Text.List(), `{"a,b","","NULL",\"}`, `{"a,b","","NULL","\""}`},
		{Text.List(), "{}", "{}"},
	} {
		value := mustParse(t, c.of, c.input)
		assert.Equal(t, c.output, Format(c.of, value, time.UTC))
		wire, err := AppendBinary(nil, c.of, value)
		require.NoError(t, err)
		back, err := ParseBinary(c.of, wire)
		require.NoError(t, err, c.input)
		assert.Equal(t, c.output, Format(c.of, back, time.UTC))
	}
}

func TestBadInputHasPostgresCode(t *testing.T) {
	for _, c := range []struct {
		of          Type
		input, code string
	}{
		{Bool, "o", pgerror.InvalidTextRepresentation},
		{Int2, "32768", pgerror.NumericValueOutOfRange},
		{Float8, "1e-999", pgerror.NumericValueOutOfRange},
		{Numeric, "1e999999", pgerror.NumericValueOutOfRange},
		{Date, "2025-02-29", pgerror.DatetimeFieldOverflow},
		{Date, "soon", pgerror.InvalidDatetimeFormat},
		{Timestamptz, "2020-01-01 00:00+16", pgerror.InvalidTimeZoneDisplacement},
		{Duration, "1 day 1 day", pgerror.InvalidDatetimeFormat},
		{Duration, "9999999999 days", pgerror.IntervalFieldOverflow},
		{JSONB, `"\u0000"`, pgerror.UntranslatableCharacter},
		{Int4.List(), "{1,", pgerror.InvalidTextRepresentation},
		{Int4.List(), "{{1}}", pgerror.FeatureNotSupported},
	} {
		_, err := Parse(c.of, c.input, Clock{Zone: time.UTC})
		require.Error(t, err, c.input)
		assert.Equal(t, c.code, pgerror.From(err, "").Code, c.input)
	}
}

func TestKeysSortAsPostgresDoes(t *testing.T) {
	// Values in one group are equal.
	for of, sorted := range map[Type]string{
		Int8:        "-9223372036854775808|-1|0|1",
		Float8:      "-inf|-1|-0=0|1e-300|inf|nan",
		Numeric:     "-inf|-10|-9.99|-9.9|0=0.00|0.1|1.5=1.50|10|inf|nan",
		Duration:    "-infinity|-1 day|1 mon=30 days=720:00|1 year|infinity",
		Char:        "a=a  |a b|b",
		Int4.List(): "{}|{1}|{1,2}|{1,NULL}|{2}|{NULL}",
	} {
		var previous string
		for group := range strings.SplitSeq(sorted, "|") {
			texts := strings.Split(group, "=")
			key := Key(of, mustParse(t, of, texts[0]))
			assert.Less(t, previous, key, group)
			for _, text := range texts {
				assert.Equal(t, key, Key(of, mustParse(t, of, text)), text)
			}
			previous = key
		}
	}
}

func TestNumericsHavePostgresScale(t *testing.T) {
	d := MustDecimal
	text := func(result Decimal, err error) string {
		require.NoError(t, err)
		return result.String()
	}
	assert.Equal(t, "3.50", d("1.5").Add(d("2.00")).String())
	assert.Equal(t, "3.000", d("1.5").Multiply(d("2.00")).String())
	assert.Equal(t, "NaN", d("Infinity").Add(d("-Infinity")).String())
	assert.Equal(t, "-3", d("-2.5").Round(0, Nearest).String())
	assert.Equal(t, "0.33333333333333333333", text(d("1").Divide(d("3"))))
	assert.Equal(t, "3.3333333333333333", text(d("10").Divide(d("3"))))
	assert.Equal(t, "-1.5", text(d("-7.5").Remainder(d("2"))))
	assert.Equal(t, "1.414213562373095", text(d("2").Sqrt()))
	assert.Equal(t, "0.6931471805599453", text(d("2").Ln()))
	assert.Equal(t, "2.7182818284590452", text(d("1").Exp()))
	_, err := d("1").Divide(d("0.0"))
	assert.Equal(t, ErrDivisionByZero(), err)
}

func TestCalendarArithmeticFollowsTheZone(t *testing.T) {
	zone, err := LoadZone("america/new_york")
	require.NoError(t, err)
	for _, c := range []struct{ start, span, end string }{
		{"2024-01-31 12:00", "1 mon", "2024-02-29 12:00:00-05"},
		{"2026-03-07 12:00", "1 day", "2026-03-08 12:00:00-04"},
		{"2026-03-07 12:00", "24 hours", "2026-03-08 13:00:00-04"},
		{"2026-03-08 02:30", "0", "2026-03-08 03:30:00-04"},
		{"2025-11-02 01:30", "0", "2025-11-02 01:30:00-05"},
	} {
		start, err := Parse(Timestamptz, c.start, Clock{Zone: zone})
		require.NoError(t, err)
		end, err := mustParse(t, Duration, c.span).(Interval).AddTo(start.(int64), zone)
		require.NoError(t, err)
		assert.Equal(t, c.end, Format(Timestamptz, end, zone))
	}
}
