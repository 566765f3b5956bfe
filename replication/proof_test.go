package replication

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/internal/fake"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// One connection reads the large table in 100 seconds.
const (
	largeRows    = 1000
	largeRowTime = 100 * time.Millisecond
	rowsASecond  = int(time.Second / largeRowTime)
)

// withLargeTable runs a test before it has subscribed to the tables large and small.
func withLargeTable(t *testing.T, traits fake.Traits, test func(*fixture)) {
	withFixture(t, []string{"large", "small"}, func(f *fixture) {
		f.source.SetTraits("large", traits)
		writes := []fake.Write{fake.Set("small", 1, 1)}
		for id := range uint32(largeRows) {
			writes = append(writes, fake.Set("large", id, 1+id%7))
		}
		f.source.Commit(writes...)
		test(f)
	})
}

var slowReads = fake.Traits{RowTime: largeRowTime, ChunkRows: 5}

func withOptions(edit func(*Options)) func(*Definition) {
	return func(d *Definition) { edit(&d.Options) }
}

var (
	oneConnection = withOptions(func(o *Options) { o.CopyConnections = 1 })
	withChangeLog = withOptions(func(o *Options) { o.ChangeLog = true })
	verifyHourly  = withOptions(func(o *Options) { o.VerifyInterval = time.Hour })
)

// copied subscribes, waits for the copy, and forgets its work.
func (f *fixture) copied(edits ...func(*Definition)) {
	f.subscribe(edits...)
	f.requireEqual()
	f.source.TakeWork("large")
}

func TestAFaultCostsACopyAFewSecondsOfReading(t *testing.T) {
	for name, fault := range map[string]func(*fixture){
		"a crash":           func(f *fixture) { f.crash(0, 0) },
		"a restart":         func(f *fixture) { f.restart() },
		"a cut stream":      func(f *fixture) { f.source.CutStreams() },
		"a cut read":        func(f *fixture) { f.source.Emits.Set(fake.FailOnce("large", fake.ErrCutOff)) },
		"a waiting lock":    func(f *fixture) { f.source.Emits.Set(fake.FailOnce("large", source.ErrGaveWay)) },
		"a lost reply":      func(f *fixture) { f.host.Iceberg.FailNext(fake.Reply) },
		"a source restart":  func(f *fixture) { f.source.Restart() },
		"an ALTER":          func(f *fixture) { f.alter(func(o *Options) { o.CommitBytes++ }) },
		"another migration": func(f *fixture) { f.source.Rewrite("small") },
	} {
		t.Run(name, func(t *testing.T) {
			withLargeTable(t, slowReads, func(f *fixture) {
				const times = 3
				f.subscribe(oneConnection)
				for i := range uint32(times) {
					fake.Pass(23 * time.Second)
					f.source.Commit(fake.Set("large", i, 9), fake.Move("large", 10+i, largeRows+i), fake.Set("small", i, 2))
					require.NotEqual(f.t, subscription.Ready, f.table("large").State)
					fault(f)
				}
				f.requireEqual()
				require.LessOrEqual(f.t, f.source.TakeWork("large").Read, largeRows+times*5*rowsASecond)
			})
		})
	}
}

func TestKeysThatKeepChangingDoNotCostACopyItsChunks(t *testing.T) {
	withLargeTable(t, fake.Traits{Toasts: true}, func(f *fixture) {
		// Some key changes during each request.
		f.source.Reads.Set(func(ctx context.Context, _ string) error { return silentFor(ctx, 200*time.Millisecond) })
		f.subscribe(oneConnection)
		var moved uint32
		for ; f.table("large").State != subscription.Ready; moved++ {
			require.Less(f.t, moved, uint32(largeRows))
			f.source.Commit(fake.Move("large", moved, largeRows+moved))
			fake.Pass(50 * time.Millisecond)
		}
		f.requireEqual()
		require.LessOrEqual(f.t, f.source.TakeWork("large").Read, largeRows+2*int(moved))
	})
}

func TestASmallTablePassesALargeOneOnOneConnection(t *testing.T) {
	withLargeTable(t, slowReads, func(f *fixture) {
		f.subscribe(oneConnection)
		fake.Pass(6 * time.Second) // each of its few requests may have to wait for one chunk
		require.Equal(f.t, subscription.Ready, f.table("small").State)
		require.Empty(f.t, f.replica("large"))
	})
}

