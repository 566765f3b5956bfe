package layout

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"serac/internal/row"
)

// Filter is what a query wants of one column. It never wants NULL.
// Its values are in the form of iceberg.File.Bounds, or booleans.
type Filter struct {
	Column row.Column
	// Low and High are inclusive, and nil if open.
	Low, High any
	// Values, unless nil, are the only ones that pass.
	Values []any
}

// PartitionTest returns a function that reports whether a partition may have a row that passes.
func (f Filter) PartitionTest() func(*Partition) bool {
	buckets := map[int]map[int64]bool{}
	return func(p *Partition) bool { return f.admitsPartition(p, buckets) }
}

// Admits reports whether some value within two bounds may pass.
func (f Filter) Admits(low, high any) bool {
	within := func(value any) bool { return compareBounds(low, value) <= 0 && compareBounds(value, high) <= 0 }
	return compareBounds(high, f.Low) >= 0 && compareBounds(low, f.High) <= 0 &&
		(f.Values == nil || slices.ContainsFunc(f.Values, within))
}

// compareBounds returns 0 for values that it cannot compare, such as an unknown bound.
func compareBounds(a, b any) int {
	switch a := a.(type) {
	case int64:
		if b, ok := b.(int64); ok {
			return cmp.Compare(a, b)
		}
	case string:
		if b, ok := b.(string); ok {
			return strings.Compare(a, b)
		}
	case *big.Int:
		if b, ok := b.(*big.Int); ok {
			return a.Cmp(b)
		}
	case bool:
		if b, ok := b.(bool); ok && a != b {
			return map[bool]int{false: -1, true: 1}[a]
		}
	}
	return 0
}

// admitsPartition caches in buckets the results of bucketsOf, by the number of buckets.
func (f Filter) admitsPartition(p *Partition, buckets map[int]map[int64]bool) bool {
	for i, stored := range p.Spec.Fields() {
		if stored.SourceID() != f.Column.FieldID {
			continue
		}
		field := fieldOf(stored.Transform)
		value := boundOf(p.values[i])
		number, isNumber := value.(int64)
		switch {
		case field.Transform == void || field.Transform == "":
		case value == nil:
			return false
		case field.Transform != Bucket:
			if !f.Admits(field.span(f.Column.Type.Kind, value)) {
				return false
			}
		case isNumber && f.Values != nil:
			if _, known := buckets[field.Size]; !known {
				buckets[field.Size] = f.bucketsOf(field.Size)
			}
			if wanted := buckets[field.Size]; wanted != nil && !wanted[number] {
				return false
			}
		}
	}
	return true
}

// bucketsOf returns the buckets of the filter's values, or nil if one of them cannot be hashed.
func (f Filter) bucketsOf(count int) map[int64]bool {
	buckets := map[int64]bool{}
	kind := f.Column.Type.Kind
	for _, value := range f.Values {
		var cell []byte
		number, isNumber := value.(int64)
		text, isText := value.(string)
		switch unscaled, isDecimal := value.(*big.Int); {
		case kind == row.String || kind == row.Binary:
			if !isText {
				return nil
			}
			cell = []byte(text)
		case kind == row.UUID && uuid.Validate(text) == nil:
			cell = new(uuid.MustParse(text))[:]
		case kind == row.Decimal && isDecimal:
			cell = appendUnscaled(nil, unscaled)
		case kind != row.UUID && kind != row.Decimal && isNumber:
			cell = binary.BigEndian.AppendUint64(nil, uint64(number))
		default:
			return nil
		}
		buckets[int64(bucketOf(kind, cell, count, nil))] = true
	}
	return buckets
}

// span returns bounds on the values for which a field gives a result. One that is not known is nil.
func (t Field) span(kind row.Kind, result any) (low, high any) {
	number, isNumber := result.(int64)
	switch {
	case t.Transform == Identity:
		return result, result
	case t.Transform == Truncate && !isNumber:
		return result, nil
	// The least integers have no multiple below them, and their partition is no multiple in any engine.
	case t.Transform == Truncate && number%int64(t.Size) == 0 && number <= math.MaxInt64-int64(t.Size):
		return number, number + int64(t.Size) - 1
	// Early versions of Java's library put a moment before 1970 into the next period.
	case t.Transform.isOfTime() && isNumber && number > 0:
		start := t.Transform.start(number)
		end := t.Transform.start(number + 1)
		if end.Year() < 200_000 {
			if kind == row.Date {
				return start.Unix() / daySeconds, end.Unix()/daySeconds - 1
			}
			return start.UnixMicro(), end.UnixMicro() - 1
		}
	}
	return nil, nil
}

// start returns the first moment of a period.
func (f Transform) start(period int64) time.Time {
	switch f {
	case Year:
		return time.Date(epochYear+int(period), 1, 1, 0, 0, 0, 0, time.UTC)
	case Month:
		return time.Date(epochYear, time.Month(period+1), 1, 0, 0, 0, 0, time.UTC)
	case Day:
		return time.Unix(period*daySeconds, 0).UTC()
	default:
		return time.Unix(period*daySeconds/24, 0).UTC()
	}
}
