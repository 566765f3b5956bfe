package command_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/sqltest"
)

func TestPrivilegesFollowMembershipsAndOwners(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("CREATE ROLE readers; CREATE USER ann IN ROLE readers; CREATE VIEW v AS SELECT 1; " +
		"GRANT SELECT ON v TO readers")
	ann := s.Connect("ann")
	require.Equal(t, "1", ann.Run("SELECT * FROM v"))
	ann.Fails(pgerror.InsufficientPrivilege, "CREATE ROLE bob")
	s.Run("REVOKE readers FROM ann")
	ann.Fails(pgerror.InsufficientPrivilege, "SELECT * FROM v")

	s.Run("ALTER VIEW v OWNER TO ann; ALTER ROLE readers RENAME TO staff")
	require.Equal(t, "owner of view public.v",
		strings.Split(s.Fails(pgerror.DependentObjectsStillExist, "DROP ROLE ann").Detail, "\n")[0])
	s.Fails(pgerror.DependentObjectsStillExist, "DROP ROLE staff")
	ann.Run("DROP VIEW v")
	s.Run("DROP ROLE ann, staff")
	ann.Fails(pgerror.InsufficientPrivilege, "SELECT 1")
}
