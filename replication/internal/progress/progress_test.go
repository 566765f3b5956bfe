package progress_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serac/replication/internal/fake"
	"serac/replication/internal/progress"
	"serac/replication/internal/receiver"
	"serac/replication/source"
)

func TestLagGrowsWithWhatIsPendingAndWithoutAConnection(t *testing.T) {
	fake.OnClock(t, func(t *testing.T, host *fake.Host) {
		var tracker progress.Tracker
		require.Equal(t, "still connecting", tracker.Report().Describe())
		log := receiver.New(t.Context(), host.Storage.Staging, "1", false)
		defer log.Close()
		tracker.Connect(log)
		tracker.AddBatch(3)
		time.Sleep(time.Minute)
		require.Zero(t, tracker.Report().Lag)

		require.NoError(t, log.Begin(t.Context(), source.Transaction{At: "1", Committed: time.Now()}))
		log.Reach("2")
		time.Sleep(time.Second)
		require.Equal(t, time.Second, tracker.Report().Lag)

		tracker.Disconnect()
		report := tracker.Report()
		require.False(t, report.Connected)
		require.Equal(t, time.Minute+time.Second, report.Lag)
		require.EqualValues(t, "2", report.Received)
		require.EqualValues(t, 3, report.Changes)
	})
}

func TestACopyTellsHowFarItHasCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker progress.Tracker
		name := fake.Name("a")
		running := tracker.QueueCopy(name)
		tracker.QueueCopy(fake.Name("queued"))
		running.Begin(100, 0)
		running.AddRows(25)
		running.WaitFor("a lock")
		time.Sleep(10 * time.Second)
		require.Equal(t, `still copying "public.a", 25 rows, 25%, about 30s left, waiting for a lock`,
			tracker.Report().Describe())

		// The source's guess was too low.
		running.AddRows(1000)
		fraction, _ := tracker.Report().Copies[name].Fraction()
		require.Less(t, fraction, 1.0)
		running.Finish()
		require.Equal(t, `still copying "public.queued", 0 rows`, tracker.Report().Describe())
		tracker.ForgetCopy(name)
		require.Len(t, tracker.Report().Copies, 1)
	})
}

func TestAResumedCopyGoesByItsOwnRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker progress.Tracker
		running := tracker.QueueCopy(fake.Name("a"))
		running.Begin(100, 50)
		running.AddRows(25)
		time.Sleep(10 * time.Second)
		require.Equal(t, `still copying "public.a", 75 rows, 75%, about 10s left`, tracker.Report().Describe())
	})
}
