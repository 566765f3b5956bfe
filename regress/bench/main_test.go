// Package bench has the benchmarks: growth in each dimension, endurance and TPC-H.
package bench

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
