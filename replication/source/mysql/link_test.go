package mysql

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/mysqltest"
)

// follow subscribes to the table t of a fake server, and returns a link and the position of its review.
func follow(t *testing.T) (*mysqltest.Server, source.Rechecker, source.Position) {
	fake := mysqltest.Start(t)
	fake.Define("t", "id")
	from, err := New(fake.Config())
	require.NoError(t, err)
	checkpoint, listing, err := from.Start(t.Context(), nil, nil)
	require.NoError(t, err)
	link, err := from.Connect(t.Context(), checkpoint)
	require.NoError(t, err)
	t.Cleanup(link.Close)
	review, err := link.Review(t.Context(), listing.Tables)
	require.NoError(t, err)
	link.Follow(listing.Tables)
	return fake, link.(source.Rechecker), review.Position
}

func TestAReviewCoversOnlyOneCommit(t *testing.T) {
	fake, link, reviewedAt := follow(t)
	fake.Define("t", "id", "unlogged")
	_, err := link.Recheck(t.Context(), reviewedAt)
	require.NoError(t, err)
	_, err = link.Recheck(t.Context(), reviewedAt)
	require.ErrorIs(t, err, source.ErrChanged)
}

func TestASwitchOverThatEndsTheLoggingIsAGap(t *testing.T) {
	fake, link, _ := follow(t)
	_, err := link.Recheck(t.Context(), source.Present)
	require.NoError(t, err)
	fake.Answer("SHOW REPLICA STATUS", []string{"a channel"})
	_, err = link.Recheck(t.Context(), source.Present)
	var gap *source.Gap
	require.ErrorAs(t, err, &gap)
	require.True(t, gap.Lasting)
}
