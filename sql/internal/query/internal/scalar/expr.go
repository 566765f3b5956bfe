// Package scalar builds typed DuckDB expressions that mean what Postgres's do: constants, casts, comparisons
// and calls into Go.
//
// Its functions, and those of the packages above it, report a bad statement through Fail, which unwinds to
// the Catch at the start of the translation.
package scalar

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
)

// Expr is a translated expression.
type Expr struct {
	// SQL needs no parentheses around it.
	SQL  string
	Type datum.Type
	// Value is set if Constant is.
	Constant bool
	Value    any
	// Resolve gives a type to a parameter that has none yet.
	Resolve func(datum.Type) Expr
	// Ranges hold for every row for which a condition is true.
	Ranges []Range
	// Twin is a faster form of a loose numeric, if there is one.
	Twin *Twin
	// FromRow marks JSON that stands for a row.
	FromRow bool
	// IsParameter marks a parameter of the statement.
	IsParameter bool
}

// Range limits the values of a column. A nil end is open; the others are inclusive.
type Range struct {
	Column    string
	Low, High any
	// Values are nil unless it has only those.
	Values []any
	// Branches stand in place of all that for an OR. The ranges of at least one of them hold.
	Branches [][]Range
}

// Twin is a fixed numeric that equals a loose one, and the SQL for the scale that the loose one displays.
type Twin struct {
	Value Expr
	Scale string
}

// Quantity returns an expression for the same number, whose scale may differ.
func (e Expr) Quantity() Expr {
	if e.Twin != nil {
		return e.Twin.Value
	}
	return e
}

// IsNull reports whether e is the constant NULL.
func (e Expr) IsNull() bool { return e.Constant && e.Value == nil }

// IsVolatile reports whether two evaluations may differ. A literal can make it err on the safe side.
func (e Expr) IsVolatile() bool {
	return !e.Constant && (strings.Contains(e.SQL, "random()") || strings.Contains(e.SQL, "uuidv4()"))
}

type failure struct{ err error }

// Fail ends the translation with an error.
func Fail(err error) { panic(failure{err}) }

// Failf ends the translation with a new error.
func Failf(code, format string, args ...any) { Fail(pgerror.New(code, format, args...)) }

// Refuse ends the translation for something that is not supported.
func Refuse(format string, args ...any) { Fail(pgerror.Unsupported(format, args...)) }

// Must returns the value, or fails.
func Must[T any](value T, err error) T {
	if err != nil {
		Fail(err)
	}
	return value
}

// Catch runs a translation, and returns what it failed with.
func Catch(translate func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			failed, isFailure := cause.(failure)
			if !isFailure {
				panic(cause)
			}
			err = failed.err
		}
	}()
	translate()
	return nil
}

// Literal returns a constant. A numeric one is fixed if it can be.
func Literal(t datum.Type, value any) Expr {
	if t.Is(datum.Numeric) {
		modifier := t.Modifier
		if text, isText := value.(string); !isText {
			t = datum.Fixed(1, 0)
		} else if number := datum.MustDecimal(text); number.IsFinite() {
			t = datum.Fixed(max(number.WholeDigits(), 1)+number.Scale(), number.Scale())
		}
		t.Modifier = modifier
	}
	return StoredLiteral(t, value)
}

// StoredLiteral returns a constant that DuckDB holds exactly as it holds other values of t.
func StoredLiteral(t datum.Type, value any) Expr {
	if t.Element().Is(datum.Name) && t.Collation == nil {
		t.Collation = datum.NameCollation
	}
	t.Finite = t.Category() == datum.Moment && datum.InfiniteSign(t, value) == 0
	return Expr{SQL: "CAST(" + literalSQL(t, value) + " AS " + duck.TypeName(t) + ")", Type: t, Constant: true, Value: value}
}

// Integer returns a constant of type integer.
func Integer(value int) Expr { return Literal(datum.Int4, int64(value)) }

// Text returns a constant of type text.
func Text(value string) Expr { return Literal(datum.Text, value) }

func literalSQL(t datum.Type, value any) string {
	switch value := value.(type) {
	case bool:
		return strconv.FormatBool(value)
	case int64:
		return integerSQL(t, value)
	case float64:
		if math.IsInf(value, 0) {
			return duck.Quote(datum.Format(t, value, nil))
		}
		return duck.Quote(strconv.FormatFloat(value, 'e', -1, 64))
	case string:
		if t.Is(datum.Bytea) {
			return "unhex('" + hex.EncodeToString([]byte(value)) + "')"
		}
		if err := datum.CheckEncoding(value); err != nil {
			Fail(err)
		}
		return duck.Quote(value)
	case datum.Interval:
		return duck.IntervalLiteral(value)
	case []any:
		elements := make([]string, len(value))
		for i, element := range value {
			elements[i] = literalSQL(t.Element(), element)
		}
		return "[" + strings.Join(elements, ", ") + "]"
	}
	return "NULL"
}

func integerSQL(t datum.Type, value int64) string {
	if datum.InfiniteSign(t, value) != 0 {
		return duck.Quote(datum.Format(t, value, nil))
	}
	switch t.OID {
	case datum.Date.OID:
		return fmt.Sprintf("DATE '1970-01-01' + CAST(%d AS INTEGER)", value)
	case datum.Time.OID:
		return duck.Quote(datum.Format(t, value, nil))
	case datum.Timestamp.OID:
		return fmt.Sprintf("make_timestamp(CAST(%d AS BIGINT))", value)
	case datum.Timestamptz.OID:
		return fmt.Sprintf("make_timestamptz(CAST(%d AS BIGINT))", value)
	}
	return strconv.FormatInt(value, 10)
}

// SQLOf returns the SQL of each expression.
func SQLOf(exprs []Expr) []string {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		texts[i] = e.SQL
	}
	return texts
}
