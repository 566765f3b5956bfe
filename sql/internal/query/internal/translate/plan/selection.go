package plan

import (
	"slices"

	"serac/sql/internal/query/internal/scalar"
)

// Selection is one SELECT. Its clauses and their expressions fill it in, and Query completes it.
// The steps are those of Postgres, in the order of the fields.
type Selection struct {
	From  Source
	Where Filter
	// Input has what is computed for each row that passes WHERE, and Output for each that reaches the windows and the
	// select list.
	Input    RowStep
	Grouping Grouping
	Having   Filter
	Output   RowStep
	Windows  Windows
	Sets     SetCalls
	// Columns are the select list. Values has theirs, and then the others that the query sorts by.
	Columns []Column
	Values  []scalar.Expr
	// Distinct has the indexes of the Values that must differ between rows.
	Distinct     []int
	IsDistinctOn bool
	Sort         []SortKey

	p *Planner
}

// SortKey is an item of ORDER BY.
type SortKey struct {
	// Index is one of Selection.Values.
	Index     int
	Direction string
}

// NewSelection starts a SELECT, which so far has one row and no columns.
func (p *Planner) NewSelection() *Selection {
	return &Selection{
		From:     Source{Write: func(Request) string { return "" }, canSort: always, streams: always},
		Input:    RowStep{p: p},
		Grouping: Grouping{p: p},
		Output:   RowStep{p: p},
		Windows:  Windows{p: p},
		Sets:     SetCalls{p: p},
		p:        p,
	}
}

func (p *Planner) selectAll(q Query) *Selection {
	s := p.NewSelection()
	s.SelectAll(p.Subquery(q))
	return s
}

// SelectAll makes it SELECT * FROM a subquery.
func (s *Selection) SelectAll(from Source) {
	s.From = from
	s.Select(from.Columns)
}

// Select sets the select list.
func (s *Selection) Select(columns []Column) {
	s.Columns = columns
	s.Values = valuesOf(columns)
}

// DistinctRows makes it SELECT DISTINCT.
func (s *Selection) DistinctRows() {
	for i := range s.Columns {
		s.Distinct = append(s.Distinct, i)
	}
}

// sortedIndexes are those of the values that DISTINCT or ORDER BY look at.
func (s *Selection) sortedIndexes() []int {
	return slices.Concat(s.Distinct, scalar.Map(s.Sort, func(key SortKey) int { return key.Index }))
}

// isPipeline reports whether DuckDB passes rows from FROM to the result in the order in which they come.
func (s *Selection) isPipeline() bool {
	return s.isPipelineUpToList() && !slices.ContainsFunc(scalar.SQLOf(s.Values), becomesJoin)
}

func (s *Selection) isPipelineUpToList() bool {
	if s.Grouping.IsGrouped || len(s.Distinct) > 0 || len(s.Windows.calls) > 0 {
		return false
	}
	expressions := slices.Concat(s.Where.movable, s.Where.volatile)
	for _, call := range s.Sets.calls {
		expressions = append(expressions, call.list)
	}
	for _, value := range s.Input.values {
		expressions = append(expressions, value.sql)
	}
	return !slices.ContainsFunc(expressions, becomesJoin)
}

// writeRows returns a FROM clause for the steps up to the windows.
func (s *Selection) writeRows(r Request) string {
	windows := s.Windows.columns()
	from := s.From.Write(r)
	if from != "" {
		from = " FROM " + from
	}
	from = s.p.writeFilter(withRowID(from, s.Input.ID, r), s.Where, r.tie())
	from = s.Input.write(s.Sets.write(from, BeforeGrouping))
	if s.Grouping.IsGrouped {
		from = s.Grouping.write(from)
	}
	from = s.p.writeFilter(withRowID(from, s.Output.ID, Request{}), s.Having, nil)
	from = s.Output.write(s.Sets.write(from, BeforeWindows))
	return layer(from, windows...)
}
