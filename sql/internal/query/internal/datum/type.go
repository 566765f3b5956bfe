// Package datum holds Postgres's types and their values: input, output, and the arithmetic of numerics,
// dates and JSON.
//
// A value is nil for NULL, a bool, an int64 (integers; days or microseconds since 1970; microseconds since
// midnight), a float64, an Interval, a []any for an array, or else a string in the type's text form. Only
// bytea holds raw bytes.
package datum

import (
	"hash/fnv"
	"math"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// MaxDigits is the precision of DuckDB's widest decimal.
const MaxDigits = 38

// Type is a Postgres type, with what is known about all values of an expression.
type Type struct {
	// OID is that of the elements, in an array. It is 0 for a type that the source defines.
	OID      uint32
	Array    bool
	Modifier int32
	// Digits is set for a fixed numeric: all its values have at most Digits digits, and exactly Scale of them
	// after the point. Any other numeric is loose, and is held as text.
	Digits, Scale int
	// Opaque is the name of a type of which Serac knows only the text.
	Opaque string
	Bounds Bounds
	// Collation is nil for text that has the statement's default, and for types that have none.
	Collation *Collation
	// Enum is set if the opaque type is one.
	Enum *Enum
	// Unreadable is set if the opaque type is known to be no enum, so that a text could be one of several for its
	// value.
	Unreadable bool
	// Folding is set in the type of a citext's key. It maps the text to lower case first.
	Folding *Collation
	// Finite is set for a date or timestamp that is known to be never infinite.
	Finite bool
}

// IsCollatable reports whether the values, or an array's elements, have a collation.
func (t Type) IsCollatable() bool {
	element := t.Element()
	return element.Category() == String && !element.Is(QChar) || element.IsCitext() || t.Collation != nil
}

// IsCitext reports whether t is the extension's text that ignores case.
func (t Type) IsCitext() bool {
	return !t.Array && t.OID == 0 && strings.HasSuffix(t.Opaque, ".citext")
}

// HasOwnOID reports whether t, or its element, is one of the source's types that Serac computes on.
func (t Type) HasOwnOID() bool { return t.Enum != nil || t.Element().IsCitext() }

// FirstUserOID is the least OID of an object that is not built in.
const FirstUserOID = 16384

// ownOID is a hash of the name, so that it is known without a look at the catalogs. It fits a signed integer.
func (t Type) ownOID() uint32 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(t.String())) // a hash never fails
	return FirstUserOID + uint32(hash.Sum64()%(math.MaxInt32-FirstUserOID))
}

// Bounds tells where an array's subscripts start. Only the system catalogs have arrays that start at 0.
type Bounds byte

// A Vector, such as int2vector, starts at 0 and is written with spaces. An ACL starts at 1, and has a length
// even if it is empty, by which psql tells no privileges from the default ones.
const (
	FromOne Bounds = iota
	FromZero
	Vector
	ACL
)

// Origin is the subscript of an array's first element.
func (t Type) Origin() int {
	if t.Bounds == FromOne || t.Bounds == ACL {
		return 1
	}
	return 0
}

// Category groups the types among which Postgres looks for a common one.
type Category byte

// The categories. Each type in Other stands alone.
const (
	Other Category = iota
	Number
	String
	Moment
	Span
)

type traits struct {
	name, catalogName string
	arrayOID          uint32
	size              int16
	category          Category
}

var known = map[uint32]traits{}

func define(oid, arrayOID uint32, name, catalogName string, size int16, category Category) Type {
	known[oid] = traits{name, catalogName, arrayOID, size, category}
	return Type{OID: oid, Modifier: -1}
}

// The types that Serac computes on.
var (
	Unknown   = define(pgtype.UnknownOID, 0, "unknown", "unknown", -2, Other)
	Bool      = define(pgtype.BoolOID, pgtype.BoolArrayOID, "boolean", "bool", 1, Other)
	Int2      = define(pgtype.Int2OID, pgtype.Int2ArrayOID, "smallint", "int2", 2, Number)
	Int4      = define(pgtype.Int4OID, pgtype.Int4ArrayOID, "integer", "int4", 4, Number)
	Int8      = define(pgtype.Int8OID, pgtype.Int8ArrayOID, "bigint", "int8", 8, Number)
	OID       = define(pgtype.OIDOID, pgtype.OIDArrayOID, "oid", "oid", 4, Number)
	Numeric   = define(pgtype.NumericOID, pgtype.NumericArrayOID, "numeric", "numeric", -1, Number)
	Float4    = define(pgtype.Float4OID, pgtype.Float4ArrayOID, "real", "float4", 4, Number)
	Float8    = define(pgtype.Float8OID, pgtype.Float8ArrayOID, "double precision", "float8", 8, Number)
	Text      = define(pgtype.TextOID, pgtype.TextArrayOID, "text", "text", -1, String)
	Varchar   = define(pgtype.VarcharOID, pgtype.VarcharArrayOID, "character varying", "varchar", -1, String)
	Char      = define(pgtype.BPCharOID, pgtype.BPCharArrayOID, "character", "bpchar", -1, String)
	Name      = define(pgtype.NameOID, pgtype.NameArrayOID, "name", "name", 64, String)
	Bytea     = define(pgtype.ByteaOID, pgtype.ByteaArrayOID, "bytea", "bytea", -1, Other)
	UUID      = define(pgtype.UUIDOID, pgtype.UUIDArrayOID, "uuid", "uuid", 16, Other)
	Date      = define(pgtype.DateOID, pgtype.DateArrayOID, "date", "date", 4, Moment)
	Time      = define(pgtype.TimeOID, pgtype.TimeArrayOID, "time without time zone", "time", 8, Moment)
	Timestamp = define(pgtype.TimestampOID, pgtype.TimestampArrayOID, "timestamp without time zone",
		"timestamp", 8, Moment)
	Timestamptz = define(pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, "timestamp with time zone",
		"timestamptz", 8, Moment)
	Duration = define(pgtype.IntervalOID, pgtype.IntervalArrayOID, "interval", "interval", 16, Span)
	JSON     = define(pgtype.JSONOID, pgtype.JSONArrayOID, "json", "json", -1, Other)
	JSONB    = define(pgtype.JSONBOID, pgtype.JSONBArrayOID, "jsonb", "jsonb", -1, Other)
	QChar    = define(pgtype.QCharOID, pgtype.QCharArrayOID, `"char"`, "char", 1, String)
)

