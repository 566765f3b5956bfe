package scalar

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
)

const (
	// MaxSQLBytes bounds a statement's translation.
	MaxSQLBytes = 32 << 20
	// cheapBytes is the longest expression that is written twice where it could be evaluated once.
	cheapBytes = 240
	// maxRepeatedBytes bounds all the copies that cannot be avoided, which nesting would multiply.
	maxRepeatedBytes = 1 << 20
	// subqueryBytes is what planning one more copy of a subquery counts for.
	subqueryBytes = 4 << 10
	// maxFoldedBytes is the largest result that replaces a call on constants.
	maxFoldedBytes = 64 << 10
)

// Builder builds the expressions of one statement.
type Builder struct {
	datum.Clock
	// LiteralClock, if set, reads the literals that have no type yet.
	LiteralClock *datum.Clock
	Functions    *duck.Functions
	// Setting returns a setting of the session.
	Setting func(name string) (string, bool)
	// Catalog returns a function that reads the system catalogs, or nil.
	Catalog func(name string) *CatalogFunction
	Source  Source
	Lineage Lineage

	repeatedBytes int
}

// CheckSize fails if a translation has grown too long.
func CheckSize(bytes int) {
	if bytes > MaxSQLBytes {
		Failf(pgerror.StatementTooComplex, "the statement is too large to translate")
	}
}

// Repeat accounts for one more copy of some SQL.
func (b *Builder) Repeat(sql string) string {
	if len(sql) > cheapBytes {
		b.repeatedBytes += len(sql) + subqueryBytes*strings.Count(sql, "SELECT ")
	}
	if b.repeatedBytes > maxRepeatedBytes {
		Failf(pgerror.StatementTooComplex, "the statement is too complex to translate")
	}
	return sql
}

// IsCheap reports whether e may be written more than once.
func (e Expr) IsCheap() bool { return len(e.SQL) <= cheapBytes && !e.IsVolatile() }

var placeholder = regexp.MustCompile(`\$\d`)

// SQL fills a template, in which $1 to $9 stand for the arguments. Each is evaluated once, or else is cheap.
func (b *Builder) SQL(result datum.Type, template string, args ...Expr) Expr {
	fill := func(args []Expr) string {
		return "(" + placeholder.ReplaceAllStringFunc(template, func(name string) string {
			return args[name[1]-'1'].SQL
		}) + ")"
	}
	for i, arg := range args {
		if !arg.IsCheap() && strings.Count(template, fmt.Sprintf("$%d", i+1)) > 1 {
			return Expr{SQL: let(args, fill), Type: result}
		}
	}
	return Expr{SQL: fill(args), Type: result}
}

// let binds values to names for a body, by way of a list of one element.
func let(values []Expr, body func([]Expr) string) string {
	names := make([]Expr, len(values))
	fields := make([]string, len(values))
	for i, value := range values {
		names[i] = Expr{SQL: fmt.Sprintf("v.f%d", i), Type: value.Type}
		fields[i] = fmt.Sprintf("f%d: %s", i, value.SQL)
	}
	return "(list_transform([{" + strings.Join(fields, ", ") + "}], lambda v: " + body(names) + ")[1])"
}

// Share lets build use a value several times, along with other expressions.
func (b *Builder) Share(value Expr, uses int, others []Expr, build func(Expr) Expr) Expr {
	if value.IsCheap() || uses < 2 {
		return build(value)
	}
	// DuckDB allows none of these inside a lambda.
	if value.Constant || value.Type.Is(datum.Unknown) || slices.ContainsFunc(others, func(e Expr) bool {
		return strings.Contains(e.SQL, "SELECT ") || strings.Contains(e.SQL, " OVER (") ||
			strings.Contains(e.SQL, "unnest(")
	}) {
		if value.IsVolatile() {
			Refuse("comparing a random value with a subquery or window function and with something else")
		}
		for range uses - 1 {
			b.Repeat(value.SQL)
		}
		return build(value)
	}
	var result Expr
	result.SQL = let([]Expr{value}, func(names []Expr) string {
		body := build(names[0])
		result.Type = body.Type
		for _, r := range body.Ranges {
			if r.Column == names[0].SQL {
				r.Column = value.SQL
				result.Ranges = append(result.Ranges, r)
			}
		}
		return body.SQL
	})
	return result
}

// Strict makes a function return NULL if any argument is NULL.
func Strict(f duck.Function) duck.Function {
	return func(args []any) (any, error) {
		for _, arg := range args {
			if arg == nil {
				return nil, nil
			}
		}
		return f(args)
	}
}

// Fold computes a call on constants now. An error waits until the call is reached, which it may never be.
func Fold(result datum.Type, f duck.Function, args ...Expr) (folded Expr, ok bool) {
	values := make([]any, len(args))
	size := 0
	for i, arg := range args {
		if !arg.Constant {
			return Expr{}, false
		}
		values[i] = arg.Value
		size += datum.Size(arg.Value)
	}
	value, err := f(values)
	if err != nil || datum.Size(value) > max(maxFoldedBytes, 2*size) {
		return Expr{}, false
	}
	return Literal(result, value), true
}

// Go returns a call of a Go function, which is given NULLs too. The name and the types together must identify it.
func (b *Builder) Go(name string, result datum.Type, f duck.Function, args ...Expr) Expr {
	if folded, ok := Fold(result, f, args...); ok {
		return folded
	}
	return b.call(name, result, f, args)
}

func (b *Builder) call(name string, result datum.Type, f duck.Function, args []Expr) Expr {
	result.Digits = 0
	result.Scale = 0
	result.Finite = false
	identity := fmt.Appendf(nil, "%s %s %d", name, identify(result), result.Modifier)
	var varying string
	for _, arg := range args {
		identity = fmt.Appendf(identity, " %s", identify(arg.Type))
		if !arg.Constant && len(arg.SQL) > len(varying) {
			varying = arg.SQL
		}
	}
	return Expr{SQL: b.Functions.Call(string(identity), result, f, varying, SQLOf(args)), Type: result}
}
