package fold

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg/layout"
	"serac/internal/row"
	"serac/replication/source"
)

func TestCompleteFindsTheValuesOfEveryVersion(t *testing.T) {
	for seed, layout := range []layout.Layout{
		{}, {SortBy: layout.Fields{{Column: "other", Transform: layout.Identity}}},
	} {
		t.Run(fmt.Sprint(layout), func(t *testing.T) {
			t.Parallel()
			b := newBench(t, row.Int, false, layout)
			dice := rand.New(rand.NewPCG(uint64(seed), 1))
			model := map[uint32]values{}
			for range 60 {
				var changes []source.Change
				wanted := map[int]string{}
				found := map[int]string{}
				for i := range dice.IntN(120) {
					if changes = append(changes, randomChange(dice, model, false)); hasUnchanged(changes[i]) {
						key := binary.BigEndian.Uint32(changes[i].New.Cells(nil)[1].Value())
						wanted[i] = string(newRow(key, model[key]))
					}
				}
				require.NoError(t, b.batch.Complete(t.Context(), changes, func(i int, whole row.Row) error {
					require.NotContains(t, found, i)
					found[i] = string(whole)
					return nil
				}))
				require.Equal(t, wanted, found)
				require.NoError(t, b.apply(changes))
				if dice.IntN(3) == 0 {
					b.commit()
					require.Equal(t, model, b.rows())
				}
			}
		})
	}
}
