package review

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
	"serac/replication/source/postgres/internal/fingerprint"
)

func relation(oid uint32, name string) catalog.Relation {
	r := catalogtest.Table("a")
	r.OID = oid
	r.Name = name
	return r
}

func compare(t *testing.T, config source.Config, before []catalog.Relation, now ...catalog.Relation) Result {
	var tables []source.Table
	var fingerprints []*fingerprint.Table
	for _, r := range before {
		tables = append(tables, source.Table{Schema: r.Schema, Name: r.Name})
		fingerprints = append(fingerprints, fingerprint.New(r, catalog.Types{}))
	}
	result, err := comparison{config: config, now: catalog.Catalog{Relations: now}}.run(tables, fingerprints)
	require.NoError(t, err)
	return result
}

func TestAReplicaGoesWithItsNameFirst(t *testing.T) {
	type relations = []catalog.Relation
	type outcomes = []source.Outcome
	a := relation(1, "a")
	b := relation(2, "b")
	unpublished := a
	unpublished.Routes = nil
	for name, c := range map[string]struct {
		now      relations
		outcomes outcomes
		joined   int
	}{
		"same":        {relations{a, b}, outcomes{source.Same, source.Same}, 0},
		"joined":      {relations{a, b, relation(3, "c")}, outcomes{source.Same, source.Same}, 1},
		"gone":        {relations{unpublished}, outcomes{source.Unpublished, source.Dropped}, 0},
		"renamed":     {relations{relation(1, "c"), b}, outcomes{source.Evolved, source.Same}, 0},
		"replaced":    {relations{relation(1, "old"), relation(3, "a"), b}, outcomes{source.Rewritten, source.Same}, 1},
		"swapped":     {relations{relation(1, "b"), relation(2, "a")}, outcomes{source.Rewritten, source.Rewritten}, 0},
		"superseding": {relations{relation(1, "b")}, outcomes{source.Superseding, source.Rewritten}, 0},
	} {
		result := compare(t, source.Config{}, relations{a, b}, c.now...)
		summary := result.Summary()
		assert.Equal(t, c.outcomes, outcomes{summary.Tables[0].Outcome, summary.Tables[1].Outcome}, name)
		assert.Len(t, summary.Joined, c.joined, name)
		assert.True(t, result.agreesWith(result), name)
	}
}

func TestADiffHasObstaclesAndRetiredColumns(t *testing.T) {
	before := []catalog.Relation{catalogtest.Table("a", "b")}
	now := catalogtest.Table("a", "b")
	catalogtest.DropColumn(&now, "b")
	now.RowSecurity = true
	now.Attributes[1].Generated = "s"
	now.Routes[0].Generated = true
	diff := compare(t, source.Config{KeepDropped: true}, before, now).Tables[0]
	assert.Equal(t, 1, diff.Table.Retired)
	assert.ErrorContains(t, diff.Unreadable, "cannot read all")
	assert.ErrorContains(t, diff.Unfit, "generated column")
	assert.Zero(t, compare(t, source.Config{}, before, now).Tables[0].Table.Retired)
}

func TestDescendantsAreListedOnceAndEndAtARoot(t *testing.T) {
	children := map[uint32][]catalog.Child{
		1: {{OID: 2, Name: "middle", Partitioned: true}, {OID: 3, Name: "root", Partitioned: true},
			{OID: 4, Name: "leaf"}},
		2: {{OID: 4, Name: "leaf"}},
		3: {{OID: 5, Name: "hidden"}},
	}
	published := map[uint32]catalog.Relation{3: {Partitioned: true}}
	assert.Equal(t, []source.Child{{Name: "root"}, {Name: "leaf"}}, descendants(1, children, published))
}
