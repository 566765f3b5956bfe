// Package testbed starts the real servers that tests run against. All of them listen on loopback only.
// Under -short, a test that asks for one is skipped.
package testbed

import (
	"bytes"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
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

var toolFolders sync.Map

// Program returns the path of one of a tool's programs, as scripts/provide finds or installs it.
func Program(t testing.TB, tool, program string) string {
	t.Helper()
	SkipIfShort(t)
	folder, known := toolFolders.Load(tool)
	if !known {
		folder = strings.TrimSpace(Output(t, exec.Command(filepath.Join(Root(), "scripts", "provide"), tool)))
		toolFolders.Store(tool, folder)
	}
	path, _ := folder.(string)
	return filepath.Join(path, program)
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

// Ports are taken in turn from below the range that the system hands out, so that tests side by side get different ones.
const firstPort, portCount = 10_000, 20_000

var lastPort = func() *atomic.Int64 {
	var port atomic.Int64
	port.Store(rand.Int64N(portCount))
	return &port
}()

// FreePorts returns distinct ports that were free a moment ago.
func FreePorts(t testing.TB, count int) (ports []int) {
	t.Helper()
	for tried := 0; len(ports) < count; tried++ {
		require.Less(t, tried, portCount, "no port is free")
		port := firstPort + int(lastPort.Add(1)%portCount)
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			listener.Close()
			ports = append(ports, port)
		}
	}
	return ports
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
	command.Stdout, command.Stderr = log, log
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
