package faults

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

func TestADiskThatAnotherProgramFills(t *testing.T) {
	t.Parallel()
	disk := testbed.MountSmallDisk(t, 256<<20)
	p := harness.NewDatabase(t, testbed.StartPostgres(t))
	p.Serac = harness.NewSerac(t)
	p.Serac.Dir = filepath.Join(disk.Dir, "data")
	p.Serac.Start()
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, words text); INSERT INTO t SELECT generate_series(1, 5000);
		CREATE PUBLICATION pub FOR TABLE t`)
	p.Subscribe("commit_interval = '1s'")
	const update = "UPDATE t SET words = repeat(md5(random()::text), 32)"
	p.Sync()
	p.OnPublisher(update)
	p.Sync()

	disk.Fill()
	p.OnPublisher(update)
	p.RequireSyncFails("53100")
	require.Equal(t, "5000", p.OnSerac("SELECT count(*) FROM t"))
	require.Zero(t, p.Serac.Stop(syscall.SIGTERM))
	disk.Fill()
	p.Serac.Start()
	p.RequireSyncFails("53100")

	// Killing the server frees no disk space, so it has to start on a full disk.
	p.Serac.Kill()
	disk.Fill()
	p.Serac.Start()
	disk.Fill()
	for _, write := range []string{
		"CREATE ROLE ann", "CREATE TABLE own USING iceberg AS SELECT 1", "DROP SUBSCRIPTION sub",
	} {
		_, err := harness.Try(p.Serac.URL(), write)
		require.ErrorContains(t, err, "SQLSTATE 53100", write)
	}

	disk.Free()
	const digest = "SELECT md5(string_agg(words, '' ORDER BY id)) FROM t"
	harness.Eventually(t, p.Serac.URL(), digest, p.OnPublisher(digest))
}
