package builtin

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// candidate is an overload with the types that it would give to a call's arguments.
type candidate struct {
	overload
	declared, actual []datum.Type
}

func (o overload) match(args []scalar.Expr) (candidate, bool) {
	if len(args) < len(o.parameters) || len(args) > len(o.parameters) && !o.variadic {
		return candidate{}, false
	}
	c := candidate{overload: o}
	var elements []scalar.Expr
	for i, arg := range args {
		parameter := o.parameters[min(i, len(o.parameters)-1)]
		c.declared = append(c.declared, parameter)
		switch {
		case parameter.Opaque != element.Opaque || arg.Type.Is(datum.Unknown):
		case arg.Type.Array != parameter.Array:
			return candidate{}, false
		default:
			elements = append(elements, scalar.Expr{Type: arg.Type.Element()})
		}
	}
	common, _, code := scalar.CommonType(elements)
	actual := func(t datum.Type) datum.Type {
		if t.Opaque == element.Opaque {
			return datum.Type{
				OID:        common.OID,
				Opaque:     common.Opaque,
				Enum:       common.Enum,
				Unreadable: common.Unreadable,
				Array:      t.Array,
				Modifier:   -1,
			}
		}
		return t
	}
	c.actual = scalar.Map(c.declared, actual)
	c.result = actual(o.result)
	for i, arg := range args {
		fits := c.actual[i].Is(anything) || c.actual[i].Is(nonArray) && !arg.Type.Array ||
			scalar.IsImplicit(arg.Type, c.actual[i])
		if code != "" || !fits {
			return candidate{}, false
		}
	}
	return c, true
}

// keepBest keeps the candidates with the most arguments that pass a test.
func keepBest(candidates []candidate, args []scalar.Expr, test func(given, declared datum.Type) bool) []candidate {
	score := func(c candidate) (passed int) {
		for i, arg := range args {
			if test(arg.Type, c.declared[i]) {
				passed++
			}
		}
		return passed
	}
	best := slices.Max(append(scalar.Map(candidates, score), 0))
	return slices.DeleteFunc(candidates, func(c candidate) bool { return score(c) < best })
}

// choose follows Postgres's rules for overloads, and returns those that are left.
func (f *function) choose(args []scalar.Expr, isOperator bool) (candidates []candidate) {
	for _, o := range f.overloads {
		if c, ok := o.match(args); ok {
			candidates = append(candidates, c)
		}
	}
	typed := slices.DeleteFunc(slices.Clone(args), func(e scalar.Expr) bool { return e.Type.Is(datum.Unknown) })
	if isOperator && len(typed) == 1 {
		if i := slices.IndexFunc(candidates, func(c candidate) bool {
			return c.declared[0].Is(typed[0].Type) && c.declared[len(args)-1].Is(typed[0].Type)
		}); i >= 0 {
			return candidates[i : i+1]
		}
	}
	candidates = keepBest(candidates, args, func(given, declared datum.Type) bool { return given.Is(declared) })
	candidates = keepBest(candidates, args, func(given, declared datum.Type) bool {
		return given.Is(declared) ||
			scalar.IsPreferred(declared) && given.Category() == declared.Category() && given.Category() != datum.Other
	})
	candidates = keepBest(candidates, args, func(given, declared datum.Type) bool {
		return given.Is(datum.Unknown) && declared.Category() == datum.String
	})
	if inOneCategory(candidates, args) {
		candidates = keepBest(candidates, args, func(given, declared datum.Type) bool {
			return given.Is(datum.Unknown) && scalar.IsPreferred(declared)
		})
	}
	if len(typed) > 0 {
		candidates = keepBest(candidates, args, func(given, declared datum.Type) bool {
			return given.Is(datum.Unknown) &&
				(scalar.IsImplicit(typed[0].Type, declared) || typed[0].Type.Array && declared.Array)
		})
	}
	return candidates
}

