package command_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/sqltest"
)

func TestOnlyAnOwnersRelationsAreFoundForAChange(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("CREATE USER ann; CREATE TABLE t (id int); CREATE VIEW v AS SELECT 1")
	s.Fails(pgerror.UndefinedTable, "ALTER TABLE missing RENAME TO u")
	s.Run("ALTER TABLE IF EXISTS missing RENAME TO u")
	require.Equal(t, []string{`relation "missing" does not exist, skipping`}, s.Notices)
	s.Fails(pgerror.InsufficientPrivilege, "DELETE FROM pg_class")
	s.Fails(pgerror.FeatureNotSupported, "DELETE FROM v")
	s.Fails(pgerror.DuplicateColumn, "INSERT INTO t (id, id) VALUES (1, 2)")

	// A role that may not change a table is refused before it would wait for the lock.
	s.Run("BEGIN; TRUNCATE t")
	s.Connect("ann").Fails(pgerror.InsufficientPrivilege, "SET lock_timeout = 1; ALTER TABLE t RENAME TO u")
	s.Connect("postgres").Fails(pgerror.LockNotAvailable, "SET lock_timeout = 1; ALTER TABLE t RENAME TO u")
}
