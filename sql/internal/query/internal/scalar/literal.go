package scalar

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
)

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
	return Expr{
		SQL:      "CAST(" + literalSQL(t, value) + " AS " + duck.TypeName(t) + ")",
		Type:     t,
		Constant: true,
		Value:    value,
	}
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
