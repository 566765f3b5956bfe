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

func TestOptionsOfCopiesAndVerifications(t *testing.T) {
	s := sqltest.Open(t)
	shown := func(name string) string {
		return s.Run("SELECT option_value FROM serac.subscription_options WHERE option_name = '" + name + "'")
	}
	s.Run(create + ", copy_connections = 7)")
	require.Equal(t, "7", shown("copy_connections"))
	require.Equal(t, "unlimited", shown("copy_rate"))
	require.Equal(t, "1d", shown("verify_interval"))

	for _, c := range []struct{ name, value, shown string }{
		{"copy_rate", "'50MB'", "50MB"},
		{"copy_rate", "0", "unlimited"},
		{"copy_rate", "'1.5 gb/s'", "1536MB"},
		{"copy_rate", "'0MB'", "unlimited"},
		{"copy_rate", "1000", "1000B"},
		{"copy_rate", "4294967296", "4GB"},
		{"copy_rate", "Unlimited", "unlimited"},
		{"copy_connections", "1", "1"},
		{"copy_connections", "'64'", "64"},
		{"verify_interval", "'1s'", "1s"},
		{"verify_interval", "off", "off"},
		{"verify_interval", "'1 week'", "7d"},
		{"verify_interval", "'OFF'", "off"},
		{"verify_interval", "'1 hour 30 minutes'", "90min"},
		{"verify_interval", "'1500ms'", "1500ms"},
	} {
		for _, value := range []string{c.value, "'" + c.shown + "'"} {
			s.Run("ALTER SUBSCRIPTION s SET (" + c.name + " = " + value + ")")
			require.Equal(t, c.shown, shown(c.name), value)
		}
	}
	for _, bad := range []string{
		"copy_rate = -1", "copy_rate = 'fast'", "copy_rate = '5MB/min'", "copy_rate = '0.1B'", "copy_rate = ''",
		"copy_connections = 0", "copy_connections = 65", "copy_connections = 1.5",
		"verify_interval = '999ms'", "verify_interval = 60", "verify_interval = '-1 day'", "verify_interval = on",
	} {
		s.Fails(pgerror.InvalidParameterValue, "ALTER SUBSCRIPTION s SET ("+bad+")")
	}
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
