package harness

import (
	"path/filepath"
	"testing"

	"serac/internal/testbed"
)

// StartPostgresCatalog starts a Postgres for the catalog alone, so that the publisher's crashes leave it up.
func StartPostgresCatalog(t testing.TB, _ *testbed.S3) *testbed.Catalog {
	return testbed.PostgresCatalog(t, testbed.StartPostgres(t).URL("postgres"))
}

// NewPairOnCatalog starts a Serac on a catalog, with its warehouse on s3 unless that is nil.
func NewPairOnCatalog(t *testing.T, catalog *testbed.Catalog, s3 *testbed.S3, flags ...string) *Pair {
	p := NewDatabase(t, testbed.StartPostgres(t))
	warehouse := t.TempDir()
	if s3 != nil {
		warehouse = s3.Warehouse(t.Name())
	}
	p.S3 = s3
	p.Catalog = catalog
	p.Serac = StartSerac(t, append([]string{"--catalog", catalog.URL, "--warehouse", warehouse}, flags...)...)
	return p
}

// StartTwoServers starts two servers that share a catalog and a warehouse. Their pairs have the same publisher.
func StartTwoServers(t *testing.T, s3 *testbed.S3, flags ...string) (first, second *Pair) {
	first = NewPairOnCatalog(t, StartPostgresCatalog(t, s3), s3, flags...)
	other := *first
	other.Serac = StartSerac(t,
		append(first.Serac.Flags, "--secret-key-file", filepath.Join(first.Serac.Dir, "secret.key"))...)
	return first, &other
}
