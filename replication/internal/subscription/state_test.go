package subscription

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
)

func TestOnlyARunningCopyMakesATableReady(t *testing.T) {
	for _, state := range []State{Ready, Retrying, Blocked, Unpublished, Stopped} {
		require.Panics(t, (&Table{State: state}).Finish, state)
	}
	table := Table{State: Copying, Details: Details{Sync: &Sync{ID: "1"}}}
	table.FailCopy(pgerror.New(pgerror.IOError, "cut off"))
	table.NeedCopy()
	table.Finish()
	require.Equal(t, Table{State: Ready}, table)
}

func TestATableIsStreamedAsLongAsItsSyncNeedsTheChanges(t *testing.T) {
	cause := pgerror.New(pgerror.IOError, "cut off")
	table := Table{State: Copying, Details: Details{Sync: &Sync{ID: "1"}}}
	table.FailCopy(cause)
	require.True(t, table.IsStreamed())
	table.DropSync()
	require.False(t, table.IsStreamed())

	// It has missed changes, so there are none to go on from.
	table.Doubt()
	require.False(t, table.HoldsChanges())

	table = Table{State: Ready}
	table.Doubt()
	require.True(t, table.HoldsChanges())
	table.Stop(cause)
	require.False(t, table.IsStreamed())
}

func TestAReleasedRecordOfABlockedCopyIsNotStreamed(t *testing.T) {
	store := newStore(t)
	released := Table{
		State:   Copying,
		Details: Details{Problem: pgerror.New(pgerror.InsufficientPrivilege, "no SELECT")},
	}
	require.NoError(t,
		store.Update(t.Context(), &Subscription{ID: "1", Settings: Settings{Name: "sub"}, Tables: []Table{released}}))
	sub, err := store.Load(t.Context(), "sub")
	require.NoError(t, err)
	require.Equal(t, "stopped", sub.Tables[0].ShownState())
	require.False(t, sub.Tables[0].IsStreamed())
	require.True(t, sub.Tables[0].AwaitsCopy())
}
