// Package subscribed makes what a new subscription to a fake server starts with. It is apart from mysqltest since the
// tests of the packages that it imports use that one.
package subscribed

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/mysqltest"
	"serac/replication/source/mysql/internal/setup"
)

// Now returns the end of the server's log, and its tables in the order of their names.
func Now(t testing.TB, fake *mysqltest.Server) (*checkpoint.ResumePoint, []source.Table) {
	server, conn := fake.Open()
	now, err := checkpoint.Present(t.Context(), server, conn, "")
	require.NoError(t, err)
	start, err := checkpoint.Locate(t.Context(), server, conn, now)
	require.NoError(t, err)
	listing, err := setup.Describe(t.Context(), server, conn, fake.Config())
	require.NoError(t, err)
	return start, listing.Tables
}
