package harness

import (
	"bytes"
	"os/exec"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// Psql runs a script that starts on the publisher, and returns its output without the parts that vary.
// In the script, \! $READBACK runs readback.py.
func (p *Pair) Psql(script []byte) []byte {
	ctx, cancel := Context()
	defer cancel()
	command := exec.CommandContext(ctx, testbed.Program(p.T, "postgres", "psql"),
		"-Xaq", "-v", "publisher="+p.Publisher, "-v", "serac="+p.Serac.URL(),
		"-v", "reader="+strings.Replace(p.Publisher, "//postgres:", "//reader:", 1), p.Publisher)
	command.Stdin = bytes.NewReader(script)
	command.Env = append(p.Environment(), "READBACK="+strings.Join(append(warmPython(p.T), Script("readback.py")), " "))
	output, err := command.CombinedOutput()
	require.NoError(p.T, err, "%s", output)
	// Positions in the WAL differ from run to run.
	output = regexp.MustCompile(`[0-9A-F]{8}/[0-9A-F]{8}`).ReplaceAll(output, []byte("…"))
	// Psql warns about a server that is newer than itself.
	return regexp.MustCompile(`(?m)^(psql \(.*|WARNING: psql major version.*|\s+Some psql features.*)\n`).
		ReplaceAll(output, nil)
}
