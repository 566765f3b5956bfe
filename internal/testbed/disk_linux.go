package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// SmallDisk is a file system of a test's own.
type SmallDisk struct {
	Dir string
	t   testing.TB
}

// MountSmallDisk skips the test where mounting is not permitted.
func MountSmallDisk(t testing.TB, bytes int64) *SmallDisk {
	SkipIfShort(t)
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", bytes)); err != nil {
		t.Skipf("cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return &SmallDisk{dir, t}
}

func (d *SmallDisk) filler() string { return filepath.Join(d.Dir, "filler") }

// Fill takes all free space, as another program might.
func (d *SmallDisk) Fill() {
	file, err := os.OpenFile(d.filler(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if !assert.NoError(d.t, err) {
		return
	}
	defer file.Close()
	zeros := make([]byte, 8<<20)
	for {
		if _, err := file.Write(zeros); err != nil {
			assert.ErrorIs(d.t, err, unix.ENOSPC)
			return
		}
	}
}

// Free gives back what Fill took.
func (d *SmallDisk) Free() { assert.NoError(d.t, os.Remove(d.filler())) }