func TestACopyFollowsItsLimitsWhileItRuns(t *testing.T) {
	withLargeTable(t, slowReads, func(f *fixture) {
		f.subscribe(oneConnection)
		fake.Pass(5 * time.Second)
		require.Equal(f.t, 1, f.source.TakeConcurrency())

		f.alter(func(o *Options) { o.CopyConnections = 3 })
		fake.Pass(5 * time.Second)
		require.Equal(f.t, 3, f.source.TakeConcurrency())

		const limit = 2
		f.alter(func(o *Options) { o.CopyRate = int64(limit * len(fake.Pack(1, 1))) })
		f.source.TakeWork("large")
		fake.Pass(100 * time.Second)
		require.InEpsilon(f.t, 100*limit, f.source.TakeWork("large").Read, 0.2)

		f.alter(func(o *Options) { o.CopyRate = 0 })
		f.requireEqual()
	})
}

func TestACopyWaitsForACommitThatIsNotYetVisible(t *testing.T) {
	withLargeTable(t, fake.Traits{}, func(f *fixture) {
		time.AfterFunc(20*time.Second, f.source.CommitInvisibly(fake.Delete("large", 1), fake.Set("large", 2, 9)))
		f.subscribe()
		f.requireEqual()
	})
}

func TestACopyKeepsNoCommitThatTheSourceHasLost(t *testing.T) {
	// After the short time, the first stint that has seen the commit is saved only once that is lost.
	for _, lasts := range []time.Duration{1500 * time.Millisecond, fake.FlushDelay - time.Second} {
		t.Run(lasts.String(), func(t *testing.T) { loseACommit(t, lasts) })
	}
}

func loseACommit(t *testing.T, lasts time.Duration) {
	withLargeTable(t, slowReads, func(f *fixture) {
		exact := f.source.Content("large")
		f.subscribe(oneConnection)
		fake.Pass(10 * time.Second)
		var writes []fake.Write
		for id := range uint32(largeRows) {
			writes = append(writes, fake.Set("large", id, 9))
		}
		f.source.CommitUnflushed(writes...)
		fake.Pass(lasts)
		time.AfterFunc(5*time.Second, f.source.Connects.HoldUp(""))
		f.source.Restart()
		// No batch may show it, not even one that a comparison mends at once.
		f.host.Iceberg.Watch(func(step fake.Step) {
			if step == fake.Publish {
				assert.Subset(f.t, exact, f.host.Content(f.t, "large"))
			}
		})
		f.requireEqual()
	})
}

func TestACopyGetsOverTheLossOfWhatItHasStored(t *testing.T) {
	for name, lose := range map[string]func(*fixture){
		"its chunks": func(f *fixture) { f.host.Memory.LoseSaved() },
		"its held changes": func(f *fixture) {
			storage := f.host.Storage
			folder := storage.HeldFolder(f.summary().ID, f.table("large").Sync.ID)
			require.NoError(f.t, storage.Catalog.Warehouse.DeleteFolder(f.t.Context(), folder))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withLargeTable(t, slowReads, func(f *fixture) {
				f.host.CreateInMemory(f.t, fake.Name("large"), fake.Describe("large").Columns)
				f.subscribe(oneConnection)
				fake.Pass(interval)
				for id := range uint32(20) {
					f.source.Commit(fake.Set("large", id, 9), fake.Delete("large", 100+id))
				}
				fake.Pass(interval)
				lose(f)
				f.restart()
				f.requireEqual()
			})
		})
	}
}

