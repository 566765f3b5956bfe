package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// Password is that of the superuser on every server under test.
const Password = "serac-secret"

// Serac is a server under test.
type Serac struct {
	*testbed.Process
	T            testing.TB
	Dir, LogPath string
	Address      string
	Flags        []string
}

// NewSerac returns a server that has yet to be started.
// The end of the test kills it, and shows its log after a failure.
func NewSerac(t testing.TB, flags ...string) *Serac {
	dir := t.TempDir()
	s := &Serac{
		T:       t,
		Dir:     filepath.Join(dir, "data"),
		LogPath: filepath.Join(dir, "log"),
		Flags:   flags,
		Address: fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0]),
	}
	t.Cleanup(func() {
		if s.Process == nil {
			return
		}
		s.Kill()
		if strings.Contains(s.Log(), "WARNING: DATA RACE") {
			t.Error("the race detector has found a race")
		}
		if t.Failed() {
			t.Logf("Serac's log:\n%s", s.Log())
		}
	})
	return s
}

// StartSerac starts a server on a new data folder.
func StartSerac(t testing.TB, flags ...string) *Serac {
	t.Helper()
	s := NewSerac(t, flags...)
	s.Start()
	return s
}

// Command returns the command that Start runs.
func (s *Serac) Command() *exec.Cmd {
	command := exec.Command(Binary(s.T),
		append([]string{"serve", "--data-dir", s.Dir, "--listen", s.Address}, s.Flags...)...)
	command.Env = append(os.Environ(), "SERAC_PASSWORD="+Password)
	return command
}

// Start starts the server, also after a Stop or Kill, and waits until a login succeeds.
func (s *Serac) Start() {
	s.T.Helper()
	url := s.URL()
	if slices.Contains(s.Flags, "--tls-cert") {
		url = strings.Replace(url, "sslmode=disable", "sslmode=require", 1)
	}
	s.Process = testbed.Start(s.T, s.Command(), s.LogPath, func() bool { return testbed.Answers(url) })
}

// Kill ends the server as a crash would.
func (s *Serac) Kill() { s.Stop(syscall.SIGKILL) }

// URL logs in as the superuser.
func (s *Serac) URL() string {
	return fmt.Sprintf("postgres://postgres:%s@%s/serac?sslmode=disable", Password, s.Address)
}

// RequireRefusalToStart runs a server that must exit with an error that names the cause.
func RequireRefusalToStart(t testing.TB, command *exec.Cmd, cause string) {
	t.Helper()
	ctx, cancel := Context()
	defer cancel()
	bounded := exec.CommandContext(ctx, command.Path, command.Args[1:]...)
	bounded.Env = command.Env
	output, err := bounded.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), cause)
}
