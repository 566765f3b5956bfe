// Package histories plays random schemas, writes, migrations and crashes on Postgres, and checks the replicas.
package histories

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
