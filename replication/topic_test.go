package replication

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/internal/fake"
	"serac/replication/source"
)

// topicFixture is a server whose source is a topic. Its table events has no key, and is in memory like state.
type topicFixture struct {
	*server
	topic *fake.Topic
	// events counts those that have been published. Their ids are 1 to that.
	events uint32
}

func withTopic(t *testing.T, seed uint64, test func(*topicFixture)) {
	withServer(t, func() source.Source { return fake.NewTopic(seed) }, func(s *server) {
		f := &topicFixture{server: s, topic: s.from.(*fake.Topic)}
		f.topic.CreateKeyless("events")
		f.topic.Create("state")
		listing, err := f.topic.Describe(s.t.Context(), false)
		require.NoError(s.t, err)
		for _, table := range listing.Tables {
			s.host.CreateInMemory(s.t, fake.Name(table.Name), table.Columns)
		}
		test(f)
	})
}

func withoutCopy(d *Definition) { d.CopyData = false }

func (f *topicFixture) publish(dice *rand.Rand) {
	for range dice.IntN(6) {
		f.events++
		f.topic.Publish(fake.Set("events", f.events, 1), fake.Set("state", dice.Uint32N(6), dice.Uint32N(4)))
	}
}

// requireExact holds the tables against the messages that the checkpoint's offsets include.
func (f *topicFixture) requireExact() {
	checkpoint := f.host.Subscription(f.t).Checkpoint
	for _, name := range []string{"events", "state", "in_iceberg"} {
		wanted, err := f.topic.RowsAt(name, checkpoint)
		require.NoError(f.t, err)
		require.Equal(f.t, wanted, f.replica(name), name)
	}
}

// startSync checks, at the moment of the answer, that all events from before the call are in the replica.
func (f *topicFixture) startSync(syncs *task.Background) {
	wanted := f.events
	service := f.service
	syncs.Go(func() {
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Hour)
		defer cancel()
		if !assert.NoError(f.t, service.Requests.Sync(ctx, "sub", ignoreNotices)) {
			return
		}
		found := f.replica("events")
		for id := uint32(1); id <= wanted; id++ {
			if !assert.Contains(f.t, found, id, "serac.sync was answered early") {
				return
			}
		}
	})
}

func TestATopicIsReplicatedExactlyOnceThroughRandomFaults(t *testing.T) {
	for seed := range seeds(2, 12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withTopic(t, seed, func(f *topicFixture) { f.playHistory(rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func (f *topicFixture) playHistory(dice *rand.Rand) {
	f.topic.CreateKeyless("in_iceberg")
	// The stream is slow, so that faults and syncs find it in the middle of a backlog.
	f.topic.Sends.Set(func(context.Context, string) error {
		time.Sleep(50 * time.Millisecond)
		return nil
	})
	f.subscribe(withoutCopy, func(d *Definition) { d.Options.CommitBytes = 600 })
	var syncs task.Background
	defer syncs.Wait()
	steps := []fake.Step{fake.Apply, fake.Seal, fake.Prepare, fake.Record, fake.Reply, fake.Publish}
	for step := range uint32(80) {
		f.publish(dice)
		if step%16 == 0 {
			f.topic.Publish(fake.Set("in_iceberg", step, 1))
		}
		switch dice.IntN(12) {
		case 0, 1:
			f.topic.CutStreams()
		case 2, 3:
			f.host.Memory.FailNext(steps[dice.IntN(len(steps))])
		case 4:
			f.host.Iceberg.FailNext(steps[2+dice.IntN(4)])
		case 5:
			syncs.Wait() // a server does not stop while a command runs
			f.restart()
		case 6, 7, 8:
			f.startSync(&syncs)
		}
		fake.Pass(time.Duration(dice.IntN(500)) * time.Millisecond)
		f.requireExact()
	}
	require.NoError(f.t, f.sync())
	require.Equal(f.t, f.topic.Present(), f.host.Subscription(f.t).Checkpoint)
	f.requireExact()
	require.Len(f.t, f.replica("events"), int(f.events))
	require.Zero(f.t, f.summary().Progress.MissedUpdates+f.summary().Progress.MissedDeletes)
}

func TestATopicNeedsNoCopyWithDefaultOptions(t *testing.T) {
	withTopic(t, 0, func(f *topicFixture) {
		f.subscribe()
		f.topic.Create("later")
		f.restart()
		f.topic.Publish(fake.Set("state", 1, 1), fake.Set("later", 2, 2))
		require.NoError(f.t, f.sync())
		require.Equal(f.t, fake.Rows{1: 1}, f.replica("state"))
		require.Equal(f.t, fake.Rows{2: 2}, f.replica("later"))
	})
}

func TestATopicRefusesWhatNeedsASnapshot(t *testing.T) {
	withTopic(t, 0, func(f *topicFixture) {
		permit := func(Settings) error { return nil }
		f.subscribe()
		_, err := f.service.Requests.Verify(f.t.Context(), "sub", permit)
		require.Equal(f.t, pgerror.FeatureNotSupported, pgerror.From(err, "").Code)
		for _, only := range []*iceberg.Name{nil, new(fake.Name("state"))} {
			err = f.service.Commands.Resync(f.t.Context(), "sub", only, ignoreNotices, permit)
			require.Equal(f.t, pgerror.FeatureNotSupported, pgerror.From(err, "").Code)
		}
		f.topic.Publish(fake.Set("state", 1, 1))
		require.NoError(f.t, f.sync())
		require.Equal(f.t, fake.Rows{1: 1}, f.replica("state"))
	})
}
