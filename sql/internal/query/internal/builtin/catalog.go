// Package builtin has the functions, operators and aggregates that a query may call. Each is a DuckDB
// expression where that gives Postgres's answer, and Go code elsewhere.
//
// catalog.go has the list of overloads, resolve.go picks one for a call, and call.go has the ways to implement one.
// Each other file defines a family of functions. The larger computations are in datetime, jsondoc and textmatch.
package builtin

import (
	"slices"
	"strings"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// Kind tells how a function may be called.
type Kind int

// The kinds. A SetReturning function is translated to a list of its rows.
const (
	Plain Kind = iota
	SetReturning
	Aggregate
	Window
	OrderedSet
)

// A signature may have these in place of a type. All elements of one call, in arrays or not, share a type.
var (
	anything = datum.Type{Opaque: "any"}
	nonArray = datum.Type{Opaque: "scalar"}
	element  = datum.Type{Opaque: "T"}
)

type overload struct {
	signature  string
	parameters []datum.Type
	// variadic repeats the last parameter.
	variadic bool
	result   datum.Type
	build    implementation
}

type function struct {
	kind      Kind
	overloads []overload
}

// catalog is filled when the program starts.
type catalog map[string]*function

var functions = catalog{}

// An initializer would be a cycle, since some functions are built from others.
func init() {
	for _, define := range []func(catalog){
		integerFunctions, floatFunctions, numericFunctions,
		textFunctions, encodingFunctions, patternFunctions,
		timeFunctions, fieldFunctions, formattingFunctions,
		arrayFunctions, jsonReaders, jsonBuilders, jsonEditors,
		sessionFunctions, setFunctions, systemFunctions, enumFunctions, randomFunctions,
		aggregateFunctions, statisticFunctions, windowFunctions,
	} {
		define(functions)
	}
}

func parseType(name string) datum.Type {
	name, isArray := strings.CutSuffix(name, "[]")
	t, found := datum.ByName(name)
	if !found {
		t = map[string]datum.Type{"any": anything, "scalar": nonArray, "T": element}[name]
	}
	t.Array = isArray
	return t
}

// define adds overloads in the form "name alias(type,type...) result", separated by semicolons.
func (c catalog) define(kind Kind, signatures string, build implementation) {
	for signature := range strings.SplitSeq(signatures, "; ") {
		names, rest, _ := strings.Cut(signature, "(")
		parameters, result, _ := strings.Cut(rest, ") ")
		o := overload{signature: signature, result: parseType(result), build: build}
		parameters, o.variadic = strings.CutSuffix(parameters, "...")
		o.parameters = scalar.Map(strings.FieldsFunc(parameters, func(r rune) bool { return r == ',' }), parseType)
		for name := range strings.FieldsSeq(names) {
			if c[name] == nil {
				c[name] = &function{kind: kind}
			}
			c[name].overloads = append(c[name].overloads, o)
		}
	}
}

func (c catalog) add(signatures string, build implementation) { c.define(Plain, signatures, build) }

// forTypes repeats signatures with each type in the place of X.
func forTypes(types, signatures string) string {
	return strings.Join(scalar.Map(strings.Fields(types), func(t string) string {
		return strings.ReplaceAll(signatures, "X", t)
	}), "; ")
}

// KindOf returns a function's kind. A name that is not known is Plain.
func KindOf(name string) Kind {
	if f := functions[name]; f != nil {
		return f.kind
	}
	return Plain
}

// find also knows the functions that read the system catalogs.
func find(b *scalar.Builder, name string) *function {
	if f := functions[name]; f != nil {
		return f
	}
	reader := b.Catalog(name)
	if reader == nil {
		return nil
	}
	found := catalog{}
	found.add(name+strings.ReplaceAll(reader.Signatures, "; ", "; "+name), func(c call) scalar.Expr {
		count := len(c.args)
		if reader.Volatile {
			c = c.with(append(slices.Clone(c.args), volatile)...)
		}
		return c.computedWithNulls(func(args []any) (any, error) {
			if len(args) > 0 && args[0] == nil {
				return nil, nil
			}
			return reader.Call(args[:count])
		})
	})
	return found[name]
}

// HasEffect reports whether a call of a function does more than give a value.
func HasEffect(b *scalar.Builder, name string) bool {
	if functions[name] != nil {
		return false
	}
	reader := b.Catalog(name)
	return reader != nil && reader.HasEffect
}
