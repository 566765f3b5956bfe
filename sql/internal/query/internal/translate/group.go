package translate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// maxGroupingSets is Postgres's limit.
const maxGroupingSets = 4096

// grouping becomes an inner query with the keys and the aggregates as its columns. Expressions outside
// aggregates are translated as usual, and each part whose SQL is that of a key is replaced by the key's column.
type grouping struct {
	keys []*groupKey
	// sets has the keys of each grouping set.
	sets     [][]*groupKey
	bySQL    map[string]*groupKey
	byTarget map[int]*groupKey
	// aggregates has the items of the inner query's select list, and names their columns by their SQL.
	aggregates []string
	names      map[string]string
	// expansions have the set-returning functions in the keys, which make the rows that are grouped.
	expansions expansions
	// suspended is set inside an aggregate, where columns are those of single rows.
	suspended bool
}

type groupKey struct {
	// source is the expression as written, input its value on the rows that are grouped, and equality what
	// they are grouped by. The first two differ if the expression is volatile.
	source, input, equality scalar.Expr
	value                   scalar.Expr
}

func (t *translator) groupClause(s *scope, statement *pg_query.SelectStmt, targets []target) {
	g := grouping{byTarget: map[int]*groupKey{}, sets: [][]*groupKey{nil}}
	s.within("GROUP BY", "GROUP BY", "", func() {
		s.setsAt(beforeGrouping, func() {
			for _, node := range statement.GroupClause {
				g.sets = crossSets(g.sets, t.groupingSets(s, &g, node, targets))
			}
		})
	})
	g.expansions = t.expansionsAt(s, beforeGrouping)
	if statement.GroupDistinct && len(g.sets) > 1 {
		scalar.Refuse("GROUP BY DISTINCT")
	}
	// A key inside a longer one will have been replaced by the time that the longer one is looked up.
	g.bySQL = map[string]*groupKey{}
	var replacements [][2]string
	for _, key := range slices.SortedStableFunc(slices.Values(g.keys), func(a, b *groupKey) int { return len(a.source.SQL) - len(b.source.SQL) }) {
		if sql := key.source.SQL; !key.source.Constant {
			for _, replacement := range replacements {
				sql = strings.ReplaceAll(sql, replacement[0], replacement[1])
				t.spend(sql)
			}
			g.bySQL[sql], g.bySQL[key.source.SQL], replacements = key, key, append(replacements, [2]string{sql, key.value.SQL})
		}
	}
	s.grouping = g
}

func crossSets(left, right [][]*groupKey) (sets [][]*groupKey) {
	if len(left)*len(right) > maxGroupingSets {
		scalar.Failf(pgerror.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
	}
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, slices.Concat(l, r))
		}
	}
	return sets
}

