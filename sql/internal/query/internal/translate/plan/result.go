package plan

import (
	"cmp"
	"slices"

	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/roworder"
)

// result plans and writes the last steps of a Selection: its select list with the set-returning functions in that,
// DISTINCT, ORDER BY and LIMIT.
type result struct {
	*Selection
	limits string
	sets   expansions
	// setsComeLast puts the sets after DISTINCT ON and ORDER BY, as Postgres does if those use none of them.
	setsComeLast bool
	// valuesComeLast puts the values that nothing sorts by after LIMIT as well, so that they are computed for no other
	// rows. That matters for volatile ones, and for subqueries that would keep LIMIT from ending the query early.
	valuesComeLast bool
	// names are the columns for the Values.
	names []scalar.Expr
	// order is that of the result. preference, if set, decides which of its equal rows DISTINCT ON keeps.
	order, preference roworder.Order
}

// Query completes a selection that has no LIMIT or OFFSET.
func (s *Selection) Query() Query { return s.complete("") }

func (s *Selection) complete(limits string) Query {
	order := s.From.Order
	if s.Grouping.IsGrouped {
		order = s.Grouping.order()
	}
	order = s.Windows.arrange(s.Sets.at(BeforeWindows).after(order), s.Grouping.Keys)
	r := &result{Selection: s, limits: limits, sets: s.Sets.at(InSelectList)}
	sorted := s.sortedIndexes()
	r.setsComeLast = len(r.sets) > 0 && len(s.Sort) > 0 &&
		!slices.ContainsFunc(sorted, func(i int) bool { return r.sets.areUsedIn(s.Values[i].SQL) })
	mayPostpone := len(r.sets) == 0 && (len(s.Sort) > 0 || limits != "")
	for i, value := range s.Values {
		r.names = append(r.names, scalar.Expr{SQL: s.p.NewName("c"), Type: value.Type})
		if mayPostpone && (value.IsVolatile() || len(s.Sort) == 0 && becomesJoin(value.SQL)) &&
			!slices.Contains(sorted, i) {
			r.valuesComeLast = true
		}
	}
	r.arrange(order)
	return Query{
		Columns:            s.Columns,
		Write:              r.write,
		HasWindows:         len(s.Windows.calls) > 0,
		ComputesAfterLimit: r.valuesComeLast,
		order:              r.order.Bounded(),
		streams:            func() bool { return len(s.Sort) > 0 || s.isPipeline() && s.From.streams() },
	}
}

// arrange works out the order of the result, given that of the rows that reach the select list.
func (r *result) arrange(input roworder.Order) {
	b := r.p.b
	if !r.setsComeLast {
		input = r.sets.after(input)
	}
	for _, key := range r.Sort {
		r.order = append(r.order, roworder.ByValue(b, r.names[key.Index], key.Direction, roworder.Stated))
	}
	switch {
	case r.IsDistinctOn:
		for _, i := range r.Distinct {
			if !r.order.Has(r.names[i].SQL) {
				r.order = append(r.order, roworder.ByValue(b, r.names[i], roworder.Ascending, roworder.Implied))
			}
		}
		if ties := input.IfAtLeast(roworder.Likely); len(r.Sort) > 0 || ties != nil {
			r.preference = slices.Concat(r.order, ties)
		}
	case len(r.Distinct) > 0:
		if len(r.Sort) > 0 {
			input = nil
		}
		r.order = append(r.order, roworder.Unique(b, r.names, scalar.SQLOf(r.Values), input)...)
	case len(r.Sort) > 0 && input.Certainty() < roworder.Stated:
		r.order = append(r.order, input.Clamped(roworder.Arbitrary, roworder.Arbitrary)...)
	default:
		r.order = append(r.order, input...)
	}
	if r.setsComeLast {
		r.order = r.sets.after(r.order)
	}
	// The query above knows a column by its value.
	for i, key := range r.order {
		if index := slices.Index(scalar.SQLOf(r.names), key.Value); index >= 0 {
			r.order[i].Value = r.Values[index].SQL
		}
	}
}