// inOneCategory reports whether the candidates agree on the category of each argument that has no type.
func inOneCategory(candidates []candidate, args []scalar.Expr) bool {
	for i, arg := range args {
		for _, c := range candidates {
			if arg.Type.Is(datum.Unknown) && c.declared[i].Category() != candidates[0].declared[i].Category() {
				return false
			}
		}
	}
	return true
}

func (c candidate) apply(b *scalar.Builder, name string, args []scalar.Expr, group *Group) scalar.Expr {
	collation := scalar.CommonCollation(args)
	converted := make([]scalar.Expr, len(args))
	for i, arg := range args {
		if c.actual[i].Is(anything, nonArray) {
			converted[i] = b.Known(arg)
		} else {
			converted[i] = b.Coerce(arg, c.actual[i])
		}
		converted[i] = converted[i].WithCollation(collation)
	}
	result := c.build(call{
		Builder:   b,
		name:      name,
		signature: c.signature,
		args:      converted,
		result:    c.result,
		group:     group,
	})
	return result.WithCollation(cmp.Or(collation, result.Type.Collation))
}

// postgresFunctions names the functions that Postgres has, so that a missing one is told from a misspelt one.
//
//go:embed postgres_functions.txt
var postgresFunctions string

func typesOf(args []scalar.Expr) []datum.Type {
	return scalar.Map(args, func(e scalar.Expr) datum.Type { return e.Type })
}

// hasGaps reports whether Postgres may have overloads for the types that Serac lacks.
func hasGaps(args []scalar.Expr) bool {
	return slices.ContainsFunc(args, func(e scalar.Expr) bool {
		return e.Type.Opaque != "" && e.Type.Enum == nil || e.Type.Is(datum.Bytea)
	})
}

func spell(name string, args []scalar.Expr) string {
	return name + "(" + strings.Join(scalar.Map(typesOf(args), datum.Type.String), ", ") + ")"
}

func noFunction(name string, args []scalar.Expr) error {
	return pgerror.New(pgerror.UndefinedFunction, "function %s does not exist", spell(name, args)).
		WithHint("No function matches the given name and argument types. You might need to add explicit type casts.")
}

// Call translates a call. The group is nil unless the function is an aggregate or a window function.
func Call(b *scalar.Builder, name string, args []scalar.Expr, group *Group) scalar.Expr {
	if isCitextCall(name, args) {
		return citextCall(b, name, args)
	}
	var candidates []candidate
	f := find(b, name)
	if f != nil {
		candidates = f.choose(args, false)
	}
	switch {
	case len(candidates) > 1:
		scalar.Failf(pgerror.AmbiguousFunction, "function %s is not unique", spell(name, args))
	case len(candidates) == 1:
	case f != nil && hasGaps(args),
		f == nil && (strings.HasPrefix(name, "pg_") || slices.Contains(strings.Fields(postgresFunctions), name)):
		scalar.Refuse("function %s", spell(name, args))
	default:
		scalar.Fail(noFunction(name, args))
	}
	return candidates[0].apply(b, name, args, group)
}

// Operator translates an operator with one or two operands.
func Operator(b *scalar.Builder, name string, args ...scalar.Expr) scalar.Expr {
	if scalar.IsComparison(name) && len(args) == 2 {
		return b.Compare(name, args[0], args[1])
	}
	name, args = citextOperator(b, name, args)
	var candidates []candidate
	f := functions[name]
	if f != nil {
		candidates = f.choose(args, true)
	}
	switch {
	case len(candidates) > 1:
		scalar.Failf(pgerror.AmbiguousFunction, "operator %s is not unique for these operands", name)
	case len(candidates) == 1:
	case hasGaps(args) || slices.Contains([]string{"@@", "@?", "||/"}, name):
		scalar.Refuse("the operator %s on %s", name, args[0].Type)
	default:
		scalar.Fail(scalar.NoOperator(name, typesOf(args)...))
	}
	return candidates[0].apply(b, name, args, nil)
}
