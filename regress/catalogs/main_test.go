// Package catalogs tests Iceberg catalogs, object stores, servers that share a catalog, and other engines.
package catalogs

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
