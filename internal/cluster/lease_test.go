package cluster

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/catalogdb"
	"serac/internal/testbed"
)

func TestOnlyTheLatestHolderCommits(t *testing.T) {
	ctx := t.Context()
	db, err := catalogdb.OpenShared(ctx, testbed.StartPostgres(t).URL("postgres"))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	// A paused server neither renews its leases nor sees them end.
	paused := func(name string) *Member {
		return &Member{db: db, name: name, leaseTime: time.Hour, held: map[int64]*Lease{}}
	}
	claim := func(m *Member) *Lease {
		lease, taken, err := m.Claim(ctx, "work")
		require.NoError(t, err)
		require.Equal(t, taken, lease != nil)
		return lease
	}
	commit := func(l *Lease) error { return catalogdb.Transact(l.Fence(ctx), db, catalogdb.Nothing) }
	a := paused("a")
	b := paused("b")

	first := claim(a)
	require.NoError(t, commit(first))
	require.Nil(t, claim(b))
	require.NoError(t, catalogdb.Exec(ctx, db, `UPDATE serac_leases SET expires = clock_timestamp()`))
	require.NoError(t, a.renew(ctx, []*Lease{first}))
	require.ErrorIs(t, commit(first), ErrLost)

	// The same server's name is not enough.
	second := claim(a)
	require.ErrorIs(t, commit(first), ErrLost)
	first.Release()
	require.NoError(t, commit(second))
	third, err := b.Seize(ctx, "work")
	require.NoError(t, err)
	require.ErrorIs(t, commit(second), ErrLost)
	require.ErrorIs(t, second.Context().Err(), context.Canceled)

	// A server that is paused within a commit holds nobody up for good, and that commit fails.
	require.Error(t, catalogdb.Transact(third.Fence(ctx), db, func(*sql.Tx) error {
		_, err := a.Seize(ctx, "work")
		require.NoError(t, err)
		return nil
	}))
}
