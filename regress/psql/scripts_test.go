package psql

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

var update = flag.Bool("update", false, "write expected/ instead of comparing with it")

var needsVersion = regexp.MustCompile(`(?m)^-- Needs Postgres (\d+)\.$`)

// TestScripts runs each file of sql/ through psql, with a new database and a new Serac. A script starts on
// the publisher, and has these variables:
//
//	\c :publisher, \c :serac   switch servers
//	:'publisher'               the connection string for CREATE SUBSCRIPTION
//	:'reader'                  the same for the role reader, which has only LOGIN and REPLICATION
func TestScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("sql/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, scripts)
	runScripts(t, nil, scripts...)
}

func TestScriptsOnS3(t *testing.T) {
	t.Parallel()
	runScripts(t, testbed.StartS3(t), "sql/changes.sql", "sql/toast.sql", "sql/targets.sql")
}

func runScripts(t *testing.T, s3 *testbed.S3, scripts ...string) {
	postgres := testbed.StartPostgres(t)
	harness.Run(t, postgres.URL("postgres"),
		"CREATE ROLE reader LOGIN REPLICATION PASSWORD '"+testbed.PostgresPassword+"'")
	major, err := strconv.Atoi(
		harness.Run(t, postgres.URL("postgres"), "SELECT current_setting('server_version_num')::int / 10000"))
	require.NoError(t, err)
	for _, path := range scripts {
		name := strings.TrimSuffix(filepath.Base(path), ".sql")
		t.Run(name, func(t *testing.T) {
			script, err := os.ReadFile(path)
			require.NoError(t, err)
			if needed := needsVersion.FindSubmatch(script); needed != nil && string(needed[1]) > strconv.Itoa(major) {
				t.Skipf("the publisher is Postgres %d", major)
			}
			checkOutput(t, name, harness.NewPair(t, postgres, s3).Psql(script))
		})
	}
}

func checkOutput(t *testing.T, name string, output []byte) {
	expected := filepath.Join("expected", name+".out")
	result := filepath.Join("results", name+".out")
	if *update {
		require.NoError(t, os.WriteFile(expected, output, 0o644))
		return
	}
	require.NoError(t, os.MkdirAll("results", 0o755))
	require.NoError(t, os.WriteFile(result, output, 0o644))
	difference, err := exec.Command("diff", "-u", expected, result).CombinedOutput()
	require.NoError(t, err, "%s", difference)
}
