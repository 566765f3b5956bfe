package catalogdb

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

func TestALaterFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	db, err := Open(t.Context(), path)
	require.NoError(t, err)
	require.FileExists(t, path)
	_, err = db.Exec("PRAGMA user_version = 1000")
	require.NoError(t, err)
	require.NoError(t, db.Close())
	_, err = Open(t.Context(), path)
	require.ErrorContains(t, err, "format version 1000")
}

func TestASecretOpensOnlyWithItsKeyAndRecord(t *testing.T) {
	dir := t.TempDir()
	db, err := Open(t.Context(), filepath.Join(dir, "catalog.db"))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	load := func(name string) *Key {
		key, err := LoadKey(t.Context(), db, filepath.Join(dir, name))
		require.NoError(t, err)
		return key
	}
	sealed := load("key").Seal("secret", "record")
	_, err = load("key").Open(sealed, "another record")
	require.Error(t, err)
	_, err = load("another key").Open(sealed, "record")
	require.ErrorContains(t, err, "is not the key")

	// An editor or a secret store may change the end of the line.
	text, err := os.ReadFile(filepath.Join(dir, "key"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "saved"), append(text[:len(text)-1], " \r\n\r\n"...), 0o600))
	secret, err := load("saved").Open(sealed, "record")
	require.NoError(t, err)
	require.Equal(t, "secret", secret)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "short"), text[:10], 0o600))
	_, err = LoadKey(t.Context(), db, filepath.Join(dir, "short"))
	require.Error(t, err)
}

func TestATransactionGivesUpOnASilentDatabase(t *testing.T) {
	config, err := pgx.ParseConfig(testbed.StartPostgres(t).URL("postgres"))
	require.NoError(t, err)
	db := sql.OpenDB(newConnector(config, time.Second))
	defer func() { require.NoError(t, db.Close()) }()
	require.ErrorIs(t, Exec(t.Context(), db, "SELECT pg_sleep(20)"), ErrUnreachable)
}

func TestATransactionCommitsOnlyIfItsFencesAndItsWorkSucceed(t *testing.T) {
	db, err := Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	value, err := SetOnce(t.Context(), db, "name", "first")
	require.NoError(t, err)
	require.Equal(t, "first", value)

	refusal := errors.New("refused")
	fenced := WithFence(WithFence(t.Context(), func(*sql.Tx) error { return refusal }), Nothing)
	require.ErrorIs(t, Set(fenced, db, "name", "fenced"), refusal)
	require.ErrorIs(t, Transact(t.Context(), db, func(tx *sql.Tx) error {
		_, err := tx.Exec(`DELETE FROM serac_settings`)
		require.NoError(t, err)
		return refusal
	}), refusal)

	value, err = SetOnce(t.Context(), db, "name", "second")
	require.NoError(t, err)
	require.Equal(t, "first", value)
}
