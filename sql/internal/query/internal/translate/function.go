package translate

import (
	"cmp"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/scope"
	"serac/sql/internal/query/internal/translate/syntax"
)

// function translates a function in FROM, or ROWS FROM. Its arguments see the relations of own.
func (f fromBinder) function(own *scope.Scope, item *pg_query.RangeFunction) fromItem {
	calls := scalar.Map(item.Functions, func(function *pg_query.Node) *pg_query.FuncCall {
		parts := function.GetList().GetItems()
		if parts[0].GetFuncCall() == nil || len(item.Coldeflist) > 0 || len(parts[1].GetList().GetItems()) > 0 {
			scalar.Refuse("this form of function in FROM")
		}
		return parts[0].GetFuncCall()
	})
	f.t.cursor.Location = calls[0].Location
	if len(calls) == 1 {
		if from, isTable := f.tableFunction(own, calls[0], item); isTable {
			return from
		}
	}
	name := syntax.BuiltinName("function", calls[0].Funcname)
	var q plan.Query
	d := f.t.expressions.DependenceOf(own, func() { q = f.functionRows(own, calls, item.Ordinality) })
	q.Columns[0].Name = cmp.Or(q.Columns[0].Name, item.Alias.GetAliasname(), name)
	write := q.Write
	q.Write = func(r plan.Request) string {
		// Postgres keeps a function's rows until its arguments change.
		if d.Level == nil || !d.IsVolatile {
			r.OuterRow = ""
		}
		return write(r)
	}
	from := f.t.planner.Subquery(q)
	r := scope.NewRelation(name, from.Columns).As(item.Alias)
	r.IsValue = len(q.Columns) == 1
	return f.lateralLeaf(from, r, own, d)
}

// tableFunction finds a function whose rows are those of a table with () after its name. Its arguments are constant
// texts.
func (f fromBinder) tableFunction(
	own *scope.Scope, call *pg_query.FuncCall, item *pg_query.RangeFunction,
) (fromItem, bool) {
	t := f.t
	schema := cmp.Or(syntax.SchemaOf(call.Funcname), "pg_catalog")
	name := syntax.LastName(call.Funcname)
	if table, _ := t.tables.find(schema, name+"()"); table == nil || schema != "pg_catalog" && schema != "serac" {
		return fromItem{}, false
	}
	arguments := scalar.Map(t.expressions.PlainArguments(own, name, call), func(e scalar.Expr) any {
		e = t.b.Require(e, datum.Text, name)
		if item.Ordinality || t.parameters.Varies(e) {
			scalar.Refuse("%s WITH ORDINALITY, or with arguments that vary,", name)
		}
		return e.Value
	})
	alias := cmp.Or(item.Alias, &pg_query.Alias{Aliasname: name})
	from := f.leaf(f.named(&pg_query.RangeVar{Schemaname: schema, Relname: name + "()", Alias: alias, Location: -1}))
	t.tables.scans[len(t.tables.scans)-1].Arguments = arguments
	return from, true
}

// functionRows returns the rows of some functions side by side, as a select list without FROM: their columns, and then
// perhaps the ordinality.
func (f fromBinder) functionRows(own *scope.Scope, calls []*pg_query.FuncCall, ordinality bool) plan.Query {
	t := f.t
	rows := t.planner.NewSelection()
	var columns []plan.Column
	for _, call := range calls {
		t.cursor.Location = call.Location
		name := syntax.BuiltinName("function", call.Funcname)
		if builtin.KindOf(name) != builtin.SetReturning {
			if len(calls) > 1 {
				scalar.Refuse("ROWS FROM with %s, which returns no set,", name)
			}
			node := &pg_query.Node{Node: &pg_query.Node_FuncCall{FuncCall: call}}
			columns = []plan.Column{{Expr: t.expressions.Value(own, node)}}
			break
		}
		args := t.expressions.PlainArguments(own, name, call)
		for i, arg := range args {
			args[i] = rows.Input.Once(arg, false)
		}
		if name == "generate_series" && len(calls) == 1 && !ordinality && !rows.Input.HasValues() {
			if series, isSeries := builtin.IntegerSeries(t.b, args); isSeries {
				return plan.Series(series)
			}
		}
		for _, c := range builtin.Columns(t.b, name, args) {
			if c.Name == "" && len(calls) > 1 {
				c.Name = name
			}
			element := scalar.Expr{SQL: rows.Sets.Add(c.List, false), Type: c.List.Type.Element()}
			columns = append(columns, plan.Column{Name: c.Name, Expr: builtin.RowOf(t.b, name, element)})
		}
	}
	if ordinality {
		columns = append(columns, plan.Column{Name: "ordinality", Expr: rows.Sets.Ordinality()})
	}
	rows.Select(columns)
	return rows.Query()
}
