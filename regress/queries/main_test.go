// Package queries compares Serac's queries, system catalogs, writes and transactions with those of Postgres.
package queries

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
