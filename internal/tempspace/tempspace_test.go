package tempspace

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestStatementsGetWhatStagingAndSortsLeave(t *testing.T) {
	// The clock stands still, so a measurement never grows old.
	synctest.Test(t, func(t *testing.T) {
		budget := New(t.TempDir(), 1000, func() int64 { return 600 })
		budget.AddSorted(100)
		require.EqualValues(t, 300, budget.SortRoomBytes())
		require.NoError(t, budget.Take(300))
		require.Equal(t, ErrLimit(), budget.Take(1))
		require.NoError(t, budget.Take(300), "the files of a refused statement are gone")
	})
}

func TestMeasureCountsAllFilesAndTellsTheEnginesApart(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "copy"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "engine"), make([]byte, 30), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "copy", "rows"), make([]byte, 70), 0o600))
	var staged int64
	budget := New(dir, 100, func() int64 { return staged })
	require.EqualValues(t, 30, budget.Measure().EngineBytes)
	require.NoError(t, budget.Measure().Shortage())
	staged = 1
	require.Equal(t, ErrLimit(), budget.Measure().Shortage())
}

func TestABudgetCoversOnlyItsFolderAndItsClients(t *testing.T) {
	budget := New("/data/tmp", 1, nil)
	require.True(t, budget.Covers("/data/tmp/file"))
	require.False(t, budget.Covers("/data/tmp2/file"))
	require.Nil(t, Of(t.Context()))
	require.Same(t, budget, Of(ForClients(t.Context(), budget)))
}
