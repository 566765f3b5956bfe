package datum

import "math"

// Infinity returns the infinite date or timestamp of a sign, which is 1 or -1. DuckDB takes the same values for them.
func Infinity(t Type, sign int64) int64 {
	if t.Is(Date) {
		return sign * math.MaxInt32
	}
	return sign * math.MaxInt64
}

// InfiniteSign returns 1 for infinity, -1 for -infinity, and 0 for all other dates, timestamps and intervals, and
// for values of other types.
func InfiniteSign(t Type, value any) int64 {
	switch value := value.(type) {
	case Interval:
		return value.InfiniteSign()
	case int64:
		if value == Infinity(t, 1) && t.Is(Date, Timestamp, Timestamptz) {
			return 1
		}
		if value == Infinity(t, -1) && t.Is(Date, Timestamp, Timestamptz) {
			return -1
		}
	}
	return 0
}

// InfiniteInterval returns the infinite interval of a sign.
func InfiniteInterval(sign int64) Interval {
	if sign < 0 {
		return negativeInfinity
	}
	return positiveInfinity
}

// InfiniteSign returns 1 for infinity, -1 for -infinity, and otherwise 0.
func (v Interval) InfiniteSign() int64 {
	switch v {
	case positiveInfinity:
		return 1
	case negativeInfinity:
		return -1
	}
	return 0
}

// SumOfSigns returns the InfiniteSign of a sum of type t, given those of its terms.
func SumOfSigns(t Type, a, b int64) (int64, error) {
	if a*b < 0 {
		return 0, MomentOutOfRange(t)
	}
	return max(-1, min(a+b, 1)), nil
}

func appendInfinity(to []byte, sign int64) []byte {
	if sign < 0 {
		to = append(to, '-')
	}
	return append(to, "infinity"...)
}
