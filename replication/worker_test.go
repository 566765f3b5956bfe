package replication

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

var twoTables = []string{"quick", "slow"}

// holdUp keeps the copies of the table slow waiting until release is called.
func (f *fixture) holdUp() (release func()) {
	released := make(chan struct{})
	f.source.onRead(func(ctx context.Context, table string) error {
		if table != "slow" {
			return nil
		}
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return func() { close(released) }
}

// failCopies fails those of the table slow.
func (f *fixture) failCopies(cause error) {
	f.source.onRead(func(_ context.Context, table string) error {
		if table == "slow" {
			return cause
		}
		return nil
	})
}

func TestABatchCommitsAtItsIntervalAndIsAcknowledgedAfterwards(t *testing.T) {
	withFixture(t, twoTables, func(f *fixture) {
		f.subscribe()
		f.requireEqual()
		acknowledged := func() source.Position {
			return locked(f.source, func() source.Position { return f.source.acknowledged })
		}
		before := acknowledged()
		f.source.commit(write{"quick", 1, 1}, write{"slow", 1, 1})
		f.pass(interval - time.Second)
		require.Empty(f.t, f.replica("quick"))
		require.Equal(f.t, before, acknowledged())
		lag, _ := f.summary().Lag()
		require.Equal(f.t, interval-time.Second, lag)

		f.pass(time.Second)
		require.Equal(f.t, rows{1: 1}, f.replica("quick"))
		require.Equal(f.t, rows{1: 1}, f.replica("slow"))
		require.Equal(f.t, f.source.present(), acknowledged())
	})
}

func TestACopyOutlastsPassingFaults(t *testing.T) {
	for name, fault := range map[string]func(*fixture){
		"the stream is cut":        func(f *fixture) { f.source.cutStreams() },
		"a commit fails":           func(f *fixture) { f.host.failCommit.Store(true) },
		"a commit's reply is lost": func(f *fixture) { f.host.loseReply.Store(true) },
		"a table joins":            func(f *fixture) { f.source.create("third") },
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, twoTables, func(f *fixture) {
				f.source.commit(write{"slow", 1, 1}, write{"slow", 2, 1})
				release := f.holdUp()
				f.subscribe()
				f.pass(2 * time.Second)
				f.source.commit(write{"slow", 1, 2}, write{"slow", 3, 1}, write{"quick", 1, 1})
				fault(f)
				f.pass(interval + 5*time.Second)
				f.source.commit(write{"slow", 2, 0})
				release()
				f.requireEqual()
				require.Equal(f.t, 1, f.source.readsOf("slow"))
			})
		})
	}
}

func TestACopyOutlastsTheFailureOfItsOwnCommit(t *testing.T) {
	for _, isCommitted := range []bool{false, true} {
		withFixture(t, twoTables, func(f *fixture) {
			f.source.commit(write{"slow", 1, 1}, write{"slow", 2, 1})
			release := f.holdUp()
			f.subscribe()
			f.source.commit(write{"slow", 1, 2}, write{"slow", 3, 1})
			f.pass(interval + 5*time.Second)
			f.source.commit(write{"slow", 2, 0})
			f.host.failCommit.Store(!isCommitted)
			f.host.loseReply.Store(isCommitted)
			release()
			f.pass(5 * time.Second)
			require.Contains(f.t, f.summary().Failures.Last, errCommit.Error())
			f.requireEqual()
			require.Equal(f.t, 1, f.source.readsOf("slow"))
			require.Equal(f.t, 1, f.source.readsOf("quick"))
		})
	}
}

func TestACopyFromBeforeARestartOfTheSourceIsNotTrusted(t *testing.T) {
	withFixture(t, twoTables, func(f *fixture) {
		release := f.holdUp()
		f.subscribe()
		f.source.change(func() { f.source.restarts++ })
		f.source.cutStreams()
		f.pass(5 * time.Second)
		release()
		f.requireEqual()
		require.Equal(f.t, 2, f.source.readsOf("slow"))
	})
}

