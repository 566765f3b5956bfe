package regress

import (
	"archive/zip"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"

	"serac/internal/testbed"
)

var newFixture = flag.String("new-fixture", "", "a file to which TestStoredDataOpens first saves what this build stores")

func TestARestoredCatalogCatchesUpOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher("CREATE TABLE t (id int PRIMARY KEY, day date); INSERT INTO t VALUES (1, 'infinity'); CREATE PUBLICATION pub FOR TABLE t")
	p.subscribe("commit_interval = '1h'")
	p.sync()
	p.onSerac(`ALTER TABLE t SET ("write.metadata.previous-versions-max" = 2)`)
	p.sync()
	live, backup := filepath.Join(p.serac.dir, "catalog.db"), filepath.Join(t.TempDir(), "backup.db")
	db, err := sql.Open("sqlite3", live)
	require.NoError(t, err)
	_, err = db.Exec("VACUUM INTO ?", backup)
	require.NoError(t, errors.Join(err, db.Close()))
	restore := func() {
		p.serac.kill()
		for _, path := range p.files("catalog.db*") {
			require.NoError(t, os.Remove(path))
		}
		content, err := os.ReadFile(backup)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(live, content, 0o600))
		p.serac.start()
	}
	insert := func() {
		p.onPublisher("INSERT INTO t SELECT max(id) + 1, 'infinity' FROM t")
	}

	insert()
	restore()
	p.sync()
	p.requireEqual("t")

	// The slot has moved on. In the second round, so has the table, past the metadata file that the backup names.
	for range 2 {
		eventually(t, p.publisher, slotHasReached(p.onSerac("SELECT committed_position FROM serac.subscriptions")), "t")
		restore()
		require.Contains(t, p.requireSyncFails("55000").Detail, "backup")
		p.onSerac("SELECT serac.resync('sub')")
		for range 4 {
			insert()
			p.sync()
		}
		p.requireEqual("t")
	}
}

// The fixtures have their warehouse on S3, whose locations are the same on every machine.
const (
	fixtureWarehouse = "fixture"
	fixtureSource    = `CREATE TABLE t (id int PRIMARY KEY, price numeric(8, 2), exact numeric, day date, tags text[], document jsonb);
		INSERT INTO t SELECT i, i / 4.0, i / 8.0, '2020-01-01'::date + i, ARRAY['é', i::text], jsonb_build_object('i', i) FROM generate_series(1, 20) i;
		CREATE PUBLICATION pub FOR TABLE t`
	fixtureChanges = `UPDATE t SET day = 'infinity' WHERE id = 3; DELETE FROM t WHERE id = 4; ALTER TABLE t ADD note text; INSERT INTO t (id, note) VALUES (0, 'new')`
	fixtureOwn     = `CREATE ROLE ann LOGIN PASSWORD 'fixture'; GRANT SELECT ON t TO ann;
		CREATE TABLE lake (id int NOT NULL, word text DEFAULT 'none') USING iceberg; INSERT INTO lake VALUES (1, 'one'), (2, 'two'); DELETE FROM lake WHERE id = 2;
		CREATE TABLE heap (id int PRIMARY KEY, word text); INSERT INTO heap VALUES (1, 'uno'); CREATE VIEW words AS SELECT id, l.word, h.word AS other FROM lake l LEFT JOIN heap h USING (id)`
)

func openBucket(t *testing.T, s3 *testbed.S3) *blob.Bucket {
	bucket, err := blob.OpenBucket(t.Context(), strings.Replace(s3.Warehouse(""), "/?", "?", 1)+"&response_checksum_validation=when_required&prefix="+fixtureWarehouse+"/")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, bucket.Close()) })
	return bucket
}

