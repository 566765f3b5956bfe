// Package scalar builds typed DuckDB expressions that mean what Postgres's do: constants, casts, comparisons
// and calls into Go.
//
// Its functions, and those of the packages above it, report a bad statement through Fail, which unwinds to
// the Catch at the start of the translation.
package scalar

import (
	"strings"

	"serac/sql/internal/query/internal/datum"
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
	// FixedForm, if set, has the same number as a loose numeric in a form that DuckDB computes on by itself.
	FixedForm *FixedForm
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

// FixedForm is a fixed numeric that equals a loose one, and the SQL for the scale that the loose one displays.
type FixedForm struct {
	Value Expr
	Scale string
}

// Quantity returns an expression for the same number, whose scale may differ.
func (e Expr) Quantity() Expr {
	if e.FixedForm != nil {
		return e.FixedForm.Value
	}
	return e
}

// IsNull reports whether e is the constant NULL.
func (e Expr) IsNull() bool { return e.Constant && e.Value == nil }

// IsVolatile reports whether two evaluations may differ. A literal can make it err on the safe side.
func (e Expr) IsVolatile() bool {
	return !e.Constant && (strings.Contains(e.SQL, "random()") || strings.Contains(e.SQL, "uuidv4()"))
}

// SQLOf returns the SQL of each expression.
func SQLOf(exprs []Expr) []string {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		texts[i] = e.SQL
	}
	return texts
}

// Map applies f to each item.
func Map[A, B any](items []A, f func(A) B) []B {
	results := make([]B, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
