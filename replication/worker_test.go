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
	"serac/replication/internal/fake"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

var twoTables = []string{"quick", "slow"}

// holdUp keeps the reads of the table slow waiting until release is called.
func (f *fixture) holdUp() (release func()) { return f.source.Reads.HoldUp("slow") }

// failCopies fails those of the table slow.
func (f *fixture) failCopies(cause error) { f.source.Reads.Set(fake.Fail("slow", cause)) }

func TestABatchCommitsAtItsIntervalAndIsAcknowledgedAfterwards(t *testing.T) {
	withFixture(t, twoTables, func(f *fixture) {
		f.subscribe()
		f.requireEqual()
		before := f.source.Acknowledged()
		f.source.Commit(fake.Set("quick", 1, 1), fake.Set("slow", 1, 1))
		fake.Pass(interval - time.Second)
		require.Empty(f.t, f.replica("quick"))
		require.Equal(f.t, before, f.source.Acknowledged())
		lag, _ := f.summary().Lag()
		require.Equal(f.t, interval-time.Second, lag)

		fake.Pass(time.Second)
		require.Equal(f.t, fake.Rows{1: 1}, f.replica("quick"))
		require.Equal(f.t, fake.Rows{1: 1}, f.replica("slow"))
		require.Equal(f.t, f.source.Present(), f.source.Acknowledged())
	})
}

func TestACopyOutlastsPassingFaults(t *testing.T) {
	for name, fault := range map[string]func(*fixture){
		"the stream is cut":        func(f *fixture) { f.source.CutStreams() },
		"a commit fails":           func(f *fixture) { f.host.Iceberg.FailNext(fake.Prepare) },
		"a commit's reply is lost": func(f *fixture) { f.host.Iceberg.FailNext(fake.Reply) },
		"a table joins":            func(f *fixture) { f.source.Create("third") },
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, twoTables, func(f *fixture) {
				f.source.Commit(fake.Set("slow", 1, 1), fake.Set("slow", 2, 1))
				release := f.holdUp()
				f.subscribe()
				fake.Pass(2 * time.Second)
				f.source.Commit(fake.Set("slow", 1, 2), fake.Set("slow", 3, 1), fake.Set("quick", 1, 1))
				fault(f)
				fake.Pass(interval + 5*time.Second)
				f.source.Commit(fake.Delete("slow", 2))
				release()
				f.requireEqual()
				require.Equal(f.t, 1, f.source.Reads.Count("slow"))
			})
		})
	}
}

func TestACopyOutlastsTheFailureOfItsOwnCommit(t *testing.T) {
	for _, step := range []fake.Step{fake.Prepare, fake.Record, fake.Reply, fake.Publish} {
		withFixture(t, twoTables, func(f *fixture) {
			f.source.Commit(fake.Set("slow", 1, 1), fake.Set("slow", 2, 1))
			release := f.holdUp()
			f.subscribe()
			f.source.Commit(fake.Set("slow", 1, 2), fake.Set("slow", 3, 1))
			fake.Pass(interval + 5*time.Second)
			f.source.Commit(fake.Delete("slow", 2))
			f.host.Iceberg.FailNext(step)
			release()
			fake.Pass(5 * time.Second)
			require.Contains(f.t, f.summary().Failures.Last, fake.ErrInjected.Error())
			f.requireEqual()
			require.Equal(f.t, 1, f.source.Reads.Count("slow"))
			require.Equal(f.t, 1, f.source.Reads.Count("quick"))
		})
	}
}

func TestACopyFromBeforeARestartOfTheSourceIsNotTrusted(t *testing.T) {
	withFixture(t, twoTables, func(f *fixture) {
		release := f.holdUp()
		f.subscribe()
		f.source.Restart()
		fake.Pass(5 * time.Second)
		release()
		f.requireEqual()
		require.Equal(f.t, 2, f.source.Copies.Count("slow"))
	})
}

