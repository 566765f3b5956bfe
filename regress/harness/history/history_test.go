package history

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
)

func TestASeedReplaysItsChoices(t *testing.T) {
	play := func(seed uint64) (choices string) {
		h := New(&harness.Pair{T: t}, seed)
		for range 30 {
			choices += h.NewName(OneOf(h, "a", "b", "c"))
		}
		return choices
	}
	first := play(1)
	require.Equal(t, first, play(1))
	require.NotEqual(t, first, play(2))
}
