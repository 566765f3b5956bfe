package scalar

import (
	"fmt"
	"maps"
	"slices"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// Source knows what the databases behind the replicas define. A schema is "" for a name that has none.
type Source interface {
	// DefaultCollation is that of text that comes from no column. It is the same at each call.
	DefaultCollation() *datum.Collation
	// Collation returns nil if no column has it.
	Collation(schema, name string) *datum.Collation
	// Type finds an enum or citext, or the type of a column in the statement's tables.
	Type(schema, name string) (datum.Type, bool)
}

// mergeCollations returns the collation of an expression, given those of two of its operands.
func mergeCollations(a, b *datum.Collation) *datum.Collation {
	switch {
	case a == nil || b != nil && b.Derivation > a.Derivation:
		return b
	case b == nil || b.Derivation < a.Derivation || a.Schema == b.Schema && a.Name == b.Name:
		return a
	case a.Derivation == datum.FromClause:
		Failf(pgerror.CollationMismatch, `collation mismatch between explicit collations "%s" and "%s"`, a.Name, b.Name)
	case a.Derivation == datum.FromColumn:
		return a.Derived(datum.Conflicting)
	}
	return a
}

// CommonCollation returns the collation that an operation on some values has, or nil for the default.
func CommonCollation(operands []Expr) (common *datum.Collation) {
	for _, e := range operands {
		common = mergeCollations(common, e.Type.Collation)
	}
	return common
}

// WithCollation gives e a collation, if its type takes one.
func (e Expr) WithCollation(c *datum.Collation) Expr {
	if e.Type.IsCollatable() {
		e.Type.Collation = c
	}
	return e
}

// Collate is the COLLATE clause.
func (b *Builder) Collate(e Expr, c *datum.Collation) Expr {
	if !e.Type.IsCollatable() && !e.Type.Is(datum.Unknown) {
		Failf(pgerror.DatatypeMismatch, "collations are not supported by type %s", e.Type)
	}
	collated := e
	collated.Type.Collation = c.Derived(datum.FromClause)
	// The comment keeps it from being taken for the same expression as e.
	collated.SQL = fmt.Sprintf("(%s /* %x */)", e.SQL, c.Name)
	b.Lineage.NoteAlias(collated.SQL, e)
	return collated
}

// UsedCollation returns the collation that an operation on values of a type goes by.
func UsedCollation(source Source, t datum.Type) *datum.Collation {
	c := t.Collation
	if c == nil {
		c = source.DefaultCollation()
	}
	if err := c.Check(); err != nil {
		Fail(err)
	}
	return c
}

// ForOrder returns a type whose datum.Key sorts as Postgres sorts the values.
func ForOrder(source Source, t datum.Type) datum.Type {
	CheckOrder(t)
	if t.IsCollatable() {
		t.Collation = UsedCollation(source, t)
	}
	return withFolding(source, t)
}

// withFolding has a citext's key ignore case.
// The extension lowers by the database's collation whatever that of the column.
func withFolding(source Source, t datum.Type) datum.Type {
	if t.Element().IsCitext() {
		t.Folding = UsedCollation(source, datum.Text)
	}
	return t
}

// ForEquality returns a type whose datum.Key is equal for equal values. It leaves out what only affects their order.
func ForEquality(source Source, t datum.Type) datum.Type {
	CheckEquality(t)
	t.Enum = nil
	matters := t.Collation.IsNondeterministic() || t.Collation != nil && t.Collation.Derivation == datum.Conflicting
	if matters && !t.Element().IsCitext() {
		t.Collation = UsedCollation(source, t)
	} else {
		t.Collation = nil
	}
	return withFolding(source, t)
}

// collatedOrder compares two texts with ICU, which takes less time than to make their keys. It gives -1, 0 or 1.
func (b *Builder) collatedOrder(left, right Expr) Expr {
	collation := left.Type.Collation
	return b.Go("compare", datum.Int4, Strict(func(args []any) (any, error) {
		first, _ := args[0].(string)
		second, _ := args[1].(string)
		return int64(collation.Compare(first, second)), nil
	}), left, right)
}

// SortDistinct sorts a list of values, and keeps one of each.
func (b *Builder) SortDistinct(list Expr, element datum.Type, descending, nullsFirst bool) Expr {
	element = ForOrder(b.Source, element)
	name := fmt.Sprint("sort distinct", descending, nullsFirst, identify(element))
	return b.Go(name, list.Type, Strict(func(args []any) (any, error) {
		values, _ := args[0].([]any)
		byKey := map[string]any{}
		for _, value := range slices.Backward(values) {
			if value != nil {
				byKey[datum.Key(element, value)] = value
			}
		}
		sorted := Map(slices.Sorted(maps.Keys(byKey)), func(key string) any { return byKey[key] })
		if descending {
			slices.Reverse(sorted)
		}
		switch {
		case !slices.Contains(values, nil):
			return sorted, nil
		case nullsFirst:
			return slices.Insert(sorted, 0, nil), nil
		}
		return append(sorted, nil), nil
	}), list)
}

// identify spells all of a type that a function in Go may depend on.
func identify(t datum.Type) string {
	identity := fmt.Sprint(t, t.Bounds)
	if t.Collation != nil {
		identity += fmt.Sprintf(" %#v", t.Collation.Collation)
	}
	if t.Folding != nil {
		identity += " folded"
	}
	if t.Enum != nil {
		identity += string(t.Enum.Labels)
	}
	return identity
}

// agree gives values of one type their common collation, and the newest labels of an enum: its tables may be of
// different ages, and labels are only ever added.
func agree(common datum.Type, values []Expr) (datum.Type, []Expr) {
	common.Collation = CommonCollation(values)
	for _, e := range values {
		if e.Type.Enum.Len() > common.Enum.Len() {
			common.Enum = e.Type.Enum
		}
	}
	return common, Map(values, func(e Expr) Expr {
		e.Type.Collation = common.Collation
		e.Type.Enum = common.Enum
		return e
	})
}
