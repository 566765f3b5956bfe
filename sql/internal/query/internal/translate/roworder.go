package translate

import (
	"fmt"
	"slices"

	"serac/sql/internal/query/internal/scalar"
)

// Postgres hands rows from step to step one at a time, so the order of a sorted subquery or of an unnest reaches
// the aggregate, LIMIT or window above it. DuckDB loses that order wherever it joins, works in parallel or
// decorrelates a subquery.
//
// So every relation knows its order as a list of keys, and a step that depends on the order sorts by them. A
// subquery passes its keys on as hidden columns, but only if they are used. For that, a query is translated from
// the inside out, and then written from the outside in: each step first writes its own clauses, which tells the
// steps below what it needs.

// certainty tells how far a user can rely on a key.
type certainty int

const (
	// arbitrary keys, such as the place in a table, only tell rows apart. Nothing is sorted for their sake.
	arbitrary certainty = iota
	// likely keys hold in Postgres unless it picks another way to join. Aggregates and windows follow them.
	likely
	// implied keys follow from how Postgres computes a window, DISTINCT ON or UNION ALL. LIMIT follows them too.
	implied
	// stated keys are those of ORDER BY, VALUES and set-returning functions. The statement's result follows them too.
	stated
)

const ascending = " ASC NULLS LAST"

// maxHiddenKeys bounds the keys that a query passes on, which would double with each level of self-joins.
const maxHiddenKeys = 16

// orderKey is one term of a rowOrder.
type orderKey struct {
	// sql returns what to sort by, and tells the steps below to compute it.
	sql       func() string
	direction string
	certainty certainty
	// value is the SQL of the user's value that the key is made from, if there is one.
	value string
	// isPacked is set for a key that rowOrder.packed has made.
	isPacked bool
	// isLongSeries is set for the key of a generate_series that is worth no sort once a join has taken it apart.
	isLongSeries bool
}

// rowOrder is the order in which Postgres gives a relation's rows. It is empty for a single row.
type rowOrder []orderKey

// keyOn returns a key on a column that is computed only if isUsed has been set.
func keyOn(name string, certainty certainty, isUsed *bool) orderKey {
	sql := func() string {
		*isUsed = true
		return name
	}
	return orderKey{sql: sql, direction: ascending, certainty: certainty}
}

// keyByValue returns a key that sorts by a value. A type without an order still keeps its equal values together.
func (t *translator) keyByValue(value scalar.Expr, direction string, certainty certainty) orderKey {
	sql := func() string {
		if certainty == arbitrary || scalar.Catch(func() { scalar.CheckOrder(value.Type) }) != nil {
			return t.EqualityKey(value).SQL
		}
		return t.OrderKey(value).SQL
	}
	return orderKey{sql: sql, direction: direction, certainty: certainty, value: value.SQL}
}

// uniqueOrder is the order of rows that differ in some values, after grouping or DISTINCT. Postgres keeps the order
// of its input as far as that is sorted by those values. inputs has the SQL that each value had there.
func (t *translator) uniqueOrder(values []scalar.Expr, inputs []string, input rowOrder) (order rowOrder) {
	for _, key := range input {
		i := slices.Index(inputs, key.value)
		if i < 0 || key.certainty == arbitrary {
			break
		}
		order = append(order, t.keyByValue(values[i], key.direction, key.certainty))
	}
	for _, value := range values {
		if !order.has(value.SQL) {
			order = append(order, t.keyByValue(value, ascending, arbitrary))
		}
	}
	return order
}

func (o rowOrder) has(value string) bool {
	return slices.ContainsFunc(o, func(key orderKey) bool { return key.value == value })
}

// certainty is that of the most certain key. An arbitrary one before it keeps the rows of one parent together.
func (o rowOrder) certainty() (greatest certainty) {
	for _, key := range o {
		greatest = max(greatest, key.certainty)
	}
	return greatest
}

// ifAtLeast returns the order if it is that certain, and else none.
func (o rowOrder) ifAtLeast(least certainty) rowOrder {
	if o.certainty() < least {
		return nil
	}
	return o
}

// clamped returns the order with the certainty of each key brought within bounds.
func (o rowOrder) clamped(least, most certainty) rowOrder {
	return scalar.Map(o, func(key orderKey) orderKey {
		key.certainty = min(max(key.certainty, least), most)
		return key
	})
}

// significant leaves out the arbitrary keys at the end.
func (o rowOrder) significant() rowOrder {
	for len(o) > 0 && o[len(o)-1].certainty == arbitrary {
		o = o[:len(o)-1]
	}
	return o
}

// clause returns an ORDER BY, or "".
func (o rowOrder) clause() string {
	if len(o) == 0 {
		return ""
	}
	return " ORDER BY " + commas(scalar.Map(o, func(key orderKey) string { return key.sql() + key.direction }))
}

// columns returns the keys as items of a select list.
func (o rowOrder) columns() []string {
	return scalar.Map(o, func(key orderKey) string { return key.sql() })
}

// packed returns one binary string that sorts by a number, and then by all the keys.
func (o rowOrder) packed(number int) string {
	start := fmt.Sprintf("create_sort_key(CAST(%d AS BIGINT), '%s'", number, ascending[1:])
	sql := start
	for _, key := range o {
		if key.isPacked {
			// Packing it again would double its length.
			sql += ") || coalesce(" + key.sql() + ", CAST('' AS BLOB)) || " + start
		} else {
			sql += fmt.Sprintf(", %s, '%s'", key.sql(), key.direction[1:])
		}
	}
	return "(" + sql + "))"
}

// bounded returns the same order in at most maxHiddenKeys keys.
func (o rowOrder) bounded() rowOrder {
	if len(o) <= maxHiddenKeys {
		return o
	}
	head, tail := o[:maxHiddenKeys-1], o[maxHiddenKeys-1:]
	sql := func() string { return tail.packed(0) }
	last := orderKey{sql: sql, direction: ascending, certainty: tail.certainty(), isPacked: true}
	return append(slices.Clone(head), last)
}
