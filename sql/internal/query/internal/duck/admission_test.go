package duck

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// crowd is an admission with two slots, whose memory is short until it is told otherwise.
type crowd struct {
	*admission
	t     *testing.T
	ample atomic.Bool
}

func inCrowd(t *testing.T, test func(*crowd)) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{t: t}
		c.admission = newAdmission(2*slotBytes, c.ample.Load)
		test(c)
	})
}

// ask returns where the turn will be, once there is one.
func (c *crowd) ask(ctx context.Context, need demand) *atomic.Pointer[turn] {
	got := new(atomic.Pointer[turn])
	go func() {
		t, _ := c.enter(ctx, need, func(error) { c.leave(got.Load()) })
		got.Store(t)
	}()
	synctest.Wait()
	return got
}

func (c *crowd) after(pause time.Duration) {
	time.Sleep(pause)
	synctest.Wait()
}

func TestQueriesBeyondTheSlotsWaitInOrder(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		ctx := c.t.Context()
		cancelled, cancel := context.WithCancel(ctx)
		first := c.ask(ctx, shared)
		second := c.ask(ctx, shared)
		gone := c.ask(cancelled, shared)
		third := c.ask(ctx, shared)
		fourth := c.ask(ctx, shared)
		fifth := c.ask(ctx, shared)
		cancel()
		c.after(time.Minute)
		require.Nil(t, third.Load())
		require.NotNil(t, c.ask(ctx, light).Load())

		c.leave(first.Load())
		c.after(0)
		require.Nil(t, gone.Load())
		require.NotNil(t, third.Load())
		require.Nil(t, fourth.Load())

		c.setBusy(second.Load(), false)
		c.after(idleAfter + pollPeriod)
		require.NotNil(t, fourth.Load(), "an idle cursor has no slot")
		require.Nil(t, fifth.Load())

		c.ample.Store(true)
		c.after(extraEvery + pollPeriod)
		require.NotNil(t, fifth.Load())
	})
}

func TestAQueryThatNeedsTheEngineAloneGetsIt(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		ctx := c.t.Context()
		c.ample.Store(true)
		long := c.ask(ctx, shared)
		retried := c.ask(ctx, alone)
		later := c.ask(ctx, shared)
		c.after(time.Second)
		require.Nil(t, later.Load())
		c.after(longRunning)
		require.NotNil(t, later.Load(), "it need not wait for the long query")

		c.leave(later.Load())
		require.Nil(t, retried.Load())
		c.leave(long.Load())
		last := c.ask(ctx, shared)
		c.after(time.Minute)
		require.NotNil(t, retried.Load())
		require.Nil(t, last.Load())
	})
}

func TestOnlyACursorThatStaysIdleIsClosed(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		ctx := c.t.Context()
		cursor := c.ask(ctx, shared).Load()
		require.False(t, c.closeAbandoned(ctx))
		c.setBusy(cursor, false)
		time.AfterFunc(abandonedAfter/2, func() { c.setBusy(cursor, true) })
		require.True(t, c.closeAbandoned(ctx))
		require.Len(t, c.open, 1)
		c.setBusy(cursor, false)
		require.True(t, c.closeAbandoned(ctx))
		require.Empty(t, c.open)
	})
}

func TestSpillIsChargedToThoseAtWork(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		idle := c.ask(c.t.Context(), shared).Load()
		working := c.ask(c.t.Context(), shared).Load()
		c.setBusy(idle, false)
		c.after(time.Second)
		require.Nil(t, c.charge(0))
		require.Same(t, working, c.charge(1<<20))
		c.leave(working)
		require.Nil(t, c.charge(0))
	})
}
