package translate

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
)

// column is a value with the name that the user knows it by.
type column struct {
	scalar.Expr
	name string
	// use, if set, tells a scan that the column is needed.
	use func()
	// identifiers are the columns that determine this one.
	identifiers []string
	// item is the one of FROM that it comes from, unless a join has merged two.
	item *joinedItem
}

// relation is an item of FROM, or a join.
type relation struct {
	schema, name string
	columns      []*column
	// qualifiedOnly is set once a join has taken over the columns.
	qualifiedOnly bool
	// nullable is set if an outer join may fill it with NULLs.
	nullable bool
	// isValue is set for a function with one column, whose name stands for that column and not for a row.
	isValue bool
}

// scope is one level of a query, as its expressions see it.
type scope struct {
	outer     *scope
	relations []*relation
	views     map[string]*view
	// clause names the part being translated, if it allows no aggregates.
	clause string
	// noWindows and noSets do the same for window functions and set-returning functions.
	noWindows, noSets string
	// uses has the references to this level's columns that no grouping or aggregate has accounted for.
	uses []use
	// escapes counts the references from within to outer levels.
	escapes int
	// references has the item of FROM, or nil, for each use of this level's columns, also from within.
	references []*joinedItem
	// volatileCalls counts the calls of volatile functions in this level's own expressions.
	volatileCalls int
	// effects counts those of them that have an effect.
	effects int
	// matchesTargets is set in clauses where a volatile expression stands for an equal one of the select list.
	matchesTargets bool
	// input is for the rows of FROM, and output for those that reach the select list.
	input, output rowStep
	// order is that of the rows that aggregates get.
	order rowOrder

	sets []*set
	// setPlace is where the set-returning functions of the current clause belong.
	setPlace setPlace
	grouping grouping

	windows     map[string]*pg_query.WindowDef
	windowCalls []*windowCall
	// windowNames has the columns of those calls by their SQL.
	windowNames map[string]string
}

type use struct {
	name     string
	location int32
}

// beside returns a scope for a part of FROM that sees only some relations of this level.
func (s *scope) beside(relations []*relation, clause string) *scope {
	return &scope{outer: s.outer, relations: relations, views: s.views, clause: clause, noWindows: clause, noSets: clause}
}

// within runs translate with restrictions, which are lifted again afterwards. An empty one stays as it is.
func (s *scope) within(clause, noWindows, noSets string, translate func()) {
	saved := [3]string{s.clause, s.noWindows, s.noSets}
	for restriction, name := range map[*string]string{&s.clause: clause, &s.noWindows: noWindows, &s.noSets: noSets} {
		if name != "" {
			*restriction = name
		}
	}
	translate()
	s.clause, s.noWindows, s.noSets = saved[0], saved[1], saved[2]
}

// findColumn returns the only column of that name, or nil.
func findColumn(columns []*column, name string) (found *column) {
	for _, c := range columns {
		if c.name != name {
			continue
		}
		if found != nil {
			scalar.Failf(pgerror.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
		}
		found = c
	}
	return found
}

// visibleColumns are those that * stands for.
func visibleColumns(relations []*relation) (columns []*column) {
	for _, r := range relations {
		if !r.qualifiedOnly {
			columns = append(columns, r.columns...)
		}
	}
	return columns
}

// findRelation takes a name with an optional schema.
func (s *scope) findRelation(names []string) (*relation, *scope) {
	for level := s; level != nil; level = level.outer {
		var found *relation
		for _, r := range level.relations {
			if r.name != names[len(names)-1] || len(names) > 1 && r.schema != names[len(names)-2] {
				continue
			}
			if found != nil {
				scalar.Failf(pgerror.AmbiguousAlias, `table reference "%s" is ambiguous`, r.name)
			}
			found = r
		}
		if found != nil {
			return found, level
		}
	}
	return nil, nil
}

func (s *scope) mustFindRelation(names []string) (*relation, *scope) {
	r, level := s.findRelation(names)
	if r == nil {
		scalar.Failf(pgerror.UndefinedTable, `missing FROM-clause entry for table "%s"`, names[len(names)-1])
	}
	return r, level
}

// findName returns the column that a name without a qualifier stands for, or nil.
func (s *scope) findName(name string) (*column, *scope) {
	for level := s; level != nil; level = level.outer {
		var matches []*column
		for _, r := range level.relations {
			if c := r.unqualified(name); c != nil {
				matches = append(matches, c)
			}
		}
		if c := findColumn(matches, name); c != nil {
			return c, level
		}
	}
	return nil, nil
}

func (r *relation) unqualified(name string) *column {
	if r.qualifiedOnly {
		return nil
	}
	return findColumn(r.columns, name)
}

// refer returns a column's value for an expression in s. The column belongs to level.
func (t *translator) refer(s, level *scope, c *column) scalar.Expr {
	if c.use != nil {
		c.use()
	}
	for inner := s; inner != level; inner = inner.outer {
		inner.escapes++
	}
	level.references = append(level.references, c.item)
	if grouped, found := t.groupedColumn(level, c); found {
		return grouped
	}
	level.uses = append(level.uses, use{c.name, t.location})
	return c.Expr
}

func isStar(ref *pg_query.ColumnRef) bool {
	return ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil
}

// bareName returns the name if the node is nothing else, or "".
func bareName(node *pg_query.Node) string {
	if fields := node.GetColumnRef().GetFields(); len(fields) == 1 {
		return nameOf(fields[0])
	}
	return ""
}

func (t *translator) columnRef(s *scope, ref *pg_query.ColumnRef) scalar.Expr {
	t.location = ref.Location
	if r, level := s.wholeRow(ref); r != nil && r.isValue {
		return t.refer(s, level, r.columns[0])
	} else if r != nil {
		scalar.Refuse("a whole row as a value here")
	}
	names := scalar.Map(ref.Fields, nameOf)
	last := names[len(names)-1]
	var c *column
	var level *scope
	if len(names) == 1 {
		c, level = s.findName(last)
	} else {
		var r *relation
		r, level = s.mustFindRelation(names[:len(names)-1])
		c = findColumn(r.columns, last)
	}
	switch {
	case c != nil:
	case slices.Contains([]string{"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}, last):
		scalar.Refuse("the system column %s", last)
	case len(names) == 1:
		scalar.Failf(pgerror.UndefinedColumn, `column "%s" does not exist`, last)
	default:
		scalar.Failf(pgerror.UndefinedColumn, "column %s does not exist", strings.Join(names[len(names)-2:], "."))
	}
	return t.refer(s, level, c)
}

// wholeRow returns the relation if a reference is to all of its row.
func (s *scope) wholeRow(ref *pg_query.ColumnRef) (*relation, *scope) {
	names := scalar.Map(ref.GetFields(), nameOf)
	if isStar(ref) && len(names) > 1 {
		return s.mustFindRelation(names[:len(names)-1])
	}
	if len(names) != 1 || names[0] == "" {
		return nil, nil
	}
	if c, _ := s.findName(names[0]); c != nil {
		return nil, nil
	}
	return s.findRelation(names)
}
