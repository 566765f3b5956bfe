package measure

import (
	"fmt"
	"os"
	"path/filepath"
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
func CPUSeconds(t testing.TB, pid int) float64 {
	return cpuSeconds(t, statFields(ProcFile(t, pid, "stat")))
}

// FamilyCPUSeconds is CPUSeconds with the children that still run.
func FamilyCPUSeconds(t testing.TB, pid int) float64 {
	const parent = 1
	for {
		own := CPUSeconds(t, pid)
		paths, err := filepath.Glob("/proc/[0-9]*/stat")
		require.NoError(t, err)
		seconds := own
		for _, path := range paths {
			stat, err := os.ReadFile(path)
			if err != nil {
				continue // the process has ended
			}
			if fields := statFields(string(stat)); fields[parent] == strconv.Itoa(pid) {
				seconds += cpuSeconds(t, fields)
			}
		}
		// A child that has ended meanwhile may have been missed.
		if CPUSeconds(t, pid)-own < 0.05 {
			return seconds
		}
	}
}

// statFields are those after the program's name.
func statFields(stat string) []string {
	return strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
}

func cpuSeconds(t testing.TB, fields []string) (seconds float64) {
	const firstTime, ticksPerSecond = 11, 100
	for _, ticks := range fields[firstTime : firstTime+4] {
		seconds += ParseNumber(t, ticks) / ticksPerSecond
	}
	return seconds
}
