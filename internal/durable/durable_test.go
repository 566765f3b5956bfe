package durable

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, WriteFile(path, []byte("a longer first version")))
	require.NoError(t, WriteFile(path, []byte("second")))

	require.NoError(t, os.Mkdir(path+".tmp", 0o700), "no draft is left, and the next one cannot be written")
	require.Error(t, WriteFile(path, []byte("third")))

	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "second", string(content))
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestSyncReportsAMissingFile(t *testing.T) {
	require.ErrorIs(t, Sync(filepath.Join(t.TempDir(), "missing")), fs.ErrNotExist)
}
