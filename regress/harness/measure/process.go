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

// The benchmarks read a process's memory and processor time as Linux gives them.

func ProcFile(t testing.TB, pid int, name string) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	require.NoError(t, err)
	return string(content)
}

func ParseNumber(t testing.TB, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return value
}

func mebibytes(s *harness.Serac, field string) float64 {
	return ParseNumber(s.T, regexp.MustCompile(field + `:\s*(\d+) kB`).FindStringSubmatch(ProcFile(s.T, s.PID(), "status"))[1]) / 1024
}

func ResidentMiB(s *harness.Serac) float64 { return mebibytes(s, "VmRSS") }

func PeakMiB(s *harness.Serac) float64 { return mebibytes(s, "VmHWM") }

// CPUSeconds includes the children that have ended.
func CPUSeconds(t testing.TB, pid int) (seconds float64) {
	const firstTime, ticksPerSecond = 11, 100
	stat := ProcFile(t, pid, "stat")
	for _, ticks := range strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])[firstTime : firstTime+4] {
		seconds += ParseNumber(t, ticks) / ticksPerSecond
	}
	return seconds
}
