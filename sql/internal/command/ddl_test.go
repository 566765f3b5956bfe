package command_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/sqltest"
)

func TestAlterTableChecksAndRewritesTheRows(t *testing.T) {
	s := sqltest.Open(t)
	for _, method := range []string{"heap", "iceberg"} {
		s.Run("CREATE TABLE t USING " + method + " AS SELECT * FROM (VALUES (1, NULL), (2, 'b')) v (id, note)")
		s.Fails(pgerror.NotNullViolation, "ALTER TABLE t ALTER note SET NOT NULL")
		s.Fails(pgerror.UniqueViolation, "ALTER TABLE t ADD COLUMN n int DEFAULT 5 UNIQUE")
		s.Run("ALTER TABLE t ADD COLUMN n int DEFAULT 5, ADD PRIMARY KEY (id), DROP note, " +
			"ALTER id TYPE text USING 'k' || id")
		require.Equal(t, "k1|5;k2|5", s.Run("SELECT * FROM t ORDER BY id"))
		s.Fails(pgerror.UniqueViolation, "INSERT INTO t VALUES ('k1')")
		s.Fails(pgerror.InvalidTableDefinition, "ALTER TABLE t ALTER id DROP NOT NULL")

		s.Run("ALTER TABLE t ADD COLUMN IF NOT EXISTS n int, DROP COLUMN IF EXISTS note")
		require.Equal(t, []string{
			`column "n" of relation "t" already exists, skipping`,
			`column "note" of relation "t" does not exist, skipping`,
		}, s.Notices)
		s.Run("DROP TABLE t")
	}
}

func TestAViewFollowsARenameAndHoldsItsColumns(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("CREATE SCHEMA s; CREATE TABLE t AS SELECT 1 AS id; CREATE VIEW v AS SELECT * FROM t")
	s.Run("ALTER TABLE t RENAME TO u; ALTER TABLE u SET SCHEMA s")
	require.Equal(t, "1", s.Run("SELECT * FROM v"))
	s.Fails(pgerror.FeatureNotSupported, "ALTER TABLE s.u ADD COLUMN note text")
	s.Fails(pgerror.DependentObjectsStillExist, "DROP TABLE s.u")
	s.Run("DROP SCHEMA s CASCADE")
	s.Fails(pgerror.UndefinedTable, "SELECT * FROM v")
}
