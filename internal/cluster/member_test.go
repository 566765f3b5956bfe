package cluster

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/catalogdb"
	"serac/internal/task"
	"serac/internal/testbed"
)

func TestAServerThatIsAloneHoldsEveryLeaseForEver(t *testing.T) {
	var alone *Member
	lease, taken, err := alone.Claim(t.Context(), "work")
	require.NoError(t, err)
	require.True(t, taken)
	require.Equal(t, t.Context(), lease.Fence(t.Context()))
	lease.Release()
	require.NoError(t, lease.Context().Err())
	require.Empty(t, alone.Others())
	require.NoError(t, alone.Close())
}

func TestTheOldestQueryIsThatOfAnyLiveServer(t *testing.T) {
	m := &Member{name: "here", leaseTime: time.Minute, seen: map[string]LeaseStatus{
		serverPrefix + "here":  {Server: "here", Live: true, Note: []byte("9h")},
		serverPrefix + "other": {Server: "other", Live: true, Note: []byte("1h")},
		serverPrefix + "dead":  {Server: "dead", Note: []byte("9h")},
		"work":                 {Server: "other", Live: true, Note: []byte("9h")},
	}}
	now := time.Now()
	require.WithinDuration(t, now.Add(-time.Hour-2*m.leaseTime), m.OldestQuery(now), 10*time.Second)
	require.Equal(t, now.Add(-2*time.Hour), m.OldestQuery(now.Add(-2*time.Hour)))
}

func TestTheHolderOfALeaseAnswersItsQuestions(t *testing.T) {
	db, err := catalogdb.OpenShared(t.Context(), testbed.StartPostgres(t).URL("postgres"))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	asker := &Member{db: db, name: "asker", leaseTime: time.Hour}
	holder := &Member{db: db, name: "holder", leaseTime: time.Hour, held: map[int64]*Lease{}}
	_, err = holder.Seize(t.Context(), "work")
	require.NoError(t, err)

	var answering task.Background
	defer answering.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	answering.Go(func() {
		holder.Answer(ctx, func(_ context.Context, lease string, question []byte) []byte {
			return append(question, lease...)
		})
	})
	answer, err := asker.Ask(ctx, "work", []byte("about "), func() error { return nil })
	require.NoError(t, err)
	require.Equal(t, "about work", string(answer))

	errGaveUp := errors.New("gave up")
	_, err = asker.Ask(ctx, "nobody's", []byte("?"), func() error { return errGaveUp })
	require.ErrorIs(t, err, errGaveUp)
}
