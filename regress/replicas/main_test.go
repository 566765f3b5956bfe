// Package replicas tests what Serac does with a replica: layouts, maintenance, change logs, live reads and AS OF.
package replicas

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
