package maintain

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/internal/fake"
	"serac/replication/internal/replica"
	"serac/replication/internal/requests"
	"serac/replication/internal/subscription"
)

// fixture has the jobs of the ready tables a and b.
type fixture struct {
	*testing.T
	memory   *fake.Memory
	tables   replica.Tables
	jobs     *Jobs
	queue    requests.Queue
	reported []error
}

func withFixture(t *testing.T, test func(*fixture)) {
	fake.OnClock(t, func(t *testing.T, host *fake.Host) {
		tables := host.OpenTables(t, host.Subscribe(t, "1", subscription.Ready, "a", "b"))
		f := &fixture{T: t, memory: host.Memory, tables: tables, jobs: New(t.Context(), host)}
		test(f)
		f.jobs.Clear()
		require.Zero(t, host.Memory.OpenMaintenance.Load())
	})
}

func (f *fixture) step() {
	report := func(err error) { f.reported = append(f.reported, err) }
	require.NoError(f, f.jobs.Step(f.Context(), f.tables, &f.queue, report))
	fake.Pass(0)
}

func (f *fixture) vacuum(table string) <-chan requests.Answer {
	request := requests.New(f.Context(), requests.Question{Kind: requests.Vacuum, Table: fake.Name(table)})
	f.queue.Add(request)
	f.step()
	return request.Answered
}

func TestJobsRunOneAtATimeAndCommitInAStep(t *testing.T) {
	withFixture(t, func(f *fixture) {
		release := f.memory.Runs.HoldUp("a")
		f.memory.MakeDue("a")
		f.step()
		f.memory.MakeDue("b")
		f.step()
		require.Zero(f, f.memory.Runs.Count("b"))
		release()
		fake.Pass(0)
		require.Equal(f, 1, f.memory.Runs.Count("b"))
		require.Zero(f, f.memory.Results.Count("a"))
		f.step()
		require.Equal(f, 1, f.memory.Results.Count("a"))
		require.Equal(f, 1, f.memory.Results.Count("b"))
	})
}

func TestAVacuumWhoseResultIsOutOfDateStartsAgain(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.memory.Results.Set(fake.Fail("a", fake.ErrOutdated))
		answer := f.vacuum("a")
		f.step()
		require.Empty(f, answer)
		f.memory.Results.Set(nil)
		f.step()
		require.Len(f, answer, 1)
		require.Equal(f, 2, f.memory.Runs.Count("a"))
	})
}

func TestAFailedJobIsReportedAndFailsNoBatch(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.memory.Runs.Set(fake.Fail("a", io.EOF))
		answer := f.vacuum("a")
		f.step()
		require.Equal(f, pgerror.IOError, pgerror.From((<-answer).Err, "").Code)
		require.Len(f, f.reported, 1)
		require.Zero(f, f.memory.Results.Count("a"))
	})
}

func TestATableThatIsNotReadyHasNoJob(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.memory.Runs.HoldUp("a")
		answer := f.vacuum("a")
		f.tables[0].NeedCopy()
		f.jobs.Resume(f.tables)
		f.step()
		require.Zero(f, f.memory.OpenMaintenance.Load())
		require.Empty(f, answer, "a VACUUM waits for the copy")
		require.ErrorContains(f, (<-f.vacuum("unknown")).Err, "is not following its source")
	})
}
