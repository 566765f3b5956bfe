package translate

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// setPlace is the step of a query at which a set-returning function makes several rows of one.
type setPlace int

const (
	inSelectList setPlace = iota
	beforeWindows
	beforeGrouping
)

// set is a call of a set-returning function. Expressions use the column that has its elements.
type set struct {
	name string
	// list is the SQL for all its elements.
	list  string
	place setPlace
}

// expansion steps through some sets together, until the longest has ended.
type expansion struct {
	sets []*set
	// ordinal names the column that counts the steps from 1.
	ordinal     string
	usesOrdinal bool
}

// expansions follow one another, since the elements of one are arguments in the next.
type expansions []*expansion

// setCall is a set-returning function outside FROM.
func (t *translator) setCall(s *scope, name string, call *pg_query.FuncCall) scalar.Expr {
	checkPlainCall(name, call)
	if s.noSets != "" {
		scalar.Failf(pgerror.FeatureNotSupported, "set-returning functions are not supported in %s", s.noSets)
	}
	if element, found := t.groupedSet(s, name, call); found {
		return builtin.RowOf(t.Builder, name, element)
	}
	list := builtin.Set(t.Builder, name, t.arguments(s, name, call))
	return builtin.RowOf(t.Builder, name, scalar.Expr{SQL: t.addSet(s, list), Type: list.Type.Element().Base()})
}

// addSet returns the name of the column with a list's elements.
func (t *translator) addSet(s *scope, list scalar.Expr) string {
	i := slices.IndexFunc(s.sets, func(other *set) bool {
		return other.list == list.SQL && (other.place == beforeGrouping) == (s.setPlace == beforeGrouping)
	})
	if i < 0 || list.IsVolatile() && !s.matchesTargets {
		i = len(s.sets)
		s.sets = append(s.sets, &set{name: t.newName("c"), list: list.SQL})
	}
	s.sets[i].place = max(s.sets[i].place, s.setPlace)
	return s.sets[i].name
}

// groupedSet finds a call that GROUP BY has made too. Like a column, it must then be part of a key.
func (t *translator) groupedSet(s *scope, name string, call *pg_query.FuncCall) (element scalar.Expr, found bool) {
	if len(s.grouping.expansions) == 0 {
		return element, false
	}
	uses, sets, suspended := len(s.uses), len(s.sets), s.grouping.suspended
	s.grouping.suspended = true
	list := builtin.Set(t.Builder, name, t.arguments(s, name, call))
	s.uses, s.sets, s.grouping.suspended = s.uses[:uses], s.sets[:sets], suspended
	for _, earlier := range s.sets {
		if earlier.place == beforeGrouping && earlier.list == list.SQL {
			s.uses = append(s.uses, use{name, call.Location})
			return scalar.Expr{SQL: earlier.name, Type: list.Type.Element().Base()}, true
		}
	}
	return element, false
}

// setsAt runs translate, whose set-returning functions are expanded at a place.
func (s *scope) setsAt(place setPlace, translate func()) {
	saved := s.setPlace
	s.setPlace = place
	translate()
	s.setPlace = saved
}

// expansionsAt arranges the sets of one place as Postgres does: first all that have no other in their arguments.
func (t *translator) expansionsAt(s *scope, place setPlace) (all expansions) {
	for _, next := range s.sets {
		if next.place != place {
			continue
		}
		depth := len(all)
		for depth > 0 && !all[depth-1:depth].areUsedIn(next.list) {
			depth--
		}
		if depth == len(all) {
			all = append(all, &expansion{ordinal: t.newName("c")})
		}
		all[depth].sets = append(all[depth].sets, next)
	}
	return all
}

// areUsedIn reports whether an expression uses the elements of any set.
func (all expansions) areUsedIn(sql string) bool {
	return slices.ContainsFunc(all, func(e *expansion) bool {
		return slices.ContainsFunc(e.sets, func(s *set) bool { return strings.Contains(sql, s.name) })
	})
}

// after returns the order of the rows that are made from rows in a given order.
func (all expansions) after(input rowOrder) rowOrder {
	order := slices.Clone(input)
	for _, e := range all {
		order = append(order, keyOn(e.ordinal, stated, &e.usesOrdinal))
	}
	return order
}

func (t *translator) expanded(from string, all expansions) string {
	for _, e := range all {
		var lists, elements, lengths []string
		for _, s := range e.sets {
			list := s.list
			if e.usesOrdinal {
				list = t.newName("c")
				lists = append(lists, s.list+" AS "+list)
				lengths = append(lengths, "len("+list+")")
			}
			elements = append(elements, "unnest("+list+") AS "+s.name)
		}
		if e.usesOrdinal {
			elements = append(elements, "unnest(generate_series(1, greatest("+commas(lengths)+"))) AS "+e.ordinal)
		}
		from = layer(layer(from, lists...), elements...)
	}
	return from
}

// functionQuery returns the rows of some functions in FROM, side by side: their columns, and then perhaps the ordinality.
func (t *translator) functionQuery(s *scope, calls []*pg_query.FuncCall, ordinality bool) query {
	// The functions are a select list without FROM.
	own := &scope{}
	p := &selection{scope: own, from: noSource}
	var columns []*column
	for _, call := range calls {
		t.location = call.Location
		name := builtinName("function", call.Funcname)
		if builtin.KindOf(name) != builtin.SetReturning {
			if len(calls) > 1 {
				scalar.Refuse("ROWS FROM with %s, which returns no set,", name)
			}
			columns = []*column{{Expr: t.value(s, &pg_query.Node{Node: &pg_query.Node_FuncCall{FuncCall: call}})}}
			break
		}
		checkPlainCall(name, call)
		args := scalar.Map(t.arguments(s, name, call), func(e scalar.Expr) scalar.Expr { return t.once(own, &own.input, e) })
		if name == "generate_series" && len(calls) == 1 && !ordinality && len(own.input.values) == 0 {
			if q, isSeries := t.integerSeries(args); isSeries {
				return q
			}
		}
		for _, c := range builtin.Columns(t.Builder, name, args) {
			if c.Name == "" && len(calls) > 1 {
				c.Name = name
			}
			element := scalar.Expr{SQL: t.addSet(own, c.List), Type: c.List.Type.Element()}
			columns = append(columns, &column{name: c.Name, Expr: builtin.RowOf(t.Builder, name, element)})
		}
	}
	p.sets = t.expansionsAt(own, inSelectList)
	if ordinality {
		number := scalar.Literal(datum.Int8, int64(1))
		if len(p.sets) > 0 {
			number = scalar.Expr{SQL: p.sets.after(nil)[0].sql(), Type: datum.Int8}
		}
		columns = append(columns, &column{name: "ordinality", Expr: number})
	}
	p.list = newSelectList(columns)
	return t.selectQuery(p)
}

// integerSeries serves generate_series on integers, which needs no list, and is its own key.
func (t *translator) integerSeries(args []scalar.Expr) (q query, isSeries bool) {
	series, isSeries := builtin.IntegerSeries(t.Builder, args)
	if !isSeries {
		return q, false
	}
	const shortSeries = 1000
	key := orderKey{direction: ascending, certainty: stated, isLongSeries: series.Rows > shortSeries}
	if series.Descending {
		key.direction = " DESC NULLS FIRST"
	}
	q = query{columns: []*column{{Expr: series.Value}}, order: rowOrder{key}, streams: always}
	q.write = func(r request) string {
		if r.keys {
			return "SELECT " + series.Value.SQL + ", " + series.Value.SQL + " FROM " + series.From
		}
		return "SELECT " + series.Value.SQL + " FROM " + series.From
	}
	return q, true
}
