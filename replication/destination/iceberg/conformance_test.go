package iceberg_test

import (
	"testing"

	"serac/replication/destination/destinationtest"
	"serac/replication/internal/fake"
)

func TestConformance(t *testing.T) {
	host := fake.NewHost(t)
	destinationtest.Run(t, destinationtest.Driver{
		Destination: host.Iceberg.Destination,
		Catalog:     host.Storage.Records.DB,
		Create:      host.CreateIceberg,
		Latest:      host.Latest,
	})
}
