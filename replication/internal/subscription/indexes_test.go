package subscription

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/staging"
)

func TestOnlyStrayIndexesAreFreed(t *testing.T) {
	store, err := staging.Open(t.TempDir(), staging.Options{})
	require.NoError(t, err)
	kept := iceberg.Name{Namespace: "public", Table: "kept"}
	gone := iceberg.Name{Namespace: "public", Table: "gone"}
	for _, name := range []string{IndexName("a", kept), IndexName("a", gone), IndexName("dropped", kept)} {
		require.NoError(t, store.NewIndex().Save(name, "v1"))
	}
	storage := &Storage{Staging: store}
	storage.FreeStrayIndexes([]*Subscription{{ID: "a", Tables: []Table{{Target: kept}}}})
	require.Equal(t, []string{IndexName("a", kept)}, store.IndexNames())
	require.NoError(t, store.Close())
}
