package fingerprint

import (
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
)

// stored has every tag that released versions have written.
const stored = `{
	"oid": 20000, "schema": "public", "name": "t", "file": 1, "toast": 2, "version": 3, "slots": 4, "constraint": 5,
	"key": [0], "whole": true, "ambiguous": true, "loose": true,
	"columns": [{
		"number": 1, "name": "a", "type": 6, "modifier": 7, "filled": true, "version": 8,
		"resolved": {"oid": 9, "modifier": 10, "enum": true, "list": true, "delimiter": ","},
		"shown": {"name": "mood[]", "oid": 0, "modifier": -1}
	}],
	"enums": {"9": {"glad": {"oid": 11, "version": 12}}},
	"composites": {"13": "1:23"},
	"places": [{
		"publication": "pub", "through": "table 14", "inherited": true, "version": "15", "owner": 16, "actions": "iudt",
		"via_root": true, "generated": true, "entry": 14, "columns": [1], "filter": "{}"
	}],
	"partitioned": true,
	"partitions": {"17": {
		"tie": "18", "leaf": true, "silent": true, "born": true, "file": 19, "toast": 20, "version": 21,
		"column_versions": "22", "filled": ["a"], "full": true, "key": ["a"]
	}}
}`

func TestTheStoredFormatKeepsEveryField(t *testing.T) {
	decoded, err := Decode([]source.Table{{ID: "20000", Fingerprint: []byte(stored)}, {Fingerprint: []byte(stored)}})
	require.NoError(t, err)
	require.Equal(t, []uint32{20000, 0}, OIDs(decoded))
	table, err := decoded[0].Describe(nil)
	require.NoError(t, err)
	require.JSONEq(t, stored, string(table.Fingerprint))
}

func TestARetiredColumnGivesUpItsName(t *testing.T) {
	r := catalogtest.Table("a")
	before := New(r, catalog.Types{})
	catalogtest.DropColumn(&r, "a")
	catalogtest.AddColumn(&r, "a", 200)
	now := New(r, catalog.Types{})
	table, err := now.Describe(before.ColumnsNotIn(now))
	require.NoError(t, err)
	assert.Equal(t, []int{1, 3, 2}, table.ColumnIDs)
	assert.Equal(t, "a__2", table.Columns[2].Name)
	assert.Equal(t, 1, table.Retired)
	assert.True(t, table.Columns[0].Identifier)
}

func TestIdentity(t *testing.T) {
	identity := func(change func(*catalog.Relation)) source.Identity {
		r := catalogtest.Table("a")
		change(&r)
		return New(r, catalog.Types{}).Identity
	}
	assert.Equal(t, source.Identity{Key: []int{0}}, identity(func(r *catalog.Relation) { r.FullIdentity = true }))
	assert.Equal(t, source.Identity{Key: []int{0, 1}, Whole: true},
		identity(func(r *catalog.Relation) { r.Deferrable = true }))
	assert.Zero(t, identity(func(r *catalog.Relation) { r.Routes[0].Columns = []int{2} }))
	assert.True(t, identity(func(r *catalog.Relation) { r.Attributes[0].Type = pgtype.Float8OID }).Ambiguous)
	assert.Equal(t, source.Identity{Key: []int{1}, Ambiguous: true, Loose: true}, identity(func(r *catalog.Relation) {
		r.Partitions = map[uint32]catalog.Partition{1: {Leaf: true, Key: []string{"a"}}}
	}))
}