func TestAStalledCopyTimesOutAndCountsAsLag(t *testing.T) {
	withFixture(t, twoTables, func(f *fixture) {
		release := f.holdUp()
		f.subscribe()
		f.source.Commit(fake.Set("quick", 1, 1), fake.Set("slow", 1, 1))
		fake.Pass(59 * time.Second)
		require.Equal(f.t, 1, f.source.Reads.Count("slow"))
		require.Equal(f.t, fake.Rows{1: 1}, f.replica("quick"))

		fake.Pass(31 * time.Second)
		require.Equal(f.t, 2, f.source.Reads.Count("slow"))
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
		"passing": {fake.ErrCutOff, subscription.Retrying, 15, 25},
		"refused": {&source.Refusal{Report: report}, subscription.Blocked, 4, 12},
		"in data": {report, subscription.Blocked, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, twoTables, func(f *fixture) {
				f.failCopies(c.cause)
				f.subscribe()
				f.source.Commit(fake.Set("quick", 1, 1), fake.Set("slow", 1, 1))
				fake.Pass(15 * time.Minute)
				require.Equal(f.t, fake.Rows{1: 1}, f.replica("quick"))
				require.Equal(f.t, c.state, f.table("slow").State)
				require.Contains(f.t, f.table("slow").Problem.Message, `"public.slow"`)
				require.GreaterOrEqual(f.t, f.source.Reads.Count("slow"), c.least)
				require.LessOrEqual(f.t, f.source.Reads.Count("slow"), c.most)

				f.source.Reads.Set(nil)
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
		f.source.Reads.Set(func(context.Context, string) error {
			f.source.Create(fmt.Sprint("scratch", made.Add(1)))
			return nil
		})
		f.source.Create("wanted")
		f.source.Commit(fake.Set("wanted", 1, 1))
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
		defer cancel()
		require.NoError(f.t, f.service.Requests.Sync(ctx, "sub", ignoreNotices))
		require.Equal(f.t, fake.Rows{1: 1}, f.replica("wanted"))
	})
}

func TestAPanicInACopyStopsOnlyItsTable(t *testing.T) {
	withFixture(t, twoTables, func(f *fixture) {
		f.source.Reads.Set(func(_ context.Context, table string) error {
			if table == "slow" {
				panic("a bug")
			}
			return nil
		})
		f.subscribe()
		f.source.Commit(fake.Set("quick", 1, 1))
		require.Equal(f.t, pgerror.InternalError, pgerror.From(f.sync(), "").Code)
		require.Equal(f.t, fake.Rows{1: 1}, f.replica("quick"))
	})
}

// seeds returns how many a random test tries.
func seeds(short, full uint64) uint64 {
	if testing.Short() {
		return short
	}
	return full
}

func TestRandomFaultsLeaveEveryBatchExact(t *testing.T) {
	for seed := range seeds(1, 5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withFixture(t, twoTables, func(f *fixture) {
				dice := rand.New(rand.NewPCG(seed, 0))
				f.subscribe()
				for step := range 60 {
					f.playStep(dice, step)
					fake.Pass(time.Duration(dice.IntN(8000)) * time.Millisecond)
					f.requireExact()
				}
				f.source.Reads.Set(nil)
				f.requireEqual()
			})
		})
	}
}

// playStep writes to every table, and may then do one more thing.
func (f *fixture) playStep(dice *rand.Rand, step int) {
	var writes []fake.Write
	for _, name := range f.source.Names() {
		writes = append(writes, fake.Set(name, dice.Uint32N(5), dice.Uint32N(4)))
	}
	f.source.Commit(writes...)
	switch dice.IntN(20) {
	case 0:
		f.source.CutStreams()
	case 1:
		f.host.Iceberg.FailNext(fake.Prepare)
	case 2, 3:
		f.host.Iceberg.FailNext(fake.Reply)
	case 4:
		f.restart()
	case 5:
		f.source.Create(fmt.Sprint("table", step))
	case 6:
		f.failCopies(fake.ErrCutOff)
	case 7, 8:
		time.AfterFunc(40*time.Second, f.holdUp())
	case 9, 10:
		only := f.table("slow").Target
		require.NoError(f.t,
			f.service.Commands.Resync(f.t.Context(), "sub", &only, ignoreNotices, func(Settings) error { return nil }))
	case 11:
		f.host.Iceberg.FailNext(fake.Record)
	case 12:
		f.source.AddColumn(twoTables[step%2])
	case 13:
		f.source.Rewrite(twoTables[step%2])
	case 14:
		f.source.Restart()
	}
}
