package reading

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestOnlySmallerSmallTablesPassBetweenTwoChunks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const large = 10 * SmallTableRows
		limits := NewLimits(1, 0)
		require.NoError(t, limits.acquire(t.Context(), large))
		var served []int64
		for _, rank := range []int64{large / 2, 500, 0} {
			go func() {
				if limits.acquire(t.Context(), rank) == nil {
					served = append(served, rank)
					limits.release()
				}
			}()
		}
		synctest.Wait()

		require.NoError(t, limits.letSmallPass(t.Context(), 500))
		require.Equal(t, []int64{0}, served)
		require.NoError(t, limits.letSmallPass(t.Context(), large))
		require.Equal(t, []int64{0, 500}, served)
		limits.release()
		synctest.Wait()
		require.Equal(t, []int64{0, 500, large / 2}, served)
	})
}

func TestACancelledWaitLosesNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := NewLimits(1, 0)
		require.NoError(t, limits.acquire(t.Context(), 1000))
		ctx, cancel := context.WithCancel(t.Context())
		small := make(chan error)
		go func() {
			err := limits.acquire(t.Context(), 0)
			cancel()
			small <- err
		}()
		synctest.Wait()

		require.ErrorIs(t, limits.letSmallPass(ctx, 1000), context.Canceled)
		require.NoError(t, <-small)
		limits.release()
		limits.release()
		require.Zero(t, limits.busy)
		require.Empty(t, limits.queue)
	})
}
