// Package copies tests what Serac reads of a table: in a copy that is interrupted or held back, after a migration, and
// in a comparison. It counts the bytes that the source sends, on Postgres and on MySQL.
package copies

import (
	"testing"

	"serac/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
