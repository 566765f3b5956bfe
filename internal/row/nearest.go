package row

import (
	"encoding/binary"
	"math"
)

// These values are stored in place of those that Iceberg cannot hold, such as infinity or 24:00:00. The days are
// the first of the year 1 and the last of 9999, which every engine can read.
const (
	FirstDay, LastDay       = -719162, 2932896
	LastTime                = microsPerDay - 1
	FirstMicros, LastMicros = FirstDay * microsPerDay, LastDay*microsPerDay + LastTime
	FarthestMicros          = math.MaxInt64 - 1

	microsPerDay = 24 * 60 * 60 * 1_000_000
)

// MayBeAdjusted reports whether a cell of the type may be a stand-in for a value that Iceberg cannot hold.
// A NULL may stand for a decimal's NaN, and a list may have been flattened.
func (t Type) MayBeAdjusted(c Cell) bool {
	switch {
	case t.IsNested() || c.IsNull():
		return true
	case c.IsUnchanged():
		return false
	case t.Kind == Date:
		days := int32(binary.BigEndian.Uint32(c.Value()))
		return days == FirstDay || days == LastDay
	case t.Kind == Time:
		return binary.BigEndian.Uint64(c.Value()) == LastTime
	case t.Kind == Timestamp || t.Kind == Timestamptz:
		micros := int64(binary.BigEndian.Uint64(c.Value()))
		return micros == FirstMicros || micros == LastMicros || micros == FarthestMicros
	default:
		return false
	}
}
