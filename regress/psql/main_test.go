// Package psql runs each script of sql/ through psql, and compares its output with the file in expected/.
package psql

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
