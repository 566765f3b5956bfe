package measure

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
)

// ProcFile returns one of the files in which Linux describes a process.
func ProcFile(t testing.TB, pid int, name string) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	require.NoError(t, err)
	return string(content)
}

// ParseNumber parses text that must be a number.
func ParseNumber(t testing.TB, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return value
}

func mebibytes(s *harness.Serac, field string) float64 {
	return ParseNumber(s.T,
		regexp.MustCompile(field + `:\s*(\d+) kB`).FindStringSubmatch(ProcFile(s.T, s.PID(), "status"))[1]) / 1024
}

// ResidentMiB returns the server's resident memory.
func ResidentMiB(s *harness.Serac) float64 { return mebibytes(s, "VmRSS") }

// PeakMiB returns the most resident memory that the server has had.
func PeakMiB(s *harness.Serac) float64 { return mebibytes(s, "VmHWM") }

// CPUSeconds returns the processor time of a process, with that of its children that have ended.
func CPUSeconds(t testing.TB, pid int) (seconds float64) {
	const firstTime, ticksPerSecond = 11, 100
	stat := ProcFile(t, pid, "stat")
	for _, ticks := range strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])[firstTime : firstTime+4] {
		seconds += ParseNumber(t, ticks) / ticksPerSecond
	}
	return seconds
}
