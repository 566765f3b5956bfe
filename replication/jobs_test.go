package replication

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/iceberg/maintenance"
	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/internal/fake"
	"serac/replication/internal/requests"
	"serac/replication/internal/subscription"
)

// withReadyTables runs a test whose two tables are in memory, and have been copied once with one row each.
func withReadyTables(t *testing.T, test func(*fixture)) {
	withFixture(t, twoTables, func(f *fixture) {
		for _, name := range twoTables {
			f.host.CreateInMemory(f.t, fake.Name(name), fake.Describe(name).Columns)
			f.source.Commit(fake.Set(name, 1, 1))
		}
		f.subscribe()
		f.requireEqual()
		test(f)
	})
}

// inBackground returns once the call can get no further without the clock.
func inBackground(call func() requests.Answer) <-chan requests.Answer {
	answer := make(chan requests.Answer, 1)
	task.Go(func() { answer <- call() })
	fake.Pass(0)
	return answer
}

func (f *fixture) verify(ctx context.Context) <-chan requests.Answer {
	return inBackground(func() requests.Answer {
		verdicts, err := f.service.Requests.Verify(ctx, "sub", func(Settings) error { return nil })
		return requests.Answer{Verdicts: verdicts, Err: err}
	})
}

func (f *fixture) vacuumSlow() <-chan requests.Answer {
	return inBackground(func() requests.Answer {
		_, err := f.service.Requests.Vacuum(f.t.Context(), fake.Name("slow"), maintenance.Complete, ignoreNotices)
		return requests.Answer{Err: err}
	})
}

// await allows for the pauses after a fault, but not for a batch's interval.
func (f *fixture) await(answer <-chan requests.Answer) requests.Answer {
	f.t.Helper()
	select {
	case got := <-answer:
		return got
	case <-time.After(interval / 3):
		require.FailNow(f.t, "there is no answer")
		return requests.Answer{}
	}
}

func (f *fixture) requireAllMatch(answer <-chan requests.Answer) {
	f.t.Helper()
	got := f.await(answer)
	require.NoError(f.t, got.Err)
	require.Len(f.t, got.Verdicts, len(f.source.Names()))
	for _, verdict := range got.Verdicts {
		require.True(f.t, verdict.Matches, "%+v", verdict)
	}
}

// disturb does something that ends the session, and sees batches go on afterwards.
func (f *fixture) disturb(event func(*fixture)) {
	f.source.Commit(fake.Set("quick", 2, 1), fake.Set("slow", 2, 1))
	event(f)
	fake.Pass(interval + 5*time.Second)
	f.source.Commit(fake.Set("quick", 1, 2), fake.Set("slow", 1, 2))
	f.requireEqual()
}

// disturbances each end a session, while the table slow has a job.
var disturbances = map[string]struct {
	event func(*fixture)
	// comparisons is how often a verification digests each table, and syncs how often it is in doubt.
	comparisons, syncs map[string]int
}{
	"the stream is cut": {event: func(f *fixture) { f.source.CutStreams() }},
	"a commit fails":    {event: func(f *fixture) { f.host.Memory.FailNext(fake.Record) }},
	"a reply is lost":   {event: func(f *fixture) { f.host.Memory.FailNext(fake.Reply) }},
	"a table joins":     {event: func(f *fixture) { f.source.Create("third") }},
	"another table gets a column": {
		event:       func(f *fixture) { f.source.AddColumn("quick") },
		comparisons: map[string]int{"quick": 2},
	},
	"another table is rewritten": {
		event:       func(f *fixture) { f.source.Rewrite("quick") },
		comparisons: map[string]int{"quick": 2},
		syncs:       map[string]int{"quick": 1},
	},
	"the table gets a column": {
		event:       func(f *fixture) { f.source.AddColumn("slow") },
		comparisons: map[string]int{"slow": 2},
	},
	"the table is rewritten": {
		event:       func(f *fixture) { f.source.Rewrite("slow") },
		comparisons: map[string]int{"slow": 2},
		syncs:       map[string]int{"slow": 1},
	},
	"the source restarts": {
		event:       func(f *fixture) { f.source.Restart() },
		comparisons: map[string]int{"quick": 2, "slow": 2},
	},
}

