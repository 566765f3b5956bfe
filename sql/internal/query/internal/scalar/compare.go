package scalar

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// IsComparison reports whether an operator is one of the six comparisons.
func IsComparison(operator string) bool {
	return slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, operator)
}

func isEquality(operator string) bool { return operator == "=" || operator == "<>" }

// canonicalTypes are opaque types whose values are equal exactly if their texts are.
var canonicalTypes = []uint32{
	pgtype.InetOID, pgtype.CIDROID, pgtype.MacaddrOID, pgtype.Macaddr8OID, pgtype.BitOID, pgtype.VarbitOID,
	pgtype.TimetzOID, pgtype.Int4rangeOID, pgtype.Int8rangeOID,
	pgtype.DaterangeOID, pgtype.TsrangeOID, pgtype.TstzrangeOID,
	datum.MoneyOID,
}

// CheckEquality fails unless Serac can tell whether two values of the type are equal.
func CheckEquality(t datum.Type) {
	element := t.Element()
	switch {
	case element.Is(datum.JSON):
		Failf(pgerror.UndefinedFunction, "could not identify an equality operator for type %s", t)
	case t.Opaque == "" || slices.Contains(canonicalTypes, t.OID):
	case t.OID != 0:
		Fail(pgerror.Unsupported("comparing values of type %s", t).WithHint("Cast them to text."))
	}
}

// CheckOrder fails unless Serac knows the order of the type's values.
func CheckOrder(t datum.Type) {
	if element := t.Element(); element.Is(datum.JSON) {
		Failf(pgerror.UndefinedFunction, "could not identify an ordering operator for type %s", t)
	} else if element.Is(datum.JSONB) || t.Opaque != "" && !t.HasOwnOID() {
		Fail(pgerror.Unsupported("ordering values of type %s", t).WithHint("Cast them to text."))
	}
}

// key returns what DuckDB is to compare in place of a value, whose type has been through ForOrder or ForEquality.
func (b *Builder) key(e Expr) Expr {
	switch t := e.Type; {
	case t.Collation.UsesICU() || t.HasOwnOID():
		return b.keyInGo(e)
	case t.Is(datum.Char):
		return b.Coerce(e, datum.Text)
	case t.IsAlias():
		return b.Coerce(e, datum.OID)
	case t.Array || t.IsLoose() || t.Is(datum.Duration, datum.JSONB):
		return b.keyInGo(e)
	}
	return e
}

func (b *Builder) keyInGo(e Expr) Expr {
	return b.Go("key", datum.Bytea, Strict(func(args []any) (any, error) { return datum.Key(e.Type, args[0]), nil }), e)
}

// EqualityKey returns a value that DuckDB finds equal in the rows in which Postgres finds e equal.
func (b *Builder) EqualityKey(e Expr) Expr {
	e.Type = ForEquality(b.Source, e.Type)
	if e.Type.Is(datum.Char) && e.Type.Modifier >= 0 && !e.Type.Collation.UsesICU() {
		return e
	}
	return b.key(e.Quantity())
}

// OrderKey returns a value that DuckDB sorts as Postgres sorts e.
func (b *Builder) OrderKey(e Expr) Expr {
	e.Type = ForOrder(b.Source, e.Type)
	return b.key(e.Quantity())
}

// comparisonType returns the type in which Postgres compares two others.
func comparisonType(operator string, left, right datum.Type) datum.Type {
	either := func(t datum.Type) bool { return left.Is(t) || right.Is(t) }
	switch {
	case (left.IsAlias() || right.IsAlias()) && IsImplicit(left, datum.OID) && IsImplicit(right, datum.OID):
		return datum.OID
	case left.IsAlias() || right.IsAlias():
	case left.Is(datum.Unknown) && right.Is(datum.Unknown):
		return datum.Text
	case left.Is(right) || right.Is(datum.Unknown):
		return left
	case left.Is(datum.Unknown):
		return right
	case left.Category() == datum.String && right.Category() == datum.String:
		if either(datum.Char) && either(datum.Varchar) {
			return datum.Char
		}
		return datum.Text
	case (left.IsCitext() || right.IsCitext()) && IsImplicit(left, datum.Text) && IsImplicit(right, datum.Text):
		return datum.Text
	case left.Enum != nil || right.Enum != nil:
	case left.Opaque != "" || right.Opaque != "":
		// Clients are told that the source's own types are text, and send parameters as such.
		if !either(datum.Text) && !either(datum.Varchar) || left.OID != 0 && right.OID != 0 ||
			left.Array || right.Array {
			Refuse("the operator %s %s %s", left, operator, right)
		}
		return map[bool]datum.Type{true: left, false: right}[left.OID == 0]
	case left.Array || right.Array:
	case either(datum.Float4) && IsImplicit(left, datum.Float8) && IsImplicit(right, datum.Float8):
		return datum.Float8
	case IsImplicit(left, right):
		return right
	case IsImplicit(right, left):
		return left
	}
	Fail(NoOperator(operator, left, right))
	return left
}

