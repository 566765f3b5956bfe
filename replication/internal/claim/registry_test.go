package claim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/internal/fake"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

func codeOf(err error) string { return pgerror.From(err, "").Code }

func listingOf(tables ...string) source.Listing {
	listing := source.Listing{Publications: []string{"pub"}}
	for _, name := range tables {
		listing.Tables = append(listing.Tables, fake.Describe(name))
	}
	return listing
}

func TestSaveMakesMissingTablesAndLetsOthersGo(t *testing.T) {
	host := fake.NewHost(t)
	registry := NewRegistry(host.Storage, nil)
	sub := host.Subscribe(t, "1", subscription.Ready, "kept", "removed")
	definition := subscription.Definition{Settings: sub.Settings, CopyData: true}
	listing := listingOf("added", "kept")
	_, err := registry.Preview(t.Context(), definition, sub, listing)
	require.Equal(t, pgerror.UndefinedTable, codeOf(err))

	definition.Options.CreateTables = true
	change, err := registry.Preview(t.Context(), definition, sub, listing)
	require.NoError(t, err)
	require.True(t, change.RemovesAny())
	require.NoError(t, registry.CheckWritable(t.Context(), fake.Name("added")), "a preview changes nothing")

	require.NoError(t, registry.Save(t.Context(), definition, sub, listing))
	states := map[string]subscription.State{}
	for _, table := range host.Subscription(t).Tables {
		states[table.Target.Table] = table.State
	}
	require.Equal(t, map[string]subscription.State{"added": subscription.Copying, "kept": subscription.Ready}, states)
	require.Empty(t, host.Rows(t, "added"))
	require.NoError(t, registry.CheckWritable(t.Context(), fake.Name("removed")))
}

func TestNobodyElseMayHaveOrChangeATableThatIsFed(t *testing.T) {
	host := fake.NewHost(t)
	registry := NewRegistry(host.Storage, nil)
	sub := host.Subscribe(t, "1", subscription.Ready, "a")
	_, err := registry.Preview(t.Context(), subscription.Definition{}, &subscription.Subscription{ID: "other"},
		listingOf("a"))
	require.ErrorContains(t, err, `already fed by subscription "sub"`)

	changes := 0
	guard := func(name iceberg.Name) error {
		return registry.Guard(t.Context(), []iceberg.Name{fake.Name("free"), name}, func() error {
			changes++
			return nil
		})
	}
	require.Equal(t, pgerror.ObjectInUse, codeOf(guard(fake.Name("a"))))
	require.NoError(t, guard(fake.Name("a").ChangeLog()))
	sub.Options.ChangeLog = true
	require.NoError(t, host.Storage.Records.Update(t.Context(), sub))
	require.ErrorContains(t, guard(fake.Name("a").ChangeLog()), "is a change log")
	require.Equal(t, 1, changes)
}

func TestTwoTablesMayNotShareAReplica(t *testing.T) {
	listing := listingOf("a", "a")
	listing.Tables[1].ID = "another"
	listing.Tables[1].Schema = "other"
	var definition subscription.Definition
	definition.Options.TargetSchema = "all"
	_, err := NewRegistry(fake.NewHost(t).Storage, nil).
		Preview(t.Context(), definition, &subscription.Subscription{}, listing)
	require.Equal(t, pgerror.DuplicateTable, codeOf(err))
}
