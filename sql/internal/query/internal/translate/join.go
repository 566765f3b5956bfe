package translate

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/expression"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

var joinKinds = map[pg_query.JoinType]plan.JoinKind{
	pg_query.JoinType_JOIN_INNER: plan.InnerJoin, pg_query.JoinType_JOIN_LEFT: plan.LeftJoin,
	pg_query.JoinType_JOIN_RIGHT: plan.RightJoin, pg_query.JoinType_JOIN_FULL: plan.FullJoin,
}

// join translates a JOIN. before has the relations on the left of the whole join.
func (f fromBinder) join(join *pg_query.JoinExpr, before []*scope.Relation) fromItem {
	t := f.t
	kind := joinKinds[join.Jointype]
	keepsLeft := kind == plan.LeftJoin || kind == plan.FullJoin
	keepsRight := kind == plan.RightJoin || kind == plan.FullJoin
	firstLeft := len(t.tables.scans)
	left := f.item(join.Larg, before)
	firstRight := len(t.tables.scans)
	lateral := before
	if !keepsRight {
		lateral = slices.Concat(before, left.relations)
	}
	right := f.item(join.Rarg, lateral)
	// A side whose rows are kept without a partner has to be read in full.
	var filtered []*Scan
	if !keepsLeft {
		filtered = append(filtered, t.tables.scans[firstLeft:firstRight]...)
	}
	if !keepsRight {
		filtered = append(filtered, t.tables.scans[firstRight:]...)
	}
	relations := f.together(left.relations, right.relations)

	leftColumns := scope.VisibleColumns(left.relations)
	rightColumns := scope.VisibleColumns(right.relations)
	var merged []*scope.Column
	var conditions []scalar.Expr
	for _, name := range joinedNames(join, leftColumns, rightColumns) {
		l := takeColumn(&leftColumns, name, "left")
		r := takeColumn(&rightColumns, name, "right")
		conditions = append(conditions, t.b.Compare("=", l, r))
		merged = append(merged, &scope.Column{Column: plan.Column{Name: name, Expr: merge(t.b, kind, l, r)}})
	}
	if join.Quals != nil {
		own := f.s.Beside(relations, "JOIN conditions")
		conditions = append(conditions, t.expressions.Condition(own, join.Quals, "JOIN/ON"))
		left.Source = left.WithRowID(own.Plan.Input.ID)
	}

	for i, r := range relations {
		isLeft := i < len(left.relations)
		r.QualifiedOnly = true
		r.Nullable = r.Nullable || isLeft && keepsRight || !isLeft && keepsLeft
	}
	if alias := join.JoinUsingAlias; alias != nil {
		relations = f.together(relations, []*scope.Relation{
			{Name: alias.Aliasname, Columns: merged, QualifiedOnly: true},
		})
	}
	if join.Alias != nil {
		relations = nil
	}
	on := scalar.And(conditions...)
	restrict(t.b, filtered, on)
	from := t.planner.Join(kind, left.Source, right.Source, on.SQL)
	joined := &scope.Relation{Columns: slices.Concat(merged, leftColumns, rightColumns)}
	isBeforeJoin := func(item *scope.FromItem) bool { return item != nil && slices.Contains(before, item.Relation) }
	if right.LeftRowID != "" && slices.ContainsFunc(right.uses, isBeforeJoin) {
		from = t.planner.RepeatedForLeft(from)
	}
	return fromItem{Source: from, relations: append(relations, joined.As(join.Alias))}
}

// joinedNames returns the columns of USING or NATURAL.
func joinedNames(join *pg_query.JoinExpr, left, right []*scope.Column) []string {
	names := syntax.Names(join.UsingClause)
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			scalar.Failf(pgerror.DuplicateColumn, `column name "%s" appears more than once in USING clause`, name)
		}
	}
	for _, c := range left {
		if join.IsNatural && scope.FindColumn(right, c.Name) != nil {
			names = append(names, c.Name)
		}
	}
	return names
}

// takeColumn removes a column of USING from one side's, and returns its value.
func takeColumn(columns *[]*scope.Column, name, side string) scalar.Expr {
	c := scope.FindColumn(*columns, name)
	if c == nil {
		scalar.Failf(pgerror.UndefinedColumn,
			`column "%s" specified in USING clause does not exist in %s table`, name, side)
	}
	c.Use()
	*columns = slices.DeleteFunc(*columns, func(other *scope.Column) bool { return other == c })
	return c.Expr
}

// merge returns the one column that USING makes of two.
func merge(b *scalar.Builder, kind plan.JoinKind, left, right scalar.Expr) scalar.Expr {
	both := []scalar.Expr{left, right}
	if kind == plan.FullJoin {
		return expression.Coalesce(b, "JOIN/USING", both)
	}
	common, _ := b.Unify("JOIN/USING", both)
	if kind == plan.RightJoin {
		left = right
	}
	merged := b.Coerce(left, common)
	merged.Type.Modifier = common.Modifier
	return merged
}
