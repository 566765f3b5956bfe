package rest

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/catalogdb"
	"serac/sql"
)

func TestATokenExpires(t *testing.T) {
	dir := t.TempDir()
	db, err := catalogdb.Open(t.Context(), filepath.Join(dir, "catalog.db"))
	require.NoError(t, err)
	key, err := catalogdb.LoadKey(t.Context(), db, filepath.Join(dir, "secret.key"))
	require.NoError(t, err)
	require.NoError(t, db.Close())
	c := &catalog{key: key}
	for left, wanted := range map[time.Duration]error{time.Hour: nil, -time.Second: sql.ErrNotAdmitted} {
		sealed, err := c.seal(token{Expires: time.Now().Add(left)})
		require.NoError(t, err)
		_, err = c.unseal(sealed)
		require.Equal(t, wanted, err)
	}
}
