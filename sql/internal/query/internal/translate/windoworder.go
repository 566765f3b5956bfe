package translate

import (
	"cmp"
	"slices"
	"strings"

	"serac/sql/internal/query/internal/scalar"
)

// window is a translated OVER clause.
type window struct {
	// partitionBy has what the rows of a partition agree in, and partition what the partitions are sorted by.
	partitionBy      []string
	partition, order rowOrder
	frame            string
	// countsRows is set if the frame is in ROWS, and so tells rows with equal keys apart.
	countsRows bool
	// ties returns the order among the rows with equal keys, as far as it matters.
	ties func() rowOrder
}

func (w *window) keys() rowOrder { return slices.Concat(w.partition, w.order) }

// windowCall is one of DuckDB's functions over a window. Expressions use the column that has its result.
type windowCall struct {
	name                        string
	function, arguments, filter string
	window                      *window
	// takesOrder is set if the result depends on the order of the rows in the frame.
	takesOrder bool
}

// positionalFunctions go by a row's place in its partition, and rankingFunctions by its keys. Neither uses the frame.
var (
	positionalFunctions = []string{"row_number", "ntile", "lag", "lead"}
	rankingFunctions    = []string{"rank", "dense_rank", "percent_rank", "cume_dist"}
)

// windowColumn returns the name of the column with a call's result. Equal calls share one.
func (t *translator) windowColumn(s *scope, call *windowCall) string {
	sql := call.sql(nil)
	t.spend(sql)
	if s.windowNames == nil {
		s.windowNames = map[string]string{}
	}
	if s.windowNames[sql] == "" {
		call.name = t.newName("c")
		s.windowNames[sql] = call.name
		s.windowCalls = append(s.windowCalls, call)
	}
	return s.windowNames[sql]
}

// windowColumns returns the calls as items of a select list.
func (s *scope) windowColumns() []string {
	return scalar.Map(s.windowCalls, func(call *windowCall) string { return call.sql(call.window.ties()) + " AS " + call.name })
}

// sql writes the call. The ties go where they do not change which rows are peers.
func (c *windowCall) sql(ties rowOrder) string {
	w := c.window
	order, arguments, frame := w.order, c.arguments, w.frame
	switch {
	case len(ties) == 0 || slices.Contains(rankingFunctions, c.function):
	case slices.Contains(positionalFunctions, c.function):
		order, frame = slices.Concat(order, ties), ""
	case w.countsRows && !strings.Contains(frame, "EXCLUDE GROUP") && !strings.Contains(frame, "EXCLUDE TIES"):
		order = slices.Concat(order, ties)
	case c.takesOrder:
		arguments += slices.Concat(order, ties).clause()
	}
	var partition string
	if len(w.partitionBy) > 0 {
		partition = "PARTITION BY " + commas(w.partitionBy)
	}
	return c.function + "(" + arguments + ")" + c.filter + " OVER (" + partition + order.clause() + frame + ")"
}

// arrangeWindows tells each window the order of its ties, and returns the order in which the rows leave the last one.
// Postgres sorts the rows for one window after another, unless they are sorted already.
func (t *translator) arrangeWindows(s *scope, input rowOrder) rowOrder {
	var sortedBy, before rowOrder
	order := input
	// If a later step sorts as the windows did, they must all break ties alike.
	isFollowed := false
	for _, w := range s.windowsInTurn() {
		keys := w.keys()
		if !sortedBy.startsWith(keys) {
			sortedBy, before = keys, order
			order = slices.Concat(keys, order)
		} else if len(sortedBy) == 0 {
			before = input
		}
		further, rest := sortedBy[len(keys):], before
		w.ties = func() rowOrder {
			if isFollowed || input.certainty() >= likely {
				return slices.Concat(further, rest)
			}
			return further
		}
	}
	if len(sortedBy) == 0 {
		return input
	}
	return scalar.Map(order.clamped(likely, implied), func(key orderKey) orderKey {
		sql := key.sql
		key.sql = func() string {
			isFollowed = true
			return sql()
		}
		return key
	})
}

func (o rowOrder) startsWith(prefix rowOrder) bool {
	return len(prefix) <= len(o) && slices.EqualFunc(o[:len(prefix)], prefix, func(a, b orderKey) bool {
		return a.value == b.value && a.direction == b.direction
	})
}

// windowsInTurn returns the windows in the order in which Postgres computes them. It numbers their keys as it meets
// them, and starts with the windows whose keys came last, and with the longer of two that start alike.
func (s *scope) windowsInTurn() []*window {
	windows := scalar.Map(s.windowCalls, func(call *windowCall) *window { return call.window })
	met := scalar.Map(s.grouping.keys, func(key *groupKey) string { return key.value.SQL })
	for _, w := range windows {
		for _, key := range slices.Concat(w.order, w.partition) {
			met = append(met, key.value)
		}
	}
	slices.SortStableFunc(windows, func(a, b *window) int {
		return slices.CompareFunc(b.keys(), a.keys(), func(x, y orderKey) int {
			return cmp.Or(cmp.Compare(slices.Index(met, x.value), slices.Index(met, y.value)), cmp.Compare(x.direction, y.direction))
		})
	})
	return windows
}
