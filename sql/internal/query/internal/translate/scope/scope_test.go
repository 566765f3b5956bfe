package scope

import (
	"strings"
	"testing"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/scalar/scalartest"
	"serac/sql/internal/query/internal/translate/plan"
)

func relation(name string, columns ...string) *Relation {
	return NewRelation(name, scalar.Map(columns, func(column string) plan.Column {
		return plan.Column{Name: column, Expr: scalartest.Column(name+"_"+column, datum.Int4)}
	}))
}

func resolve(s *Scope, name string) string {
	return s.Resolve(&pg_query.ColumnRef{Fields: scalar.Map(strings.Split(name, "."), pg_query.MakeStrNode)}).SQL
}

// nested returns the scope of a subquery on b and c, inside a query on a.
func nested(t *testing.T) *Scope {
	planner := plan.NewPlanner(t.Context(), scalartest.NewBuilder())
	outer := New(planner, nil)
	outer.Relations = []*Relation{relation("a", "x", "y")}
	inner := New(planner, outer)
	inner.Relations = []*Relation{relation("b", "x", "z"), relation("c", "z")}
	return inner
}

func TestTheNearestLevelHasAName(t *testing.T) {
	s := nested(t)
	for name, want := range map[string]string{"x": `"b_x"`, "y": `"a_y"`, "a.x": `"a_x"`, "c.z": `"c_z"`} {
		assert.Equal(t, want, resolve(s, name))
	}
	for name, code := range map[string]string{
		"z": pgerror.AmbiguousColumn, "w": pgerror.UndefinedColumn, "b.y": pgerror.UndefinedColumn,
		"d.x": pgerror.UndefinedTable, "ctid": pgerror.FeatureNotSupported, "b": pgerror.FeatureNotSupported,
	} {
		assert.Equal(t, code, scalartest.Code(func() { resolve(s, name) }), name)
	}
}

func TestOnlyAVolatileCorrelatedSubqueryIsTiedToItsOuterRow(t *testing.T) {
	s := nested(t)
	assert.Nil(t, s.Outer.NearestUsedBy(func() { resolve(s, "x") }))
	level := s.Outer.NearestUsedBy(func() { resolve(s, "y") })
	require.Same(t, s.Outer, level)
	assert.Equal(t, plan.Request{}, Dependence{IsVolatile: true}.Request())
	assert.Equal(t, plan.Request{IsCorrelated: true}, Dependence{Level: level}.Request())
	assert.NotEmpty(t, Dependence{Level: level, IsVolatile: true}.Request().OuterRow)
}

func TestBansNestAndAreLifted(t *testing.T) {
	s := nested(t)
	s.Within(BanAll("WHERE"), func() {
		s.Within(Bans{Sets: "CASE"}, func() { assert.Equal(t, Bans{"WHERE", "WHERE", "CASE"}, s.Bans) })
	})
	assert.Zero(t, s.Bans)
}

func TestAnAliasLeavesTheRelationAsItIs(t *testing.T) {
	r := relation("a", "x", "y")
	aliased := r.As(&pg_query.Alias{Aliasname: "b", Colnames: []*pg_query.Node{pg_query.MakeStrNode("p")}})
	assert.Equal(t, `"a_x"`, FindColumn(aliased.Columns, "p").SQL)
	assert.NotNil(t, FindColumn(aliased.Columns, "y"))
	assert.Nil(t, FindColumn(r.Columns, "p"))
}
