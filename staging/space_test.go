package staging

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFullStoreWaitsOnlyWhileADrainIsAtWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var store Store
		store.space.limit = 10
		store.space.logs.Store(10)
		freedAt := time.Now().Add(10 * roomTimeout)
		remove := store.AddReader(func() bool {
			if time.Now().After(freedAt) {
				store.space.logs.Store(9)
			}
			return true
		})
		require.NoError(t, store.AwaitRoom(t.Context()))
		require.False(t, store.IsFull())

		remove()
		store.space.indexes.Store(1)
		require.ErrorIs(t, store.AwaitRoom(t.Context()), ErrLimit)
	})
}
