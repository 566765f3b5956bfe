// Package roworder describes the order in which Postgres would give a relation's rows.
//
// Postgres hands rows from step to step one at a time, so the order of a sorted subquery or of an unnest reaches
// the aggregate, LIMIT or window above it. DuckDB loses that order wherever it joins, works in parallel or
// decorrelates a subquery. So every relation knows its order as a list of keys, and a step that depends on the order
// sorts by them. A key is computed only if some step asks for its SQL.
package roworder

import (
	"fmt"
	"slices"
	"strings"

	"serac/sql/internal/query/internal/scalar"
)

// Certainty tells how far a user can rely on a key.
type Certainty int

const (
	// Arbitrary keys, such as the position in a table, only tell rows apart. Nothing is sorted for their sake.
	Arbitrary Certainty = iota
	// Likely keys hold in Postgres unless it picks another way to join. Aggregates and windows follow them.
	Likely
	// Implied keys follow from how Postgres computes a window, DISTINCT ON or UNION ALL. LIMIT follows them too.
	Implied
	// Stated keys are those of ORDER BY, VALUES and set-returning functions. The statement's result follows them too.
	Stated
)

// Ascending is Postgres's default direction.
const Ascending = " ASC NULLS LAST"

// MaxKeys bounds the keys that a query passes on, which would double with each level of self-joins.
const MaxKeys = 16

// Key is one term of an Order.
type Key struct {
	// SQL returns what to sort by, and tells the steps below to compute it.
	SQL       func() string
	Direction string
	Certainty Certainty
	// Value is the SQL of the user's value that the key is made from, if there is one.
	Value string
	// IsPacked is set for a key that Order.Packed has made.
	IsPacked bool
	// IsLongSeries is set for the key of a generate_series that is too long to sort again after a join.
	IsLongSeries bool
}

// Order is the order of a relation's rows. It is empty for a single row.
type Order []Key

// OnColumn returns an ascending key on a column. It sets isUsed once the column has to be computed.
func OnColumn(name string, certainty Certainty, isUsed *bool) Key {
	sql := func() string {
		*isUsed = true
		return name
	}
	return Key{SQL: sql, Direction: Ascending, Certainty: certainty}
}

// ByValue returns a key that sorts by a value. A type without an order still keeps its equal values together.
func ByValue(b *scalar.Builder, value scalar.Expr, direction string, certainty Certainty) Key {
	sql := func() string {
		if certainty == Arbitrary || scalar.Catch(func() { scalar.CheckOrder(value.Type) }) != nil {
			return b.EqualityKey(value).SQL
		}
		return b.OrderKey(value).SQL
	}
	return Key{SQL: sql, Direction: direction, Certainty: certainty, Value: value.SQL}
}

// Unique is the order of rows that differ in some values, after grouping or DISTINCT. Postgres keeps the order
// of its input as far as that is sorted by those values. inputs has the SQL that each value had there.
func Unique(b *scalar.Builder, values []scalar.Expr, inputs []string, input Order) (order Order) {
	for _, key := range input {
		i := slices.Index(inputs, key.Value)
		if i < 0 || key.Certainty == Arbitrary {
			break
		}
		order = append(order, ByValue(b, values[i], key.Direction, key.Certainty))
	}
	for _, value := range values {
		if !order.Has(value.SQL) {
			order = append(order, ByValue(b, value, Ascending, Arbitrary))
		}
	}
	return order
}

// Has reports whether any key is made from a value.
func (o Order) Has(value string) bool {
	return slices.ContainsFunc(o, func(key Key) bool { return key.Value == value })
}

// StartsWith reports whether rows in this order are also in that of the prefix.
func (o Order) StartsWith(prefix Order) bool {
	return len(prefix) <= len(o) && slices.EqualFunc(o[:len(prefix)], prefix, func(a, b Key) bool {
		return a.Value == b.Value && a.Direction == b.Direction
	})
}

// Certainty is that of the most certain key. An arbitrary one before it keeps the rows of one parent together.
func (o Order) Certainty() (greatest Certainty) {
	for _, key := range o {
		greatest = max(greatest, key.Certainty)
	}
	return greatest
}

// IfAtLeast returns the order if it is that certain, and else none.
func (o Order) IfAtLeast(least Certainty) Order {
	if o.Certainty() < least {
		return nil
	}
	return o
}

// Clamped returns the order with the certainty of each key brought within bounds.
func (o Order) Clamped(least, most Certainty) Order {
	return scalar.Map(o, func(key Key) Key {
		key.Certainty = min(max(key.Certainty, least), most)
		return key
	})
}

// Significant leaves out the arbitrary keys at the end.
func (o Order) Significant() Order {
	for len(o) > 0 && o[len(o)-1].Certainty == Arbitrary {
		o = o[:len(o)-1]
	}
	return o
}

// Clause returns an ORDER BY, or "".
func (o Order) Clause() string {
	if len(o) == 0 {
		return ""
	}
	return " ORDER BY " + strings.Join(scalar.Map(o, func(key Key) string { return key.SQL() + key.Direction }), ", ")
}

// Columns returns the keys as items of a select list.
func (o Order) Columns() []string {
	return scalar.Map(o, func(key Key) string { return key.SQL() })
}

// Packed returns one binary string that sorts by a number, and then by all the keys.
func (o Order) Packed(number int) string {
	start := fmt.Sprintf("create_sort_key(CAST(%d AS BIGINT), '%s'", number, Ascending[1:])
	sql := start
	for _, key := range o {
		if key.IsPacked {
			// Packing it again would double its length.
			sql += ") || coalesce(" + key.SQL() + ", CAST('' AS BLOB)) || " + start
		} else {
			sql += fmt.Sprintf(", %s, '%s'", key.SQL(), key.Direction[1:])
		}
	}
	return "(" + sql + "))"
}

// Bounded returns the same order in at most MaxKeys keys.
func (o Order) Bounded() Order {
	if len(o) <= MaxKeys {
		return o
	}
	head := o[:MaxKeys-1]
	tail := o[MaxKeys-1:]
	sql := func() string { return tail.Packed(0) }
	last := Key{SQL: sql, Direction: Ascending, Certainty: tail.Certainty(), IsPacked: true}
	return append(slices.Clone(head), last)
}
