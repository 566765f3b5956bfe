package plan

import (
	"cmp"
	"slices"
	"strings"

	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/roworder"
)

// Window is an OVER clause.
type Window struct {
	// PartitionBy has what the rows of a partition agree in, and Partition what the partitions are sorted by.
	PartitionBy      []string
	Partition, Order roworder.Order
	Frame            string
	// CountsRows is set if the frame is in ROWS, and so tells rows with equal keys apart.
	CountsRows bool
	// ties returns the order among the rows with equal keys, as far as it matters.
	ties func() roworder.Order
}

func (w *Window) keys() roworder.Order { return slices.Concat(w.Partition, w.Order) }

// WindowCall is one of DuckDB's functions over a window.
type WindowCall struct {
	Function, Arguments, Filter string
	Window                      *Window
	// TakesOrder is set if the result depends on the order of the rows in the frame.
	TakesOrder bool
	name       string
}

// positionalFunctions go by a row's position in its partition, and rankingFunctions by its keys.
// Neither uses the frame.
var (
	positionalFunctions = []string{"row_number", "ntile", "lag", "lead"}
	rankingFunctions    = []string{"rank", "dense_rank", "percent_rank", "cume_dist"}
)

// write puts the ties where they do not change which rows are peers.
func (c WindowCall) write(ties roworder.Order) string {
	w := c.Window
	order := w.Order
	arguments := c.Arguments
	frame := w.Frame
	switch {
	case len(ties) == 0 || slices.Contains(rankingFunctions, c.Function):
	case slices.Contains(positionalFunctions, c.Function):
		order = slices.Concat(order, ties)
		frame = ""
	case w.CountsRows && !strings.Contains(frame, "EXCLUDE GROUP") && !strings.Contains(frame, "EXCLUDE TIES"):
		order = slices.Concat(order, ties)
	case c.TakesOrder:
		arguments += slices.Concat(order, ties).Clause()
	}
	var partition string
	if len(w.PartitionBy) > 0 {
		partition = "PARTITION BY " + commas(w.PartitionBy)
	}
	return c.Function + "(" + arguments + ")" + c.Filter + " OVER (" + partition + order.Clause() + frame + ")"
}

// Windows has the calls of window functions in one SELECT.
type Windows struct {
	p     *Planner
	calls []WindowCall
	// names has the columns of the calls by their SQL.
	names map[string]string
}

// Add returns the name of the column with a call's result. Equal calls share one.
func (ws *Windows) Add(call WindowCall) string {
	sql := call.write(nil)
	ws.p.Spend(sql)
	if ws.names == nil {
		ws.names = map[string]string{}
	}
	if ws.names[sql] == "" {
		call.name = ws.p.NewName("c")
		ws.names[sql] = call.name
		ws.calls = append(ws.calls, call)
	}
	return ws.names[sql]
}

// columns returns the calls as items of a select list.
func (ws *Windows) columns() []string {
	return scalar.Map(ws.calls, func(call WindowCall) string {
		return call.write(call.Window.ties()) + " AS " + call.name
	})
}

// arrange tells each window the order of its ties, and returns the order in which the rows leave the last one.
// Postgres sorts the rows for one window after another, unless they are sorted already.
func (ws *Windows) arrange(input roworder.Order, groupKeys []*GroupKey) roworder.Order {
	var sortedBy, before roworder.Order
	order := input
	// If a later step sorts as the windows did, they must all break ties alike.
	isFollowed := false
	for _, w := range ws.inTurn(groupKeys) {
		keys := w.keys()
		if !sortedBy.StartsWith(keys) {
			sortedBy = keys
			before = order
			order = slices.Concat(keys, order)
		} else if len(sortedBy) == 0 {
			before = input
		}
		further := sortedBy[len(keys):]
		rest := before
		w.ties = func() roworder.Order {
			if isFollowed || input.Certainty() >= roworder.Likely {
				return slices.Concat(further, rest)
			}
			return further
		}
	}
	if len(sortedBy) == 0 {
		return input
	}
	return scalar.Map(order.Clamped(roworder.Likely, roworder.Implied), func(key roworder.Key) roworder.Key {
		sql := key.SQL
		key.SQL = func() string {
			isFollowed = true
			return sql()
		}
		return key
	})
}

// inTurn returns the windows in the order in which Postgres computes them. It numbers their keys as it meets them,
// and starts with the windows whose keys came last, and with the longer of two that start alike.
func (ws *Windows) inTurn(groupKeys []*GroupKey) []*Window {
	windows := scalar.Map(ws.calls, func(call WindowCall) *Window { return call.Window })
	met := scalar.Map(groupKeys, func(key *GroupKey) string { return key.Value.SQL })
	for _, w := range windows {
		for _, key := range slices.Concat(w.Order, w.Partition) {
			met = append(met, key.Value)
		}
	}
	slices.SortStableFunc(windows, func(a, b *Window) int {
		return slices.CompareFunc(b.keys(), a.keys(), func(x, y roworder.Key) int {
			return cmp.Or(slices.Index(met, x.Value)-slices.Index(met, y.Value), cmp.Compare(x.Direction, y.Direction))
		})
	})
	return windows
}
