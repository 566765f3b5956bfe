package harness

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// scriptDir has the Python scripts that several packages use. It is relative to a package's folder, so it has no space.
const scriptDir = "../harness/python"

// Script returns the path of one of the shared Python scripts.
func Script(name string) string { return filepath.Join(scriptDir, name) }

// warm is this process's warm.py, which forks a Python that has already imported PyIceberg.
// It ends with its input, when the tests do.
var warm struct {
	sync.Mutex
	socket string
	input  io.WriteCloser
}

// warmPython starts warm.py if need be, and returns the command and arguments to use in place of python3.
func warmPython(t testing.TB) []string {
	python := testbed.Program(t, "pyiceberg", "python3")
	warm.Lock()
	defer warm.Unlock()
	if warm.input == nil {
		input, output := startPiped(t,
			exec.Command(python, "-B", "-X", "utf8", Script("warm.py"), "--listen", warm.socket))
		_, err := bufio.NewReader(output).ReadString('\n')
		require.NoError(t, err, "warm.py has ended")
		warm.input = input
	}
	return []string{python, "-S", Script("warm.py"), warm.socket}
}

// Environment returns the variables by which psql and the Python scripts find the servers and the catalog.
func (p *Pair) Environment() []string {
	variables := append(os.Environ(), "PUBLISHER="+p.Publisher, "SERAC_DATA="+p.Serac.Dir, "PYTHONDONTWRITEBYTECODE=1",
		"PATH="+filepath.Dir(testbed.Program(p.T, "postgres", "psql"))+string(os.PathListSeparator)+os.Getenv("PATH"),
		"PYTHONPATH="+scriptDir+string(os.PathListSeparator)+os.Getenv("PYTHONPATH"), "PGTZ=UTC",
		"PGCLIENTENCODING=UTF8", "LC_ALL=C", "PYTHONUTF8=1")
	if p.S3 != nil {
		variables = append(variables, "S3_ENDPOINT="+p.S3.Endpoint)
	}
	if p.Catalog != nil {
		variables = append(variables, "CATALOG="+p.Catalog.Properties)
	}
	return variables
}

// Python returns a command that runs a script, or -c, in a Python that has PyIceberg.
func (p *Pair) Python(args ...string) *exec.Cmd {
	python := warmPython(p.T)
	command := exec.Command(python[0], append(python[1:], args...)...)
	if p.Catalog != nil && p.Catalog.Python != python[0] {
		command = exec.Command(p.Catalog.Python, args...)
	}
	command.Env = p.Environment()
	return command
}

// startPiped starts a script that runs until its input is closed.
func startPiped(t testing.TB, command *exec.Cmd) (input io.WriteCloser, output io.Reader) {
	command.Stderr = os.Stderr
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	require.NoError(t, errors.Join(inputErr, outputErr, command.Start()))
	return input, output
}

// ServeJSON keeps a script running that answers lines of JSON, until the test ends.
func ServeJSON(t testing.TB, command *exec.Cmd) (requests *json.Encoder, replies *json.Decoder) {
	input, output := startPiped(t, command)
	t.Cleanup(func() {
		require.NoError(t, input.Close())
		require.NoError(t, command.Wait())
	})
	return json.NewEncoder(input), json.NewDecoder(output)
}
