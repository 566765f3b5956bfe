// Package testbed starts the real servers that tests run against. All of them listen on loopback only.
// Under -short, a test that asks for one is skipped.
package testbed

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds every wait. It is no measure of speed: only a hang should reach it.
const Patience = 2 * time.Minute

// startFolder is the folder of the package under test, whatever a test changes to later.
var startFolder, _ = os.Getwd()

// Root returns the repository's folder.
func Root() string {
	for folder := startFolder; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
	}
	panic("tests must start inside the repository")
}

// SkipIfShort skips a test under -short, where no server or outside program may start. Program, Output and Start
// call it, and every starter goes through one of them.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a server or an outside program, which -short leaves out")
	}
}

// toolFolders remembers the answers of scripts/provide, by toolKey.
var toolFolders sync.Map

// toolKey includes the variables that pick a server's version, since a test may set those for itself.
func toolKey(tool string) string {
	return tool + os.ExpandEnv(" $PG_BIN $PG_MAJOR $MYSQL_BIN $MYSQL_VERSION")
}

// Program returns the path of one of a tool's programs, as scripts/provide finds or installs it.
func Program(t testing.TB, tool, program string) string {
	t.Helper()
	SkipIfShort(t)
	folder, known := toolFolders.Load(toolKey(tool))
	if !known {
		script := filepath.Join(Root(), "scripts", "provide")
		// Two processes must not install a tool at once.
		unlock, err := Lock(script)
		require.NoError(t, err)
		defer unlock()
		folder = strings.TrimSpace(Output(t, exec.Command(script, tool)))
		toolFolders.Store(toolKey(tool), folder)
	}
	path, _ := folder.(string)
	return filepath.Join(path, program)
}

// Lock waits until no other test, in any process, holds the lock on an existing file or folder, and takes it.
func Lock(path string) (unlock func(), err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		file.Close()
		return nil, err
	}
	return func() { file.Close() }, nil
}

// Output runs a command that must succeed.
func Output(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	SkipIfShort(t)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	require.NoError(t, err, "%s\n%s%s", command, output, &complaints)
	return string(output)
}

// Process is a server that a test started, and has to stop.
type Process struct {
	command *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start runs a server, appends its output to a log, and waits until it is ready.
func Start(t testing.TB, command *exec.Cmd, logPath string, ready func() bool) *Process {
	t.Helper()
	SkipIfShort(t)
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	defer log.Close()
	command.Stdout = log
	command.Stderr = log
	require.NoError(t, command.Start())
	p := &Process{command: command, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // Stop returns the exit code
		close(p.exited)
	}()
	for deadline := time.After(Patience); !ready(); {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-p.exited:
			t.Fatalf("%s ended:\n%s", command.Path, p.Log())
		case <-deadline:
			p.Stop(syscall.SIGKILL)
			t.Fatalf("%s is not ready:\n%s", command.Path, p.Log())
		}
	}
	return p
}

// Stop sends a signal, waits for the process to end, and returns its exit code.
func (p *Process) Stop(signal syscall.Signal) int {
	_ = p.command.Process.Signal(signal) // it may have ended already
	select {
	case <-p.exited:
	case <-time.After(Patience):
		_ = p.command.Process.Kill()
		<-p.exited
	}
	return p.command.ProcessState.ExitCode()
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Log returns all that the process has written.
func (p *Process) Log() string {
	content, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(content)
}
