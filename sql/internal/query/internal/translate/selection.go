package translate

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"serac/sql/internal/query/internal/scalar"
)

// selection is one SELECT, translated but not yet written. Its steps are those of Postgres, in this order: FROM,
// WHERE, grouping, HAVING, windows, set-returning functions, DISTINCT, ORDER BY and LIMIT.
type selection struct {
	scope         *scope
	from          source
	where, having rowFilter
	isGrouped     bool
	list          *selectList
	sort          []sortKey
	// distinct has the places in the list of the values that must differ between rows.
	distinct     []int
	isDistinctOn bool
	limits       string
	// effects counts the calls with an effect in the list's own expressions.
	effects int

	// windowSets are the set-returning functions that windows sort by, and sets the others.
	windowSets, sets expansions
	// setsComeLast puts the sets after DISTINCT ON and ORDER BY, as Postgres does if those use none of them.
	setsComeLast bool
	// valuesComeLast puts the values that nothing sorts by after LIMIT as well, so that they are computed for no other
	// rows. That matters for volatile ones, and for subqueries that would keep LIMIT from ending the query early.
	valuesComeLast bool
	// names are the columns for the values of the list.
	names []scalar.Expr
	// order is that of the result. preference, if set, decides which of its equal rows DISTINCT ON keeps.
	order, preference rowOrder
}

// selectAll starts a selection of all columns of a query.
func (t *translator) selectAll(s *scope, q query) *selection {
	from := t.subquery(q, "", nil)
	s.relations = from.relations
	return &selection{scope: s, from: from, list: newSelectList(from.relations[0].columns)}
}

// selectQuery completes a selection whose clauses have all been translated.
func (t *translator) selectQuery(p *selection) query {
	s := p.scope
	order := p.from.order
	if p.isGrouped {
		order = t.groupOrder(s)
	}
	p.windowSets = t.expansionsAt(s, beforeWindows)
	order = t.arrangeWindows(s, p.windowSets.after(order))
	if p.sets == nil {
		p.sets = t.expansionsAt(s, inSelectList)
	}
	for _, value := range p.list.values {
		p.names = append(p.names, scalar.Expr{SQL: t.newName("c"), Type: value.Type})
	}
	p.setsComeLast = len(p.sets) > 0 && len(p.sort) > 0 && !slices.ContainsFunc(p.sortedPlaces(), func(i int) bool {
		return p.sets.areUsedIn(p.list.values[i].SQL)
	})
	if len(p.sets) == 0 && (len(p.sort) > 0 || p.limits != "") {
		sortedPlaces := p.sortedPlaces()
		for i, value := range p.list.values {
			matters := value.IsVolatile() || len(p.sort) == 0 && becomesJoin(value.SQL)
			p.valuesComeLast = p.valuesComeLast || matters && !slices.Contains(sortedPlaces, i)
		}
	}
	t.arrangeResult(p, order)
	return query{
		columns: p.list.columns,
		order:   p.order.bounded(),
		streams: func() bool { return len(p.sort) > 0 || p.isPipeline() && p.from.streams() },
		write:   func(r request) string { return t.writeSelection(p, r) },
	}
}

// sortedPlaces are the places in the list of the values that DISTINCT or ORDER BY look at.
func (p *selection) sortedPlaces() []int {
	return slices.Concat(p.distinct, scalar.Map(p.sort, func(key sortKey) int { return key.index }))
}

// arrangeResult works out the order of the result, given that of the rows that reach the select list.
func (t *translator) arrangeResult(p *selection, input rowOrder) {
	if !p.setsComeLast {
		input = p.sets.after(input)
	}
	for _, key := range p.sort {
		p.order = append(p.order, t.keyByValue(p.names[key.index], key.direction, stated))
	}
	switch {
	case p.isDistinctOn:
		for _, i := range p.distinct {
			if !p.order.has(p.names[i].SQL) {
				p.order = append(p.order, t.keyByValue(p.names[i], ascending, implied))
			}
		}
		if ties := input.ifAtLeast(likely); len(p.sort) > 0 || ties != nil {
			p.preference = slices.Concat(p.order, ties)
		}
	case len(p.distinct) > 0:
		if len(p.sort) > 0 {
			input = nil
		}
		p.order = append(p.order, t.uniqueOrder(p.names, scalar.SQLOf(p.list.values), input)...)
	case len(p.sort) > 0 && input.certainty() < stated:
		p.order = append(p.order, input.clamped(arbitrary, arbitrary)...)
	default:
		p.order = append(p.order, input...)
	}
	if p.setsComeLast {
		p.order = p.sets.after(p.order)
	}
	// The query above knows a column by its value.
	for i, key := range p.order {
		if place := slices.Index(scalar.SQLOf(p.names), key.value); place >= 0 {
			p.order[i].value = p.list.values[place].SQL
		}
	}
}

// isPipeline reports whether DuckDB passes rows from FROM to the result in the order in which they come.
func (p *selection) isPipeline() bool {
	return p.isPipelineUpToList() && !slices.ContainsFunc(scalar.SQLOf(p.list.values), becomesJoin)
}