func (t *translator) groupingSets(s *scope, g *grouping, node *pg_query.Node, targets []target) (sets [][]*groupKey) {
	set := node.GetGroupingSet()
	if set == nil {
		return [][]*groupKey{t.groupKeys(s, g, node, targets)}
	}
	if set.Kind != pg_query.GroupingSetKind_GROUPING_SET_SETS {
		sets = [][]*groupKey{nil}
	}
	for _, item := range set.Content {
		switch inner := t.groupingSets(s, g, item, targets); set.Kind {
		case pg_query.GroupingSetKind_GROUPING_SET_ROLLUP:
			sets = append(sets, slices.Concat(sets[len(sets)-1], inner[0]))
		case pg_query.GroupingSetKind_GROUPING_SET_CUBE:
			sets = crossSets(sets, append(inner, nil))
		default:
			sets = append(sets, inner...)
		}
		if len(sets) > maxGroupingSets {
			scalar.Failf(pgerror.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
		}
	}
	return sets
}

// groupKeys translates an item of GROUP BY, which may be a list in parentheses.
func (t *translator) groupKeys(s *scope, g *grouping, node *pg_query.Node, targets []target) []*groupKey {
	if row := node.GetRowExpr(); row.GetRowFormat() == pg_query.CoercionForm_COERCE_IMPLICIT_CAST {
		return slices.Concat(scalar.Map(row.Args, func(arg *pg_query.Node) []*groupKey { return t.groupKeys(s, g, arg, targets) })...)
	}
	index := -1
	if constant := node.GetAConst(); constant != nil {
		index = t.position(constant, "GROUP BY", len(targets))
	} else if name := bareName(node); findColumn(visibleColumns(s.relations), name) == nil {
		index = slices.IndexFunc(targets, func(item target) bool { return t.targetName(item) == name })
	}
	item := target{node: node}
	if index >= 0 {
		item = targets[index]
	}
	source := t.Known(t.targetValue(s, item, -1))
	i := slices.IndexFunc(g.keys, func(key *groupKey) bool { return key.source.SQL == source.SQL && key.source.Type.Is(source.Type) })
	// Two items of the select list are two calls, even if they read alike.
	if index >= 0 && source.IsVolatile() {
		i = slices.Index(g.keys, g.byTarget[index])
	}
	if i < 0 {
		key := &groupKey{source: source, value: scalar.Expr{SQL: t.newName("g"), Type: source.Type}}
		key.input = t.once(s, &s.input, source)
		key.equality = t.EqualityKey(key.input)
		if i, g.keys = len(g.keys), append(g.keys, key); i == maxColumns {
			scalar.Failf(pgerror.TooManyColumns, "target lists can have at most %d entries", maxColumns)
		}
	}
	if index >= 0 {
		g.byTarget[index] = g.keys[i]
	}
	return g.keys[i : i+1 : i+1]
}

// key returns the column that stands for an expression after grouping.
func (g *grouping) key(e scalar.Expr) (scalar.Expr, bool) {
	key := g.bySQL[e.SQL]
	if key == nil || g.suspended {
		return e, false
	}
	// The types may differ by a cast that changes nothing.
	return scalar.Expr{SQL: key.value.SQL, Type: e.Type}, true
}

// groupedColumn returns a column that is a key, or that the keys determine.
func (t *translator) groupedColumn(s *scope, c *column) (scalar.Expr, bool) {
	g := &s.grouping
	if grouped, found := g.key(c.Expr); found {
		return grouped, true
	}
	if g.suspended || len(g.sets) != 1 || len(c.identifiers) == 0 || slices.ContainsFunc(c.identifiers, func(sql string) bool { return g.bySQL[sql] == nil }) {
		return c.Expr, false
	}
	return scalar.Expr{SQL: t.aggregateColumn(s, "any_value("+c.SQL+")"), Type: c.Type}, true
}

// aggregateColumn adds a column to the inner query, and returns its name.
func (t *translator) aggregateColumn(s *scope, sql string) string {
	g := &s.grouping
	if g.names == nil {
		g.names = map[string]string{}
	}
	if g.names[sql] == "" {
		t.spend(sql)
		g.names[sql] = t.newName("a")
		g.aggregates = append(g.aggregates, sql+" AS "+g.names[sql])
	}
	return g.names[sql]
}

// groupingCall is GROUPING(…).
func (t *translator) groupingCall(s *scope, call *pg_query.GroupingFunc) scalar.Expr {
	const maxArguments = 31
	if s.clause != "" || len(call.Args) > maxArguments {
		t.failAt(call.Location, pgerror.GroupingError, "grouping operations are not allowed in %s", cmp.Or(s.clause, "this number"))
	}
	keys := scalar.Map(call.Args, func(arg *pg_query.Node) string {
		value := t.value(s, arg)
		i := slices.IndexFunc(s.grouping.keys, func(key *groupKey) bool { return key.value.SQL == value.SQL })
		if i < 0 {
			scalar.Failf(pgerror.GroupingError, "arguments to GROUPING must be grouping expressions of the associated query level")
		}
		return s.grouping.keys[i].equality.SQL
	})
	return scalar.Stored(t.aggregateColumn(s, "grouping("+commas(keys)+")"), datum.Int4)
}

func (t *translator) checkGrouping(s *scope) {
	if len(s.uses) > 0 {
		const message = `column "%s" must appear in the GROUP BY clause or be used in an aggregate function`
		t.failAt(s.uses[0].location, pgerror.GroupingError, message, s.uses[0].name)
	}
}

// groupOrder returns the order of the groups.
func (t *translator) groupOrder(s *scope) rowOrder {
	g := &s.grouping
	input := s.order
	if len(g.sets) > 1 {
		input = nil
	}
	values := scalar.Map(g.keys, func(key *groupKey) scalar.Expr { return key.value })
	return t.uniqueOrder(values, scalar.Map(g.keys, func(key *groupKey) string { return key.source.SQL }), input)
}

// grouped wraps FROM and WHERE in the inner query.
func (t *translator) grouped(s *scope, from string) string {
	g := &s.grouping
	var items []string
	positions := map[*groupKey]string{}
	for i, key := range g.keys {
		name := key.value.SQL
		if key.equality.SQL != key.input.SQL {
			// The key's value is that of any of its rows, in the grouping sets that have it.
			value := "any_value(" + t.Repeat(key.input.SQL) + ")"
			if len(g.sets) > 1 {
				value = "CASE WHEN grouping(" + key.equality.SQL + ") = 0 THEN " + value + " END"
			}
			name, g.aggregates = t.newName("g"), append(g.aggregates, value+" AS "+name)
		}
		items, positions[key] = append(items, key.equality.SQL+" AS "+name), strconv.Itoa(i+1)
	}
	sets := scalar.Map(g.sets, func(set []*groupKey) string {
		return "(" + commas(scalar.Map(set, func(key *groupKey) string { return positions[key] })) + ")"
	})
	if items = append(items, g.aggregates...); len(items) == 0 {
		items = []string{"count(*)"}
	}
	return " FROM (SELECT " + commas(items) + from + " GROUP BY GROUPING SETS (" + commas(sets) + "))"
}
