package expression

import (
	"fmt"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/plan"
	"serac/sql/internal/query/internal/translate/roworder"
	"serac/sql/internal/query/internal/translate/scope"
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

// DefineWindows gives a scope the windows of a WINDOW clause.
func (x *Binder) DefineWindows(s *scope.Scope, nodes []*pg_query.Node) {
	s.Windows = map[string]*pg_query.WindowDef{}
	for _, node := range nodes {
		w := window{node.GetWindowDef(), x, s}
		if s.Windows[w.Name] != nil {
			x.cursor.FailAt(w.Location, pgerror.WindowingError, `window "%s" is already defined`, w.Name)
		}
		s.Windows[w.Name] = w.inherited()
	}
}

func (c functionCall) overWindow() scalar.Expr {
	s := c.s
	switch {
	case s.Bans.Windows == "aggregate functions":
		scalar.Failf(pgerror.GroupingError, "aggregate function calls cannot contain window function calls")
	case s.Bans.Windows != "":
		scalar.Failf(pgerror.WindowingError, "window functions are not allowed in %s", s.Bans.Windows)
	case c.AggDistinct || len(c.AggOrder) > 0 || c.AggFilter != nil && builtin.KindOf(c.name) == builtin.Window:
		scalar.Failf(pgerror.FeatureNotSupported,
			"DISTINCT, ORDER BY and FILTER are not implemented for this window function")
	}
	w := window{c.Over, c.x, s}
	if w.Name != "" {
		w.WindowDef = w.lookUp(w.Name)
	} else {
		w.WindowDef = w.inherited()
	}
	var args []scalar.Expr
	var filter string
	s.Within(scope.Bans{Windows: "window functions", Sets: "window functions"}, func() {
		var guard func(scalar.Expr) scalar.Expr
		filter, guard = c.filter(&s.Plan.Output)
		args = scalar.Map(c.arguments(), guard)
	})
	var over *plan.Window
	stage := s.Plan.Sets.Stage
	s.Plan.Sets.Stage = plan.BeforeWindows
	s.Within(scope.Bans{Windows: "window functions"}, func() { over = w.bind() })
	s.Plan.Sets.Stage = stage
	c.x.cursor.Location = c.Location
	emit := func(takesOrder bool) func(function, arguments string) string {
		return func(function, arguments string) string {
			return s.Plan.Windows.Add(plan.WindowCall{
				Function: function, Arguments: arguments, Filter: filter, Window: over, TakesOrder: takesOrder,
			})
		}
	}
	return builtin.Call(c.x.b, c.name, args, &builtin.Group{Emit: emit(false), EmitInOrder: emit(true)})
}

// window is a window's definition being translated in a scope.
type window struct {
	*pg_query.WindowDef
	x *Binder
	s *scope.Scope
}

func (w window) lookUp(name string) *pg_query.WindowDef {
	if w.s.Windows[name] == nil {
		w.x.cursor.FailAt(w.Location, pgerror.UndefinedObject, `window "%s" does not exist`, name)
	}
	return w.s.Windows[name]
}

// inherited fills in what the window takes from the one that it names.
func (w window) inherited() *pg_query.WindowDef {
	if w.Refname == "" {
		return w.WindowDef
	}
	base := w.lookUp(w.Refname)
	if len(w.PartitionClause) > 0 || len(w.OrderClause) > 0 && len(base.OrderClause) > 0 ||
		base.FrameOptions&frameGiven != 0 {
		w.x.cursor.FailAt(w.Location, pgerror.WindowingError, `cannot override a clause of window "%s"`, w.Refname)
	}
	return &pg_query.WindowDef{
		PartitionClause: base.PartitionClause, OrderClause: slices.Concat(base.OrderClause, w.OrderClause),
		FrameOptions: w.FrameOptions, StartOffset: w.StartOffset, EndOffset: w.EndOffset,
	}
}

func (w window) bind() *plan.Window {
	b := w.x.b
	// The steps after the window may sort by its keys as well.
	shared := func(e scalar.Expr) scalar.Expr {
		e = b.Known(e)
		if e.IsVolatile() || strings.Contains(e.SQL, "SELECT ") {
			return w.s.Plan.Output.Precompute(e, true)
		}
		return e
	}
	over := &plan.Window{CountsRows: w.FrameOptions&(frameGiven|frameRange|frameGroups) == frameGiven}
	for _, value := range scalar.Map(w.x.values(w.s, w.PartitionClause), shared) {
		over.PartitionBy = append(over.PartitionBy, b.EqualityKey(value).SQL)
		over.Partition = append(over.Partition, roworder.ByValue(b, value, roworder.Ascending, roworder.Implied))
	}
	over.Order = w.x.orderBy(w.s, w.OrderClause, shared)
	over.Frame = w.frame()
	return over
}

func (w window) frame() string {
	options := w.FrameOptions
	unit := " GROUPS"
	switch {
	case options&frameGiven == 0:
		return ""
	case options&frameRange != 0:
		unit = " RANGE"
	case options&frameGroups == 0:
		unit = " ROWS"
	case len(w.OrderClause) == 0:
		scalar.Failf(pgerror.WindowingError, "GROUPS mode requires an ORDER BY clause")
	}
	start, startOffset := w.frameBound(options, w.StartOffset)
	end, endOffset := w.frameBound(options>>1, w.EndOffset)
	// DuckDB counts fewer than no rows in such a frame.
	both := options & (options >> 1)
	if both&framePreceding != 0 && startOffset < endOffset || both&frameFollowing != 0 && startOffset > endOffset {
		scalar.Refuse("a window frame that ends before it starts")
	}
	return unit + " BETWEEN " + start + " AND " + end + map[int32]string{
		frameExcludeCurrent: " EXCLUDE CURRENT ROW",
		frameExcludeGroup:   " EXCLUDE GROUP",
		frameExcludeTies:    " EXCLUDE TIES",
	}[options&(frameExcludeCurrent|frameExcludeGroup|frameExcludeTies)]
}

// frameBound also returns a key that sorts as the offset does.
func (w window) frameBound(bits int32, node *pg_query.Node) (sql, key string) {
	switch {
	case bits&frameUnboundedPreceding != 0:
		return "UNBOUNDED PRECEDING", ""
	case bits&frameUnboundedFollowing != 0:
		return "UNBOUNDED FOLLOWING", ""
	case bits&frameCurrentRow != 0:
		return "CURRENT ROW", ""
	}
	own := w.s.Beside(w.s.Relations, "window frames")
	offset := w.x.Value(own, node)
	if len(own.Ungrouped) > 0 {
		scalar.Failf(pgerror.InvalidColumnReference, "the offset of a window frame must not contain variables")
	}
	if w.FrameOptions&frameRange != 0 {
		offset = w.rangeOffset(offset)
	} else {
		offset = w.x.b.Require(offset, datum.Int8, "ROWS")
	}
	switch text := datum.Format(offset.Type, offset.Value, w.x.b.Zone); {
	case w.x.parameters.Varies(offset):
		scalar.Refuse("a window frame whose offset is not a constant")
	case offset.IsNull():
		scalar.Failf(pgerror.NullValueNotAllowed, "frame offset must not be null")
	case strings.Contains(text, "-") && !offset.Type.Is(datum.Float8) || strings.HasPrefix(text, "-") || text == "NaN":
		scalar.Failf(pgerror.InvalidFrameOffset, "frame offset must not be negative")
	}
	sql = offset.SQL
	key = datum.Key(offset.Type, offset.Value)
	if v, isInterval := offset.Value.(datum.Interval); isInterval {
		sql = fmt.Sprintf("(to_months(%d) + to_days(%d) + to_microseconds(%d))", v.Months, v.Days, v.Micros)
	}
	if bits&framePreceding != 0 {
		return sql + " PRECEDING", key
	}
	return sql + " FOLLOWING", key
}

// rangeOffset allows the types on which DuckDB adds and subtracts as Postgres does.
func (w window) rangeOffset(offset scalar.Expr) scalar.Expr {
	if len(w.OrderClause) != 1 {
		scalar.Failf(pgerror.WindowingError,
			"RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	var wanted datum.Type
	switch key := w.x.Value(w.s, w.OrderClause[0].GetSortBy().Node).Quantity().Type; {
	case key.IsInteger():
		wanted = datum.Int8
	case key.IsFixed():
		wanted = datum.Numeric
	case key.Is(datum.Float8):
		wanted = key
	case key.Is(datum.Date, datum.Timestamp) || key.Is(datum.Timestamptz) && w.x.b.Zone.String() == "UTC":
		wanted = datum.Duration
	}
	if wanted.OID == 0 || !scalar.IsImplicit(offset.Type, wanted) {
		scalar.Refuse("RANGE with an offset for these types")
	}
	return w.x.b.Coerce(offset, wanted)
}
