package apply_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/task"
	"serac/replication/apply"
	"serac/replication/destination"
	"serac/replication/internal/fake"
	"serac/replication/internal/live"
	"serac/replication/internal/progress"
	"serac/replication/internal/requests"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// fixture runs one session after another, as a worker does, on the tables a and b. It holds both against their
// source after each commit.
type fixture struct {
	*testing.T
	host     *fake.Host
	source   *fake.Database
	jobs     *apply.Jobs
	queue    requests.Queue
	progress progress.Tracker

	// commits are the positions that the checkpoint has moved to. ended gets the error of the latest session.
	commits chan source.Position
	ended   chan error
}

// inMemory runs a test with both tables in memory.
func inMemory(t *testing.T, test func(*fixture)) { withFixture(t, false, test) }

// inTwoDestinations runs a test with the table a in memory, and b in Iceberg.
func inTwoDestinations(t *testing.T, test func(*fixture)) { withFixture(t, true, test) }

func withFixture(t *testing.T, usesIceberg bool, test func(*fixture)) {
	fake.OnClock(t, func(t *testing.T, host *fake.Host) {
		f := &fixture{T: t, host: host, source: fake.NewDatabase("a", "b"), commits: make(chan source.Position, 1000)}
		f.queue.Incoming = make(chan *requests.Request)
		if usesIceberg {
			host.CreateIceberg(t, fake.Name("b"), fake.Describe("b").Columns)
		}
		sub := host.Subscribe(t, f.source.Present(), subscription.Emptying, "a", "b")
		f.jobs = apply.NewJobs(t.Context(), host.Storage, sub, &f.progress)
		t.Cleanup(f.jobs.Clear)
		test(f)
	})
}

// start returns once a new session has done all that it can without the clock.
func (f *fixture) start(edits ...func(*apply.Session)) {
	sub := f.host.Subscription(f.T)
	link, review := fake.Link(f.T, f.source, sub)
	last := sub.Checkpoint.Position
	session := &apply.Session{
		Storage:      f.host.Storage,
		Subscription: sub,
		Link:         link,
		Plan:         apply.Plan{Tables: fake.Plans(sub), Reviewed: review.Position},
		Jobs:         f.jobs,
		Requests:     &f.queue,
		Observers: apply.Observers{
			Progress: &f.progress,
			Live:     &live.Endpoint{},
			Failed:   func(err error) { f.Error(err) },
			Committed: func() {
				if now := f.checkpoint(); now != last {
					last = now
					f.commits <- now
				}
				for _, name := range []string{"a", "b"} {
					assert.Equal(f, f.source.RowsAt(name, last), f.host.Rows(f.T, name), "%s at %s", name, last)
				}
			},
		},
	}
	for _, edit := range edits {
		edit(session)
	}
	ended := make(chan error, 1)
	f.ended = ended
	var running task.Background
	running.Go(func() { ended <- session.Run(f.Context()) })
	f.Cleanup(running.Wait)
	fake.Pass(0)
}

func (f *fixture) checkpoint() source.Position { return f.host.Subscription(f.T).Checkpoint.Position }

// takeCommits returns those since the last call.
func (f *fixture) takeCommits() (positions []source.Position) {
	for len(f.commits) > 0 {
		positions = append(positions, <-f.commits)
	}
	return positions
}

func (f *fixture) end() error {
	f.Helper()
	fake.Pass(0)
	require.Len(f, f.ended, 1, "the session goes on")
	return <-f.ended
}

// write commits a transaction with a new row for each table, and returns the position after it.
func (f *fixture) write(id uint32) source.Position {
	f.source.Commit(fake.Set("a", id, 1), fake.Set("b", id, 1))
	return f.source.Present()
}

// requireAt wants the checkpoint and both tables at one position.
func (f *fixture) requireAt(position source.Position) {
	f.Helper()
	require.Equal(f, position, f.checkpoint())
	for _, name := range []string{"a", "b"} {
		require.Equal(f, f.source.RowsAt(name, position), f.host.Rows(f.T, name), name)
		require.EqualValues(f, position, f.host.Latest(f.T, fake.Name(name)).Property(destination.PositionProperty))
	}
}

func (f *fixture) ask(ctx context.Context, kind requests.Kind) <-chan requests.Answer {
	request := requests.New(ctx, requests.Question{Kind: kind})
	f.queue.Incoming <- request
	fake.Pass(0)
	return request.Answered
}

