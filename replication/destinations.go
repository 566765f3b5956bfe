package replication

import (
	"serac/replication/destination"
	"serac/replication/destination/heap"
	icebergdest "serac/replication/destination/iceberg"
	"serac/replication/internal/subscription"
)

// newDestinations lists the destinations. Iceberg is prepared last, so that another engine's commit has little time to
// come between its check and the catalog's transaction. Tables that Serac makes itself, such as change logs, are always
// in Iceberg.
func newDestinations(storage *subscription.Storage) []destination.Destination {
	return []destination.Destination{
		heap.New(storage.Host.Heaps(), storage.Staging),
		icebergdest.New(storage.Catalog, storage.Staging),
	}
}
