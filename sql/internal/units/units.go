// Package units reads and writes amounts as people write them in options and settings, such as '30s' or '1.5 GB'.
package units

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var amount = regexp.MustCompile(`^\s*(\d+\.?\d*|\.\d+)\s*([A-Za-z]*)\s*$`)

func spellings(byFactor map[int64]string) map[string]int64 {
	factors := map[string]int64{}
	for factor, names := range byFactor {
		for name := range strings.FieldsSeq(names) {
			factors[name] = factor
		}
	}
	return factors
}

var (
	durationFactors = spellings(map[int64]string{
		int64(time.Microsecond): "us", int64(time.Millisecond): "ms msec msecs millisecond milliseconds",
		int64(time.Second): "s sec secs second seconds", int64(time.Minute): "m min mins minute minutes",
		int64(time.Hour): "h hr hrs hour hours", int64(24 * time.Hour): "d day days",
	})
	// As in Postgres, a kB is 1024 bytes.
	byteFactors = spellings(map[int64]string{
		1:       "b bytes",
		1 << 10: "k kb kib",
		1 << 20: "m mb mib",
		1 << 30: "g gb gib",
		1 << 40: "t tb tib",
	})
)

func parse(text string, factors map[string]int64) (int64, bool) {
	match := amount.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(match[1], 64)
	factor, known := factors[strings.ToLower(match[2])]
	total := math.Round(number * float64(factor))
	return int64(total), err == nil && known && total < math.MaxInt64
}

// Duration reads a number and a unit of time.
func Duration(text string) (time.Duration, bool) {
	nanoseconds, ok := parse(text, durationFactors)
	return time.Duration(nanoseconds), ok
}

// Bytes reads a number and a unit of size.
func Bytes(text string) (int64, bool) { return parse(text, byteFactors) }

// Rate reads bytes a second, as a number or a size, with or without "/s". It gives 0 for "unlimited".
func Rate(text string) (int64, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "unlimited" {
		return 0, true
	}
	size := strings.TrimSuffix(text, "/s")
	if count, err := strconv.ParseInt(size, 10, 64); err == nil {
		return count, count >= 0
	}
	// A fraction of a byte must not be rounded to no limit.
	count, ok := Bytes(size)
	return count, ok && (count > 0 || !strings.ContainsAny(size, "123456789"))
}

// FormatDuration writes a time in the largest unit that divides it, as Postgres shows its settings.
func FormatDuration(duration time.Duration) string {
	return format(int64(duration.Round(time.Microsecond)), durationFactors, "d", "h", "min", "s", "ms", "us")
}

// FormatBytes does the same for a size.
func FormatBytes(bytes int64) string { return format(bytes, byteFactors, "TB", "GB", "MB", "kB", "B") }

func format(total int64, factors map[string]int64, largestFirst ...string) string {
	for _, unit := range largestFirst {
		if factor := factors[strings.ToLower(unit)]; total != 0 && total%factor == 0 {
			return strconv.FormatInt(total/factor, 10) + unit
		}
	}
	return "0"
}

// Bool reads Postgres's words for true and false.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "on", "yes", "t", "y", "1":
		return true, true
	case "false", "off", "no", "f", "n", "0":
		return false, true
	default:
		return false, false
	}
}
