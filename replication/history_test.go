package replication

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/replication/internal/fake"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// The table of a history starts with rows for most of these ids, and takes some ten seconds to read.
const (
	historyIDs     = 120
	historyRowTime = 200 * time.Millisecond
	historySteps   = 40
)

// history is a random run of writes and events on the table t, beside a small one. A seed fixes all but the order of
// goroutines.
type history struct {
	*fixture
	dice    *rand.Rand
	traits  fake.Traits
	options Options
	// loggedSince is a position at which the table was ready, from which its change log must have every change.
	loggedSince source.Position
	// isDamaged is set while the replica need not be exact.
	isDamaged bool
}

// event is something that happens between the writes of a history.
type event struct {
	name string
	play func(*history)
}

func forEachHistory(t *testing.T, test func(*history)) {
	for seed := range seeds(1, 6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withFixture(t, []string{"small", "t"}, func(f *fixture) {
				test(newHistory(f, rand.New(rand.NewPCG(seed, 1))))
			})
		})
	}
}

func newHistory(f *fixture, dice *rand.Rand) *history {
	h := &history{fixture: f, dice: dice}
	h.traits = fake.Traits{
		Whole:         h.oneIn(10),
		Toasts:        !h.oneIn(4),
		NoSpans:       h.oneIn(2),
		NeedsSnapshot: h.oneIn(10),
		Inexact:       h.oneIn(3),
		ChecksColumns: h.oneIn(2),
		Ranges:        1 + dice.IntN(3),
		ChunkRows:     1 + dice.Int64N(12),
		RowTime:       historyRowTime,
	}
	h.options = Options{
		Slot:            "sub",
		CreateTables:    true,
		CommitInterval:  time.Duration(1+dice.IntN(8)) * time.Second,
		CommitBytes:     1 << 30,
		ChangeLog:       h.oneIn(2),
		CopyConnections: 1 + dice.IntN(3),
		VerifyInterval:  VerifyOff,
	}
	f.source.SetTraits("t", h.traits)
	f.source.AddDefault("t")
	var writes []fake.Write
	for id := range uint32(historyIDs) {
		writes = append(writes, fake.Set("t", id, dice.Uint32N(6)))
	}
	f.source.Commit(writes...)
	if h.oneIn(2) {
		listing, err := f.source.Describe(f.t.Context(), false)
		require.NoError(f.t, err)
		for _, table := range listing.Tables {
			f.host.CreateInMemory(f.t, fake.Name(table.Name), table.Columns)
		}
		f.t.Log("in memory")
	}
	return h
}

func (h *history) oneIn(cases int) bool { return h.dice.IntN(cases) == 0 }

func (h *history) begin() {
	h.t.Logf("%+v, change log %t, every %s", h.traits, h.options.ChangeLog, h.options.CommitInterval)
	h.subscribe(func(d *Definition) { d.Options = h.options })
}

// writes are inserts, deletes, changes of keys, and updates, of which some keep every value.
func (h *history) writes() []fake.Write {
	writes := []fake.Write{fake.Set("small", h.dice.Uint32N(3), h.dice.Uint32N(3))}
	id := h.dice.Uint32N(historyIDs)
	for range h.dice.IntN(12) {
		// Half of them go on with the last one's row.
		if h.oneIn(2) {
			id = h.dice.Uint32N(historyIDs)
		}
		if h.oneIn(3) {
			from := id
			id = h.dice.Uint32N(historyIDs)
			writes = append(writes, fake.Delete("t", id), fake.Move("t", from, id))
		} else {
			writes = append(writes, fake.Set("t", id, h.dice.Uint32N(4)))
		}
	}
	return writes
}

func (h *history) pause(most time.Duration) time.Duration {
	return time.Duration(h.dice.Int64N(most.Milliseconds())) * time.Millisecond
}

// play has one of some events follow about every third transaction.
func (h *history) play(events ...event) {
	for range historySteps {
		if h.oneIn(5) {
			time.AfterFunc(h.pause(8*time.Second), h.source.CommitInvisibly(h.writes()...))
		} else {
			h.source.Commit(h.writes()...)
		}
		if len(events) > 0 && h.oneIn(3) {
			next := events[h.dice.IntN(len(events))]
			h.t.Logf("%s %s: %s, while %s", time.Now().Format("04:05.000"), h.source.Present(), next.name,
				h.table("t").State)
			next.play(h)
		}
		fake.Pass(h.pause(3 * time.Second))
		h.check()
	}
}

// check holds at every moment, but for damage, which may even leave a key in the replica twice.
func (h *history) check() {
	if h.isDamaged {
		return
	}
	h.requireExact()
	if h.table("t").State == subscription.Ready {
		committed := h.summary().Committed
		require.Equal(h.t, h.source.ContentAt("t", committed), h.host.Content(h.t, "t"))
		h.loggedSince = cmp.Or(h.loggedSince, committed)
	}
	if h.options.ChangeLog && h.loggedSince != "" {
		replay := fake.ChangeLog.Replay
		if h.traits.Whole {
			replay = fake.ChangeLog.ReplayWhole
		}
		require.Equal(h.t, h.replica("t"), replay(h.host.ChangeLog(h.t, "t")), "the replayed change log")
	}
}