func TestABatchCommitsAtItsInterval(t *testing.T) {
	inMemory(t, func(f *fixture) {
		f.start()
		for id := range uint32(3) {
			before := f.checkpoint()
			f.write(id)
			fake.Pass(fake.Interval - time.Millisecond)
			after := f.write(id + 10)
			f.requireAt(before)
			fake.Pass(0)
			fake.Pass(time.Millisecond)
			f.requireAt(after)
		}
		require.Len(f, f.takeCommits(), 3)
		require.EqualValues(f, 12, f.progress.Report().Changes)
	})
}

func TestAnIdleSessionWritesNothing(t *testing.T) {
	inMemory(t, func(f *fixture) {
		f.start()
		f.host.Memory.Watch(func(step fake.Step) { f.Errorf("an empty batch came to %s", step) })
		fake.Pass(3 * fake.Interval)
		require.Equal(f, time.Now(), f.progress.Report().CommittedAt)

		// A transaction on no table of its own moves the checkpoint alone.
		f.source.Commit(fake.Set("other", 1, 1))
		fake.Pass(fake.Interval)
		require.Equal(f, f.source.Present(), f.checkpoint())
		require.Equal(f, f.source.Present(), f.source.Acknowledged())
	})
}

func TestASyncCommitsAsSoonAsItsGoalHasArrived(t *testing.T) {
	inMemory(t, func(f *fixture) {
		f.start()
		release := f.source.Sends.HoldUp("")
		goal := f.write(1)
		answer := f.ask(f.Context(), requests.Sync)
		fake.Pass(2*fake.Interval + time.Second)
		require.Empty(f, answer)
		release()
		fake.Pass(100 * time.Millisecond)
		require.Len(f, answer, 1)
		f.requireAt(goal)
	})
}

func TestABacklogIsCommittedInBatchesOfCommitBytes(t *testing.T) {
	inMemory(t, func(f *fixture) {
		// In the log, a transaction has three records with a header each: its position and two rows.
		const transactionBytes = 3*13 + 8 + 2*16
		f.start(func(s *apply.Session) { s.Subscription.Options.CommitBytes = 5 * transactionBytes })
		// The first batch is held up while the backlog arrives.
		release := f.host.Writes.HoldUp("a")
		var positions []source.Position
		for id := range uint32(20) {
			positions = append(positions, f.write(id))
			fake.Pass(0)
		}
		release()
		fake.Pass(0)
		require.Equal(f, []source.Position{positions[4], positions[9], positions[14], positions[19]}, f.takeCommits())
	})
}

func TestNothingCommitsBeforeBarrier(t *testing.T) {
	inMemory(t, func(f *fixture) {
		f.write(1)
		notBefore := fake.PositionOf(4)
		f.start(func(s *apply.Session) {
			s.Plan.Barrier = notBefore
			s.Subscription.Options.CommitBytes = 1 << 10
		})
		fake.Pass(fake.Interval + time.Second)
		require.Empty(f, f.takeCommits())
		require.Empty(f, f.source.Acknowledged())

		release := f.source.Sends.HoldUp("")
		require.Equal(f, notBefore, f.write(2))
		last := f.write(3)
		release()
		fake.Pass(2 * fake.Interval)
		require.Equal(f, []source.Position{notBefore, last}, f.takeCommits())
		f.requireAt(last)
	})
}

func TestUntilEndsASession(t *testing.T) {
	inMemory(t, func(f *fixture) {
		until := f.write(1)
		f.start(func(s *apply.Session) { s.Plan.Until = until })
		fake.Pass(100 * time.Millisecond)
		require.NoError(f, f.end())
		f.requireAt(until)
	})
}

func TestTheSourceHearsOfACommitLast(t *testing.T) {
	inMemory(t, func(f *fixture) {
		f.start()
		before := f.checkpoint()
		after := f.write(1)
		var mu sync.Mutex
		var steps []fake.Step
		f.host.Memory.Watch(func(step fake.Step) {
			mu.Lock()
			defer mu.Unlock()
			steps = append(steps, step)
			assert.Equal(f, before, f.source.Acknowledged(), "at %s", step)
		})
		fake.Pass(fake.Interval)
		require.Equal(f, []fake.Step{
			fake.Apply, fake.Apply, fake.Seal, fake.Seal, fake.Prepare, fake.Record, fake.Reply, fake.Publish,
		}, steps)
		require.Equal(f, after, f.source.Acknowledged())
	})
}

