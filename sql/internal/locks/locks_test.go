package locks

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
)

func keepNone(string) bool { return false }

// start asks for a lock in the background, and returns once that has succeeded, failed or begun to wait.
func start(ctx context.Context, o *Owner, object string, waiter Waiter) <-chan error {
	time.Sleep(time.Millisecond) // so that no two waits begin at once
	outcome := make(chan error, 1)
	go func() { outcome <- o.Acquire(ctx, object, waiter) }()
	synctest.Wait()
	return outcome
}

func TestALockGoesToThoseWhoStillWaitInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := NewTable(nil)
		holder := table.NewOwner()
		second := table.NewOwner()
		third := table.NewOwner()
		require.NoError(t, holder.Acquire(t.Context(), "a", Waiter{ProcessID: 1}))
		impatient, cancel := context.WithCancel(t.Context())
		canceled := start(impatient, table.NewOwner(), "a", Waiter{ProcessID: 8})
		timedOut := start(t.Context(), table.NewOwner(), "a", Waiter{ProcessID: 9, Timeout: time.Minute})
		secondGets := start(t.Context(), second, "a", Waiter{ProcessID: 2})
		thirdGets := start(t.Context(), third, "a", Waiter{ProcessID: 3})

		cancel()
		require.ErrorIs(t, <-canceled, context.Canceled)
		require.Equal(t, pgerror.LockNotAvailable, pgerror.From(<-timedOut, "").Code)
		require.Error(t, table.NewOwner().Acquire(t.Context(), "a", Waiter{Timeout: NoWait}))
		require.Equal(t, map[uint32]Wait{2: {"a", []uint32{1}}, 3: {"a", []uint32{1, 2}}}, table.Waits())

		holder.Release(keepNone)
		require.NoError(t, <-secondGets)
		require.Empty(t, thirdGets)
		second.Release(keepNone)
		require.NoError(t, <-thirdGets)
		third.Release(keepNone)
		require.Empty(t, table.queues)
	})
}

func TestOnlyTheLastToJoinACycleGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := NewTable(nil)
		owners := map[string]*Owner{}
		for _, object := range []string{"a", "b", "c", "d"} {
			owners[object] = table.NewOwner()
			require.NoError(t, owners[object].Acquire(t.Context(), object, Waiter{}))
		}
		aGets := start(t.Context(), owners["a"], "b", Waiter{})
		bGets := start(t.Context(), owners["b"], "c", Waiter{})
		bystanderGets := start(t.Context(), owners["d"], "a", Waiter{})
		time.Sleep(time.Second)
		require.Equal(t, pgerror.DeadlockDetected,
			pgerror.From(<-start(t.Context(), owners["c"], "a", Waiter{}), "").Code)

		owners["c"].Release(keepNone)
		require.NoError(t, <-bGets)
		owners["b"].Release(keepNone)
		require.NoError(t, <-aGets)
		owners["a"].Release(keepNone)
		require.NoError(t, <-bystanderGets)
	})
}
