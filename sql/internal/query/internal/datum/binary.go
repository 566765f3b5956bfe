package datum

import (
	"encoding/binary"
	"math"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/pgerror"
)

const (
	// The wire counts from 2000.
	epochDays    = 10957
	jsonbVersion = 1
)

// typeMaps lends pgtype's maps, which are not safe for concurrent use.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

func borrowTypeMap() *pgtype.Map {
	types, _ := typeMaps.Get().(*pgtype.Map)
	return types
}

// wireEpoch returns what the wire's zero is in the type's own unit.
func wireEpoch(t Type) int64 {
	switch t.OID {
	case Date.OID:
		return epochDays
	case Timestamp.OID, Timestamptz.OID:
		return epochDays * Day
	}
	return 0
}

// toWire moves a value to the wire's epoch. The infinities are the ends of its range.
func toWire(t Type, value int64) int64 {
	switch InfiniteSign(t, value) {
	case 1:
		return value
	case -1:
		return value - 1
	}
	return value - wireEpoch(t)
}

// AppendBinary appends the binary form of a value that is not NULL.
func AppendBinary(to []byte, t Type, value any) ([]byte, error) {
	switch value := value.(type) {
	case bool:
		if value {
			return append(to, 1), nil
		}
		return append(to, 0), nil
	case int64:
		var wide [8]byte
		binary.BigEndian.PutUint64(wide[:], uint64(toWire(t, value)))
		return append(to, wide[8-known[t.OID].size:]...), nil
	case float64:
		if t.Is(Float4) {
			return binary.BigEndian.AppendUint32(to, math.Float32bits(float32(value))), nil
		}
		return binary.BigEndian.AppendUint64(to, math.Float64bits(value)), nil
	case Interval:
		to = binary.BigEndian.AppendUint64(to, uint64(value.Micros))
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(to, uint32(value.Days)),
			uint32(value.Months)), nil
	case []any:
		return appendBinaryArray(to, t, value)
	case string:
		switch {
		case t.Is(JSONB):
			return append(append(to, jsonbVersion), value...), nil
		case t.Is(Numeric):
			return appendBinaryNumeric(to, value), nil
		case t.Is(UUID):
			id, err := uuid.Parse(value)
			return append(to, id[:]...), err
		case t.Is(QChar):
			return append(to, charByte(value)), nil
		case t.Opaque != "" && t.OID != 0 && t.OID != VoidOID, t.IsAlias():
			return transcode(to, t, value)
		}
		return append(to, value...), nil
	}
	return to, nil
}

// appendBinaryNumeric writes groups of four digits. pgtype would go through a big.Int, and keep groups of zeros.
func appendBinaryNumeric(to []byte, text string) []byte {
	header, found := map[string]uint64{
		nanText:            0xC0000000,
		infinityText:       0xD0000020,
		"-" + infinityText: 0xF0000020,
	}[text]
	if found {
		return binary.BigEndian.AppendUint64(to, header)
	}
	unsigned, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := "000"[:-len(whole)&3] + whole + fraction + "000"[:-len(fraction)&3]
	weight := (len(whole) - 1) / 4
	sign := 0
	for strings.HasPrefix(digits, "0000") {
		digits = digits[4:]
		weight--
	}
	for strings.HasSuffix(digits, "0000") {
		digits = digits[:len(digits)-4]
	}
	if digits == "" {
		weight = 0
	} else if negative {
		sign = 0x4000
	}
	for _, word := range []int{len(digits) / 4, weight, sign, len(fraction)} {
		to = binary.BigEndian.AppendUint16(to, uint16(word))
	}
	for ; digits != ""; digits = digits[4:] {
		to = binary.BigEndian.AppendUint16(to, uint16(number(digits[:4])))
	}
	return to
}

// transcode turns a text form into the binary one.
func transcode(to []byte, t Type, text string) ([]byte, error) {
	types := borrowTypeMap()
	defer typeMaps.Put(types)
	refusal := func() error {
		return pgerror.Unsupported("binary output of type %s", t).
			WithHint("Ask for text results, or cast the column to text.")
	}
	described, found := types.TypeForOID(t.OID)
	if !found || !described.Codec.FormatSupported(pgtype.BinaryFormatCode) {
		return nil, refusal()
	}
	var value any
	var err error
	if _, isArray := described.Codec.(*pgtype.ArrayCodec); isArray {
		// Only this target keeps the dimensions.
		var array pgtype.Array[any]
		err = types.Scan(t.OID, pgtype.TextFormatCode, []byte(text), &array)
		value = array
	} else {
		value, err = described.Codec.DecodeValue(types, t.OID, pgtype.TextFormatCode, []byte(text))
	}
	if err != nil {
		return nil, refusal()
	}
	if to, err = types.Encode(t.OID, pgtype.BinaryFormatCode, value, to); err != nil {
		return nil, refusal()
	}
	return to, nil
}