// settle lets the faults that are still due pass, and wants everything equal.
func (h *history) settle() {
	h.source.Reads.Set(nil)
	h.source.Emits.Set(nil)
	h.requireEqual()
	h.check()
	require.Equal(h.t, h.source.Content("t"), h.host.Content(h.t, "t"))
	if h.options.ChangeLog {
		sent := h.source.SentSince("t", h.loggedSince)
		logged := h.host.ChangeLog(h.t, "t").SentSince(h.loggedSince)
		require.Equal(h.t, lines(sent), lines(logged), "the changes in the change log")
	}
}

func (h *history) failAStep() {
	steps := []fake.Step{fake.Prepare, fake.Record, fake.Reply, fake.Publish}
	step := steps[h.dice.IntN(len(steps))]
	h.host.Memory.FailNext(step)
	h.host.Iceberg.FailNext(step)
}

var faults = []event{
	{"the stream is cut", func(h *history) { h.source.CutStreams() }},
	{"a commit fails", (*history).failAStep},
	{"Serac restarts", func(h *history) { h.restart() }},
	{"Serac crashes", func(h *history) { h.crash(h.dice.IntN(6), h.pause(4*time.Second)) }},
	{"a read is cut", func(h *history) { h.source.Emits.Set(fake.FailOnce("t", fake.ErrCutOff)) }},
	{"a read gives way", func(h *history) { h.source.Emits.Set(fake.FailOnce("t", source.ErrGaveWay)) }},
	{"the rows get new places", func(h *history) { h.source.Repack("t") }},
	{"the source crashes", func(h *history) {
		h.source.CommitUnflushed(h.writes()...)
		fake.Pass(h.pause(5 * time.Second))
		h.source.Restart()
	}},
	{"the connections change", func(h *history) {
		h.alter(func(o *Options) { o.CopyConnections = 1 + o.CopyConnections%3 })
	}},
}

var migrations = []event{
	{"a column is added", func(h *history) { h.source.AddColumn("t") }},
	{"a default is added", func(h *history) { h.source.AddDefault("t") }},
	{"an enum is added", func(h *history) { h.source.AddEnum("t") }},
	{"labels are renamed", func(h *history) { h.source.Relabel("t") }},
	{"a partition is dropped", func(h *history) {
		from := h.dice.Uint32N(historyIDs)
		h.source.Refill("t", from, from+1+h.dice.Uint32N(15), nil)
	}},
	{"a partition is exchanged", func(h *history) {
		from := h.dice.Uint32N(historyIDs)
		h.source.Refill("t", from, from+20, fake.Rows{from: 7, from + 1: 1, from + 9: 2, from + 19: 7})
	}},
	{"the table is truncated", func(h *history) { h.source.Truncate("t") }},
	{"the table is rewritten", func(h *history) { h.source.Rewrite("t") }},
	{"values are recomputed", func(h *history) {
		h.source.Recompute("t", func(id, n uint32) uint32 { return n + id%3/2 })
	}},
	{"something is suspicious", func(h *history) { h.source.Suspect("t") }},
	{"the log cannot be read", func(h *history) { h.source.CommitUnreadable(fake.Set("t", 1, 9)) }},
	{"the table is resynced", func(h *history) { h.resync("t") }},
}

var damage = event{"writes are hidden", func(h *history) {
	h.isDamaged = true
	h.source.CommitUnlogged(h.writes()[1:]...)
}}

func TestACopyBesideRandomWritesIsExact(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.begin()
		h.play()
		h.settle()
		require.Zero(h.t, h.source.TakeWork("t").Digested, "only the replay may have made it right")
		pieces, err := h.host.Storage.Records.Pieces(h.t.Context(), h.summary().ID)
		require.NoError(h.t, err)
		require.Empty(h.t, pieces)
	})
}

func TestACopyThroughRandomFaultsIsExact(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.begin()
		h.play(faults...)
		h.settle()
	})
}

func TestRandomMigrationsLeaveEveryBatchExact(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.begin()
		if h.oneIn(2) {
			h.settle()
		}
		h.play(migrations...)
		h.settle()
		h.play(slices.Concat(migrations, faults)...)
		h.settle()
	})
}

func TestAComparisonBesideRandomWritesRepairsOnlyWhatDiffers(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.traits.Whole = false
		h.source.SetTraits("t", h.traits)
		h.begin()
		h.settle()
		copies := h.source.Copies.Count("t")
		h.source.Rewrite("t")
		h.play()
		h.settle()
		require.Zero(h.t, h.table("t").RowsRepaired)
		require.Equal(h.t, copies, h.source.Copies.Count("t"), "it has fallen back on a copy")
	})
}

func TestVerificationsBesideRandomWritesFindNothing(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.traits.RowTime = 2 * time.Millisecond
		h.source.SetTraits("t", h.traits)
		h.options.VerifyInterval = time.Second
		h.begin()
		h.settle()
		began := time.Now()
		h.play()
		require.True(h.t, h.table("t").VerifiedAt.After(began), "no verification has ended")
		h.settle()
		require.Zero(h.t, h.table("t").RowsRepaired)
	})
}

func TestHiddenDamageIsRepairedBesideRandomWrites(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.traits.RowTime = 2 * time.Millisecond
		h.source.SetTraits("t", h.traits)
		h.options.VerifyInterval = 5 * time.Second
		h.begin()
		h.settle()
		h.play(append([]event{damage, damage, damage, damage, damage}, faults...)...)
		fake.Pass(5 * time.Minute)
		h.isDamaged = false
		h.settle()
	})
}

// lines makes a difference between long lists easy to read.
func lines(changes []fake.Sent) (text string) {
	for _, change := range changes {
		text += fmt.Sprintln(change)
	}
	return text
}
