// Package history has what the random histories of every source share: the seeds, the script and the disturbances.
package history

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
)

var (
	firstSeed = flag.Uint64("first-history", 1, "the seed of the first random history")
	seedCount = flag.Uint64("histories", 20, "how many random histories to play")
)

// ForEachSeed runs a subtest for each seed that the flags pick.
func ForEachSeed(t *testing.T, play func(t *testing.T, seed uint64)) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { play(t, seed) })
	}
}

// History is a random run of changes. A seed gives the same statements every time.
type History struct {
	*harness.Pair
	Random *rand.Rand
	// Script has all that was done, for the report of a failure.
	Script []string
	// NoRecopies limits the history to changes for which no table may be copied again.
	NoRecopies bool
	// KeepsDropped is set if the subscription has dropped_columns = 'keep'.
	KeepsDropped bool

	names int
}

// New returns a history that logs its script if the test fails.
func New(p *harness.Pair, seed uint64) *History {
	h := &History{Pair: p, Random: rand.New(rand.NewPCG(seed, 0))}
	p.T.Cleanup(func() {
		if p.T.Failed() {
			p.T.Logf("Replay it with -first-history=%d -histories=1. It was:\n%s", seed, strings.Join(h.Script, "\n"))
		}
	})
	return h
}

// Chance returns true once in so many calls, on average.
func (h *History) Chance(in int) bool { return h.Random.IntN(in) == 0 }

// OneOf picks a choice at random.
func OneOf[T any](h *History, choices ...T) T { return choices[h.Random.IntN(len(choices))] }

// NewName returns a name that the history has not used.
func (h *History) NewName(prefix string) string {
	h.names++
	return fmt.Sprint(prefix, h.names)
}

// Command runs a statement on Serac, and adds it to the script.
func (h *History) Command(sql string) {
	h.Script = append(h.Script, "-- on Serac: "+sql)
	h.OnSerac(sql)
}

// Disturb does one thing to Serac that must leave the replicas right: a crash, a new option, a resync or a vacuum.
func (h *History) Disturb() {
	switch h.Random.IntN(7) {
	case 0, 1:
		h.Script = append(h.Script, "-- kill -9")
		h.Serac.Kill()
		if h.Chance(2) {
			require.NoError(h.T, os.RemoveAll(filepath.Join(h.Serac.Dir, "staging")))
		}
		h.Serac.Start()
	case 2:
		h.Command(fmt.Sprintf("ALTER SUBSCRIPTION sub SET (binary = %t)", h.Chance(2)))
	case 3:
		h.Command("SELECT serac.resync('sub')")
	case 4, 5:
		h.Command(OneOf(h, "VACUUM", "VACUUM FULL"))
	default:
		h.Command("SELECT serac.sync('sub')")
	}
}

// RowsRepaired is the sum over all tables.
func (h *History) RowsRepaired() int {
	count, err := strconv.Atoi(h.OnSerac("SELECT coalesce(sum(rows_repaired), 0) FROM serac.tables"))
	require.NoError(h.T, err)
	return count
}

// Repair has all tables compared, twice. The second time must find nothing, even among the values that are stored in
// another form than the source's.
func (h *History) Repair() {
	resync := func() int {
		h.Command("SELECT serac.resync('sub')")
		h.Command("SELECT serac.sync('sub')")
		return h.RowsRepaired()
	}
	first := resync()
	require.Equal(h.T, first, resync(), "rows were repaired again")
}