// aliases stand for OIDs in the system catalogs. Their values are held as the names that they show.
var (
	Regclass = define(2205, 2210, "regclass", "regclass", 4, Other)
	aliases  = []Type{
		Regclass, define(24, 1008, "regproc", "regproc", 4, Other), define(2206, 2211, "regtype", "regtype", 4, Other),
		define(4089, 4090, "regnamespace", "regnamespace", 4, Other),
		define(4096, 4097, "regrole", "regrole", 4, Other),
	}
)

// IsAlias reports whether t is regclass or the like.
func (t Type) IsAlias() bool { return t.Is(aliases...) }

// ByOID finds a type that Serac computes on, or an array of one.
func ByOID(oid uint32) (Type, bool) {
	for element, t := range known {
		if oid != 0 && (oid == element || oid == t.arrayOID) {
			return Type{OID: element, Array: oid != element, Modifier: -1}, true
		}
	}
	return Type{}, false
}

// ByName finds a type by its name in pg_type.
func ByName(name string) (Type, bool) {
	for oid, t := range known {
		if t.catalogName == name {
			return Type{OID: oid, Modifier: -1}, true
		}
	}
	return Type{}, false
}

// Fixed returns a fixed numeric, or the loose one if that many digits do not fit.
func Fixed(digits, scale int) Type {
	t := Numeric
	if digits = max(digits, scale, 1); digits <= MaxDigits {
		t.Digits = digits
		t.Scale = scale
	}
	return t
}

// NumericModifier unpacks the precision and the scale of numeric(p, s).
func NumericModifier(modifier int32) (precision, scale int) {
	return int(modifier-4) >> 16, int((modifier-4)&0x7FF^1024) - 1024
}

// Base forgets the modifier, and what is known about the range of the values.
func (t Type) Base() Type {
	t.Modifier = -1
	t.Digits = 0
	t.Scale = 0
	t.Finite = false
	return t
}

// Is reports whether t has the same base as one of the others.
func (t Type) Is(others ...Type) bool {
	for _, other := range others {
		if t.OID == other.OID && t.Array == other.Array && t.Opaque == other.Opaque {
			return true
		}
	}
	return false
}

// Element returns the type of an array's elements.
func (t Type) Element() Type {
	t.Array = false
	t.Bounds = FromOne
	return t
}

// List returns the array of t. Its numerics are loose.
func (t Type) List() Type {
	t.Array = true
	t.Digits = 0
	t.Scale = 0
	return t
}

// IsInteger reports whether t is smallint, integer or bigint.
func (t Type) IsInteger() bool { return t.Is(Int2, Int4, Int8) }

// IsFixed reports whether t is a fixed numeric.
func (t Type) IsFixed() bool { return t.Digits > 0 }

// IsLoose reports whether t is a loose numeric.
func (t Type) IsLoose() bool { return t.Is(Numeric) && t.Digits == 0 }

// Category returns the category; arrays are in Other.
func (t Type) Category() Category {
	if t.Array || t.Opaque != "" {
		return Other
	}
	return known[t.OID].category
}

// String spells the type as Postgres's messages do.
func (t Type) String() string {
	name := t.Opaque
	if name == "" {
		name = known[t.OID].name
	}
	if t.Array {
		return name + "[]"
	}
	return name
}

var opaqueSizes = map[uint32]int16{
	pgtype.QCharOID: 1, pgtype.TIDOID: 6, pgtype.XIDOID: 4, pgtype.CIDOID: 4, pgtype.XID8OID: 8, pgtype.PointOID: 16,
	pgtype.LsegOID: 32, pgtype.BoxOID: 32, pgtype.LineOID: 24, pgtype.CircleOID: 24, pgtype.MacaddrOID: 6,
	pgtype.Macaddr8OID: 8, pgtype.TimetzOID: 12, MoneyOID: 8, lsnOID: 8, VoidOID: 4,
}

// OIDs that pgtype has no name for.
const (
	Int2VectorOID = 22
	OIDVectorOID  = 30
	MoneyOID      = 790
	VoidOID       = 2278
	lsnOID        = 3220
)

// Described returns the OID and size that clients see. Most types that the source defines pass for text.
func (t Type) Described() (oid uint32, size int16) {
	switch {
	case t.Enum != nil && !t.Array:
		return t.ownOID(), enumSize
	case t.HasOwnOID():
		return t.ownOID(), -1
	case t.OID == 0:
		return Type{OID: Text.OID, Array: t.Array}.Described()
	case t.Opaque != "" && opaqueSizes[t.OID] != 0:
		return t.OID, opaqueSizes[t.OID]
	case t.Opaque != "":
		return t.OID, -1
	case t.Bounds == Vector:
		return map[uint32]uint32{Int2.OID: Int2VectorOID, OID.OID: OIDVectorOID}[t.OID], -1
	case t.Array:
		return known[t.OID].arrayOID, -1
	default:
		return t.OID, known[t.OID].size
	}
}
