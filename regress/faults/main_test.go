// Package faults crashes and damages Serac, its storage and its publisher, and opens data of older formats.
package faults

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