func TestAMigrationReadsOnlyWhatItHasChanged(t *testing.T) {
	attached := fake.Rows{largeRows: 1, largeRows + 1: 2}
	for name, c := range map[string]struct {
		migrate func(from *fake.Database)
		most    fake.Work
	}{
		"a default":           {migrate: func(d *fake.Database) { d.AddDefault("large") }},
		"renamed labels":      {migrate: func(d *fake.Database) { d.Relabel("large") }},
		"a dropped partition": {migrate: func(d *fake.Database) { d.Refill("large", 100, 900, nil) }},
		"an attached partition": {
			migrate: func(d *fake.Database) { d.Refill("large", largeRows, 2*largeRows, attached) },
			most:    fake.Work{Read: 2, Listed: 2, Digested: 2},
		},
		"a rewrite that keeps all values": {
			migrate: func(d *fake.Database) { d.Rewrite("large") },
			most:    fake.Work{Read: 2, Listed: largeRows / 10, Digested: largeRows},
		},
		"a rewrite of one column": {
			migrate: func(d *fake.Database) { d.Recompute("large", func(_, n uint32) uint32 { return n + 1 }) },
			most:    fake.Work{Read: 2, Listed: largeRows, Digested: largeRows},
		},
	} {
		t.Run(name, func(t *testing.T) {
			withLargeTable(t, fake.Traits{Toasts: true}, func(f *fixture) {
				f.source.AddEnum("large")
				f.copied(withChangeLog)
				since := f.source.Present()
				f.source.Commit(fake.Set("large", 1, 9), fake.Set("large", 500, 9), fake.Delete("large", 2))
				c.migrate(f.source)
				f.source.Commit(fake.Set("large", 3, 9))
				f.requireEqual()
				require.Equal(f.t, f.source.Content("large"), f.host.Content(f.t, "large"))

				work := f.source.TakeWork("large")
				require.LessOrEqual(f.t, work.Read, c.most.Read)
				require.LessOrEqual(f.t, work.Listed, c.most.Listed)
				require.LessOrEqual(f.t, work.Digested, c.most.Digested)
				log := f.host.ChangeLog(f.t, "large")
				require.Equal(f.t, f.source.SentSince("large", since), log.SentSince(since))
				require.Equal(f.t, f.replica("large"), log.Replay())
			})
		})
	}
}

func TestATableInDoubtKeepsItsLastExactState(t *testing.T) {
	withLargeTable(t, slowReads, func(f *fixture) {
		f.copied(oneConnection)
		before := f.replica("large")
		f.source.Recompute("large", func(_, n uint32) uint32 { return n + 1 })
		f.source.Commit(fake.Delete("large", 1), fake.Set("small", 2, 2))
		fake.Pass(3 * interval)
		require.Equal(f.t, before, f.replica("large"))
		require.Equal(f.t, fake.Rows{1: 1, 2: 2}, f.replica("small"))
		f.requireEqual()
	})
}

// hideWrites makes four keys differ. Two of them swap their values.
func (f *fixture) hideWrites() {
	f.source.CommitUnlogged(fake.Set("large", 0, 2), fake.Set("large", 1, 1), fake.Delete("large", 700),
		fake.Set("large", largeRows, 1))
}

func forBothKindsOfRanges(t *testing.T, test func(*fixture)) {
	t.Run("by key", func(t *testing.T) { withLargeTable(t, fake.Traits{ChunkRows: 150}, test) })
	t.Run("by place", func(t *testing.T) { withLargeTable(t, fake.Traits{ChunkRows: 150, NoSpans: true}, test) })
}

func TestHiddenWritesAreRepairedAndCounted(t *testing.T) {
	for name, cause := range map[string]func(*fixture){
		"in the routine": func(*fixture) { fake.Pass(time.Hour + 2*interval) },
		"after a suspicion": func(f *fixture) {
			f.source.Suspect("large")
			fake.Pass(3 * interval)
		},
		"by a resync": func(f *fixture) { f.resync("large") },
	} {
		t.Run(name, func(t *testing.T) {
			forBothKindsOfRanges(t, func(f *fixture) {
				f.copied(verifyHourly, withChangeLog)
				f.hideWrites()
				hiddenAt := time.Now()
				cause(f)
				f.requireEqual()
				require.EqualValues(f.t, 4, f.table("large").RowsRepaired)
				require.False(f.t, f.table("large").VerifiedAt.Before(hiddenAt))
				require.LessOrEqual(f.t, f.source.TakeWork("large").Read, 4)
				log := f.host.ChangeLog(f.t, "large")
				require.Len(f.t, log, largeRows+4)
				require.Equal(f.t, f.replica("large"), log.Replay())
			})
		})
	}
}

func TestAVerificationOnRequestOnlyReports(t *testing.T) {
	forBothKindsOfRanges(t, func(f *fixture) {
		f.copied()
		before := f.replica("large")
		f.hideWrites()
		got := f.await(f.verify(f.t.Context()))
		require.NoError(f.t, got.Err)
		large := got.Verdicts[0]
		require.False(f.t, large.Matches)
		require.EqualValues(f.t, largeRows, large.SourceRows)
		require.EqualValues(f.t, largeRows, large.ReplicaRows)
		require.ElementsMatch(f.t, []string{`{"id":0}`, `{"id":1}`, `{"id":700}`, `{"id":1000}`}, large.Keys)
		require.True(f.t, got.Verdicts[1].Matches)
		fake.Pass(3 * interval)
		require.Equal(f.t, before, f.replica("large"))
	})
}

