package replication

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/catalogdb"
	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/internal/fake"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// insertFromOutside commits a row to an Iceberg table, as another program would.
func (f *fixture) insertFromOutside(name string, r row.Row) {
	ctx := f.t.Context()
	table := f.host.Iceberg.Open(f.host.Latest(f.t, fake.Name(name)), source.Table{}, "")
	defer table.Discard(ctx)
	_, err := table.Apply(ctx, []source.Change{{Operation: source.Insert, New: r}})
	require.NoError(f.t, err)
	change, err := table.Seal(ctx, false)
	require.NoError(f.t, err)
	change.SetProperty(destination.IDProperty, "another")
	commit, err := f.host.Iceberg.Prepare(ctx, []destination.Change{change})
	require.NoError(f.t, err)
	commit.Begin()
	require.NoError(f.t, catalogdb.Transact(ctx, f.host.Storage.Records.DB, commit.Record))
	commit.End(true)
	require.NoError(f.t, commit.Publish(ctx))
}

func TestAComparisonRemovesRowsWithoutAKey(t *testing.T) {
	withFixture(t, []string{"t"}, func(f *fixture) {
		columns := fake.Describe("t").Columns
		columns[0].Identifier = false
		f.host.CreateIceberg(f.t, fake.Name("t"), columns)
		f.insertFromOutside("t", fake.Pack(1, 1))
		f.insertFromOutside("t", append(row.Row{}.AppendNull(), fake.Pack(7)...))
		f.source.Commit(fake.Set("t", 1, 1))
		f.subscribe(func(d *Definition) { d.Keep = true })
		require.NoError(f.t, f.sync())
		require.Equal(f.t, f.source.Content("t"), f.host.Content(f.t, "t"))
		require.EqualValues(f.t, 1, f.table("t").RowsRepaired)
	})
}

func TestAChangeLogThatBeginsDuringASyncGetsTheHeldChanges(t *testing.T) {
	withFixture(t, []string{"t"}, func(f *fixture) {
		f.source.Commit(fake.Set("t", 1, 1), fake.Set("t", 2, 1))
		f.subscribe()
		f.requireEqual()
		release := f.source.Reads.HoldUp("t")
		f.source.Rewrite("t")
		since := f.source.Present()
		f.source.Commit(fake.Set("t", 2, 2))
		fake.Pass(3 * interval)

		f.service.Close()
		sub := f.host.Subscription(f.t)
		sub.Options.ChangeLog = true
		require.NoError(f.t, f.host.Storage.Records.Update(f.t.Context(), sub))
		release()
		f.start()
		f.requireEqual()
		log := f.host.ChangeLog(f.t, "t")
		require.Equal(f.t, f.source.SentSince("t", since), log.SentSince(since))
		require.Equal(f.t, f.replica("t"), log.Replay())
	})
}

func TestAMigrationIsNotDerivedFromRowsThatAnotherProgramHasChanged(t *testing.T) {
	withFixture(t, []string{"t"}, func(f *fixture) {
		f.source.Commit(fake.Set("t", 1, 1))
		f.subscribe()
		f.requireEqual()
		f.service.Close()
		f.insertFromOutside("t", fake.Pack(2, 2))
		f.source.AddDefault("t")
		f.start()
		fake.Pass(3 * interval)
		require.Equal(f.t, subscription.Stopped, f.table("t").State)
		require.ErrorContains(f.t, f.table("t").Problem, "changed by another program")
	})
}

// withPartialReplica runs a test on a table t that has begun without a copy, and whose updates leave values out.
func withPartialReplica(t *testing.T, test func(*fixture)) {
	withFixture(t, []string{"t"}, func(f *fixture) {
		f.source.SetTraits("t", fake.Traits{Toasts: true})
		f.source.Commit(fake.Set("t", 1, 1))
		f.subscribe(withoutCopy)
		require.NoError(f.t, f.sync())
		test(f)
	})
}