func TestAStalledCopyTimesOutAndCountsAsLag(t *testing.T) {
	withFixture(t, twoTables, func(f *fixture) {
		release := f.holdUp()
		f.subscribe()
		f.source.commit(write{"quick", 1, 1}, write{"slow", 1, 1})
		f.pass(59 * time.Second)
		require.Equal(f.t, 1, f.source.readsOf("slow"))
		require.Equal(f.t, rows{1: 1}, f.replica("quick"))

		f.pass(31 * time.Second)
		require.Equal(f.t, 2, f.source.readsOf("slow"))
		require.Regexp(f.t, `"public.slow".*stalled`, f.summary().Failures.Last)
		lag, _ := f.summary().Lag()
		require.Equal(f.t, 90*time.Second, lag)
		release()
		f.requireEqual()
	})
}

func TestAFailingCopySparesItsSourceAndTheOtherTables(t *testing.T) {
	report := pgerror.New(pgerror.DataException, "division by zero")
	for name, c := range map[string]struct {
		cause error
		state subscription.State
		// The attempts in a quarter of an hour lie between these.
		least, most int
	}{
		"passing": {errCutOff, subscription.Retrying, 15, 25},
		"refused": {&source.Refusal{Report: report}, subscription.Blocked, 4, 12},
		"in data": {report, subscription.Blocked, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, twoTables, func(f *fixture) {
				f.failCopies(c.cause)
				f.subscribe()
				f.source.commit(write{"quick", 1, 1}, write{"slow", 1, 1})
				f.pass(15 * time.Minute)
				require.Equal(f.t, rows{1: 1}, f.replica("quick"))
				require.Equal(f.t, c.state, f.table("slow").State)
				require.Contains(f.t, f.table("slow").Problem.Message, `"public.slow"`)
				require.GreaterOrEqual(f.t, f.source.readsOf("slow"), c.least)
				require.LessOrEqual(f.t, f.source.readsOf("slow"), c.most)

				f.source.onRead(nil)
				f.requireEqual()
			})
		})
	}
}

func TestASyncDoesNotWaitForTablesThatAreMadeAfterIt(t *testing.T) {
	withFixture(t, twoTables, func(f *fixture) {
		f.subscribe()
		f.requireEqual()
		// Each copy sees the next table made, so the subscription never has all.
		var made atomic.Int64
		f.source.onRead(func(context.Context, string) error {
			f.source.create(fmt.Sprint("scratch", made.Add(1)))
			return nil
		})
		f.source.create("wanted")
		f.source.commit(write{"wanted", 1, 1})
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
		defer cancel()
		require.NoError(f.t, f.launcher.Sync(ctx, "sub", ignore))
		require.Equal(f.t, rows{1: 1}, f.replica("wanted"))
	})
}

func TestAPanicInACopyStopsOnlyItsTable(t *testing.T) {
	withFixture(t, twoTables, func(f *fixture) {
		f.source.onRead(func(_ context.Context, table string) error {
			if table == "slow" {
				panic("a bug")
			}
			return nil
		})
		f.subscribe()
		f.source.commit(write{"quick", 1, 1})
		require.Equal(f.t, pgerror.InternalError, pgerror.From(f.sync(), "").Code)
		require.Equal(f.t, rows{1: 1}, f.replica("quick"))
	})
}

func TestRandomFaultsLeaveEveryBatchExact(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withFixture(t, twoTables, func(f *fixture) {
				dice := rand.New(rand.NewPCG(seed, 0))
				f.subscribe()
				for step := range 60 {
					f.playStep(dice, step)
					f.pass(time.Duration(dice.IntN(8000)) * time.Millisecond)
					f.requireExact()
				}
				f.source.onRead(nil)
				f.requireEqual()
			})
		})
	}
}

// playStep writes to every table, and may then do one more thing.
func (f *fixture) playStep(dice *rand.Rand, step int) {
	var writes []write
	for _, name := range f.source.names() {
		writes = append(writes, write{name, dice.Uint32N(5), dice.Uint32N(4)})
	}
	f.source.commit(writes...)
	switch dice.IntN(20) {
	case 0:
		f.source.cutStreams()
	case 1:
		f.host.failCommit.Store(true)
	case 2, 3:
		f.host.loseReply.Store(true)
	case 4:
		f.restart()
	case 5:
		f.source.create(fmt.Sprint("table", step))
	case 6:
		f.failCopies(errCutOff)
	case 7, 8:
		time.AfterFunc(40*time.Second, f.holdUp())
	case 9, 10:
		only := f.table("slow").Target
		require.NoError(f.t,
			f.launcher.Resync(f.t.Context(), "sub", &only, ignore, func(Settings) error { return nil }))
	}
}
