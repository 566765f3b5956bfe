package expression

import (
	"fmt"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/syntax"
)

// maxParameters is Postgres's limit.
const maxParameters = 65535

// Argument returns a parameter's value, counting from 0.
type Argument func(index int, t datum.Type) (any, error)

// Parameters are those of a statement. Each is a constant when the statement runs. One without a type takes that of
// its first use.
type Parameters struct {
	types    []datum.Type
	argument Argument
	// untyped has the uses that nothing has given a type yet.
	untyped map[*pg_query.ParamRef]bool
}

// NewParameters returns a statement's parameters. declared has the types that the client gave, with datum.Unknown for
// the others. argument is nil if the statement is only described.
func NewParameters(declared []datum.Type, argument Argument) *Parameters {
	return &Parameters{slices.Clone(declared), argument, map[*pg_query.ParamRef]bool{}}
}

// Varies reports whether a value is certainly no constant. While a statement is only described, it may still be a
// parameter.
func (p *Parameters) Varies(e scalar.Expr) bool { return !e.Constant && p.argument != nil }

func (p *Parameters) value(ref *pg_query.ParamRef) scalar.Expr {
	number := int(ref.Number)
	if number < 1 || number > maxParameters || p.argument != nil && number > len(p.types) {
		scalar.Failf(pgerror.UndefinedParameter, "there is no parameter $%d", number)
	}
	for len(p.types) < number {
		p.types = append(p.types, datum.Unknown)
	}
	declared := p.types[number-1]
	var value scalar.Expr
	switch {
	case declared.Is(datum.Unknown):
		p.untyped[ref] = true
		resolve := func(wanted datum.Type) scalar.Expr { return p.resolve(ref, wanted) }
		return scalar.Expr{SQL: "NULL", Type: declared, Resolve: resolve}
	case p.argument == nil:
		// The comment keeps two parameters from being taken for the same expression.
		value = scalar.Stored(fmt.Sprintf("NULL /* %d */", number), declared)
	default:
		value = scalar.Literal(declared, scalar.Must(p.argument(number-1, declared)))
	}
	value.IsParameter = true
	return value
}

func (p *Parameters) resolve(ref *pg_query.ParamRef, wanted datum.Type) scalar.Expr {
	delete(p.untyped, ref)
	switch declared := &p.types[ref.Number-1]; {
	case !declared.Is(datum.Unknown):
	case wanted.Opaque == "" || wanted.HasOwnOID():
		*declared = wanted
		declared.Collation = nil
	case wanted.OID == 0:
		*declared = datum.Type{OID: datum.Text.OID, Array: wanted.Array, Modifier: -1}
	default:
		scalar.Refuse("a parameter of type %s", wanted)
	}
	return p.value(ref)
}

// Types returns the types once the statement is translated. It fails if any parameter, or use of one, still has none.
func (p *Parameters) Types(cursor *syntax.Cursor) []datum.Type {
	const message = "could not determine data type of parameter $%d"
	for i, t := range p.types {
		if t.Is(datum.Unknown) {
			cursor.FailAt(-1, pgerror.IndeterminateDatatype, message, i+1)
		}
	}
	for ref := range p.untyped {
		cursor.FailAt(ref.Location, pgerror.AmbiguousParameter, message, ref.Number)
	}
	return p.types
}
