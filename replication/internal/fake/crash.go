package fake

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// guardedTables are those of which every commit of a subscription writes one.
var guardedTables = []string{"serac_subscriptions", "serac_subscription_tables", "serac_sync_pieces"}

// FreezeCatalog lets a number of rows be written to the tables of subscriptions, and fails every transaction that
// would write more. A server that is stopped before thaw is called leaves what it would have left at a crash.
func (h *Host) FreezeCatalog(t *testing.T, rows int) (thaw func()) {
	freeze := fmt.Sprintf("CREATE TABLE fake_fuse AS SELECT %d AS remaining;", rows)
	undo := ""
	for _, table := range guardedTables {
		for _, event := range []string{"INSERT", "UPDATE", "DELETE"} {
			freeze += fmt.Sprintf(`CREATE TRIGGER fake_%[1]s_%[2]s BEFORE %[2]s ON %[1]s BEGIN
				SELECT raise(ABORT, 'the catalog is frozen') FROM fake_fuse WHERE remaining = 0;
				UPDATE fake_fuse SET remaining = remaining - 1;
				END;`, table, event)
			undo += fmt.Sprintf("DROP TRIGGER fake_%s_%s;", table, event)
		}
	}
	run := func(statements string) {
		_, err := h.Storage.Records.DB.Exec("BEGIN IMMEDIATE;" + statements + "COMMIT")
		require.NoError(t, err)
	}
	run(freeze)
	return func() { run(undo + "DROP TABLE fake_fuse;") }
}
