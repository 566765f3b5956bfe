package replica_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/internal/fake"
	"serac/replication/internal/receiver"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

var (
	insertOne = source.Change{Operation: source.Insert, New: fake.Pack(1, 10)}
	deleteTwo = source.Change{Operation: source.Delete, OldKey: fake.Pack(2)}
)

func apply(t *testing.T, to *replica.Table, changes ...source.Change) error {
	var slice replica.Slice
	for _, change := range changes {
		require.NoError(t, slice.Add(t.Context(), to, receiver.Transaction{At: "1"}, change))
	}
	return slice.Apply(t.Context())
}

func TestOnlyTablesWithChangesAreAuthorizedAndSealed(t *testing.T) {
	host := fake.NewHost(t)
	tables := host.OpenTables(t, host.Subscribe(t, "1", subscription.Ready, "a", "b"))
	require.NoError(t, apply(t, tables[0], insertOne))
	denied := pgerror.New(pgerror.InsufficientPrivilege, "permission denied")
	host.Writes.Set(fake.Fail("b", denied))
	require.NoError(t, tables.Authorize(t.Context()))
	host.Writes.Set(fake.Fail("a", denied))
	require.Equal(t, &source.Refusal{Report: denied}, tables.Authorize(t.Context()))

	sealed, err := tables.Seal(t.Context(), 0)
	require.NoError(t, err)
	require.Len(t, sealed, 1)
	require.Same(t, host.Memory, sealed[0].Destination)
	require.Empty(t, tables.TakeRecords())
}

func TestAMissingRowMakesATableStaleUnlessATransactionWasSkipped(t *testing.T) {
	host := fake.NewHost(t)
	tables := host.OpenTables(t, host.Subscribe(t, "1", subscription.Ready, "a", "b"))
	var stale *source.Stale
	require.ErrorAs(t, apply(t, tables[0], deleteTwo), &stale)
	require.Equal(t, []string{"a"}, stale.Tables)

	require.NoError(t, apply(t, tables[1], source.Change{Operation: source.Skipped}, deleteTwo))
	require.Equal(t, destination.Missed{Deletes: 1}, tables[1].TakeMissed())
	require.Zero(t, tables[1].TakeMissed())
	records := tables.TakeRecords()
	require.Len(t, records, 1)
	require.True(t, records[0].Source.Partial)
	require.Empty(t, tables.TakeRecords())
}

func TestChangesGoIntoTheReplicasColumnsByTheKeyOfTheirTime(t *testing.T) {
	host := fake.NewHost(t)
	columns := fake.Describe("a").Columns
	host.CreateInMemory(t, fake.Name("a"), []row.Column{columns[1], columns[0]})
	table := host.OpenTables(t, host.Subscribe(t, "1", subscription.Ready, "a"))[0]
	require.NoError(t, apply(t, table,
		insertOne,
		source.Change{Operation: source.Update, OldKey: fake.Pack(1), New: fake.Pack(2, 20)},
		source.Change{Operation: source.Rekey, New: []byte(`{"key": [1]}`)},
		source.Change{Operation: source.Update, OldKey: fake.Pack(20), New: fake.Pack(3, 30)},
	))
	var found row.Row
	probe := []source.Change{{Operation: source.Update, New: fake.Pack(30).AppendUnchanged()}}
	require.NoError(t, table.Replica.Table.Complete(t.Context(), probe, func(_ int, whole row.Row) error {
		found = whole
		return nil
	}))
	require.Equal(t, fake.Pack(30, 3), found)
}

func TestOpenBlamesTheTableThatAnotherProgramHasChanged(t *testing.T) {
	host := fake.NewHost(t)
	sub := host.Subscribe(t, "1", subscription.Ready, "a", "b")
	for wanted, spoil := range map[string]func(*replica.Plan){
		"was changed": func(p *replica.Plan) { p.Signature = "other columns" },
		"was dropped": func(p *replica.Plan) { p.Target = fake.Name("gone") },
	} {
		plans := fake.Plans(sub)
		spoil(&plans[1])
		_, err := replica.Open(t.Context(), host.Storage, sub, plans)
		var fault *replica.Fault
		require.ErrorAs(t, err, &fault)
		require.Equal(t, plans[1].Target, fault.Target)
		require.ErrorContains(t, err, wanted)
	}
}
