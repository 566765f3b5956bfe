package translate

import (
	"fmt"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// parameter is a constant when the statement runs. One without a type takes that of its first use.
func (t *translator) parameter(ref *pg_query.ParamRef) scalar.Expr {
	number := int(ref.Number)
	if number < 1 || number > maxParameters || t.input.Argument != nil && number > len(t.parameters) {
		scalar.Failf(pgerror.UndefinedParameter, "there is no parameter $%d", number)
	}
	for len(t.parameters) < number {
		t.parameters = append(t.parameters, datum.Unknown)
	}
	declared := t.parameters[number-1]
	var value scalar.Expr
	switch {
	case declared.Is(datum.Unknown):
		t.untyped[ref] = true
		return scalar.Expr{SQL: "NULL", Type: declared, Resolve: func(wanted datum.Type) scalar.Expr { return t.resolveParameter(ref, wanted) }}
	case t.input.Argument == nil:
		// The comment keeps two parameters from being taken for the same expression.
		value = scalar.Stored(fmt.Sprintf("NULL /* %d */", number), declared)
	default:
		value = scalar.Literal(declared, scalar.Must(t.input.Argument(number-1, declared)))
	}
	value.IsParameter = true
	return value
}

func (t *translator) resolveParameter(ref *pg_query.ParamRef, wanted datum.Type) scalar.Expr {
	delete(t.untyped, ref)
	switch declared := &t.parameters[ref.Number-1]; {
	case !declared.Is(datum.Unknown):
	case wanted.Opaque == "" || wanted.HasOwnOID():
		*declared = wanted
		declared.Collation = nil
	case wanted.OID == 0:
		*declared = datum.Type{OID: datum.Text.OID, Array: wanted.Array, Modifier: -1}
	default:
		scalar.Refuse("a parameter of type %s", wanted)
	}
	return t.parameter(ref)
}

func (t *translator) checkParameters() {
	const message = "could not determine data type of parameter $%d"
	for i, parameter := range t.parameters {
		if parameter.Is(datum.Unknown) {
			t.failAt(-1, pgerror.IndeterminateDatatype, message, i+1)
		}
	}
	for ref := range t.untyped {
		t.failAt(ref.Location, pgerror.AmbiguousParameter, message, ref.Number)
	}
}
