package plan

import (
	"slices"
	"strings"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/roworder"
)

// Stage is the step of a query at which a set-returning function makes several rows of one.
type Stage int

// The stages, from the last to the first.
const (
	InSelectList Stage = iota
	BeforeWindows
	BeforeGrouping
)

// SetCalls has the calls of set-returning functions in one SELECT.
type SetCalls struct {
	// Stage is where the calls in the clause being translated belong.
	Stage Stage

	p          *Planner
	calls      []*setCall
	expansions [BeforeGrouping + 1]expansions
}

type setCall struct {
	// name is that of the column with the elements, and list the SQL for all of them.
	name, list string
	stage      Stage
}

// expansion steps through some sets together, until the longest has ended.
type expansion struct {
	calls []*setCall
	// ordinal names the column that counts the steps from 1.
	ordinal     string
	usesOrdinal bool
}

// expansions follow one another, since the elements of one are arguments in the next.
type expansions []*expansion

// Add returns the name of the column with a list's elements. Equal lists share one; volatile ones only with reuse set.
func (s *SetCalls) Add(list scalar.Expr, reuse bool) string {
	i := slices.IndexFunc(s.calls, func(other *setCall) bool {
		return other.list == list.SQL && (other.stage == BeforeGrouping) == (s.Stage == BeforeGrouping)
	})
	if i < 0 || list.IsVolatile() && !reuse {
		i = len(s.calls)
		s.calls = append(s.calls, &setCall{name: s.p.NewName("c"), list: list.SQL})
	}
	s.calls[i].stage = max(s.calls[i].stage, s.Stage)
	return s.calls[i].name
}

// FindGrouped returns the element of a list that GROUP BY has expanded, or else no SQL. It calls translate only if
// GROUP BY has expanded any, and forgets the calls that this adds.
func (s *SetCalls) FindGrouped(translate func() scalar.Expr) (element scalar.Expr) {
	if len(s.expansions[BeforeGrouping]) == 0 {
		return element
	}
	count := len(s.calls)
	list := translate()
	s.calls = s.calls[:count]
	for _, call := range s.calls {
		if call.stage == BeforeGrouping && call.list == list.SQL {
			return scalar.Expr{SQL: call.name, Type: list.Type.Element().Base()}
		}
	}
	return element
}

// Ordinality returns the number of each row that the select list makes, once all calls are added.
func (s *SetCalls) Ordinality() scalar.Expr {
	if order := s.at(InSelectList).after(nil); len(order) > 0 {
		return scalar.Expr{SQL: order[0].SQL(), Type: datum.Int8}
	}
	return scalar.Literal(datum.Int8, int64(1))
}

// at arranges the calls of one stage as Postgres does: first all that have no other in their arguments.
func (s *SetCalls) at(stage Stage) expansions {
	all := s.expansions[stage]
	if all != nil {
		return all
	}
	for _, call := range s.calls {
		if call.stage != stage {
			continue
		}
		depth := len(all)
		for depth > 0 && !all[depth-1:depth].areUsedIn(call.list) {
			depth--
		}
		if depth == len(all) {
			all = append(all, &expansion{ordinal: s.p.NewName("c")})
		}
		all[depth].calls = append(all[depth].calls, call)
	}
	s.expansions[stage] = all
	return all
}

// write expands the rows of a FROM clause by the calls of one stage.
func (s *SetCalls) write(from string, stage Stage) string {
	for _, e := range s.expansions[stage] {
		var lists, elements, lengths []string
		for _, call := range e.calls {
			list := call.list
			if e.usesOrdinal {
				list = s.p.NewName("c")
				lists = append(lists, call.list+" AS "+list)
				lengths = append(lengths, "len("+list+")")
			}
			elements = append(elements, "unnest("+list+") AS "+call.name)
		}
		if e.usesOrdinal {
			elements = append(elements, "unnest(generate_series(1, greatest("+commas(lengths)+"))) AS "+e.ordinal)
		}
		from = layer(layer(from, lists...), elements...)
	}
	return from
}

// areUsedIn reports whether an expression uses the elements of any set.
func (all expansions) areUsedIn(sql string) bool {
	return slices.ContainsFunc(all, func(e *expansion) bool {
		return slices.ContainsFunc(e.calls, func(call *setCall) bool { return strings.Contains(sql, call.name) })
	})
}

// after returns the order of the rows that are made from rows in a given order.
func (all expansions) after(input roworder.Order) roworder.Order {
	order := slices.Clone(input)
	for _, e := range all {
		order = append(order, roworder.OnColumn(e.ordinal, roworder.Stated, &e.usesOrdinal))
	}
	return order
}