// NoOperator is the error for an operator that does not take the types.
func NoOperator(operator string, types ...datum.Type) error {
	names := Map(types, datum.Type.String)
	return pgerror.New(pgerror.UndefinedFunction, "operator does not exist: %s",
		strings.Join(slices.Insert(names, len(names)-1, operator), " ")).
		WithHint("No operator matches the given name and argument types. You might need to add explicit type casts.")
}

// AsLabels reads a text parameter as an enum's label, or a list of them. Postgres would not, but many drivers declare
// every string as varchar.
func (b *Builder) AsLabels(e Expr, enum datum.Type) Expr {
	if !e.IsParameter || enum.Enum == nil || !e.Type.Element().Is(datum.Text, datum.Varchar) {
		return e
	}
	enum.Array = e.Type.Array
	return b.Coerce(e, enum)
}

// Operands converts two values to the type in which Postgres compares them.
func (b *Builder) Operands(operator string, left, right Expr) (_, _ Expr) {
	left, right = b.AsLabels(left, right.Type), b.AsLabels(right, left.Type)
	t := comparisonType(operator, left.Type, right.Type)
	switch {
	case t.Is(datum.JSON):
		Fail(NoOperator(operator, left.Type, right.Type))
	case t.Is(datum.Varchar):
		t = datum.Text
	}
	if isEquality(operator) {
		CheckEquality(t)
	} else {
		CheckOrder(t)
	}
	_, both := agree(t, []Expr{b.Coerce(left, t), b.Coerce(right, t)})
	return both[0], both[1]
}

// Keys returns two values that DuckDB compares as Postgres compares the given ones.
func (b *Builder) Keys(operator string, left, right Expr) (_, _ Expr) {
	left, right = b.compared(operator, left, right)
	return b.keys(operator, left, right)
}

// compared returns the operands of a comparison, in a type that has been through ForOrder or ForEquality.
func (b *Builder) compared(operator string, left, right Expr) (_, _ Expr) {
	left, right = narrow(left, right, b.Zone), narrow(right, left, b.Zone)
	left, right = b.Operands(operator, left, right)
	left = left.Quantity()
	right = right.Quantity()
	prepare := ForOrder
	if isEquality(operator) {
		prepare = ForEquality
	}
	left.Type = prepare(b.Source, left.Type)
	right.Type = prepare(b.Source, right.Type)
	return left, right
}

func (b *Builder) keys(operator string, left, right Expr) (_, _ Expr) {
	switch {
	case left.Type.Is(datum.Numeric):
		if common, _ := commonFixed([]Expr{left, right}); common.IsFixed() {
			return Rescale(left, common.Scale), Rescale(right, common.Scale)
		}
		return b.keyInGo(left), b.keyInGo(right)
	case left.Type.Is(datum.Char) && isEquality(operator) && !left.Type.Collation.UsesICU():
		l := padded(left, right.Type)
		r := padded(right, left.Type)
		if l.Type.Modifier >= 0 && l.Type.Modifier == r.Type.Modifier {
			return l, r
		}
	}
	return b.key(left), b.key(right)
}

// narrow turns a constant at midnight into a date, so that a column of dates needs no cast.
func narrow(e, other Expr, zone *time.Location) Expr {
	micros, _ := e.Value.(int64)
	if e.Value != nil && other.Type.Is(datum.Date) && micros%datum.Day == 0 &&
		(e.Type.Is(datum.Timestamp) || e.Type.Is(datum.Timestamptz) && zone == time.UTC) {
		return Literal(datum.Date, micros/datum.Day)
	}
	return e
}

// padded gives a constant the length of a char(n), so that the column needs no trimming.
func padded(e Expr, t datum.Type) Expr {
	text, isText := e.Value.(string)
	text = strings.TrimRight(text, " ")
	if !isText || e.Type.Modifier >= 0 || t.Modifier < 0 || lengthOf(t) > cheapBytes ||
		utf8.RuneCountInString(text) > lengthOf(t) {
		return e
	}
	return Literal(t, fitText(t, text))
}

// Compare applies one of the six comparisons.
func (b *Builder) Compare(operator string, left, right Expr) Expr {
	left, right = b.compared(operator, left, right)
	// A constant makes no join, which would need keys.
	if left.Type.Is(datum.Text) && left.Type.Collation.UsesICU() && left.Constant != right.Constant {
		left, right = b.collatedOrder(left, right), Integer(0)
	}
	left, right = b.keys(operator, left, right)
	condition := Expr{SQL: "(" + left.SQL + " " + operator + " " + right.SQL + ")", Type: datum.Bool}
	if left.Constant {
		left, right, operator = right, left, strings.NewReplacer("<", ">", ">", "<").Replace(operator)
	}
	if right.Value != nil && len(operator) > 0 && operator != "<>" && operator != "><" {
		condition.Ranges = []Range{rangeOf(left.SQL, operator, right.Value)}
	}
	return condition
}