func TestAPartialReplicaGetsTheBusyRowsOfAnAttachedPartition(t *testing.T) {
	withPartialReplica(t, func(f *fixture) {
		release := f.source.Reads.HoldUp("t")
		f.source.Refill("t", 10, 20, fake.Rows{10: 1, 11: 2, 12: 3, 13: 4})
		fake.Pass(interval + 5*time.Second)
		f.source.Commit(fake.Set("t", 1, 9), fake.Set("t", 10, 9), fake.Set("t", 11, 2), fake.Move("t", 12, 15))
		release()
		require.NoError(f.t, f.sync())
		require.Equal(f.t, fake.Rows{10: 9, 11: 2, 15: 3, 13: 4}, f.replica("t"))
	})
}

func TestAPartialReplicaGetsTheRewrittenValueOfARowThatChangesItsKey(t *testing.T) {
	withPartialReplica(t, func(f *fixture) {
		f.source.Commit(fake.Set("t", 2, 2), fake.Set("t", 10, 3))
		require.NoError(f.t, f.sync())
		// The source lists its three rows twice: to find the column that has changed, and for its values.
		const moves = 6
		var emitted atomic.Uint32
		f.source.Emits.Set(func(context.Context, string) error {
			if count := emitted.Add(1); count <= moves {
				f.source.Commit(fake.Move("t", 9+count, 10+count))
			}
			return nil
		})
		f.source.Recompute("t", func(_, n uint32) uint32 { return n + 100 })
		require.NoError(f.t, f.sync())
		fake.Pass(interval)
		require.Contains(f.t, f.host.Content(f.t, "t"), "2 2 102")
		require.Regexp(f.t, fmt.Sprintf("^%d .* 103$", 10+moves), f.host.Content(f.t, "t")[0])
	})
}

func TestMigrationsThatOvertakeEachOtherReadNoOtherRows(t *testing.T) {
	for name, copies := range map[string]bool{"exact": true, "partial": false} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, []string{"t"}, func(f *fixture) {
				f.source.SetTraits("t", fake.Traits{Toasts: true})
				f.source.AddEnum("t")
				f.subscribe(withChangeLog, func(d *Definition) { d.CopyData = copies })
				f.source.Commit(fake.Set("t", 1, 1), fake.Set("t", 2, 2))
				f.requireEqual()
				since := f.source.Present()
				f.source.TakeWork("t")

				// The attached partition keeps each job from ending.
				release := f.source.Reads.HoldUp("t")
				f.source.Relabel("t")
				f.source.Refill("t", 100, 200, fake.Rows{100: 1})
				for i := range uint32(2) {
					fake.Pass(interval + time.Second)
					f.source.Commit(fake.Set("t", 1, 5+i), fake.Set("t", 10+i, 3))
					fake.Pass(interval)
					require.NotEqual(f.t, subscription.Ready, f.table("t").State)
					f.source.Commit(fake.Set("t", 20+i, 4))
					f.source.AddDefault("t")
					f.source.Commit(fake.Set("t", 30+i, 5))
				}
				release()
				fake.Pass(3 * interval)
				f.requireEqual()
				require.Equal(f.t, f.source.Content("t"), f.host.Content(f.t, "t"))
				require.LessOrEqual(f.t, f.source.TakeWork("t").Digested, 2)
				log := f.host.ChangeLog(f.t, "t")
				require.Equal(f.t, f.source.SentSince("t", since), log.SentSince(since))
			})
		})
	}
}

func TestASuspectedTableDoesNotWaitForTheRoutine(t *testing.T) {
	withFixture(t, []string{"slow", "suspect"}, func(f *fixture) {
		f.source.SetTraits("slow", fake.Traits{RowTime: time.Second, ChunkRows: 1})
		for id := range uint32(100) {
			f.source.Commit(fake.Set("slow", id, 1))
		}
		f.subscribe(func(d *Definition) { d.Options.VerifyInterval = time.Hour })
		f.requireEqual()
		for f.source.TakeWork("slow").Digested == 0 {
			fake.Pass(time.Minute)
		}
		f.source.CommitUnlogged(fake.Set("suspect", 1, 1))
		f.source.Suspect("suspect")
		fake.Pass(3 * interval)
		require.Equal(f.t, fake.Rows{1: 1}, f.replica("suspect"))
	})
}
