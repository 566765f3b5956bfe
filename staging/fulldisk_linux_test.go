package staging

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// The other program takes all free space again and again, so some writes begin on a disk that still had room.
func TestADiskThatAnotherProgramFillsIsOnlyAnError(t *testing.T) {
	disk := testbed.MountSmallDisk(t, headroomBytes+(16<<20))
	store := openStore(t, filepath.Join(disk.Dir, "staging"))
	sealedIndex(t, store, "t")
	var other sync.WaitGroup
	done := make(chan struct{})
	other.Go(func() {
		defer close(done)
		for range 5 {
			disk.Fill()
			disk.Free()
		}
	})
	content := bytes.Repeat([]byte("some"), chunkBytes)
	passThrough := func() error {
		log := store.NewLog()
		defer func() { require.NoError(t, log.Close()) }()
		if _, err := log.Write(content); err != nil {
			return err
		}
		read, err := io.ReadAll(log)
		require.NoError(t, err)
		require.True(t, bytes.Equal(content, read))
		return nil
	}
	for filling := true; filling; {
		select {
		case <-done:
			filling = false
		default:
		}
		if err := passThrough(); err != nil {
			require.ErrorIs(t, err, syscall.ENOSPC)
		}
	}
	other.Wait()

	disk.Fill()
	require.ErrorIs(t, passThrough(), syscall.ENOSPC)
	disk.Free()
	require.NoError(t, passThrough())
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	require.NotContains(t, string(maps), disk.Dir, "no file is mapped")

	disk.Fill()
	require.NoError(t, store.Close())
	disk.Free()
	store = openStore(t, filepath.Join(disk.Dir, "staging"))
	require.Nil(t, store.Index("t", "v1"))
	require.NoError(t, store.Close())
}
