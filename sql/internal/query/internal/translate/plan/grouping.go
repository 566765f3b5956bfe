package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/roworder"
)

// Grouping becomes an inner query with the keys and the aggregates as its columns. Expressions outside aggregates are
// translated as usual, and each part whose SQL is that of a key is replaced by the key's column.
type Grouping struct {
	// IsGrouped is set by GROUP BY, HAVING and any aggregate.
	IsGrouped bool
	Keys      []*GroupKey
	// InputOrder is that of the rows that aggregates get.
	InputOrder roworder.Order

	p *Planner
	// sets has the keys of each grouping set.
	sets  [][]*GroupKey
	bySQL map[string]*GroupKey
	// aggregates has the items of the inner query's select list, and names their columns by their SQL.
	aggregates []string
	names      map[string]string
}

// GroupKey is an expression of GROUP BY.
type GroupKey struct {
	// Source is the expression as written, and Value the column that stands for it after grouping.
	Source, Value scalar.Expr
	// Equality is what the rows are grouped by.
	Equality scalar.Expr
	// input differs from Source if that is volatile, and so is computed beforehand.
	input scalar.Expr
}

// AddGroupKey adds an expression to those that rows can be grouped by.
func (s *Selection) AddGroupKey(source scalar.Expr) *GroupKey {
	key := &GroupKey{Source: source, Value: scalar.Expr{SQL: s.p.NewName("g"), Type: source.Type}}
	key.input = s.Input.Once(source, false)
	key.Equality = s.p.b.EqualityKey(key.input)
	s.Grouping.Keys = append(s.Grouping.Keys, key)
	CheckColumnCount(len(s.Grouping.Keys))
	return key
}

// GroupBy sets the grouping sets, once all keys are added. A query without GROUP BY has one empty set.
func (s *Selection) GroupBy(sets [][]*GroupKey) {
	g := &s.Grouping
	g.sets = sets
	g.InputOrder = s.Sets.at(BeforeGrouping).after(s.From.Order)
	g.bySQL = map[string]*GroupKey{}
	// A key inside a longer one will have been replaced by the time that the longer one is looked up.
	byLength := func(a, b *GroupKey) int { return len(a.Source.SQL) - len(b.Source.SQL) }
	var replacements [][2]string
	for _, key := range slices.SortedStableFunc(slices.Values(g.Keys), byLength) {
		if key.Source.Constant {
			continue
		}
		sql := key.Source.SQL
		for _, replacement := range replacements {
			sql = strings.ReplaceAll(sql, replacement[0], replacement[1])
			s.p.Spend(sql)
		}
		g.bySQL[sql] = key
		g.bySQL[key.Source.SQL] = key
		replacements = append(replacements, [2]string{sql, key.Value.SQL})
	}
}

// Key returns the column that stands for an expression after grouping, if the expression is a key.
func (g *Grouping) Key(e scalar.Expr) (scalar.Expr, bool) {
	key := g.bySQL[e.SQL]
	if key == nil {
		return e, false
	}
	// The types may differ by a cast that changes nothing.
	return scalar.Expr{SQL: key.Value.SQL, Type: e.Type}, true
}

// Column is Key for a table's column. That also has one value in each group if all the table's identifiers are keys.
func (g *Grouping) Column(c scalar.Expr, identifiers []string) (scalar.Expr, bool) {
	if grouped, found := g.Key(c); found {
		return grouped, true
	}
	isNoKey := func(sql string) bool { return g.bySQL[sql] == nil }
	if len(g.sets) != 1 || len(identifiers) == 0 || slices.ContainsFunc(identifiers, isNoKey) {
		return c, false
	}
	return scalar.Expr{SQL: g.Aggregate("any_value(" + c.SQL + ")"), Type: c.Type}, true
}

// Aggregate returns the name of the column with an aggregate's result. Equal calls share one.
func (g *Grouping) Aggregate(sql string) string {
	g.IsGrouped = true
	if g.names == nil {
		g.names = map[string]string{}
	}
	if g.names[sql] == "" {
		g.p.Spend(sql)
		g.names[sql] = g.p.NewName("a")
		g.aggregates = append(g.aggregates, sql+" AS "+g.names[sql])
	}
	return g.names[sql]
}

// order returns the order of the groups.
func (g *Grouping) order() roworder.Order {
	input := g.InputOrder
	if len(g.sets) > 1 {
		input = nil
	}
	values := scalar.Map(g.Keys, func(key *GroupKey) scalar.Expr { return key.Value })
	sources := scalar.Map(g.Keys, func(key *GroupKey) string { return key.Source.SQL })
	return roworder.Unique(g.p.b, values, sources, input)
}

// write wraps FROM and WHERE in the inner query.
func (g *Grouping) write(from string) string {
	var items []string
	positions := map[*GroupKey]string{}
	for i, key := range g.Keys {
		name := key.Value.SQL
		if key.Equality.SQL != key.input.SQL {
			// The key's value is that of any of its rows, in the grouping sets that have it.
			value := "any_value(" + g.p.b.Repeat(key.input.SQL) + ")"
			if len(g.sets) > 1 {
				value = "CASE WHEN grouping(" + key.Equality.SQL + ") = 0 THEN " + value + " END"
			}
			g.aggregates = append(g.aggregates, value+" AS "+name)
			name = g.p.NewName("g")
		}
		items = append(items, key.Equality.SQL+" AS "+name)
		positions[key] = strconv.Itoa(i + 1)
	}
	sets := scalar.Map(g.sets, func(set []*GroupKey) string {
		return "(" + commas(scalar.Map(set, func(key *GroupKey) string { return positions[key] })) + ")"
	})
	list := cmp.Or(commas(append(items, g.aggregates...)), "count(*)")
	return " FROM (SELECT " + list + from + " GROUP BY GROUPING SETS (" + commas(sets) + "))"
}
