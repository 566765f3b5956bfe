package requests

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/replication/source"
)

// link is at one position.
type link struct {
	source.Link
	source.Snapshotter
	instance string
	present  source.Position
}

func (l link) Instance() string { return l.instance }

func (l link) Position(context.Context) (source.Position, error) { return l.present, nil }

var early, late = iceberg.Name{Table: "early"}, iceberg.Name{Table: "late"}

func add(ctx context.Context, q *Queue, kind Kind) *Request {
	request := New(ctx, Question{Kind: kind})
	q.Add(request)
	return request
}

// newSync returns a queue with a sync whose goal is "5".
func newSync(t *testing.T, instance string) (*Queue, *Request) {
	q := &Queue{}
	first := link{instance: instance, present: "5"}
	q.StartSession(first, "1", []iceberg.Name{early})
	sync := add(t.Context(), q, Sync)
	q.AnswerSyncs(source.Present, nil)
	require.Empty(t, sync.Answered, "it has no goal yet")
	require.NoError(t, q.SetGoals(t.Context(), first))
	return q, sync
}

func TestASyncWaitsForItsGoalAndForTablesThatAreBehind(t *testing.T) {
	q, sync := newSync(t, "one")
	require.NoError(t, q.SetGoals(t.Context(), link{present: "9"}))
	q.AnswerSyncs("4", nil)
	q.AnswerSyncs("5", []iceberg.Name{late})
	require.Empty(t, sync.Answered)
	q.AnswerSyncs("5", nil)
	require.Len(t, sync.Answered, 1)
	require.Empty(t, q.Waiting(Sync))
}

func TestAGoalHoldsOnlyWithinOneInstance(t *testing.T) {
	for _, c := range []struct {
		before, after string
		holds         bool
	}{{"one", "one", true}, {"one", "two", false}, {"", "", false}} {
		q, _ := newSync(t, c.before)
		q.StartSession(link{instance: c.after}, "7", nil)
		require.Equal(t, c.holds, q.HasGoalAt("5"), c)
		require.True(t, q.HasGoalAt("7"))
	}
}

func TestASyncWaitsOnlyForTheTablesOfTheFirstReviewPastItsGoal(t *testing.T) {
	q, sync := newSync(t, "one")
	q.StartSession(link{instance: "one"}, "6", []iceberg.Name{early})
	q.StartSession(link{instance: "one"}, "7", []iceberg.Name{early, late})
	q.AnswerSyncs("7", []iceberg.Name{early})
	require.Empty(t, sync.Answered)
	q.AnswerSyncs("7", []iceberg.Name{late})
	require.Len(t, sync.Answered, 1)
}

func TestARequestIsAnsweredOnceAndForgottenWithItsCaller(t *testing.T) {
	q := &Queue{}
	ctx, abandon := context.WithCancel(t.Context())
	add(ctx, q, Verify)
	spared := add(t.Context(), q, Verify)
	failed := add(t.Context(), q, Vacuum)
	abandon()
	require.Equal(t, []*Request{spared}, q.Waiting(Verify))

	q.FailSyncs(io.ErrUnexpectedEOF)
	q.Fail(io.EOF, spared)
	q.Answer(failed, Answer{})
	q.Answer(nil, Answer{})
	require.Equal(t, io.EOF, (<-failed.Answered).Err)
	require.Empty(t, failed.Answered)
	require.Empty(t, spared.Answered)
}
