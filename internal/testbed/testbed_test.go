package testbed

import (
	"flag"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newBlock(t *testing.T) *portBlock {
	block := &portBlock{}
	block.claimBlock(t)
	t.Cleanup(func() { block.claim.Close() })
	return block
}

func TestBlocksOfPortsDoNotOverlap(t *testing.T) {
	seen := map[int]bool{}
	for range 8 {
		block := newBlock(t).take(t) / portsPerBlock
		require.False(t, seen[block])
		seen[block] = true
	}
}

func TestAPortIsReservedUntilItsTestEnds(t *testing.T) {
	block := newBlock(t)
	held := block.take(t)
	// Together, these need more ports than the block has.
	for round := range 3 {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			for range portsPerBlock / 2 {
				require.NotContains(t, []int{held, block.first}, block.take(t))
			}
		})
	}
}

func TestLockWaitsForItsHolder(t *testing.T) {
	path := t.TempDir()
	unlock, err := Lock(path)
	require.NoError(t, err)
	locked := make(chan struct{})
	go func() {
		defer close(locked)
		if unlock, err := Lock(path); assert.NoError(t, err) {
			unlock()
		}
	}()
	select {
	case <-locked:
		t.Error("two hold the lock")
	case <-time.After(50 * time.Millisecond):
	}
	unlock()
	<-locked
}

func TestNothingStartsUnderShort(t *testing.T) {
	before := fmt.Sprint(testing.Short())
	require.NoError(t, flag.Set("test.short", "true"))
	defer func() { require.NoError(t, flag.Set("test.short", before)) }()
	for name, start := range map[string]func(*testing.T){
		"Postgres": func(t *testing.T) { StartPostgres(t) },
		"MySQL":    func(t *testing.T) { StartMySQL(t) },
		"S3":       func(t *testing.T) { StartS3(t) },
		"Glue":     func(t *testing.T) { StartGlue(t) },
		"Output":   func(t *testing.T) { Output(t, exec.Command("true")) },
	} {
		t.Run(name, func(t *testing.T) {
			start(t)
			t.Error("the test was not skipped")
		})
	}
}

func TestATestCanPickItsOwnPostgres(t *testing.T) {
	for _, folder := range []string{"/first", "/second"} {
		t.Setenv("PG_BIN", folder)
		require.Equal(t, folder+"/psql", Program(t, "postgres", "psql"))
	}
}