func appendBinaryArray(to []byte, array Type, values []any) (_ []byte, err error) {
	element := array.Element()
	oid, _ := element.Described()
	header := []uint32{1, 0, oid, uint32(len(values)), uint32(array.Origin())}
	if len(values) == 0 {
		header = []uint32{0, 0, oid}
	}
	start := len(to)
	for _, word := range header {
		to = binary.BigEndian.AppendUint32(to, word)
	}
	for _, value := range values {
		to = binary.BigEndian.AppendUint32(to, math.MaxUint32)
		if value == nil {
			binary.BigEndian.PutUint32(to[start+4:], 1)
			continue
		}
		mark := len(to)
		if to, err = AppendBinary(to, element, value); err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(to[mark-4:], uint32(len(to)-mark))
	}
	return to, nil
}

func invalidBinary() error {
	return pgerror.New(pgerror.InvalidBinaryRepresentation, "incorrect binary data format in bind parameter")
}

// ParseBinary reads a value's binary form.
func ParseBinary(t Type, wire []byte) (any, error) {
	size := int(known[t.OID].size)
	switch {
	case t.Array:
		return parseBinaryArray(t.Element(), wire)
	case t.Is(Bytea):
		return string(wire), nil
	case t.Is(Numeric):
		return parseBinaryNumeric(wire)
	case t.Is(JSONB):
		if len(wire) == 0 || wire[0] != jsonbVersion {
			return nil, invalidBinary()
		}
		wire = wire[1:]
		fallthrough
	case size <= 0 || t.Is(Name):
		if err := CheckEncoding(string(wire)); err != nil {
			return nil, err
		}
		return Parse(t, string(wire), Clock{})
	case len(wire) != size:
		return nil, invalidBinary()
	case t.Is(QChar):
		return charText(wire[0]), nil
	case t.IsAlias():
		return Format(OID, int64(binary.BigEndian.Uint32(wire)), nil), nil
	case t.Is(UUID):
		return uuid.UUID(wire).String(), nil
	case t.Is(Duration):
		return Interval{
			Micros: signed(wire[:8]),
			Days:   int32(signed(wire[8:12])),
			Months: int32(signed(wire[12:])),
		}, nil
	}
	return fromBits(t, signed(wire))
}

func signed(bigEndian []byte) int64 {
	number := int64(int8(bigEndian[0]))
	for _, b := range bigEndian[1:] {
		number = number<<8 | int64(b)
	}
	return number
}

func fromBits(t Type, bits int64) (any, error) {
	switch {
	case t.Is(Bool):
		return bits != 0, nil
	case t.Is(Float4):
		return float64(math.Float32frombits(uint32(bits))), nil
	case t.Is(Float8):
		return math.Float64frombits(uint64(bits)), nil
	case t.Is(OID):
		return int64(uint32(bits)), nil
	case t.Category() != Moment:
		return bits, nil
	case !t.Is(Time) && bits == Infinity(t, 1):
		return bits, nil
	case !t.Is(Time) && bits == Infinity(t, -1)-1:
		return bits + 1, nil
	}
	return CheckMoment(t, bits+wireEpoch(t))
}

func parseBinaryNumeric(wire []byte) (any, error) {
	types := borrowTypeMap()
	defer typeMaps.Put(types)
	var number pgtype.Numeric
	if len(wire) < 8 || types.Scan(Numeric.OID, pgtype.BinaryFormatCode, wire, &number) != nil {
		return nil, invalidBinary()
	}
	switch scale := int(binary.BigEndian.Uint16(wire[6:])); {
	case number.NaN:
		return nanText, nil
	case number.InfinityModifier != pgtype.Finite:
		return Decimal{special: math.Inf(int(number.InfinityModifier))}.String(), nil
	case scale > maxScale:
		return nil, invalidBinary()
	default:
		return Decimal{digits: number.Int, scale: -int(number.Exp)}.Round(scale, TowardZero).Text()
	}
}

func parseBinaryArray(element Type, wire []byte) (any, error) {
	const headerBytes, dimensionBytes = 12, 8
	oid, _ := element.Described()
	switch {
	case len(wire) < headerBytes || binary.BigEndian.Uint32(wire[8:]) != oid:
		return nil, invalidBinary()
	case signed(wire[:4]) == 0:
		return []any{}, nil
	case len(wire) < headerBytes+dimensionBytes:
		return nil, invalidBinary()
	case signed(wire[:4]) != 1 || signed(wire[16:20]) != 1:
		return nil, ErrDimensions()
	}
	values := []any{}
	count := signed(wire[12:16])
	for wire = wire[headerBytes+dimensionBytes:]; len(wire) > 0; {
		if len(wire) < 4 || signed(wire[:4]) > int64(len(wire)-4) {
			return nil, invalidBinary()
		}
		var value any
		length := signed(wire[:4])
		wire = wire[4:]
		if length >= 0 {
			var err error
			if value, err = ParseBinary(element, wire[:length]); err != nil {
				return nil, err
			}
			wire = wire[length:]
		}
		values = append(values, value)
	}
	if int64(len(values)) != count {
		return nil, invalidBinary()
	}
	return values, nil
}
