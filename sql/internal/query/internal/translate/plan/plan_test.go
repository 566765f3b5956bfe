package plan

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/scalar/scalartest"
	"serac/sql/internal/query/internal/translate/roworder"
)

var n = Column{scalartest.Column("n", datum.Int4), "n"}

// selectN starts SELECT n FROM t.
func selectN(p *Planner) *Selection {
	s := p.NewSelection()
	s.From = Table("t", func() string { return "position" })
	s.Select([]Column{n})
	return s
}

func TestASubqueryHasHiddenColumnsOnlyIfItsOrderIsUsed(t *testing.T) {
	p := NewPlanner(t.Context(), scalartest.NewBuilder())
	assert.Equal(t, `(SELECT "n" AS "c1" FROM t) AS "t4"("c2")`, p.Subquery(selectN(p).Query()).Write(Request{}))

	from := p.Subquery(selectN(p).Query())
	assert.Equal(t, []string{`"c7"`}, from.Order.Columns())
	assert.Equal(t, `(SELECT "n" AS "c5", position FROM t) AS "t8"("c6", "c7")`, from.Write(Request{}))
}

func TestRowsAreSortedOnlyWhereDuckDBWouldLoseTheirOrder(t *testing.T) {
	for _, c := range []struct {
		where    string
		request  Request
		isSorted bool
	}{
		{"true", Request{SortedFrom: roworder.Stated}, false},
		{"true", Request{SortedFrom: roworder.Stated, IsCorrelated: true}, true},
		{"x IN (1, 2, '3, 4, 5')", Request{SortedFrom: roworder.Stated}, false},
		{"x IN (1, 2, 3, 4, 5)", Request{SortedFrom: roworder.Stated}, true},
		{"x IN (1, 2, 3, 4, 5)", Request{}, false},
	} {
		p := NewPlanner(t.Context(), scalartest.NewBuilder())
		s := p.selectAll(p.Values([]Column{n}, [][]string{{"2"}, {"1"}}))
		s.Where.Add(c.where, false)
		assert.Equal(t, c.isSorted, strings.Contains(s.Query().Write(c.request), "ORDER BY"), c)
	}
}

func TestEqualAggregatesShareAColumn(t *testing.T) {
	s := selectN(NewPlanner(t.Context(), scalartest.NewBuilder()))
	key := s.AddGroupKey(n.Expr)
	s.GroupBy([][]*GroupKey{{key}})
	grouped, isKey := s.Grouping.Key(n.Expr)
	assert.True(t, isKey)
	assert.Equal(t, s.Grouping.Aggregate("count(*)"), s.Grouping.Aggregate("count(*)"))
	s.Select([]Column{{Expr: grouped}})
	assert.Equal(t,
		`SELECT "g1" AS "c3" FROM (SELECT "n" AS "g1", count(*) AS "a2" FROM t GROUP BY GROUPING SETS ((1)))`,
		s.Query().Write(Request{}))
}

func TestAVolatileValueIsComputedOnlyForTheRowsWithinTheLimit(t *testing.T) {
	s := selectN(NewPlanner(t.Context(), scalartest.NewBuilder()))
	s.Select([]Column{{Expr: scalar.Expr{SQL: "random()", Type: datum.Float8}}})
	q := s.Limited(Limits{Count: scalar.Expr{SQL: "3", Constant: true}}, false)
	assert.True(t, q.ComputesAfterLimit)
	assert.Regexp(t, `^SELECT random\(\) AS "c1" FROM \(.* LIMIT 3\)$`, q.Write(Request{}))
}

func TestALongUnionStaysFlat(t *testing.T) {
	p := NewPlanner(t.Context(), scalartest.NewBuilder())
	q := selectN(p).Query()
	for range 3 {
		q = p.SetOperation("UNION", true, q, selectN(p).Query())
	}
	assert.Regexp(t, `^\(SELECT [^()]*\)( UNION ALL \(SELECT [^()]*\)){3}$`, q.Write(Request{}))
}

func TestPlanningEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, scalar.Catch(func() { NewPlanner(ctx, nil).Spend("") }), context.Canceled)
}
