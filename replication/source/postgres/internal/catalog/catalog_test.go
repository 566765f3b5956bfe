package catalog

import (
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"

	"serac/replication/source/postgres/internal/convert"
)

func TestRoutesContinueOnlyIfOneHasLasted(t *testing.T) {
	route := Route{Publication: "p", Through: "table 1", Version: "10", Actions: "iudt"}
	for name, c := range map[string]struct {
		change    func(*Route)
		continues bool
	}{
		"unchanged":            {func(*Route) {}, true},
		"left and came back":   {func(r *Route) { r.Through = "table 2" }, false},
		"altered and restored": {func(r *Route) { r.Version = "11" }, false},
		"filtered":             {func(r *Route) { r.Filter = "{:varattno 1}" }, false},
		"new owner": {func(r *Route) {
			r.Version = "11"
			r.Owner = 5
		}, true},
	} {
		now := route
		c.change(&now)
		assert.Equal(t, c.continues, Routes{route}.ContinueAs(Routes{now}), name)
		assert.True(t, Routes{route}.ContinueAs(Routes{now, route}), name)
	}
}

func TestRoutesArePartialIfTheyWithholdAChange(t *testing.T) {
	const filter = "{:varattno 2 :location 7}"
	assert.False(t, Routes{{Actions: "iudt", Filter: filter}}.ArePartial())
	assert.False(t, Routes{{Actions: "iu"}, {Actions: "dt"}}.ArePartial())
	assert.True(t, Routes{{Actions: "iud"}}.ArePartial())
	assert.True(t, Routes{{Actions: "iut"}, {Actions: "d", Filter: filter}}.ArePartial())

	filtered := Routes{{Filter: filter}}
	assert.True(t, filtered.SendSameRows(Routes{{Filter: "{:varattno 2 :location -1}"}}))
	assert.True(t, filtered.FilterOn(2))
	assert.False(t, filtered.FilterOn(1))
}

func TestChangesArriveUnderOneName(t *testing.T) {
	resolve := func(partitioned bool, routes ...Route) Relation {
		r := Relation{Logged: true, Partitioned: partitioned, Routes: routes}
		r.resolveRoutes()
		return r
	}
	own := Route{Publication: "a", Through: "table 1", Entry: 1}
	inherited := Route{Publication: "a", Through: "table 2", Inherited: true}
	viaRoot := Route{Publication: "b", Through: "table 3", Inherited: true, ViaRoot: true}
	assert.Equal(t, Routes{own}, resolve(false, own, inherited).Routes)
	assert.True(t, resolve(true, own).IsPublishedByPartition())

	underRoot := resolve(false, own, viaRoot)
	assert.False(t, underRoot.IsPublished())
	assert.Equal(t, []string{"a"}, underRoot.memberOf)
}

func TestTypesAreResolvedBeneathDomainsAndArrays(t *testing.T) {
	const domain, array = 20000, 20001
	types := Types{ByOID: map[uint32]Type{
		domain: {Base: pgtype.VarcharOID, BaseModifier: 14, Delimiter: ","},
		array:  {Element: domain},
	}}
	want := convert.Type{OID: pgtype.VarcharOID, Modifier: 14, List: true, Delimiter: ","}
	assert.Equal(t, want, types.Resolve(Attribute{Type: array, Modifier: -1, Dimensions: 1}))
	assert.Equal(t, convert.Type{OID: array}, types.Resolve(Attribute{Type: array, Dimensions: 2}))
	assert.EqualValues(t, pgtype.VarcharOID, types.Describe(Attribute{Type: domain}).OID)
	assert.Zero(t, types.Describe(Attribute{Type: array}).OID)
}
