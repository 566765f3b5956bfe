package iceberg

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings are the properties of a table, read as the settings of writing and maintenance.
type Settings map[string]string

// tunable is a table property with a whole number, its default and its range.
type tunable struct {
	name                  string
	fallback, least, most int64
}

const (
	gcProperty = "gc.enabled"
	// mostMilliseconds fits a time.Duration.
	mostMilliseconds = math.MaxInt64 / int64(time.Millisecond)
)

var (
	targetFileBytes = tunable{"write.target-file-size-bytes", 256 << 20, 1 << 10, 1 << 32}
	maxSnapshotAge  = tunable{
		"history.expire.max-snapshot-age-ms", (6 * time.Hour).Milliseconds(), 0, mostMilliseconds,
	}
	minSnapshots      = tunable{"history.expire.min-snapshots-to-keep", 1, 1, 100_000}
	fileGraceTime     = tunable{"serac.file-grace-ms", time.Hour.Milliseconds(), 0, mostMilliseconds}
	keptMetadataFiles = tunable{"write.metadata.previous-versions-max", 100, 1, 100_000}

	tunables = []tunable{targetFileBytes, maxSnapshotAge, minSnapshots, fileGraceTime, keptMetadataFiles}
)

func (p tunable) parse(text string) (int64, bool) {
	value, err := strconv.ParseInt(text, 10, 64)
	return value, err == nil && value >= p.least && value <= p.most
}

// get ignores a bad value, which only another engine can have set.
func (s Settings) get(p tunable) int64 {
	if value, ok := p.parse(s[p.name]); ok {
		return value
	}
	return p.fallback
}

// TargetFileBytes is the size at which a data file ends.
func (s Settings) TargetFileBytes() int64 { return s.get(targetFileBytes) }

// AllowsSweep reports whether files that no snapshot needs may be deleted.
func (s Settings) AllowsSweep() bool { return !strings.EqualFold(s[gcProperty], "false") }

// FileGrace is how long a file outlasts the last snapshot that had it.
func (s Settings) FileGrace() time.Duration {
	return time.Duration(s.get(fileGraceTime)) * time.Millisecond
}

func propertyNames() []string {
	names := []string{gcProperty}
	for _, p := range tunables {
		names = append(names, p.name)
	}
	return names
}

// CheckProperty refuses a property that Serac would not honor. A nil value stands for a reset.
func CheckProperty(name string, value *string) error {
	switch i := slices.IndexFunc(tunables, func(p tunable) bool { return p.name == name }); {
	case !slices.Contains(propertyNames(), name):
		return fmt.Errorf("unrecognized table property %q; Serac has %s, %s, %s",
			name, PartitionByOption, SortByOption, strings.Join(propertyNames(), ", "))
	case value == nil:
	case i >= 0:
		if _, ok := tunables[i].parse(*value); !ok {
			return fmt.Errorf("%q takes a whole number from %d to %d", name, tunables[i].least, tunables[i].most)
		}
	case *value != "true" && *value != "false":
		return fmt.Errorf("%q takes true or false", name)
	}
	return nil
}
