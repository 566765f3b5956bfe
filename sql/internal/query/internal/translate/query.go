package translate

import (
	"context"
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/expression"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

// maxHeight bounds the aggregations that lie above one another; a subquery in an expression is one, too. DuckDB's
// time to plan doubles with each, and it cannot be interrupted meanwhile.
const maxHeight = 16

// queryBinder translates the queries of one statement.
type queryBinder struct {
	b           *scalar.Builder
	planner     *plan.Planner
	cursor      *syntax.Cursor
	parameters  *expression.Parameters
	expressions *expression.Binder
	tables      *tables
	// height is the greatest within the current query so far.
	height int
}

func newQueryBinder(ctx context.Context, input Input) *queryBinder {
	t := &queryBinder{
		b:          input.Builder,
		planner:    plan.NewPlanner(ctx, input.Builder),
		cursor:     &syntax.Cursor{Location: -1},
		parameters: expression.NewParameters(input.Parameters, input.Argument),
	}
	t.tables = &tables{b: t.b, planner: t.planner, find: input.Table, columnTypes: map[[3]string]datum.Type{}}
	t.expressions = expression.NewBinder(t.b, t.planner, t.cursor, t.parameters, t)
	return t
}

// ColumnType implements expression.Queries.
func (t *queryBinder) ColumnType(schema, table, column string) datum.Type {
	return t.tables.columnType(schema, table, column)
}

// Subquery implements expression.Queries.
func (t *queryBinder) Subquery(outer *scope.Scope, statement *pg_query.SelectStmt, aggregations int) (q plan.Query) {
	t.stacked(func() int {
		q = t.query(statement, outer)
		return aggregations
	})
	return q
}

// stacked runs translate, which returns how many aggregations it has put on top of those inside it.
func (t *queryBinder) stacked(translate func() int) {
	beside := t.height
	t.height = 0
	added := translate()
	t.height = max(beside, t.height+added)
	if t.height > maxHeight {
		scalar.Fail(pgerror.New(pgerror.StatementTooComplex,
			"aggregations and subqueries are nested more than %d deep", maxHeight).
			WithHint("Move the inner ones into WITH."))
	}
}

func (t *queryBinder) query(statement *pg_query.SelectStmt, outer *scope.Scope) plan.Query {
	return t.queryPart(statement, outer, false)
}

// queryPart leaves a column without a type as NULL if it is an operand of a set operation.
func (t *queryBinder) queryPart(statement *pg_query.SelectStmt, outer *scope.Scope, isOperand bool) (q plan.Query) {
	switch {
	case statement == nil:
		scalar.Refuse("a statement that changes data inside a query")
	case statement.IntoClause != nil:
		scalar.Refuse("SELECT INTO")
	case len(statement.LockingClause) > 0:
		scalar.Refuse("locking rows")
	}
	s := scope.New(t.planner, outer)
	calls := &t.expressions.Calls
	volatileCalls := calls.Volatile
	ctes := t.with(s, statement.WithClause)
	effects := calls.Effects
	clauses := &selectBinder{b: t.b, cursor: t.cursor, expressions: t.expressions, s: s, statement: statement}
	switch {
	case len(statement.ValuesLists) > 0:
		q = clauses.sorted(t.planner, t.values(s, statement.ValuesLists))
	case statement.Op != pg_query.SetOperation_SETOP_NONE:
		q = clauses.sorted(t.planner, t.setOperation(s, statement))
	default:
		t.stacked(func() int {
			firstScan := len(t.tables.scans)
			fromBinder{t, s}.bind(statement.FromClause)
			q = clauses.bind(t.tables.scans[firstScan:], isOperand)
			if s.Plan.Grouping.IsGrouped {
				return 1
			}
			return 0
		})
	}
	if len(q.Columns) > plan.MaxColumns {
		t.cursor.Location = -1
		plan.CheckColumnCount(len(q.Columns))
	}
	if q.ComputesAfterLimit {
		effects += clauses.listEffects
	}
	if statement.LimitCount != nil && calls.Effects > effects {
		expression.RefuseEffects("LIMIT")
	}
	if len(ctes) > 0 {
		q = plan.With(ctes, statement.WithClause.Recursive, q)
	}
	write := q.Write
	isVolatile := calls.Volatile > volatileCalls
	q.Write = func(r plan.Request) string {
		if !isVolatile {
			r.OuterRow = ""
		}
		sql := write(r)
		t.planner.Spend(sql)
		return sql
	}
	// This also counts a query without expressions, such as one of many views upon views.
	t.planner.Spend("")
	return q
}

func (t *queryBinder) values(s *scope.Scope, lists []*pg_query.Node) plan.Query {
	byColumn := make([][]scalar.Expr, len(lists[0].GetList().Items))
	own := s.Beside(nil, "VALUES")
	for _, list := range lists {
		if len(list.GetList().Items) != len(byColumn) {
			scalar.Failf(pgerror.SyntaxError, "VALUES lists must all be the same length")
		}
		for i, item := range list.GetList().Items {
			byColumn[i] = append(byColumn[i], t.expressions.Value(own, item))
		}
	}
	var columns []plan.Column
	rows := make([][]string, len(lists))
	for i, values := range byColumn {
		common, values := t.b.Unify("VALUES", values)
		columns = append(columns, plan.Column{Name: "column" + strconv.Itoa(i+1), Expr: scalar.Expr{Type: common}})
		for row, value := range values {
			rows[row] = append(rows[row], value.SQL)
		}
	}
	return t.planner.Values(columns, rows)
}

func (t *queryBinder) setOperation(s *scope.Scope, statement *pg_query.SelectStmt) (q plan.Query) {
	word := strings.TrimPrefix(statement.Op.String(), "SETOP_")
	t.stacked(func() int {
		first := t.queryPart(statement.Larg, s, true)
		q = t.planner.SetOperation(word, statement.All, first, t.queryPart(statement.Rarg, s, true))
		if word != "UNION" && t.planner.NeedsKeys(q.Columns) {
			return 1
		}
		return 0
	})
	return q
}