// finalSort returns the order to sort the result by, or else what to ask of FROM.
func (r *result) finalSort(request Request) (order roworder.Order, sortedFrom roworder.Certainty) {
	wanted := request.SortedFrom
	if r.limits != "" {
		wanted = roworder.Implied
	}
	isPipeline := r.isPipeline() || r.valuesComeLast && r.isPipelineUpToList()
	switch {
	case r.preference != nil && !r.setsComeLast:
		return r.preference, 0
	case len(r.Sort) > 0 && (wanted > 0 || !request.keys || r.valuesComeLast):
		return r.order.Significant(), 0
	case wanted == 0:
		return nil, 0
	case !request.IsCorrelated && isPipeline && r.From.canSort() && (len(r.sets) == 0 || r.From.streams()):
		return nil, wanted
	}
	return r.order.IfAtLeast(wanted).Significant(), 0
}

func (r *result) write(request Request) string {
	// These clauses come first, since they tell the steps below which keys to compute.
	order, sortedFrom := r.finalSort(request)
	orderBy := order.Clause()
	preference := r.preference.Clause()
	early, late := r.items()
	var lateOrderBy string
	if r.valuesComeLast && request.SortedFrom != 0 && slices.ContainsFunc(late, becomesJoin) {
		lateOrderBy = cmp.Or(orderBy, r.order.IfAtLeast(roworder.Implied).Significant().Clause())
	}
	var hidden []string
	if request.keys {
		hidden = r.order.Bounded().Columns()
	}
	from := r.writeRows(Request{SortedFrom: sortedFrom, IsCorrelated: request.IsCorrelated, OuterRow: request.OuterRow})

	var distinct string
	if len(r.Distinct) > 0 {
		keys := scalar.Map(r.Distinct, func(i int) string { return r.p.b.EqualityKey(r.names[i]).SQL })
		distinct = "DISTINCT ON (" + commas(keys) + ") "
	}
	from = layer(from, early...)
	limits := r.limits
	switch {
	case r.setsComeLast && distinct != "":
		from = " FROM (SELECT " + distinct + "*" + from + preference + ")"
		distinct = ""
	case r.valuesComeLast:
		// The layer gives a query without FROM a column.
		from = " FROM (SELECT " + distinct + "*" + layer(from, "true") + orderBy + limits + ")"
		distinct = ""
		limits = ""
		orderBy = lateOrderBy
	}
	from = r.Sets.write(from, InSelectList)
	if id := r.Output.ID; id != "" && len(r.sets) > 0 {
		from = " FROM (SELECT * REPLACE (uuidv4() AS " + id + ")" + from + ")"
	}

	var kept []string
	for i, value := range r.Values {
		if request.keepsVolatile && value.IsVolatile() {
			kept = append(kept, "hash("+r.names[i].SQL+") IS NOT NULL")
		}
	}
	shown := late
	if len(r.Distinct) > 0 || len(r.Sort) > 0 || len(kept) > 0 {
		// The list has a layer of its own, so that each value is computed once.
		shown = scalar.SQLOf(r.names[:len(r.Columns)])
		from = layer(from, late...) + whereClause(kept)
	}
	if len(shown) == 0 {
		shown = []string{"true"}
	}
	return "SELECT " + distinct + commas(slices.Concat(shown, hidden)) + from + orderBy + limits
}

// items returns the Values as SQL. If anything comes last, those that rows are sorted by are computed earlier.
func (r *result) items() (early, late []string) {
	sorted := r.sortedIndexes()
	for i, value := range r.Values {
		item := value.SQL + " AS " + r.names[i].SQL
		if (r.setsComeLast || r.valuesComeLast) && slices.Contains(sorted, i) {
			early = append(early, item)
		} else {
			late = append(late, item)
		}
	}
	return early, late
}
