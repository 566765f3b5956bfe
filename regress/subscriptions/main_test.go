// Package subscriptions tests the commands on subscriptions to Postgres, and how replicas follow their source.
package subscriptions

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
