package held

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg/warehouse"
	"serac/internal/row"
	"serac/replication/internal/fake"
	"serac/replication/internal/receiver"
	"serac/replication/source"
)

var table = fake.Describe("a")

func newLog(t *testing.T) *Log {
	files, err := warehouse.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, files.Close()) })
	log := NewLog(files, files.Location("held")+"/")
	log.StartSession(nil, table)
	return log
}

// hold adds an insert of each id to the transaction at a position, and spills after each.
func hold(t *testing.T, log *Log, at source.Position, ids ...uint32) {
	for _, id := range ids {
		log.Add(receiver.Transaction{At: at}, source.Change{Operation: source.Insert, New: fake.Pack(id, 9)})
		require.NoError(t, log.Spill(t.Context()))
	}
}

func commit(log *Log, at source.Position) {
	log.Seal(at)
	log.Committed()
}

// play returns the position and the row of each change.
func play(t *testing.T, log *Log, p Playback) (played []string, err error) {
	p.Take = func(in receiver.Transaction, change source.Change) error {
		played = append(played, fmt.Sprint(in.At, ": ", fake.Format(p.Table.Columns, change.New)))
		return nil
	}
	err = log.Play(t.Context(), p)
	return played, err
}

func TestCommittedChangesKeepTheirTransactions(t *testing.T) {
	log := newLog(t)
	hold(t, log, "1", 1, 2)
	hold(t, log, "2", 3)
	commit(log, "3")
	hold(t, log, "3", 4)
	commit(log, "5")
	hold(t, log, "5", 5)

	for _, c := range []struct {
		from, until source.Position
		wanted      []string
	}{
		{"", source.Present, []string{"1: 1 9", "1: 2 9", "2: 3 9", "3: 4 9"}},
		{"2", "3", []string{"2: 3 9"}},
		{"3", "4", []string{"3: 4 9"}},
		{"4", source.Present, nil},
	} {
		played, err := play(t, log, Playback{Table: table, From: c.from, Until: c.until})
		require.NoError(t, err)
		require.Equal(t, c.wanted, played, "from %q until %q", c.from, c.until)
	}
}

func TestChangesComeInThePresentColumns(t *testing.T) {
	log := newLog(t)
	hold(t, log, "1", 1)
	commit(log, "2")

	// The column n was dropped, and its name used again.
	now := table
	now.ColumnIDs = []int{1, 3}
	played, err := play(t, log, Playback{Table: now, Until: source.Present})
	require.NoError(t, err)
	require.Equal(t, []string{"1: 1 NULL"}, played)
}

func TestOnlyAChangeInDoubtMayBeAlteredOrLost(t *testing.T) {
	log := newLog(t)
	hold(t, log, "1", 1)
	commit(log, "2")
	retyped := table
	retyped.Columns = slices.Clone(table.Columns)
	retyped.Columns[1].Type = row.Type{Kind: row.String}
	check := func(inDoubt []string) {
		t.Helper()
		_, err := play(t, log, Playback{Table: retyped, Until: source.Present, Exact: "1"})
		require.ErrorAs(t, err, new(*source.Stale))
		played, err := play(t, log, Playback{Table: retyped, Until: source.Present, Exact: "2"})
		require.NoError(t, err)
		require.Equal(t, inDoubt, played)
	}
	check([]string{"1: 1 NULL"})

	require.NoError(t, log.warehouse.Delete(t.Context(), log.folder+log.objects()[0].Name))
	check(nil)
}
