package translate

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/expression"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

// selectBinder translates the clauses of one query, other than WITH and FROM, into the plan of its scope.
type selectBinder struct {
	b           *scalar.Builder
	cursor      *syntax.Cursor
	expressions *expression.Binder
	s           *scope.Scope
	statement   *pg_query.SelectStmt

	targets []target
	// listEffects counts the calls with an effect in the select list's own expressions.
	listEffects int
}

// target is an item of the select list: an expression, or one of the columns of a *.
type target struct {
	name   string
	node   *pg_query.Node
	column *scope.Column
	level  *scope.Scope
	// key is set if GROUP BY names the item.
	key *plan.GroupKey
}

// bind translates a SELECT whose FROM reads some scans. For isOperand, see queryPart.
func (c *selectBinder) bind(scans []*Scan, isOperand bool) plan.Query {
	s := c.s
	statement := c.statement
	if statement.WhereClause != nil {
		s.Within(scope.BanAll("WHERE"), func() { c.where(scans) })
	}
	c.expressions.DefineWindows(s, statement.WindowClause)
	c.expandTargets()
	c.groupBy()
	s.Ungrouped = nil
	untyped := c.selectList(isOperand && len(statement.DistinctClause)+len(statement.SortClause) == 0)
	if statement.HavingClause != nil {
		s.Plan.Grouping.IsGrouped = true
		s.Within(scope.Bans{Windows: "HAVING", Sets: "HAVING"}, func() {
			condition := c.expressions.Condition(s, statement.HavingClause, "HAVING")
			s.Plan.Having.Add(condition.SQL, condition.IsVolatile())
		})
	}
	s.MatchesTargets = true
	c.orderBy()
	c.distinct()
	if s.Plan.Grouping.IsGrouped && len(s.Ungrouped) > 0 {
		const message = `column "%s" must appear in the GROUP BY clause or be used in an aggregate function`
		c.cursor.FailAt(s.Ungrouped[0].Location, pgerror.GroupingError, message, s.Ungrouped[0].Name)
	}
	q := c.limited()
	q.Untyped = untyped
	return q
}

func (c *selectBinder) where(scans []*Scan) {
	s := c.s
	parts := []*pg_query.Node{c.statement.WhereClause}
	clause := "WHERE"
	if and := parts[0].GetBoolExpr(); and.GetBoolop() == pg_query.BoolExprType_AND_EXPR {
		parts = and.Args
		clause = "AND"
	}
	for _, part := range parts {
		volatileCalls := s.Calls.Volatile
		references := len(s.References)
		condition := c.expressions.Condition(s, part, clause)
		restrict(c.b, scans, condition)
		isVolatile := s.Calls.Volatile > volatileCalls
		// A condition on one item of a join may come before the join. A volatile one must come only there.
		items := slices.Compact(slices.Clone(s.References[references:]))
		isOnOneItem := len(s.Relations) > 1 && len(items) == 1 && items[0] != nil && !items[0].Relation.Nullable &&
			!strings.Contains(condition.SQL, "SELECT ")
		if isOnOneItem {
			items[0].Filter.Add(condition.SQL, isVolatile)
		}
		if !isOnOneItem || !isVolatile {
			s.Plan.Where.Add(condition.SQL, isVolatile)
		}
	}
}

// expandTargets lists the items of the select list, with one for each column of a *.
func (c *selectBinder) expandTargets() {
	for _, node := range c.statement.TargetList {
		item := node.GetResTarget()
		c.cursor.Location = item.Location
		plan.CheckColumnCount(len(c.targets))
		switch steps := item.Val.GetAIndirection().GetIndirection(); {
		case len(steps) == 1 && steps[0].GetAStar() != nil:
			c.expandFields(item.Val.GetAIndirection().Arg)
		case syntax.IsStar(item.Val.GetColumnRef()):
			c.expandStar(item.Val.GetColumnRef())
		default:
			c.targets = append(c.targets, target{name: item.Name, node: item.Val})
		}
	}
}

func (c *selectBinder) expandStar(ref *pg_query.ColumnRef) {
	columns := scope.VisibleColumns(c.s.Relations)
	level := c.s
	if r, owner := c.s.WholeRow(ref); r != nil {
		columns = r.Columns
		level = owner
	} else if len(c.s.Relations) == 0 {
		scalar.Failf(pgerror.SyntaxError, "SELECT * with no tables specified is not valid")
	}
	for _, column := range columns {
		c.targets = append(c.targets, target{name: column.Name, column: column, level: level})
	}
}

// expandFields expands (record).*.
func (c *selectBinder) expandFields(record *pg_query.Node) {
	// Only the type is wanted here, so the sets go to a scope that is then dropped.
	trial := c.s.Beside(c.s.Relations, "")
	trial.Windows = c.s.Windows
	for _, name := range builtin.FieldNames(c.expressions.Value(trial, record).Type) {
		field := &pg_query.A_Indirection{Arg: record, Indirection: []*pg_query.Node{pg_query.MakeStrNode(name)}}
		c.targets = append(c.targets, target{
			node: &pg_query.Node{Node: &pg_query.Node_AIndirection{AIndirection: field}},
		})
	}
}

// selectList translates the targets. It gives those without a type that of text, or with keepUntyped returns them.
func (c *selectBinder) selectList(keepUntyped bool) (untyped map[int]scalar.Expr) {
	untyped = map[int]scalar.Expr{}
	effects := c.s.Calls.Effects
	var columns []plan.Column
	for i, target := range c.targets {
		var value scalar.Expr
		if target.key != nil {
			value = target.key.Value
		} else {
			value = c.targetValue(target)
		}
		if keepUntyped && value.Type.Is(datum.Unknown) {
			untyped[i] = value
		} else {
			value = c.b.Known(value)
		}
		columns = append(columns, plan.Column{Name: c.targetName(target), Expr: value})
	}
	c.s.Plan.Select(columns)
	c.listEffects = c.s.Calls.Effects - effects
	return untyped
}

func (c *selectBinder) targetName(target target) string {
	if target.name == "" {
		target.name, _ = c.expressions.Namer.Name(target.node)
	}
	return target.name
}

func (c *selectBinder) targetValue(target target) scalar.Expr {
	if target.column != nil {
		return c.s.Refer(target.level, target.column, c.cursor.Location)
	}
	return c.expressions.Value(c.s, target.node)
}

// position returns the index that a constant in ORDER BY or GROUP BY stands for.
func (c *selectBinder) position(constant *pg_query.A_Const, clause string, count int) int {
	if constant.GetIval() == nil {
		c.cursor.FailAt(constant.Location, pgerror.SyntaxError, "non-integer constant in %s", clause)
	}
	number := int(constant.GetIval().Ival)
	if number < 1 || number > count {
		c.cursor.FailAt(constant.Location, pgerror.InvalidColumnReference,
			"%s position %d is not in select list", clause, number)
	}
	return number - 1
}
