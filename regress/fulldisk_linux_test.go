package regress

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

func TestADiskThatAnotherProgramFills(t *testing.T) {
	t.Parallel()
	disk := testbed.MountSmallDisk(t, 256<<20)
	p := newDatabase(t, testbed.StartPostgres(t))
	p.serac = newSerac(t)
	p.serac.dir = filepath.Join(disk.Dir, "data")
	p.serac.start()
	p.onPublisher("CREATE TABLE t (id int PRIMARY KEY, words text); INSERT INTO t SELECT generate_series(1, 5000); CREATE PUBLICATION pub FOR TABLE t")
	p.subscribe("commit_interval = '1s'")
	const update = "UPDATE t SET words = repeat(md5(random()::text), 32)"
	p.sync()
	p.onPublisher(update)
	p.sync()

	disk.Fill()
	p.onPublisher(update)
	p.requireSyncFails("53100")
	require.Equal(t, "5000", p.onSerac("SELECT count(*) FROM t"))
	require.Zero(t, p.serac.Stop(syscall.SIGTERM))
	disk.Fill()
	p.serac.start()
	p.requireSyncFails("53100")

	// A kill frees nothing that the next start could use.
	p.serac.kill()
	disk.Fill()
	p.serac.start()
	disk.Fill()
	for _, write := range []string{"CREATE ROLE ann", "CREATE TABLE own USING iceberg AS SELECT 1", "DROP SUBSCRIPTION sub"} {
		_, err := try(p.serac.url(), write)
		require.ErrorContains(t, err, "SQLSTATE 53100", write)
	}

	disk.Free()
	const digest = "SELECT md5(string_agg(words, '' ORDER BY id)) FROM t"
	eventually(t, p.serac.url(), digest, p.onPublisher(digest))
}
