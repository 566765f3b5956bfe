package scalar

import (
	"slices"
	"strings"

	"serac/sql/internal/query/internal/datum"
)

// And joins conditions. With none it is true.
func And(conditions ...Expr) Expr {
	all := connect(" AND ", true, conditions)
	all.Ranges = slices.Concat(Map(conditions, Expr.rangesIfTrue)...)
	return all
}

// Or joins conditions. With none it is false.
func Or(conditions ...Expr) Expr {
	// DuckDB takes cubic time to look for what the branches have in common, so a cast hides them from it in groups.
	const longestOr = 64
	if len(conditions) <= longestOr {
		either := connect(" OR ", false, conditions)
		if len(conditions) > 0 {
			either.Ranges = []Range{{Branches: Map(conditions, Expr.rangesIfTrue)}}
		}
		return either
	}
	var groups []Expr
	for group := range slices.Chunk(conditions, longestOr) {
		groups = append(groups, Expr{
			SQL:  "CAST(CAST(" + Or(group...).SQL + " AS TINYINT) AS BOOLEAN)",
			Type: datum.Bool,
		})
	}
	return Or(groups...)
}

func connect(word string, neutral bool, conditions []Expr) Expr {
	if len(conditions) == 0 {
		return Literal(datum.Bool, neutral)
	}
	return Expr{SQL: "(" + strings.Join(SQLOf(conditions), word) + ")", Type: datum.Bool}
}

// Not negates a condition.
func Not(condition Expr) Expr {
	return Expr{
		SQL:    "(NOT " + condition.SQL + ")",
		Type:   datum.Bool,
		Ranges: []Range{rangeOf(condition.SQL, "=", false)},
	}
}

// In compares a value with each of a list.
func (b *Builder) In(value Expr, list []Expr) Expr {
	return b.Share(value, len(list), list, func(value Expr) Expr { return b.in(value, list) })
}

func (b *Builder) in(value Expr, list []Expr) Expr {
	// One IN serves the items for which the value has the same key, which is nearly always all of them.
	var keys []string
	items := map[string][]Expr{}
	for _, item := range list {
		left, right := b.Keys("=", value, item)
		if items[left.SQL] == nil {
			keys = append(keys, left.SQL)
		}
		items[left.SQL] = append(items[left.SQL], right)
	}
	found := Or(Map(keys, func(key string) Expr {
		return Expr{SQL: "(" + key + " IN (" + strings.Join(SQLOf(items[key]), ", ") + "))"}
	})...)
	if len(keys) == 1 && !slices.ContainsFunc(items[keys[0]], func(e Expr) bool { return e.Value == nil }) {
		order := func(a, b Expr) int { return strings.Compare(datum.Key(a.Type, a.Value), datum.Key(b.Type, b.Value)) }
		found.Ranges = []Range{
			{
				Column: keys[0],
				Low:    slices.MinFunc(items[keys[0]], order).Value,
				High:   slices.MaxFunc(items[keys[0]], order).Value,
				Values: Map(items[keys[0]], func(e Expr) any { return e.Value }),
			},
		}
	}
	return found
}

// Quantified is value op ANY (array), or ALL.
func Quantified(value, array Expr, all bool, test func(value, element Expr) Expr) Expr {
	// The outcome for one element is 0 for false, 1 for NULL and 2 for true.
	reduce := "list_max"
	empty := "0"
	if all {
		reduce = "list_min"
		empty = "2"
	}
	return Expr{Type: datum.Bool, SQL: let([]Expr{value, array}, func(names []Expr) string {
		outcome := test(names[0], Expr{SQL: "e", Type: array.Type.Element()}).SQL
		return "CASE WHEN v.f1 IS NOT NULL THEN [false, NULL, true][1 + coalesce(" + reduce +
			"(list_transform(v.f1, lambda e: coalesce(2 * CAST(" + outcome + " AS INTEGER), 1))), " + empty + ")] END"
	})}
}
