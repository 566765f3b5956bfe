package maintenance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/internal/icebergtest"
	"serac/iceberg/layout"
	"serac/internal/row"
)

func addressesOf(t *testing.T, table *iceberg.Table) map[string]iceberg.RowAddress {
	addresses := map[string]iceberg.RowAddress{}
	require.NoError(t, table.Scan(t.Context(), table.Columns, func(location string, position uint32, r row.Row) error {
		word := string(row.Cell(r).Value())
		require.NotContains(t, addresses, word)
		addresses[word] = iceberg.RowAddress{Location: location, Position: position}
		return nil
	}))
	return addresses
}

// churn commits some new words, and deletes some old ones.
func churn(t *testing.T, table *iceberg.Table, dice *rand.Rand) *iceberg.Table {
	var fresh []string
	for range dice.IntN(30) {
		fresh = append(fresh, fmt.Sprint(dice.Uint64()))
	}
	var deletes iceberg.Deletes
	addresses := addressesOf(t, table)
	for _, word := range slices.Sorted(maps.Keys(addresses)) {
		if dice.IntN(12) == 0 {
			deletes.Add(addresses[word].Location, addresses[word].Position)
		}
	}
	change := icebergtest.Adding(t, table, fresh...)
	var err error
	change.Deletes, err = table.WriteDeletes(t.Context(), deletes)
	require.NoError(t, err)
	return icebergtest.Stage(t, change)
}

func TestACompactionKeepsTheRowsThroughLaterDeletes(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 0))
	table := icebergtest.New(t)
	compacted := 0
	rounds := 40
	if testing.Short() {
		rounds = 12
	}
	for range rounds {
		table = churn(t, table, dice)
		compaction, err := Compact(t.Context(), table, Effort(dice.IntN(3)))
		require.NoError(t, err)
		for range dice.IntN(3) {
			table = churn(t, table, dice)
		}
		if compaction == nil {
			continue
		}
		wanted := addressesOf(t, table)
		change, err := compaction.Rebase(t.Context(), table)
		require.NoError(t, err)
		require.NoError(t,
			compaction.Moves(t.Context(), table.Columns, func(from, to iceberg.RowAddress, r row.Row) error {
				word := string(row.Cell(r).Value())
				require.Equal(t, wanted[word], from)
				wanted[word] = to
				return nil
			}))
		table = icebergtest.Reload(t, icebergtest.Stage(t, *change))
		compacted++
		require.Equal(t, wanted, addressesOf(t, table))
		require.EqualValues(t, len(wanted), table.Totals().Rows, "no delete names a file that is gone")
	}
	require.Greater(t, compacted, rounds/2)

	outdated, err := Compact(t.Context(), churn(t, table, dice), Complete)
	require.NoError(t, err)
	change, err := outdated.Rebase(t.Context(), icebergtest.Stage(t, iceberg.Change{Table: table, Replace: true}))
	require.NoError(t, err)
	require.Nil(t, change)
}

func TestPartitionsAreListedInOrderWithTheirOutdatedFiles(t *testing.T) {
	table := icebergtest.Stage(t, icebergtest.Adding(t, icebergtest.New(t), "old"))
	byInitial := layout.Fields{{Column: "word", Transform: layout.Truncate, Size: 1}}
	updates, err := iceberg.Options{PartitionBy: &byInitial}.Updates(table)
	require.NoError(t, err)
	table, err = table.StageUpdates(t.Context(), updates...)
	require.NoError(t, err)
	partitions, err := Partitions(t.Context(), icebergtest.Stage(t, icebergtest.Adding(t, table, "bee", "ant", "bat")))
	require.NoError(t, err)
	var described []string
	for _, p := range partitions {
		described = append(described, fmt.Sprintf("%s: %d %d", p.Name, p.Rows, p.OutdatedFiles))
	}
	require.Equal(t, []string{": 1 1", "truncate(1, word)=a: 1 0", "truncate(1, word)=b: 2 0"}, described)
}
