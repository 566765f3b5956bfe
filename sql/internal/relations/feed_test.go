package relations

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/destination/destinationtest"
	heapdest "serac/replication/destination/heap"
	"serac/staging"
)

func TestHeapsConformToTheContractOfADestination(t *testing.T) {
	t.Run("local catalog", func(t *testing.T) { runDestinationSuite(t, openStore(t)) })
	t.Run("shared catalog", func(t *testing.T) {
		if testing.Short() {
			t.Skip("one kind of catalog is enough under -short")
		}
		s, _ := openShared(t)
		runDestinationSuite(t, s)
	})
}

func runDestinationSuite(t *testing.T, s *Store) {
	indexes, err := staging.Open(t.TempDir(), staging.Options{})
	require.NoError(t, err)
	defer func() { require.NoError(t, indexes.Close()) }()
	destinationtest.Run(t, destinationtest.Driver{
		Destination:       heapdest.New(s, indexes),
		Catalog:           s.db,
		NeverLosesReplies: !s.definitions.shared,
		Create: func(t *testing.T, name iceberg.Name, columns []row.Column) {
			scope := begin(t, s)
			_, err := scope.CreateTable(t.Context(), name, columns, nil)
			require.NoError(t, err)
			require.NoError(t, scope.Commit(t.Context()))
		},
		Latest: func(t *testing.T, name iceberg.Name) destination.Version {
			// The open transaction keeps the version readable.
			scope := begin(t, s)
			t.Cleanup(func() { scope.Rollback(context.Background()) })
			r, err := scope.Load(t.Context(), name)
			require.NoError(t, err)
			feed, err := s.NewFeed(r)
			require.NoError(t, err)
			return heapdest.Version{Stored: feed}
		},
	})
}
