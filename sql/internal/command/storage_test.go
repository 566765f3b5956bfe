package command_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/sqltest"
)

func TestVacuumAndPropertiesChangeOnlyTheStorage(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("CREATE USER ann; CREATE TABLE h (id int); " +
		"CREATE TABLE t USING iceberg WITH (partition_by = id) AS SELECT 1 AS id")
	s.Run("INSERT INTO t VALUES (1)")
	const files = "SELECT rows, data_files FROM serac.partitions"
	s.Connect("ann").Run("VACUUM FULL t")
	require.Equal(t, "2|2", s.Run(files), "a role without MAINTAIN is skipped")
	s.Run("VACUUM FULL t")
	require.Equal(t, "2|1", s.Run(files))
	s.Fails(pgerror.ActiveSQLTransaction, "SELECT 1; VACUUM")

	s.Run("ALTER TABLE t SET (sort_by = 'id')")
	require.Contains(t, s.Run("SELECT reloptions FROM pg_class WHERE relname = 't'"), "sort_by=id")
	s.Fails(pgerror.WrongObjectType, "ALTER TABLE h SET (sort_by = 'id')")
	s.Fails(pgerror.ActiveSQLTransaction, "BEGIN; ALTER TABLE t RESET (sort_by)")
}
