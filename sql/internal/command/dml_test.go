package command_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/sqltest"
)

func TestWritesMeanTheSameOnBothKindsOfTable(t *testing.T) {
	s := sqltest.Open(t)
	for _, method := range []string{"heap", "iceberg"} {
		s.Run("CREATE TABLE t (id int PRIMARY KEY, note text DEFAULT 'none') USING " + method)
		require.Equal(t, "INSERT 0 2", s.Run("INSERT INTO t VALUES (1, 'a'), (2, DEFAULT)"))
		require.Equal(t, "1|a!", s.Run("UPDATE t SET note = note || '!' WHERE id = 1 RETURNING *"))
		s.Fails(pgerror.UniqueViolation, "UPDATE t SET id = 2")
		s.Fails(pgerror.NotNullViolation, "INSERT INTO t (note) VALUES ('b')")

		s.Input = "3\nx\n"
		require.Contains(t, s.Fails(pgerror.InvalidTextRepresentation, "COPY t (id) FROM STDIN").Context,
			"COPY t, line 2")
		s.Input = "3\n"
		require.Equal(t, "COPY 1", s.Run("COPY t (id) FROM STDIN"))
		require.Equal(t, "DELETE 1", s.Run("DELETE FROM t USING (VALUES (2), (2)) v (id) WHERE t.id = v.id"))
		require.Equal(t, "1|a!;3|none", s.Run("SELECT * FROM t ORDER BY id"))
		require.Empty(t, s.Run("TRUNCATE t; SELECT * FROM t"))
		s.Run("DROP TABLE t")
	}
}

func TestAWriteThatReadsColumnsNeedsSelect(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("CREATE USER ann; CREATE TABLE t AS SELECT 1 AS id; GRANT UPDATE ON t TO ann")
	ann := s.Connect("ann")
	require.Equal(t, "UPDATE 1", ann.Run("UPDATE t SET id = 2"))
	ann.Fails(pgerror.InsufficientPrivilege, "UPDATE t SET id = id + 1")
	ann.Fails(pgerror.InsufficientPrivilege, "UPDATE t SET id = 3 RETURNING id")
	ann.Fails(pgerror.InsufficientPrivilege, "DELETE FROM t")
}