func TestAFailedCommitMovesBothDestinationsOrNeither(t *testing.T) {
	for _, c := range []struct {
		destination string
		step        fake.Step
		isCommitted bool
	}{
		{"memory", fake.Apply, false},
		{"memory", fake.Seal, false},
		{"memory", fake.Prepare, false},
		{"iceberg", fake.Prepare, false},
		{"memory", fake.Record, false},
		{"iceberg", fake.Record, false},
		{"memory", fake.Reply, true},
		{"iceberg", fake.Reply, true},
		{"memory", fake.Publish, true},
		{"iceberg", fake.Publish, true},
	} {
		t.Run(c.destination+" "+string(c.step), func(t *testing.T) {
			inTwoDestinations(t, func(f *fixture) {
				f.start()
				before := f.checkpoint()
				after := f.write(1)
				faults := map[string]*fake.Faults{"memory": f.host.Memory.Faults, "iceberg": f.host.Iceberg.Faults}
				faults[c.destination].FailNext(c.step)
				fake.Pass(fake.Interval)
				require.ErrorIs(f, f.end(), fake.ErrInjected)
				require.Equal(f, before, f.source.Acknowledged())
				require.Zero(f, f.host.Memory.OpenCommits.Load())
				if c.isCommitted {
					f.requireAt(after)
				} else {
					f.requireAt(before)
				}

				last := f.write(2)
				f.start()
				require.Equal(f, f.checkpoint(), f.source.Acknowledged())
				fake.Pass(fake.Interval)
				f.requireAt(last)
			})
		})
	}
}

func TestABrokenStreamCommitsWhatHasArrived(t *testing.T) {
	inMemory(t, func(f *fixture) {
		f.start()
		arrived := f.write(1)
		fake.Pass(time.Second)
		f.source.CutStreams()
		require.ErrorIs(f, f.end(), fake.ErrCutOff)
		f.requireAt(arrived)
	})
}

func TestABatchIsGivenUpIfItsSourceHasChanged(t *testing.T) {
	inMemory(t, func(f *fixture) {
		f.start()
		before := f.checkpoint()
		f.write(1)
		f.source.Rewrite("a")
		fake.Pass(fake.Interval)
		reason, isRestart := apply.RestartOf(f.end())
		require.True(f, isRestart)
		require.Equal(f, apply.SourceChanged, reason)
		f.requireAt(before)
	})
}

func TestAVerificationHoldsUpNoBatch(t *testing.T) {
	inMemory(t, func(f *fixture) {
		f.start()
		asked := f.write(1)
		release := f.source.Reads.HoldUp("a")
		answer := f.ask(f.Context(), requests.Verify)
		fake.Pass(time.Second)
		f.requireAt(asked)
		later := f.write(2)
		fake.Pass(fake.Interval)
		f.requireAt(later)
		require.Empty(f, answer)

		release()
		fake.Pass(time.Second)
		require.Len(f, answer, 1)
		// Each table is judged as it was when its turn came.
		require.Equal(f, requests.Answer{Verdicts: []requests.Verdict{
			{Target: fake.Name("a"), Matches: true, SourceRows: 1, ReplicaRows: 1},
			{Target: fake.Name("b"), Matches: true, SourceRows: 2, ReplicaRows: 2},
		}}, <-answer)
	})
}

func TestARetryEndsASessionAfterACommit(t *testing.T) {
	inMemory(t, func(f *fixture) {
		early := apply.Retry{Failed: time.Now(), Due: time.Now().Add(5 * time.Second)}
		late := apply.Retry{Failed: time.Now(), Due: time.Now().Add(time.Hour)}
		f.start(func(s *apply.Session) { s.Plan.Retry = apply.Retry{}.Or(late).Or(early).Or(apply.Retry{}) })
		arrived := f.write(1)
		fake.Pass(4 * time.Second)
		require.Empty(f, f.ended)
		fake.Pass(time.Second)
		require.Equal(f, apply.RetryDue, f.end())
		f.requireAt(arrived)
	})
}
