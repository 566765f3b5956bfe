// Package protocol tests the server as a client meets it: start-up, messages, TLS, roles, sessions and drivers.
package protocol

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
