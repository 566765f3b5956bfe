package datum

import (
	"math"

	"serac/internal/pgerror"
)

// CheckInteger reports a value that an integer type cannot hold.
func CheckInteger(t Type, value int64) (any, error) {
	if t.Is(Int2) && value != int64(int16(value)) || t.Is(Int4) && value != int64(int32(value)) ||
		t.Is(OID) && value != int64(uint32(value)) {
		return nil, OutOfRange(t)
	}
	return value, nil
}

// OutOfRange is the error for a number that does not fit its type.
func OutOfRange(t Type) error {
	return pgerror.New(pgerror.NumericValueOutOfRange, "%s out of range", t)
}

// AddExact returns a + b, and whether that fits.
func AddExact(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }

// FloorDiv divides by a positive number and rounds down.
func FloorDiv(dividend, divisor int64) int64 {
	if dividend%divisor < 0 {
		return dividend/divisor - 1
	}
	return dividend / divisor
}

// SubtractExact returns a - b, and whether that fits.
func SubtractExact(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

// MultiplyExact returns a * b, and whether that fits.
func MultiplyExact(a, b int64) (int64, bool) {
	return a * b, a == 0 || a*b/a == b && (a != -1 || b != math.MinInt64)
}
