package protocol

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

func TestVersion(t *testing.T) {
	t.Parallel()
	require.Regexp(t, `^serac \S+\n$`, testbed.Output(t, exec.Command(harness.Binary(t), "--version")))
}

func TestOneProcessHasTheFolderUntilItStops(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.RequireRefusalToStart(t, s.Command(), "another Serac is running")

	client := harness.Connect(t, s.URL())
	require.Zero(t, s.Stop(syscall.SIGTERM))
	_, err := client.PgConn().ReceiveMessage(t.Context())
	harness.RequireCode(t, err, "57P01")
	s.Start()
}

func TestAGeneratedPasswordIsShownOnce(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	s.Kill()
	s.Dir = t.TempDir()
	s.LogPath = filepath.Join(t.TempDir(), "log")
	shown := regexp.MustCompile(`password of role postgres is (\w+)\n`)
	for range 2 {
		command := exec.Command(harness.Binary(t), "serve")
		command.Env = []string{"SERAC_DATA_DIR=" + s.Dir, "SERAC_LISTEN=" + s.Address}
		s.Process = testbed.Start(t, command, s.LogPath, func() bool {
			log, err := os.ReadFile(s.LogPath)
			password := shown.FindSubmatch(log)
			return err == nil && password != nil &&
				testbed.Answers(strings.Replace(s.URL(), harness.Password, string(password[1]), 1))
		})
		s.Kill()
	}
	require.Len(t, shown.FindAllString(s.Log(), -1), 1)
}

func TestSecretsAreNeverStoredOrLoggedInTheClear(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	for _, broken := range []string{
		strings.Replace(p.Publisher, "/shop", "/missing", 1), p.Publisher + "&connect_timeout=soon",
	} {
		_, err := harness.Try(p.Serac.URL(), "CREATE SUBSCRIPTION sub CONNECTION '"+broken+"' PUBLICATION pub")
		require.Error(t, err)
		require.NotContains(t, err.Error(), testbed.PostgresPassword)
	}
	p.Subscribe()
	p.Sync()
	p.Postgres.Stop(syscall.SIGQUIT)
	p.Postgres.Start()
	p.Sync()
	require.Zero(t, p.Serac.Stop(syscall.SIGTERM))
	require.NoError(t,
		filepath.WalkDir(filepath.Dir(p.Serac.Dir), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			require.False(t, strings.Contains(string(content), testbed.PostgresPassword) ||
				strings.Contains(string(content), harness.Password), path)
			return err
		}))

	key := filepath.Join(p.Serac.Dir, "secret.key")
	status, err := os.Stat(key)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), status.Mode())
	moved := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.Rename(key, moved))
	harness.RequireRefusalToStart(t, p.Serac.Command(), "secret.key")
	p.Serac.Flags = []string{"--secret-key-file", moved}
	p.Serac.Start()
	p.Sync()
}
