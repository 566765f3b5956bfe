package duck

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/tempspace"
	"serac/internal/testbed"
)

func TestQueriesGoOnAfterACheckpointOnAFullDisk(t *testing.T) {
	disk := testbed.MountSmallDisk(t, 16<<20)
	spillDir := t.TempDir()
	db, err := Open(filepath.Join(disk.Dir, "heap.duckdb"), nil, spillDir, 256<<20)
	require.NoError(t, err)
	defer db.Close()
	ctx := tempspace.ForClients(t.Context(), tempspace.New(spillDir, 1<<30, func() int64 { return 0 }))
	answer := func(query string) any {
		result, err := db.Query(ctx, query, NewFunctions())
		require.NoError(t, err)
		defer result.Close()
		values := []any{nil}
		require.NoError(t, result.Next(values))
		return values[0]
	}
	require.NoError(t,
		db.Exec(ctx, "CREATE TABLE t AS SELECT md5(CAST(n AS TEXT)) AS v FROM generate_series(1, 50000) AS s(n)"))
	cursor, err := db.Query(ctx, "SELECT v FROM t", NewFunctions())
	require.NoError(t, err)
	defer cursor.Close()

	disk.Fill()
	require.Equal(t, pgerror.DiskFull, pgerror.From(db.exec(ctx, "CHECKPOINT"), "").Code)
	require.EqualValues(t, 50000, answer("SELECT count(*) FROM t"))
	require.Equal(t, true, answer("SELECT current_setting('max_temp_directory_size') = '1.0 GiB'"))
	// The cursor still has the rows that it had been handed, and then learns why there are no more.
	values := []any{nil}
	for {
		if err = cursor.Next(values); err != nil {
			break
		}
		require.Len(t, values[0], 32)
	}
	require.Equal(t, pgerror.DiskFull, pgerror.From(err, "").Code)

	disk.Free()
	require.NoError(t, db.Exec(ctx, "INSERT INTO t VALUES ('one more')"))
	require.NoError(t, db.exec(ctx, "CHECKPOINT"))
	require.EqualValues(t, 50001, answer("SELECT count(*) FROM t"))
}
