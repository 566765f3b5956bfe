package duck

import (
	"io"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/tempspace"
)

func TestAnIdleQueryGivesItsDiskToReplication(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	dir := t.TempDir()
	db, err := Open(filepath.Join(t.TempDir(), "heap.duckdb"), nil, dir, 64<<20)
	require.NoError(t, err)
	defer db.Close()
	var staged atomic.Int64
	budget := tempspace.New(dir, 1<<30, staged.Load)
	ctx := tempspace.ForClients(t.Context(), budget)
	readToTheEnd := func(result *Result) (err error) {
		defer result.Close()
		return readToEnd(result)
	}
	innocent, err := db.Query(ctx, "SELECT * FROM generate_series(1, 1000000)", NewFunctions())
	require.NoError(t, err)
	time.Sleep(3 * tempspace.Period)
	sorting, err := db.Query(ctx,
		"SELECT md5(CAST(n AS TEXT)) FROM generate_series(1, 1500000) AS s(n) ORDER BY 1", NewFunctions())
	require.NoError(t, err)
	require.Positive(t, budget.Measure().EngineBytes)

	staged.Store(budget.LimitBytes())
	require.Eventually(t, func() bool { return budget.Measure().EngineBytes == 0 }, time.Minute, tempspace.Period)
	require.Equal(t, pgerror.ConfigurationLimitExceeded, pgerror.From(readToTheEnd(sorting), "").Code)
	require.ErrorIs(t, readToTheEnd(innocent), io.EOF)
}
