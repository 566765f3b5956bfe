package plan

import (
	"math"
	"slices"
	"strings"
)

func commas(parts []string) string { return strings.Join(parts, ", ") }

func whereClause(conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}

// layer wraps a FROM clause, which may be empty, in a subquery that adds columns to its rows.
func layer(from string, items ...string) string {
	if len(items) == 0 {
		return from
	}
	if strings.HasPrefix(from, " FROM ") {
		items = append([]string{"*"}, items...)
	}
	return " FROM (SELECT " + commas(items) + from + ")"
}

// becomesJoin reports whether DuckDB may compute an expression with a join, after which it keeps no order. It does so
// for a subquery, and for a long list after IN.
func becomesJoin(sql string) bool {
	const shortestJoinedList = 5
	isLong := func(list string) bool { return countItems(list) >= shortestJoinedList }
	return strings.Contains(sql, "SELECT ") || slices.ContainsFunc(strings.Split(sql, " IN (")[1:], isLong)
}

// countItems counts the items of a list in SQL, given what follows its opening parenthesis. A list that does not end
// there may have any number.
func countItems(sql string) int {
	items := 1
	depth := 0
	isQuoted := false
	for _, c := range sql {
		switch {
		case c == '\'':
			isQuoted = !isQuoted
		case isQuoted:
		case c == '(':
			depth++
		case c == ')' && depth == 0:
			return items
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			items++
		}
	}
	return math.MaxInt
}
