package syntax

import (
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"
)

// KeywordName returns the name of a function that is written without parentheses, such as current_date.
func KeywordName(f *pg_query.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(f.Op.String(), "SVFOP_"), "_N"))
}

// MinMaxName returns "greatest" or "least".
func MinMaxName(e *pg_query.MinMaxExpr) string {
	return strings.ToLower(strings.TrimPrefix(e.Op.String(), "IS_"))
}

// ColumnNamer names the columns that have no alias. It holds the column name of each scalar subquery, which is known
// only once the subquery has been translated.
type ColumnNamer map[*pg_query.SubLink]string

// Name returns the name that Postgres gives a column. One that is not firm yields to the type's name in a cast.
func (c ColumnNamer) Name(node *pg_query.Node) (name string, firm bool) {
	orElse := func(inner *pg_query.Node, fallback string) (string, bool) {
		if name, firm := c.Name(inner); firm {
			return name, true
		}
		return fallback, false
	}
	switch n := node.GetNode().(type) {
	case *pg_query.Node_ColumnRef:
		name = LastName(n.ColumnRef.Fields)
	case *pg_query.Node_AIndirection:
		name = LastName(n.AIndirection.Indirection)
		if name == "" {
			return c.Name(n.AIndirection.Arg)
		}
	case *pg_query.Node_FuncCall:
		name = LastName(n.FuncCall.Funcname)
	case *pg_query.Node_TypeCast:
		return orElse(n.TypeCast.Arg, LastName(n.TypeCast.TypeName.Names))
	case *pg_query.Node_CaseExpr:
		return orElse(n.CaseExpr.Defresult, "case")
	case *pg_query.Node_CollateClause:
		return c.Name(n.CollateClause.Arg)
	case *pg_query.Node_AExpr:
		if n.AExpr.Kind == pg_query.A_Expr_Kind_AEXPR_NULLIF {
			name = "nullif"
		}
	case *pg_query.Node_SubLink:
		name = c.subqueryName(n.SubLink)
	case *pg_query.Node_SqlvalueFunction:
		name = KeywordName(n.SqlvalueFunction)
	case *pg_query.Node_MinMaxExpr:
		name = MinMaxName(n.MinMaxExpr)
	case *pg_query.Node_GroupingFunc:
		name = "grouping"
	case *pg_query.Node_AArrayExpr:
		name = "array"
	case *pg_query.Node_CoalesceExpr:
		name = "coalesce"
	}
	if name == "" {
		return "?column?", false
	}
	return name, true
}

func (c ColumnNamer) subqueryName(link *pg_query.SubLink) string {
	switch link.SubLinkType {
	case pg_query.SubLinkType_EXISTS_SUBLINK:
		return "exists"
	case pg_query.SubLinkType_ARRAY_SUBLINK:
		return "array"
	}
	return c[link]
}