func (p *selection) isPipelineUpToList() bool {
	if p.isGrouped || len(p.distinct) > 0 || len(p.scope.windowCalls) > 0 {
		return false
	}
	expressions := slices.Concat(p.where.movable, p.where.volatile)
	for _, s := range p.scope.sets {
		expressions = append(expressions, s.list)
	}
	for _, value := range p.scope.input.values {
		expressions = append(expressions, value.sql)
	}
	return !slices.ContainsFunc(expressions, becomesJoin)
}

// becomesJoin reports whether DuckDB may compute an expression with a join, after which it keeps no order. It does so
// for a subquery, and for a long list after IN.
func becomesJoin(sql string) bool {
	const shortestJoinedList = 5
	isLong := func(list string) bool { return countItems(list) >= shortestJoinedList }
	return strings.Contains(sql, "SELECT ") || slices.ContainsFunc(strings.Split(sql, " IN (")[1:], isLong)
}

// countItems counts the items of a list in SQL, given what follows its opening parenthesis. One that does not end
// there may have any number.
func countItems(sql string) int {
	items, depth, isQuoted := 1, 0, false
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

// finalSort returns the order to sort the result by, and what to ask of FROM instead.
func (p *selection) finalSort(r request) (order rowOrder, sortedFrom certainty) {
	wanted := r.sortedFrom
	if p.limits != "" {
		wanted = implied
	}
	isPipeline := p.isPipeline() || p.valuesComeLast && p.isPipelineUpToList()
	switch {
	case p.preference != nil && !p.setsComeLast:
		return p.preference, 0
	case len(p.sort) > 0 && (wanted > 0 || !r.keys || p.valuesComeLast):
		return p.order.significant(), 0
	case wanted == 0:
		return nil, 0
	case !r.isCorrelated && isPipeline && p.from.canSort() && (len(p.sets) == 0 || p.from.streams()):
		return nil, wanted
	}
	return p.order.ifAtLeast(wanted).significant(), 0
}

func (t *translator) writeSelection(p *selection, r request) string {
	// These clauses come first, since they tell the steps below which keys to compute.
	order, sortedFrom := p.finalSort(r)
	orderBy, preference := order.clause(), p.preference.clause()
	early, late := p.items()
	var lateOrderBy string
	if p.valuesComeLast && r.sortedFrom != 0 && slices.ContainsFunc(late, becomesJoin) {
		lateOrderBy = cmp.Or(orderBy, p.order.ifAtLeast(implied).significant().clause())
	}
	var hidden []string
	if r.keys {
		hidden = p.order.bounded().columns()
	}
	from := t.writeRows(p, request{sortedFrom: sortedFrom, isCorrelated: r.isCorrelated, outerRow: r.outerRow})

	var distinct string
	if len(p.distinct) > 0 {
		keys := scalar.Map(p.distinct, func(i int) string { return t.EqualityKey(p.names[i]).SQL })
		distinct = "DISTINCT ON (" + commas(keys) + ") "
	}
	from, limits := layer(from, early...), p.limits
	switch {
	case p.setsComeLast && distinct != "":
		from = " FROM (SELECT " + distinct + "*" + from + preference + ")"
		distinct = ""
	case p.valuesComeLast:
		// The layer gives a query without FROM a column.
		from = " FROM (SELECT " + distinct + "*" + layer(from, "true") + orderBy + limits + ")"
		distinct, limits = "", ""
		orderBy = lateOrderBy
	}
	from = t.expanded(from, p.sets)
	if id := p.scope.output.id; id != "" && len(p.sets) > 0 {
		from = " FROM (SELECT * REPLACE (uuidv4() AS " + id + ")" + from + ")"
	}

	var kept []string
	for i, value := range p.list.values {
		if r.keepsVolatile && value.IsVolatile() {
			kept = append(kept, "hash("+p.names[i].SQL+") IS NOT NULL")
		}
	}
	shown := late
	if len(p.distinct) > 0 || len(p.sort) > 0 || len(kept) > 0 {
		// The list has a layer of its own, so that each value is computed once.
		shown = scalar.SQLOf(p.names[:len(p.list.columns)])
		from = layer(from, late...) + whereClause(kept)
	}
	if len(shown) == 0 {
		shown = []string{"true"}
	}
	return "SELECT " + distinct + commas(slices.Concat(shown, hidden)) + from + orderBy + limits
}

// items returns the list as SQL. If anything comes last, the values that rows are sorted by are computed earlier.
func (p *selection) items() (early, late []string) {
	sortedPlaces := p.sortedPlaces()
	for i, value := range p.list.values {
		item := value.SQL + " AS " + p.names[i].SQL
		if (p.setsComeLast || p.valuesComeLast) && slices.Contains(sortedPlaces, i) {
			early = append(early, item)
		} else {
			late = append(late, item)
		}
	}
	return early, late
}

// writeRows returns a FROM clause for the steps up to the windows.
func (t *translator) writeRows(p *selection, r request) string {
	s := p.scope
	windows := s.windowColumns()
	from := p.from.write(r)
	if from != "" {
		from = " FROM " + from
	}
	from = t.filtered(withRowID(from, s.input.id, r), p.where, r.tie())
	from = s.input.withValues(t.expanded(from, s.grouping.expansions))
	if p.isGrouped {
		from = t.grouped(s, from)
	}
	if s.output.id != "" {
		from = layer(from, "uuidv4() AS "+s.output.id)
	}
	from = t.filtered(from, p.having, nil)
	from = s.output.withValues(t.expanded(from, p.windowSets))
	return layer(from, windows...)
}
