package translate

import (
	"fmt"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// The bits of WindowDef.FrameOptions. The bit for a frame's end is twice that for its start.
const (
	frameGiven              = 0x1
	frameRange              = 0x2
	frameGroups             = 0x8
	frameUnboundedPreceding = 0x20
	frameUnboundedFollowing = 0x80
	frameCurrentRow         = 0x200
	framePreceding          = 0x800
	frameFollowing          = 0x2000
	frameExcludeCurrent     = 0x8000
	frameExcludeGroup       = 0x10000
	frameExcludeTies        = 0x20000
)

func (t *translator) windowClause(s *scope, nodes []*pg_query.Node) {
	s.windows = map[string]*pg_query.WindowDef{}
	for _, node := range nodes {
		window := node.GetWindowDef()
		if s.windows[window.Name] != nil {
			t.failAt(window.Location, pgerror.WindowingError, `window "%s" is already defined`, window.Name)
		}
		s.windows[window.Name] = t.inherit(s, window)
	}
}

func (t *translator) namedWindow(s *scope, name string, location int32) *pg_query.WindowDef {
	if s.windows[name] == nil {
		t.failAt(location, pgerror.UndefinedObject, `window "%s" does not exist`, name)
	}
	return s.windows[name]
}

// inherit fills in what a window takes from the one that it names.
func (t *translator) inherit(s *scope, window *pg_query.WindowDef) *pg_query.WindowDef {
	if window.Refname == "" {
		return window
	}
	base := t.namedWindow(s, window.Refname, window.Location)
	if len(window.PartitionClause) > 0 || len(window.OrderClause) > 0 && len(base.OrderClause) > 0 || base.FrameOptions&frameGiven != 0 {
		t.failAt(window.Location, pgerror.WindowingError, `cannot override a clause of window "%s"`, window.Refname)
	}
	return &pg_query.WindowDef{
		PartitionClause: base.PartitionClause, OrderClause: append(base.OrderClause[:len(base.OrderClause):len(base.OrderClause)], window.OrderClause...),
		FrameOptions: window.FrameOptions, StartOffset: window.StartOffset, EndOffset: window.EndOffset,
	}
}

func (t *translator) windowCall(s *scope, name string, kind builtin.Kind, call *pg_query.FuncCall) scalar.Expr {
	switch {
	case s.noWindows == "aggregate functions":
		scalar.Failf(pgerror.GroupingError, "aggregate function calls cannot contain window function calls")
	case s.noWindows != "":
		scalar.Failf(pgerror.WindowingError, "window functions are not allowed in %s", s.noWindows)
	case call.AggDistinct || len(call.AggOrder) > 0 || call.AggFilter != nil && kind == builtin.Window:
		scalar.Failf(pgerror.FeatureNotSupported, "DISTINCT, ORDER BY and FILTER are not implemented for this window function")
	}
	definition := t.inherit(s, call.Over)
	if call.Over.Name != "" {
		definition = t.namedWindow(s, call.Over.Name, call.Over.Location)
	}
	var args []scalar.Expr
	var filter string
	s.within("", "window functions", "window functions", func() {
		var guard func(scalar.Expr) scalar.Expr
		filter, guard = t.filter(s, &s.output, call)
		args = scalar.Map(t.arguments(s, name, call), guard)
	})
	var over *window
	s.within("", "window functions", "", func() {
		s.setsAt(beforeWindows, func() { over = t.window(s, definition) })
	})
	t.location = call.Location
	emit := func(takesOrder bool) func(function, arguments string) string {
		return func(function, arguments string) string {
			return t.windowColumn(s, &windowCall{
				function: function, arguments: arguments, filter: filter, window: over, takesOrder: takesOrder,
			})
		}
	}
	return builtin.Call(t.Builder, name, args, &builtin.Group{Emit: emit(false), EmitInOrder: emit(true)})
}

func (t *translator) window(s *scope, definition *pg_query.WindowDef) *window {
	// The steps after the window may sort by its keys as well.
	shared := func(e scalar.Expr) scalar.Expr {
		e = t.Known(e)
		if e.IsVolatile() || strings.Contains(e.SQL, "SELECT ") {
			return t.precompute(&s.output, e, true)
		}
		return e
	}
	w := &window{countsRows: definition.FrameOptions&frameGiven != 0 && definition.FrameOptions&(frameRange|frameGroups) == 0}
	for _, value := range scalar.Map(t.valuesOf(s, definition.PartitionClause), shared) {
		w.partitionBy = append(w.partitionBy, t.EqualityKey(value).SQL)
		w.partition = append(w.partition, t.keyByValue(value, ascending, implied))
	}
	w.order = t.orderBy(s, definition.OrderClause, shared)
	w.frame = t.frame(s, definition)
	return w
}

func (t *translator) frame(s *scope, window *pg_query.WindowDef) (sql string) {
	options := window.FrameOptions
	switch {
	case options&frameGiven == 0:
		return sql
	case options&frameRange != 0:
		sql += " RANGE"
	case options&frameGroups == 0:
		sql += " ROWS"
	case len(window.OrderClause) == 0:
		scalar.Failf(pgerror.WindowingError, "GROUPS mode requires an ORDER BY clause")
	default:
		sql += " GROUPS"
	}
	start, startOffset := t.frameBound(s, window, options, window.StartOffset)
	end, endOffset := t.frameBound(s, window, options>>1, window.EndOffset)
	// DuckDB counts fewer than no rows in such a frame.
	if both := options & (options >> 1); both&framePreceding != 0 && startOffset < endOffset || both&frameFollowing != 0 && startOffset > endOffset {
		scalar.Refuse("a window frame that ends before it starts")
	}
	sql += " BETWEEN " + start + " AND " + end
	return sql + map[int32]string{
		frameExcludeCurrent: " EXCLUDE CURRENT ROW", frameExcludeGroup: " EXCLUDE GROUP", frameExcludeTies: " EXCLUDE TIES",
	}[options&(frameExcludeCurrent|frameExcludeGroup|frameExcludeTies)]
}

// frameBound also returns a key that sorts as the offset does.
func (t *translator) frameBound(s *scope, window *pg_query.WindowDef, bits int32, node *pg_query.Node) (sql, key string) {
	switch {
	case bits&frameUnboundedPreceding != 0:
		return "UNBOUNDED PRECEDING", ""
	case bits&frameUnboundedFollowing != 0:
		return "UNBOUNDED FOLLOWING", ""
	case bits&frameCurrentRow != 0:
		return "CURRENT ROW", ""
	}
	own := s.beside(s.relations, "window frames")
	offset := t.value(own, node)
	if len(own.uses) > 0 {
		scalar.Failf(pgerror.InvalidColumnReference, "the offset of a window frame must not contain variables")
	}
	if window.FrameOptions&frameRange != 0 {
		offset = t.rangeOffset(s, window, offset)
	} else {
		offset = t.Require(offset, datum.Int8, "ROWS")
	}
	switch text := datum.Format(offset.Type, offset.Value, t.Zone); {
	case !offset.Constant && t.input.Argument != nil:
		scalar.Refuse("a window frame whose offset is not a constant")
	case offset.IsNull():
		scalar.Failf(pgerror.NullValueNotAllowed, "frame offset must not be null")
	case strings.Contains(text, "-") && !offset.Type.Is(datum.Float8) || strings.HasPrefix(text, "-") || text == "NaN":
		scalar.Failf(pgerror.InvalidFrameOffset, "frame offset must not be negative")
	}
	sql, key = offset.SQL, datum.Key(offset.Type, offset.Value)
	if v, isInterval := offset.Value.(datum.Interval); isInterval {
		sql = fmt.Sprintf("(to_months(%d) + to_days(%d) + to_microseconds(%d))", v.Months, v.Days, v.Micros)
	}
	if bits&framePreceding != 0 {
		return sql + " PRECEDING", key
	}
	return sql + " FOLLOWING", key
}

// rangeOffset allows the types on which DuckDB adds and subtracts as Postgres does.
func (t *translator) rangeOffset(s *scope, window *pg_query.WindowDef, offset scalar.Expr) scalar.Expr {
	if len(window.OrderClause) != 1 {
		scalar.Failf(pgerror.WindowingError, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	var wanted datum.Type
	switch key := t.value(s, window.OrderClause[0].GetSortBy().Node).Quantity().Type; {
	case key.IsInteger():
		wanted = datum.Int8
	case key.IsFixed():
		wanted = datum.Numeric
	case key.Is(datum.Float8):
		wanted = key
	case key.Is(datum.Date, datum.Timestamp) || key.Is(datum.Timestamptz) && t.Zone.String() == "UTC":
		wanted = datum.Duration
	}
	if wanted.OID == 0 || !scalar.IsImplicit(offset.Type, wanted) {
		scalar.Refuse("RANGE with an offset for these types")
	}
	return t.Coerce(offset, wanted)
}
