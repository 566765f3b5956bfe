// Package harness drives the real binary from outside, against real servers, and reads its tables with PyIceberg.
//
// Each folder beside this one is a package of tests, whose TestMain calls [Main]. Most tests start with [NewPair].
package harness

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// binary is SERAC_BIN, or else built from this tree.
var binary = os.Getenv("SERAC_BIN")

// Main builds the server and runs a package's tests. Under -short it builds nothing, and the tests skip themselves.
func Main(m *testing.M) {
	flag.Parse()
	if testing.Short() || flag.Lookup("test.list").Value.String() != "" {
		m.Run()
		return
	}
	for name, value := range testbed.AWSVariables {
		must(os.Setenv(name, value))
	}
	// A socket's path has to be short, so this one is not in the repository.
	dir, err := os.MkdirTemp("", "serac-regress-")
	must(err)
	defer func() { _ = os.RemoveAll(dir) }()
	warm.socket = filepath.Join(dir, "python")
	if binary == "" {
		binary, err = build()
		must(err)
		defer func() { _ = os.Remove(binary) }()
	}
	m.Run()
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// build brings bin/regress/serac up to date, which takes time only for the first package of a run. It returns a hard
// link to that for this process alone, so that a later build does not change the server in the middle of a test.
func build() (string, error) {
	dir := filepath.Join(testbed.Root(), "bin", "regress")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	unlock, err := testbed.Lock(dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	shared := filepath.Join(dir, "serac")
	if output, err := exec.Command("go", "build", "-ldflags=-w", "-o", shared, "serac").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the server: %w\n%s", err, output)
	}
	own := fmt.Sprintf("%s-%d", shared, os.Getpid())
	_ = os.Remove(own) // a run that was killed may have left it
	return own, os.Link(shared, own)
}

// Binary returns the path of the server under test.
func Binary(t testing.TB) string {
	t.Helper()
	testbed.SkipIfShort(t)
	return binary
}

// UsePostgres18 is for tests that compare Serac with Postgres 18, the release whose behaviour it follows.
// It also calls t.Parallel if the whole run uses that release, since the test then has no variable to set.
func UsePostgres18(t *testing.T) {
	if os.Getenv("PG_BIN") == "" && os.Getenv("PG_MAJOR") == "18" {
		t.Parallel()
		return
	}
	t.Setenv("PG_BIN", "")
	t.Setenv("PG_MAJOR", "18")
}

// ReadFile returns the content of a file that must exist.
func ReadFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
