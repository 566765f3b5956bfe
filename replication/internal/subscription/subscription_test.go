package subscription

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/catalogdb"
)

func newStore(t *testing.T) Records {
	dir := t.TempDir()
	db, err := catalogdb.Open(t.Context(), filepath.Join(dir, "catalog.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	key, err := catalogdb.LoadKey(t.Context(), db, filepath.Join(dir, "secret.key"))
	require.NoError(t, err)
	return Records{DB: db, Key: key}
}

// A worker would stream past the changes of the tables that were not read.
func TestASubscriptionIsNotLoadedWithoutItsTables(t *testing.T) {
	ctx := t.Context()
	store := newStore(t)
	require.NoError(t, store.Update(ctx, &Subscription{ID: "1", Settings: Settings{Name: "sub"}}))
	_, err := store.DB.Exec("DROP TABLE serac_subscription_tables")
	require.NoError(t, err)
	sub, err := store.Load(ctx, "sub")
	require.ErrorContains(t, err, "serac_subscription_tables")
	require.Nil(t, sub)
}
