package fingerprint

import (
	"encoding/json"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
)

func TestAFingerprintWithoutCollationsAndLabelsEvolvesUnaltered(t *testing.T) {
	const stored = `{"oid": 20000, "slots": 1, "columns": [{"number": 1, "name": "s", "type": 20001, "modifier": -1,
		"shown": {"name": "public.status", "oid": 0, "modifier": -1}}]}`
	var before, now Table
	require.NoError(t, json.Unmarshal([]byte(stored), &before))
	require.NoError(t, json.Unmarshal([]byte(stored), &now))
	require.Equal(t, source.Same, Compare(&before, &now).Outcome)

	described := &now.Columns[0].Postgres
	described.Base = described.Name
	described.Labels = row.NewLabels([]string{"new", "paid"})
	described.DefaultCollation = row.Collation{Provider: row.ICU, Locale: "en-US"}
	difference := Compare(&before, &now)
	assert.Equal(t, source.Evolved, difference.Outcome)
	assert.Empty(t, difference.Alteration)
}

func TestCompare(t *testing.T) {
	type relation = catalog.Relation
	addColumn := func(r *relation) { catalogtest.AddColumn(r, "b", 200) }
	newFile := func(r *relation) { r.File++ }
	for name, c := range map[string]struct {
		changes    []func(*relation)
		outcome    source.Outcome
		alteration string
		truncate   bool
	}{
		"nothing":     {outcome: source.Same},
		"vacuum full": {changes: list(newFile), outcome: source.Same},
		"rename": {
			changes:    list(func(r *relation) { r.Name = "u" }),
			outcome:    source.Evolved,
			alteration: "renamed",
		},
		"new column": {
			changes:    list(addColumn),
			outcome:    source.Evolved,
			alteration: `"b" was added`,
		},
		"dropped column": {
			changes: list(func(r *relation) { catalogtest.DropColumn(r, "a") }),
			outcome: source.Evolved, alteration: `"a" was dropped`,
		},
		"new column with a default": {
			changes: list(addColumn, func(r *relation) { r.Attributes[2].HasMissing = true }),
			outcome: source.Rewritten, alteration: "show its default",
		},
		"text to varchar": {
			changes: list(func(r *relation) { r.Attributes[1].Type = pgtype.VarcharOID }),
			outcome: source.Evolved, alteration: "another type",
		},
		"int to bigint": {
			changes: list(newFile, func(r *relation) { r.Toast++ }, func(r *relation) {
				r.Attributes[0].Type = pgtype.Int8OID
			}),
			outcome: source.Rewritten, alteration: "another type",
		},
		"rewrite": {
			changes: list(newFile, func(r *relation) { r.Toast++ }),
			outcome: source.Evolved, alteration: "It was rewritten", truncate: true,
		},
		"new key": {
			changes:    list(func(r *relation) { r.Constraint++ }),
			outcome:    source.Evolved,
			alteration: "identity",
		},
		"published anew": {
			changes: list(func(r *relation) { r.Routes[0].Through = "table 2" }),
			outcome: source.Rewritten, alteration: "publications",
		},
	} {
		t.Run(name, func(t *testing.T) {
			changed := catalogtest.Table("a")
			for _, change := range c.changes {
				change(&changed)
			}
			before := New(catalogtest.Table("a"), catalog.Types{})
			now := New(changed, catalog.Types{})
			difference := Compare(before, now)
			assert.Equal(t, c.outcome, difference.Outcome)
			assert.Contains(t, difference.Alteration, c.alteration)
			assert.Equal(t, c.truncate, difference.Truncate.XID != 0)
		})
	}
}

func list[T any](items ...T) []T { return items }

func TestPartitionsChangeWithoutATrace(t *testing.T) {
	root := func(partitions ...catalog.Partition) *Table {
		r := catalogtest.Table()
		r.Partitioned = true
		r.Partitions = map[uint32]catalog.Partition{}
		for i, p := range partitions {
			r.Partitions[uint32(i+1)] = p
		}
		return New(r, catalog.Types{})
	}
	leaf := func(file, version uint32, joinedEmpty bool) catalog.Partition {
		return catalog.Partition{
			Leaf:        true,
			Storage:     catalog.Storage{File: file},
			Version:     version,
			JoinedEmpty: joinedEmpty,
		}
	}
	first := leaf(1, 100, true)
	before := root(first)
	assert.Equal(t, source.Same, Compare(before, root(first, leaf(2, 200, true))).Outcome)
	assert.Equal(t, "A partition was attached.", Compare(before, root(first, leaf(2, 200, false))).Alteration)
	assert.Equal(t, "A partition was detached or dropped.", Compare(before, root()).Alteration)
	assert.EqualValues(t, 300, Compare(before, root(leaf(9, 300, true))).Truncate.XID)
	assert.Equal(t, source.Rewritten, Compare(before, root(leaf(9, 300, true), leaf(10, 301, true))).Outcome)
}
