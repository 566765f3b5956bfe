// Package mysql tests and measures replication from MySQL and MariaDB.
package mysql

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
