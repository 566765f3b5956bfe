package layout

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	spec "github.com/apache/iceberg-go"
	"github.com/twmb/murmur3"

	"serac/internal/row"
)

// Transform derives from a column the value by which rows are partitioned or sorted.
type Transform string

// The transforms, under Iceberg's names. Only another engine sets void, which is always NULL.
const (
	Identity Transform = "identity"
	Year     Transform = "year"
	Month    Transform = "month"
	Day      Transform = "day"
	Hour     Transform = "hour"
	Bucket   Transform = "bucket"
	Truncate Transform = "truncate"
	void     Transform = "void"
)

const (
	epochYear  = 1970
	hourMicros = int64(time.Hour / time.Microsecond)
	dayMicros  = 24 * hourMicros
	daySeconds = 24 * 60 * 60
)

func (f Transform) isOfTime() bool { return f == Year || f == Month || f == Day || f == Hour }

// HasSize reports whether the transform takes a number of buckets or a width.
func (f Transform) HasSize() bool { return f == Bucket || f == Truncate }

func (t Field) specTransform() spec.Transform {
	name := string(t.Transform)
	if t.Transform.HasSize() {
		name = fmt.Sprintf("%s[%d]", name, t.Size)
	}
	transform, _ := spec.ParseTransform(name) // Field.check has validated the size
	return transform
}

// fieldOf returns a field without a column. Its Transform is "" if Serac does not know that one.
func fieldOf(transform spec.Transform) Field {
	switch known := transform.(type) {
	case spec.BucketTransform:
		return Field{Transform: Bucket, Size: known.NumBuckets}
	case spec.TruncateTransform:
		return Field{Transform: Truncate, Size: known.Width}
	case spec.UnknownTransform:
		return Field{}
	default:
		return Field{Transform: Transform(known.String())}
	}
}

// resultType is the type of the transform's results for a column of the source type.
func (t Field) resultType(source row.Type) row.Type {
	switch t.Transform {
	case Day:
		return row.Type{Kind: row.Date}
	case Year, Month, Hour, Bucket:
		return row.Type{Kind: row.Int}
	default:
		return source
	}
}

// apply transforms the bytes of a cell that is not NULL. The result may lie in them, or in scratch.
func (t Field) apply(kind row.Kind, value []byte, scratch *[16]byte) []byte {
	switch t.Transform {
	case Identity:
		return withOneNaN(kind, value, scratch[:0])
	case Truncate:
		return truncate(kind, value, int64(t.Size), scratch[:0])
	case Bucket:
		return binary.BigEndian.AppendUint32(scratch[:0], bucketOf(kind, value, t.Size, scratch[:0]))
	default:
		return binary.BigEndian.AppendUint32(scratch[:0], uint32(t.Transform.period(kind, integerOf(value))))
	}
}

func integerOf(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.BigEndian.Uint32(value)))
	}
	return int64(binary.BigEndian.Uint64(value))
}

func floorMod(a, b int64) int64 { return (a%b + b) % b }

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// withOneNaN gives all NaNs the same bytes, so that they fall into one partition.
func withOneNaN(kind row.Kind, value, to []byte) []byte {
	switch {
	case kind == row.Float && math.IsNaN(float64(math.Float32frombits(binary.BigEndian.Uint32(value)))):
		return append(to, 0x7f, 0xc0, 0, 0)
	case kind == row.Double && math.IsNaN(math.Float64frombits(binary.BigEndian.Uint64(value))):
		return append(to, 0x7f, 0xf8, 0, 0, 0, 0, 0, 0)
	default:
		return value
	}
}

// period numbers the year, month, day or hour of a moment, from 1970 and in UTC. The hours after the year 246953 share
// the last number that an int has.
func (f Transform) period(kind row.Kind, moment int64) int32 {
	if f == Hour {
		return int32(max(math.MinInt32, min(floorDiv(moment, hourMicros), math.MaxInt32)))
	}
	if kind != row.Date {
		moment = floorDiv(moment, dayMicros)
	}
	if f == Day {
		return int32(moment)
	}
	year, month, _ := time.Unix(moment*daySeconds, 0).UTC().Date()
	if f == Year {
		return int32(year - epochYear)
	}
	return int32((year-epochYear)*12 + int(month) - 1)
}

func bucketOf(kind row.Kind, value []byte, buckets int, scratch []byte) uint32 {
	switch kind {
	case row.String, row.Binary, row.UUID:
	case row.Decimal:
		for len(value) > 1 && value[0] == byte(int8(value[1])>>7) {
			value = value[1:]
		}
	default:
		value = binary.LittleEndian.AppendUint64(scratch, uint64(integerOf(value)))
	}
	return murmur3.Sum32(value) & math.MaxInt32 % uint32(buckets)
}

// truncate stops at an integer type's least value. To wrap around, as Java does, would hide the row from "x < 0".
func truncate(kind row.Kind, value []byte, width int64, to []byte) []byte {
	switch kind {
	case row.Int:
		number := integerOf(value)
		return binary.BigEndian.AppendUint32(to, uint32(max(number-floorMod(number, width), math.MinInt32)))
	case row.Long:
		number := integerOf(value)
		excess := floorMod(number, width)
		return binary.BigEndian.AppendUint64(to, uint64(max(number, math.MinInt64+excess)-excess))
	case row.Decimal:
		number := Unscaled(value)
		return appendUnscaled(to, number.Sub(number, new(big.Int).Mod(number, big.NewInt(width))))
	case row.String:
		end := 0
		for ; width > 0 && end < len(value); width-- {
			_, size := utf8.DecodeRune(value[end:])
			end += size
		}
		return value[:end]
	default:
		return value[:min(int64(len(value)), width)]
	}
}

// Unscaled reads a decimal's digits from big-endian two's complement.
func Unscaled(value []byte) *big.Int {
	unscaled := new(big.Int).SetBytes(value)
	if int8(value[0]) < 0 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return unscaled
}

func appendUnscaled(to []byte, unscaled *big.Int) []byte {
	return append(to, new(big.Int).Mod(unscaled, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))...)
}
