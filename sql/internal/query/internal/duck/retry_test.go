package duck

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/tempspace"
)

func TestAnIdleQueryGivesItsMemoryToReplication(t *testing.T) {
	dir := t.TempDir()
	db, err := Open(filepath.Join(t.TempDir(), "heap.duckdb"), nil, dir, 100<<20)
	require.NoError(t, err)
	defer db.Close()
	// Without room on disk, each of these holds about two thirds of the memory.
	ctx := tempspace.ForClients(t.Context(), tempspace.New(dir, 1, func() int64 { return 0 }))
	const large = "SELECT repeat('x', 1000) || n AS v FROM generate_series(1, 60000) AS s(n) ORDER BY n DESC"
	cursor, err := db.Query(ctx, large, NewFunctions())
	require.NoError(t, err)
	defer cursor.Close()
	db.admission.mu.Lock()
	cursor.turn.lastBusy = time.Now().Add(-abandonedAfter)
	db.admission.mu.Unlock()

	require.NoError(t, db.Exec(t.Context(), large+" OFFSET 59999"))
	err = readToEnd(cursor)
	require.Equal(t, pgerror.OutOfMemory, pgerror.From(err, "").Code)
}

// readToEnd returns the error that follows the rows.
func readToEnd(result *Result) error {
	for {
		if err := result.Next(nil); err != nil {
			return err
		}
	}
}
