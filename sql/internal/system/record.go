package system

import (
	"math"
	"regexp"
	"strings"
	"time"
)

// record is a row, by column name. A column that it leaves out is NULL if it may be, and otherwise zero.
type record map[string]any

func list[T any](items []T) []any {
	values := []any{}
	for _, item := range items {
		values = append(values, item)
	}
	return values
}

// orNull gives NULL for a zero value.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// choose is the conditional operator.
func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// valueIn returns the column's value in a record, or the zero of its type if it is left out and may not be NULL.
func (a attribute) valueIn(r record) any {
	if value, given := r[a.name]; given || !a.notNull {
		return value
	}
	switch t := a.dataType; {
	case t.name.Table == "regproc":
		return "-"
	case strings.HasPrefix(t.name.Table, "float"):
		return 0.0
	case t.name.Table == "xid":
		return "0"
	default:
		return map[string]any{"B": false, "N": int64(0), "A": []any{}, "S": "", "Z": ""}[t.category]
	}
}

var lsnPadding = regexp.MustCompile(`\b0+\B`)

// lsn prints a position without the zeros that pad its numbers, as pg_lsn does.
func lsn[Position ~string](position Position) any {
	return orNull(lsnPadding.ReplaceAllString(string(position), ""))
}

// timestamp gives NULL for the zero time.
func timestamp(at time.Time) any { return choose[any](at.IsZero(), nil, at.UnixMicro()) }

func tenths(value float64) float64 { return math.Round(value*10) / 10 }
