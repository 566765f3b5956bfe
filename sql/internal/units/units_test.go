package units

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDuration(t *testing.T) {
	for text, wanted := range map[string]time.Duration{
		"30s":       30 * time.Second,
		"1  Minute": time.Minute,
		"\t2h\n":    2 * time.Hour,
		"1min":      time.Minute,
		"1.5s":      1500 * time.Millisecond,
		".5h":       30 * time.Minute,
		"200MS":     200 * time.Millisecond,
	} {
		got, ok := Duration(text)
		require.True(t, ok, text)
		require.Equal(t, wanted, got, text)
	}
	for _, text := range []string{"", "30", "-1s", "1,5s", "1 month", "1e3s", "1m30s", "999999999999d"} {
		_, ok := Duration(text)
		require.False(t, ok, text)
	}
}

func TestBytes(t *testing.T) {
	for text, wanted := range map[string]int64{
		"512MB":  512 << 20,
		"1.5 gb": 3 << 29,
		"64kB":   64 << 10,
		"2GiB":   2 << 30,
	} {
		got, ok := Bytes(text)
		require.True(t, ok, text)
		require.Equal(t, wanted, got, text)
	}
	for _, text := range []string{"512", "MB", "1,024kB", "99999999TB"} {
		_, ok := Bytes(text)
		require.False(t, ok, text)
	}
}

func TestAmountsAreWrittenInTheirLargestUnit(t *testing.T) {
	for duration, wanted := range map[time.Duration]string{
		0:                       "0",
		90 * time.Second:        "90s",
		2 * time.Minute:         "2min",
		72 * time.Hour:          "3d",
		1500 * time.Microsecond: "1500us",
	} {
		require.Equal(t, wanted, FormatDuration(duration))
	}
	for bytes, wanted := range map[int64]string{1025: "1025B", 3 << 29: "1536MB", 1 << 40: "1TB"} {
		require.Equal(t, wanted, FormatBytes(bytes))
	}
}
