package job

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
)

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	time.Sleep(time.Second)
	return ctx.Err()
}

func TestAJobHasItsResultBeforeItSignals(t *testing.T) {
	runner := NewRunner(t.Context())
	failure := errors.New("it failed")
	failed := runner.Start(func(context.Context) error { return failure })
	<-runner.Finished()
	done, err := failed.Result()
	require.True(t, done)
	require.Equal(t, failure, err)

	panicked := runner.Start(func(context.Context) error { panic("a bug") })
	<-runner.Finished()
	_, err = panicked.Result()
	require.Equal(t, pgerror.InternalError, pgerror.From(err, "").Code)
}

func TestAJobEndsWhenItIsStoppedOrWithItsRunner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		runner := NewRunner(ctx)
		stopped := runner.Start(untilCancelled)
		other := runner.Start(untilCancelled)
		stopped.Stop()
		_, err := stopped.Result()
		require.ErrorIs(t, err, context.Canceled)
		done, _ := other.Result()
		require.False(t, done)

		// Nobody has taken the first signal, which must not hold up the second job.
		cancel()
		time.Sleep(2 * time.Second)
		done, _ = other.Result()
		require.True(t, done)
	})
}
