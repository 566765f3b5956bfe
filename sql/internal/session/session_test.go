package session_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/sqltest"
)

func TestAFailedBlockTakesOnlyARollback(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("BEGIN; CREATE SCHEMA kept; SAVEPOINT a; CREATE SCHEMA undone; SET application_name = 'undone'")
	require.EqualValues(t, 'T', s.Status())
	s.Fails(pgerror.UndefinedTable, "SELECT * FROM missing")
	require.EqualValues(t, 'E', s.Status())
	s.Fails(pgerror.InFailedSQLTransaction, "SELECT 1")
	s.Run("ROLLBACK TO a")
	require.Empty(t, s.Run("SHOW application_name"))
	require.Equal(t, "COMMIT", s.Run("COMMIT"))
	require.Equal(t, "kept", s.Run("SELECT nspname FROM pg_namespace WHERE nspname IN ('kept', 'undone')"))

	s.Fails(pgerror.InvalidSavepoint, "BEGIN; RELEASE a")
	require.Equal(t, "ROLLBACK", s.Run("COMMIT"))
	require.True(t, s.Idle())
}

func TestSettingsAndModesLastAsLongAsTheyShould(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("BEGIN READ ONLY; SET lock_timeout = 1000; SET LOCAL lock_timeout = '2s'")
	require.Equal(t, "2s", s.Run("SHOW lock_timeout"))
	s.Run("COMMIT AND CHAIN")
	require.Equal(t, "1s", s.Run("SHOW lock_timeout"))
	s.Fails(pgerror.ReadOnlySQLTransaction, "CREATE SCHEMA s")
	s.Run("ROLLBACK")
	s.Fails(pgerror.ActiveSQLTransaction, "BEGIN; SELECT 1; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
	s.Run("ROLLBACK")

	s.Run("SET LOCAL jit = on")
	require.Len(t, s.Notices, 1)
	s.Run("SET client_min_messages = error")
	s.Run("SET LOCAL jit = on")
	require.Empty(t, s.Notices)
}

func TestACursorEndsWithItsSavepoint(t *testing.T) {
	s := sqltest.Open(t)
	s.Fails(pgerror.NoActiveSQLTransaction, "DECLARE c CURSOR FOR SELECT 1")
	s.Run("BEGIN; DECLARE early CURSOR FOR SELECT generate_series(1, 5); SAVEPOINT a; DECLARE late CURSOR FOR SELECT 1")
	require.Equal(t, "1;2", s.Run("FETCH 2 FROM early"))
	s.Run("ROLLBACK TO a")
	require.Nil(t, s.CursorFields("late"))
	require.Equal(t, "MOVE 1", s.Run("MOVE early"))
	require.Equal(t, "4;5", s.Run("FETCH ALL FROM early"))
	s.Run("COMMIT")
	s.Fails(pgerror.InvalidCursorName, "FETCH early")
}

func TestAnIdleTransactionEndsTheConnection(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("BEGIN; SET idle_in_transaction_session_timeout = 1")
	defer s.LimitIdleTime()()
	require.Equal(t, pgerror.IdleInTransactionTimeout, pgerror.From(<-s.Terminated, "").Code)
}