func TestAPartialReplicaIsNotRepairedUnasked(t *testing.T) {
	withLargeTable(t, fake.Traits{}, func(f *fixture) {
		f.subscribe(withoutCopy, verifyHourly)
		require.NoError(f.t, f.sync())
		f.source.Suspect("large")
		fake.Pass(2 * time.Hour)
		require.Empty(f.t, f.replica("large"))
		f.resync("large")
		require.NoError(f.t, f.sync())
		require.Len(f.t, f.replica("large"), largeRows)
	})
}

func TestAPartialReplicaKeepsItsOwnRowsThroughAMigration(t *testing.T) {
	withLargeTable(t, fake.Traits{}, func(f *fixture) {
		f.subscribe(withoutCopy)
		require.NoError(f.t, f.sync())
		f.source.Commit(fake.Set("large", 2000, 1), fake.Set("large", 3000, 2), fake.Set("large", 1, 9))
		f.source.AddDefault("large")
		f.source.Refill("large", 2000, 2500, nil)
		require.NoError(f.t, f.sync())
		require.Equal(f.t, []string{"2000 1 1000", "3000 2 1000"}, f.host.Content(f.t, "large"))
		require.Zero(f.t, f.source.TakeWork("large"))
	})
}

func TestAResyncLosesNothingThatTheChangeLogAwaits(t *testing.T) {
	withLargeTable(t, slowReads, func(f *fixture) {
		f.copied(withChangeLog)
		since := f.source.Present()
		f.source.Rewrite("large")
		f.source.Commit(fake.Set("large", 1, 8))
		fake.Pass(interval + time.Second)
		f.source.Commit(fake.Set("large", 1, 9))
		require.Equal(f.t, subscription.Copying, f.table("large").State)
		f.resync("large")
		f.requireEqual()
		require.Equal(f.t, f.source.SentSince("large", since), f.host.ChangeLog(f.t, "large").SentSince(since))
	})
}

func TestTheRoutineCanBeTurnedOff(t *testing.T) {
	withLargeTable(t, fake.Traits{}, func(f *fixture) {
		f.copied(withOptions(func(o *Options) {
			o.VerifyInterval = VerifyOff
			o.CommitInterval = time.Hour
		}))
		fake.Pass(50 * time.Hour)
		require.Zero(f.t, f.source.TakeWork("large"))
	})
}

func TestTheRoutineTakesAFiftiethOfAConnection(t *testing.T) {
	withLargeTable(t, slowReads, func(f *fixture) {
		f.copied(withOptions(func(o *Options) { o.VerifyInterval = time.Second }))
		const span = time.Hour
		fake.Pass(span)
		busy := time.Duration(f.source.TakeWork("large").Digested) * largeRowTime
		require.Greater(f.t, busy, span/100)
		require.LessOrEqual(f.t, busy, span/50+time.Second)
	})
}

func TestAFailedRoutineIsReportedAndStopsNothing(t *testing.T) {
	withLargeTable(t, fake.Traits{}, func(f *fixture) {
		f.copied(verifyHourly)
		f.source.Reads.Set(fake.Fail("large", pgerror.New(pgerror.InsufficientPrivilege, "permission denied")))
		fake.Pass(time.Hour + 2*interval)
		require.ErrorContains(f.t, f.table("large").VerifyProblem, "permission denied")
		require.Equal(f.t, Streaming, f.summary().State)
		f.source.Commit(fake.Set("large", 1, 9))
		f.requireEqual()

		f.source.Reads.Set(nil)
		fake.Pass(time.Hour + 2*interval)
		require.Nil(f.t, f.table("large").VerifyProblem)
	})
}

func TestTheRoutineHoldsUpNoBatch(t *testing.T) {
	withLargeTable(t, fake.Traits{}, func(f *fixture) {
		f.copied(verifyHourly)
		reads := f.source.Reads.Count("large")
		f.source.Reads.HoldUp("large")
		for began := time.Now(); f.source.Reads.Count("large") == reads; {
			require.Less(f.t, time.Since(began), 2*time.Hour)
			fake.Pass(10 * time.Second)
		}
		f.source.Commit(fake.Set("large", 1, 9))
		fake.Pass(interval)
		require.EqualValues(f.t, 9, f.replica("large")[1])
	})
}
