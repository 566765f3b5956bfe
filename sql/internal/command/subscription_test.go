package command_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/sqltest"
)

// Nothing here connects to a source.
const create = "CREATE SUBSCRIPTION s CONNECTION 'host=127.0.0.1 port=1 user=u password=p' PUBLICATION a WITH " +
	"(connect = false"

func TestOptionsAreCheckedAndStored(t *testing.T) {
	s := sqltest.Open(t)
	s.Fails(pgerror.SyntaxError, create+", enabled = true)")
	s.Fails(pgerror.SyntaxError, create+", no_such_option)")
	s.Fails(pgerror.InvalidParameterValue, create+", commit_interval = '1ms')")
	s.Run(create + ", slot_name = NONE, commit_interval = '2 minutes')")
	require.Equal(t, "2min",
		s.Run("SELECT option_value FROM serac.subscription_options WHERE option_name = 'commit_interval'"))

	s.Fails(pgerror.ObjectNotInPrerequisiteState, "ALTER SUBSCRIPTION s ENABLE")
	s.Fails(pgerror.ObjectNotInPrerequisiteState, "ALTER SUBSCRIPTION s ADD PUBLICATION b")
	s.Run("ALTER SUBSCRIPTION s ADD PUBLICATION b WITH (refresh = false)")
	s.Run("ALTER SUBSCRIPTION s RENAME TO r")
	require.Equal(t, "r|{a,b}", s.Run("SELECT subname, subpublications FROM pg_subscription"))
	s.Fails(pgerror.ActiveSQLTransaction, "BEGIN; DROP SUBSCRIPTION r")
	s.Run("ROLLBACK")
	s.Run("DROP SUBSCRIPTION r")
}

func TestCommandsNeedTheirPrivileges(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("CREATE USER ann")
	ann := s.Connect("ann")
	ann.Fails(pgerror.InsufficientPrivilege, create+")")
	s.Run(create + ")")
	ann.Fails(pgerror.InsufficientPrivilege, "COMMENT ON SUBSCRIPTION s IS 'mine'")
	ann.Fails(pgerror.InsufficientPrivilege, "SELECT serac.sync('s')")
	ann.Fails(pgerror.FeatureNotSupported, "SELECT serac.sync('s') WHERE false")

	s.Run("ALTER SUBSCRIPTION s OWNER TO ann")
	ann.Run("COMMENT ON SUBSCRIPTION s IS 'mine'")
	ann.Fails(pgerror.InsufficientPrivilege, "ALTER SUBSCRIPTION s SET (password_required = false)")
}
