package fake

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
)

var warmUp sync.Once

// OnClock runs a test with a new host, on the fake clock.
func OnClock(t *testing.T, test func(*testing.T, *Host)) {
	// The first page of Parquet starts an encoder for all, which must not belong to one test's clock.
	warmUp.Do(func() {
		table, err := iceberg.NewTable(NewHost(t).scratch, Name("warm"), Describe("warm").Columns)
		require.NoError(t, err)
		writer := table.NewWriter()
		_, _, err = writer.Write(t.Context(), Pack(1, 1))
		require.NoError(t, err)
		_, err = writer.Flush()
		require.NoError(t, err)
	})
	// Two collections empty the pools of zstd's decoders, whose channels belong to the last test's clock.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		// The clean-ups of cancelled work have timers of their own.
		t.Cleanup(func() { time.Sleep(time.Hour) })
		test(t, NewHost(t))
	})
}

// Pass lets some time go by on the fake clock, and all goroutines do what they can in it.
func Pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}