// holdUpLast keeps the second digest waiting, which is a verification's last. Its table is sent on held.
func (f *fixture) holdUpLast() (held <-chan string, release func()) {
	names := make(chan string, 1)
	released := make(chan struct{})
	f.source.Digests.Set(func(ctx context.Context, table string) error {
		if f.source.Digests.Count("quick") != 1 || f.source.Digests.Count("slow") != 1 {
			return nil
		}
		names <- table
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return names, func() { close(released) }
}

func TestAVerificationRedoesOnlyWhatItMust(t *testing.T) {
	for name, d := range disturbances {
		t.Run(name, func(t *testing.T) {
			withReadyTables(t, func(f *fixture) {
				held, release := f.holdUpLast()
				answer := f.verify(f.t.Context())
				<-held
				f.source.Digests.Set(nil)
				f.disturb(d.event)
				release()
				f.requireAllMatch(answer)
				for _, table := range twoTables {
					wanted := d.syncs[table] + max(1, d.comparisons[table])
					require.Equal(f.t, wanted, f.source.Digests.Count(table), table)
					require.Equal(f.t, 1, f.source.Copies.Count(table), table)
				}
				f.requireNothingOpen()
			})
		})
	}
}

func TestAnAbandonedVerificationLetsBatchesGoOn(t *testing.T) {
	for name, holdUp := range map[string]func(*fixture){
		"it waits for a commit to become visible": func(f *fixture) {
			time.AfterFunc(2*time.Second, f.source.CommitInvisibly(fake.Set("slow", 3, 1)))
		},
		"it waits for the stream": func(f *fixture) {
			time.AfterFunc(2*time.Second, f.source.Sends.HoldUp(""))
			f.source.Commit(fake.Set("slow", 3, 1))
		},
		"it compares": func(f *fixture) { f.holdUp() },
	} {
		t.Run(name, func(t *testing.T) {
			withReadyTables(t, func(f *fixture) {
				holdUp(f)
				ctx, abandon := context.WithCancel(f.t.Context())
				answer := f.verify(ctx)
				f.source.Commit(fake.Set("quick", 2, 1))
				fake.Pass(time.Second)
				abandon()
				require.ErrorIs(f.t, f.await(answer).Err, context.Canceled)
				fake.Pass(2 * time.Second)
				f.requireNothingOpen()
				fake.Pass(interval)
				require.Equal(f.t, fake.Rows{1: 1, 2: 1}, f.replica("quick"))

				f.source.Reads.Set(nil)
				f.requireAllMatch(f.verify(f.t.Context()))
			})
		})
	}
}

func TestAVerificationTellsOfAFailedRead(t *testing.T) {
	withReadyTables(t, func(f *fixture) {
		f.failCopies(pgerror.New(pgerror.InsufficientPrivilege, "permission denied"))
		require.Equal(f.t, pgerror.InsufficientPrivilege, pgerror.From(f.await(f.verify(f.t.Context())).Err, "").Code)
		fake.Pass(0)
		f.requireNothingOpen()
		f.requireEqual()
	})
}

// A network that is cut ends the comparison's connection as well as the stream's.
func TestAFailedComparisonCostsNoOtherVerdict(t *testing.T) {
	withReadyTables(t, func(f *fixture) {
		var reads atomic.Int64
		cut := make(chan struct{})
		f.source.Reads.Set(func(context.Context, string) error {
			if reads.Add(1) != 2 {
				return nil
			}
			<-cut
			return io.ErrUnexpectedEOF
		})
		answer := f.verify(f.t.Context())
		f.source.CutStreams()
		close(cut)
		f.requireAllMatch(answer)
		require.EqualValues(f.t, 3, reads.Load())
	})
}

// silentFor is a read that gives nothing for a time.
func silentFor(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestAComparisonLearnsHowLongItsSourceIsSilent(t *testing.T) {
	withReadyTables(t, func(f *fixture) {
		f.source.Reads.Set(func(ctx context.Context, table string) error {
			if table != "slow" {
				return nil
			}
			return silentFor(ctx, 25*time.Minute)
		})
		require.NoError(f.t, (<-f.verify(f.t.Context())).Err)
		require.Equal(f.t, 6, f.source.Digests.Count("slow"), "it waits for 1, 2, 4, 8, 16 and 32 minutes")
		require.Equal(f.t, 1, f.source.Digests.Count("quick"))
	})
}

func TestAVerificationThatHasBegunWaitsForNoRetriedCopy(t *testing.T) {
	withReadyTables(t, func(f *fixture) {
		var hangs atomic.Bool
		f.source.Reads.Set(func(ctx context.Context, table string) error {
			switch {
			case table == "slow":
				return silentFor(ctx, 90*time.Second)
			case hangs.Load():
				return silentFor(ctx, 5*time.Hour)
			default:
				return io.ErrUnexpectedEOF
			}
		})
		f.source.Rewrite("quick")
		fake.Pass(10 * time.Minute)
		require.Equal(f.t, subscription.Retrying, f.table("quick").State)
		answer := f.verify(f.t.Context())
		hangs.Store(true)
		fake.Pass(150 * time.Second) // the first attempt is given up after a minute
		require.Equal(f.t, subscription.Copying, f.table("quick").State)
		got := f.await(answer)
		require.NoError(f.t, got.Err)
		slow := Verdict{Target: fake.Name("slow"), Matches: true, SourceRows: 1, ReplicaRows: 1}
		require.Equal(f.t, []Verdict{slow, notCompared(fake.Name("quick"))}, got.Verdicts)
	})
}

func TestMaintenanceOutlastsAllButASyncOfItsTable(t *testing.T) {
	for name, d := range disturbances {
		t.Run(name, func(t *testing.T) {
			withReadyTables(t, func(f *fixture) {
				memory := f.host.Memory
				release := memory.Runs.HoldUp("slow")
				memory.MakeDue("slow")
				fake.Pass(interval)
				require.Equal(f.t, 1, memory.Runs.Count("slow"))
				f.disturb(d.event)
				release()
				fake.Pass(interval)
				require.Equal(f.t, 1, memory.Runs.Count("slow"))
				require.Equal(f.t, 1-d.syncs["slow"], memory.Results.Count("slow"))
				f.requireNothingOpen()
			})
		})
	}
}

func TestACopyStartsAgainOnlyForItsOwnTableOrANewInstance(t *testing.T) {
	for name, d := range disturbances {
		t.Run(name, func(t *testing.T) {
			withFixture(t, twoTables, func(f *fixture) {
				for _, table := range twoTables {
					f.host.CreateInMemory(f.t, fake.Name(table), fake.Describe(table).Columns)
					f.source.Commit(fake.Set(table, 1, 1))
				}
				release := f.holdUp()
				f.subscribe()
				fake.Pass(2 * time.Second)
				f.source.Commit(fake.Set("quick", 2, 1), fake.Set("slow", 2, 1))
				d.event(f)
				fake.Pass(interval + 5*time.Second)
				f.source.Commit(fake.Set("slow", 2, 2), fake.Delete("slow", 1))
				release()
				f.requireEqual()
				// What spoils a comparison spoils a copy too.
				require.Equal(f.t, max(1, d.comparisons["slow"]), f.source.Copies.Count("slow"))
				require.Equal(f.t, 1, f.source.Copies.Count("quick"))
			})
		})
	}
}

func TestVacuumIsAnswered(t *testing.T) {
	t.Run("once its work has been committed", func(t *testing.T) {
		withReadyTables(t, func(f *fixture) {
			release := f.host.Memory.Runs.HoldUp("slow")
			answer := f.vacuumSlow()
			f.disturb(func(*fixture) {})
			require.Empty(f.t, answer)
			release()
			require.NoError(f.t, f.await(answer).Err)
			require.Equal(f.t, 1, f.host.Memory.Results.Count("slow"))
			require.Zero(f.t, f.host.Memory.Runs.Count("quick"))
		})
	})
	for name, d := range disturbances {
		t.Run("after "+name, func(t *testing.T) {
			withReadyTables(t, func(f *fixture) {
				release := f.host.Memory.Runs.HoldUp("slow")
				answer := f.vacuumSlow()
				f.disturb(d.event)
				require.Empty(f.t, answer)
				release()
				require.NoError(f.t, f.await(answer).Err)
				require.Positive(f.t, f.host.Memory.Results.Count("slow"))
			})
		})
	}
	t.Run("with the failure of its work", func(t *testing.T) {
		withReadyTables(t, func(f *fixture) {
			f.host.Memory.Runs.Set(fake.Fail("slow", errors.New("the disk is broken")))
			require.ErrorContains(f.t, f.await(f.vacuumSlow()).Err, "the disk is broken")
			f.disturb(func(*fixture) {})
		})
	})
	t.Run("in Iceberg", func(t *testing.T) {
		withFixture(t, twoTables, func(f *fixture) {
			f.source.Commit(fake.Set("slow", 1, 1), fake.Set("slow", 3, 1))
			f.subscribe()
			f.requireEqual()
			f.disturb(func(*fixture) {})
			require.NoError(f.t, f.await(f.vacuumSlow()).Err)
			f.source.Commit(fake.Delete("slow", 3))
			f.requireEqual()
		})
	})
}
