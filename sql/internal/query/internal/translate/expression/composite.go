package expression

import (
	"math"
	"slices"
	"strconv"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

func (x *Binder) array(s *scope.Scope, array *pg_query.A_ArrayExpr) scalar.Expr {
	if len(array.Elements) == 0 {
		x.cursor.FailAt(array.Location, pgerror.IndeterminateDatatype, "cannot determine type of empty array")
	}
	common, elements := x.b.Unify("ARRAY", x.values(s, array.Elements))
	return builtin.Array(x.b, common, elements)
}

// indirection translates the selection of a field, an element or a slice from a value.
func (x *Binder) indirection(s *scope.Scope, e *pg_query.A_Indirection) scalar.Expr {
	b := x.b
	index := func(node *pg_query.Node, absent int) scalar.Expr {
		if node == nil {
			return scalar.Integer(absent)
		}
		return b.Require(x.Value(s, node), datum.Int4, "an array subscript")
	}
	value := x.Value(s, e.Arg)
	for _, step := range e.Indirection {
		indices := step.GetAIndices()
		switch {
		case step.GetString_() != nil:
			value = builtin.Field(b, value, syntax.Name(step))
		case indices == nil || value.Type.Opaque != "" && !value.Type.Array:
			scalar.Refuse("taking a part of a value of type %s", value.Type)
		case value.Type.Is(datum.JSONB) && !indices.IsSlice:
			path := builtin.Array(b, datum.Text, []scalar.Expr{b.Coerce(x.Value(s, indices.Uidx), datum.Text)})
			value = builtin.Operator(b, "#>", value, path)
		case !value.Type.Array:
			scalar.Failf(pgerror.DatatypeMismatch,
				"cannot subscript type %s because it does not support subscripting", value.Type)
		case len(e.Indirection) > 1:
			scalar.Fail(datum.ErrDimensions())
		case indices.IsSlice:
			value = builtin.Slice(b, value, index(indices.Lidx, 0), index(indices.Uidx, math.MaxInt32))
		default:
			value = builtin.Subscript(b, value, index(indices.Uidx, 0))
		}
	}
	return value
}

// fields returns the parts of a row, or else the one value that the node is.
func (x *Binder) fields(s *scope.Scope, node *pg_query.Node) (names []string, values []scalar.Expr, isRow bool) {
	if row := node.GetRowExpr(); row != nil {
		for i := range row.Args {
			names = append(names, "f"+strconv.Itoa(i+1))
		}
		return names, x.values(s, row.Args), true
	}
	r, level := s.WholeRow(node.GetColumnRef())
	if r == nil || r.IsValue {
		return nil, []scalar.Expr{x.Value(s, node)}, false
	}
	for _, c := range r.Columns {
		names = append(names, c.Name)
		values = append(values, s.Refer(level, c, x.cursor.Location))
	}
	return names, values, true
}

// operands returns the fields of ROW(…), or else one value.
func (x *Binder) operands(s *scope.Scope, node *pg_query.Node) []scalar.Expr {
	if args := node.GetRowExpr().GetArgs(); len(args) > 0 {
		return x.values(s, args)
	}
	return []scalar.Expr{x.Value(s, node)}
}

// valueOrRow gives a row as JSON.
func (x *Binder) valueOrRow(s *scope.Scope, node *pg_query.Node) scalar.Expr {
	names, values, isRow := x.fields(s, node)
	if !isRow {
		return values[0]
	}
	row := builtin.Row(x.b, names, values)
	if r, _ := s.WholeRow(node.GetColumnRef()); r != nil && r.Nullable {
		// An outer join makes the row itself NULL, which only a NULL identifier tells from a row of NULLs.
		i := slices.IndexFunc(r.Columns, func(c *scope.Column) bool { return slices.Contains(c.Identifiers, c.SQL) })
		if i < 0 {
			scalar.Refuse("a whole row from an outer join of a relation without a key")
		}
		row.SQL = "(CASE WHEN " + values[i].SQL + " IS NOT NULL THEN " + row.SQL + " END)"
		row.Constant = false
	}
	return row
}