func saveFixture(t *testing.T, path string) {
	s3 := testbed.StartS3(t)
	p := newDatabase(t, testbed.StartPostgres(t))
	p.serac = startSerac(t, "--warehouse", s3.Warehouse(fixtureWarehouse))
	p.onPublisher(fixtureSource)
	p.subscribe("commit_interval = '7s'")
	p.sync()
	p.onPublisher(fixtureChanges)
	p.sync()
	p.onSerac(fixtureOwn)
	p.onSerac("ALTER SUBSCRIPTION sub DISABLE")
	require.Zero(t, p.serac.Stop(syscall.SIGTERM))
	require.NoError(t, os.RemoveAll(filepath.Join(p.serac.dir, "staging")))
	file, err := os.Create(path)
	require.NoError(t, err)
	archive, bucket := zip.NewWriter(file), openBucket(t, s3)
	objects, _, err := bucket.ListPage(t.Context(), blob.FirstPageToken, 1000, nil)
	require.NoError(t, err)
	for _, object := range objects {
		entry, err := archive.Create("bucket/" + object.Key)
		require.NoError(t, err)
		require.NoError(t, bucket.Download(t.Context(), object.Key, entry, nil))
	}
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(p.serac.dir)), archive.Close(), file.Close()))
}

// Each file in testdata/stored is a data folder of one format. That of a released one is never changed or removed.
func TestStoredDataOpens(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		t.Run("save", func(t *testing.T) { saveFixture(t, *newFixture) })
	}
	fixtures, err := filepath.Glob("testdata/stored/*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			p := newDatabase(t, testbed.StartPostgres(t))
			p.onPublisher(fixtureSource)
			p.onPublisher(fixtureChanges)
			p.s3 = testbed.StartS3(t)
			p.serac = newSerac(t, "--warehouse", p.s3.Warehouse(fixtureWarehouse))
			unpackFixture(t, fixture, p.serac.dir, openBucket(t, p.s3))
			p.serac.start()

			p.requireEqual("t")
			ann := strings.Replace(p.serac.url(), "postgres:"+seracPassword, "ann:fixture", 1)
			const rows = "SELECT * FROM t ORDER BY id"
			require.Equal(t, p.onPublisher(rows), run(t, ann, rows))
			require.Equal(t, "day|infinity", run(t, ann, "SELECT column_name, source_value FROM serac.adjusted_values"))
			require.Equal(t, "1|one|uno\n3|none|", p.onSerac("INSERT INTO lake (id) VALUES (3); TABLE words ORDER BY 1"))
			p.requireRefusal("INSERT INTO heap VALUES (1)", "23505")
			require.Equal(t, "sub|f|{pub}|t", p.onSerac("SELECT subname, subenabled, subpublications, subconninfo LIKE '%shop%' FROM pg_subscription"))

			p.onSerac(fmt.Sprintf("ALTER SUBSCRIPTION sub CONNECTION '%s'", p.connection))
			p.onSerac("ALTER SUBSCRIPTION sub ENABLE")
			p.requireGapAndResync("not the server")
		})
	}
}

func unpackFixture(t *testing.T, path, dir string, bucket *blob.Bucket) {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	require.NoError(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
	objects := os.DirFS(filepath.Join(dir, "bucket"))
	require.NoError(t, fs.WalkDir(objects, ".", func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(objects, key)
		return errors.Join(err, bucket.WriteAll(t.Context(), key, content, nil))
	}))
}

func TestAHeapFromAnotherMomentThanTheCatalogIsRefused(t *testing.T) {
	t.Parallel()
	s := startSerac(t)
	run(t, s.url(), "CREATE TABLE changed AS SELECT 1 AS n; CREATE TABLE idle AS SELECT 1 AS n")
	require.Zero(t, s.Stop(syscall.SIGTERM))
	// This server gets the old catalog.db and the new heap/, and the first the opposite.
	other := newSerac(t)
	require.NoError(t, os.CopyFS(other.dir, os.DirFS(s.dir)))
	s.start()
	for range 2 {
		run(t, s.url(), "UPDATE changed SET n = n + 1")
	}
	require.Zero(t, s.Stop(syscall.SIGTERM))
	heap, otherHeap, aside := filepath.Join(s.dir, "heap"), filepath.Join(other.dir, "heap"), filepath.Join(s.dir, "aside")
	require.NoError(t, errors.Join(os.Rename(heap, aside), os.Rename(otherHeap, heap), os.Rename(aside, otherHeap)))
	for _, s := range []*serac{s, other} {
		s.start()
		_, err := try(s.url(), "TABLE changed")
		requireCode(t, err, "XX001")
		require.Equal(t, "1", run(t, s.url(), "DROP TABLE changed; TABLE idle"))
	}
}
