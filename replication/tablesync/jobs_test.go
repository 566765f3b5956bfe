package tablesync

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/internal/fake"
	"serac/replication/internal/progress"
	"serac/replication/internal/replica"
	"serac/replication/internal/requests"
	"serac/replication/internal/subscription"
)

func TestCopiesShareASnapshotAndJoinTheFirstBatchThatReachesIt(t *testing.T) {
	fake.OnClock(t, func(t *testing.T, host *fake.Host) {
		from := fake.NewDatabase("a", "b", "c")
		start := from.Present()
		sub := host.Subscribe(t, start, subscription.Copying, "a", "b", "c")
		from.Commit(fake.Set("a", 1, 1))
		link, _ := fake.Link(t, from, sub)
		tables := host.OpenTables(t, sub)
		from.Reads.Set(fake.Fail("c", io.EOF))
		copies := NewCopies(t.Context(), host.Storage.Staging, &progress.Tracker{})
		require.NoError(t, copies.Start(t.Context(), link, tables, start))
		fake.Pass(0)
		require.Equal(t, 1, from.Snapshots.Count(""))
		require.Zero(t, from.OpenSnapshots.Load())

		anyRead, failures := copies.Collect()
		require.True(t, anyRead)
		require.Equal(t, Failures{{Target: fake.Name("c"), Err: io.EOF}}, failures)
		require.Equal(t, Count{Waiting: 3, Read: 2, Earliest: from.Present(), Latest: from.Present()}, copies.Count())

		var slice replica.Slice
		require.NoError(t, copies.AddTo(t.Context(), &slice, start))
		require.Empty(t, tables.Ready())
		require.NoError(t, copies.AddTo(t.Context(), &slice, from.Present()))
		require.Equal(t, tables[:2], tables.Ready())
		require.Len(t, copies.Committed(), 2)
		copies.EndSession(failures)
		require.Zero(t, copies.Count().Waiting)
		require.Zero(t, host.Memory.OpenLoads.Load())
	})
}

func TestAVerificationGoesThroughItsStepsAndNamesTheKeysThatDiffer(t *testing.T) {
	fake.OnClock(t, func(t *testing.T, host *fake.Host) {
		from := fake.NewDatabase("a", "b")
		from.Commit(fake.Set("b", 1, 1), fake.Set("b", 2, 1))
		sub := host.Subscribe(t, from.Present(), subscription.Ready, "a", "b")
		link, _ := fake.Link(t, from, sub)
		tables := host.OpenTables(t, sub)
		v := NewVerification(t.Context(), host, &progress.Tracker{})
		requireStep := func(wanted Step) {
			t.Helper()
			fake.Pass(0)
			require.Equal(t, wanted, v.Step(tables))
		}
		v.Resume(link, tables)
		requireStep(Idle)
		v.Serve([]*requests.Request{requests.New(t.Context(), requests.Question{Kind: requests.Verify})})
		requireStep(NeedsSnapshot)

		// A snapshot that no commit has reached goes with its session.
		v.TakeSnapshot(link)
		requireStep(NeedsCommit)
		v.EndSession()
		requireStep(NeedsSnapshot)

		release := from.Snapshots.HoldUp("")
		v.TakeSnapshot(link)
		requireStep(TakingSnapshot)
		release()
		requireStep(NeedsCommit)
		require.Equal(t, from.Present(), v.Position())

		release = from.Reads.HoldUp("b")
		require.NoError(t, v.Compare(tables))
		requireStep(Idle)
		require.EqualValues(t, 1, host.Holds.Load())
		release()
		requireStep(Done)
		verdicts, err := v.Result(tables)
		require.NoError(t, err)
		require.Equal(t, []requests.Verdict{
			{Target: fake.Name("a"), Matches: true},
			{Target: fake.Name("b"), SourceRows: 2, Keys: []string{`{"id":1}`, `{"id":2}`}},
		}, verdicts)
		require.Zero(t, host.Holds.Load())
		require.Zero(t, from.OpenSnapshots.Load())
	})
}
