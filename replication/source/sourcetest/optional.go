package sourcetest

import (
	"errors"
	"reflect"
	"time"

	"github.com/stretchr/testify/require"

	"serac/replication/source"
)

// need returns a source or link as an optional interface, and skips the test if it lacks that.
func need[Optional any](s *subscriber, sourceOrLink any) Optional {
	optional, ok := sourceOrLink.(Optional)
	if !ok {
		s.Skipf("the source is no %v", reflect.TypeFor[Optional]())
	}
	return optional
}

func snapshotAndStreamHaveEachRowOnce(s *subscriber) {
	s.CreateTable("a")
	s.Commit(insert("a", 1, 10), insert("a", 2, 20))
	s.subscribe()
	stream := s.stream()
	snapshotter := need[source.Snapshotter](s, stream.link)
	s.Commit(insert("a", 3, 30), update("a", 1, 11))
	snapshot, err := snapshotter.Snapshot(s.Context(), 0, func(int, string) {})
	require.NoError(s, err)
	defer snapshot.Close()
	require.GreaterOrEqual(s, snapshot.Position(), s.checkpoint.Position)
	// The snapshot must not see this, although it is read afterwards.
	later := []Write{insert("a", 4, 40), remove("a", 2), update("a", 3, 31)}
	s.Commit(later...)

	parts, _, err := snapshot.Split(s.Context(), 0, 4)
	require.NoError(s, err)
	var copied []Write
	for _, part := range parts {
		require.NoError(s, part(s.Context(), func(change source.Change) error {
			copied = append(copied, writeOf("a", change))
			return nil
		}))
	}
	require.ElementsMatch(s, []Write{insert("a", 1, 11), insert("a", 2, 20), insert("a", 3, 30)}, copied)

	_, streamed := stream.catchUp()
	for len(streamed) > 0 && streamed[0].at < snapshot.Position() {
		streamed = streamed[1:]
	}
	s.requireWrites(streamed, later)

	instance := snapshotter.Instance()
	stream.close()
	require.Equal(s, instance, need[source.Snapshotter](s, s.stream().link).Instance())
}

func recheckPassesUnchangedTables(s *subscriber) {
	s.subscribe("a", "b")
	stream := s.stream()
	rechecker := need[source.Rechecker](s, stream.link)
	for _, writes := range history {
		s.Commit(writes...)
		present, _ := stream.catchUp()
		_, err := rechecker.Recheck(s.Context(), present)
		require.NoError(s, err)
	}
}

func attachesAtThePresent(s *subscriber) {
	attacher := need[source.Attacher](s, s.Source)
	s.subscribe("a")
	s.Commit(insert("a", 1, 10))
	attached, err := attacher.Attach(s.Context(), s.checkpoint, false)
	require.NoError(s, err)
	require.Greater(s, attached.Position, s.checkpoint.Position)
	s.checkpoint = attached
	s.Commit(insert("a", 2, 20))
	_, streamed := s.stream().catchUp()
	s.requireWrites(streamed, []Write{insert("a", 2, 20)})
}

// acknowledgeFirstHalf streams the history, and acknowledges the position in its middle, which it makes the checkpoint.
func (s *subscriber) acknowledgeFirstHalf() {
	stream := s.stream()
	feedback := need[source.Feedback](s, stream.link)
	s.commitAll(history[:2])
	middle, _ := stream.catchUp()
	feedback.Acknowledge(middle)
	// An acknowledgement has no answer. This gives it the time to arrive.
	time.Sleep(20 * pollPeriod)
	s.commitAll(history[2:])
	stream.catchUp()
	s.stopAt(stream, middle)
}

func keepsWhatIsNotAcknowledged(s *subscriber) {
	s.subscribe("a", "b")
	s.acknowledgeFirstHalf()
	_, streamed := s.stream().catchUp()
	s.requireWrites(streamed, history[2:]...)
}

// neverHidesAGap asks again for what was acknowledged. The source may have forgotten that, but then has to say so.
func neverHidesAGap(s *subscriber) {
	s.subscribe("a", "b")
	start := s.checkpoint
	s.acknowledgeFirstHalf()
	s.checkpoint = start
	link, err := s.Source.Connect(s.Context(), start)
	if _, isGap := errors.AsType[*source.Gap](err); isGap {
		return
	}
	require.NoError(s, err)
	link.Close()
	_, streamed := s.stream().catchUp()
	s.requireWrites(streamed, history...)
}

func startMakesNothingUnannounced(s *subscriber) {
	need[source.SlotKeeper](s, s.Source)
	errUnsaved := errors.New("the checkpoint could not be saved")
	_, _, err := s.Source.Start(s.Context(), ignoreNotices, func(source.Checkpoint) error { return errUnsaved })
	require.ErrorIs(s, err, errUnsaved)
	// This would fail if the slot were there.
	s.subscribe("a")
}

func dropUndoesStart(s *subscriber) {
	keeper := need[source.SlotKeeper](s, s.Source)
	s.subscribe("a")
	// A drop is repeated after a crash.
	for range 2 {
		require.NoError(s, keeper.Drop(s.Context(), s.checkpoint.Origin, ignoreNotices))
	}
	_, err := s.Source.Connect(s.Context(), s.checkpoint)
	var gap *source.Gap
	require.ErrorAs(s, err, &gap)
	s.subscribe()
}

func measuresBacklog(s *subscriber) {
	measurable := need[source.Measurable](s, s.Source)
	s.subscribe("a", "b")
	before, err := measurable.Backlog(s.Context(), s.checkpoint.Position)
	require.NoError(s, err)
	s.commitAll(history)
	after, err := measurable.Backlog(s.Context(), s.checkpoint.Position)
	require.NoError(s, err)
	require.Greater(s, after.BehindBytes, before.BehindBytes)
}
