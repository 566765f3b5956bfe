package faults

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
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

var newFixture = flag.String("new-fixture", "",
	"a file to which TestStoredDataOpens first saves what this build stores")

func TestARestoredCatalogCatchesUpOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, day date); INSERT INTO t VALUES (1, 'infinity');
		CREATE PUBLICATION pub FOR TABLE t`)
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	p.OnSerac(`ALTER TABLE t SET ("write.metadata.previous-versions-max" = 2)`)
	p.Sync()
	live := filepath.Join(p.Serac.Dir, "catalog.db")
	backup := filepath.Join(t.TempDir(), "backup.db")
	db, err := sql.Open("sqlite3", live)
	require.NoError(t, err)
	_, err = db.Exec("VACUUM INTO ?", backup)
	require.NoError(t, errors.Join(err, db.Close()))
	restore := func() {
		p.Serac.Kill()
		for _, path := range p.Files("catalog.db*") {
			require.NoError(t, os.Remove(path))
		}
		content, err := os.ReadFile(backup)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(live, content, 0o600))
		p.Serac.Start()
	}
	insert := func() {
		p.OnPublisher("INSERT INTO t SELECT max(id) + 1, 'infinity' FROM t")
	}

	insert()
	restore()
	p.Sync()
	p.RequireEqual("t")

	// The slot is ahead of the backup. In the second round the table is ahead too, past the metadata file that the
	// backup names.
	for range 2 {
		harness.Eventually(t, p.Publisher, fixture.SlotHasReached(p.OnSerac(`SELECT committed_position
			FROM serac.subscriptions`)), "t")
		restore()
		require.Contains(t, p.RequireSyncFails("55000").Detail, "backup")
		p.OnSerac("SELECT serac.resync('sub')")
		for range 4 {
			insert()
			p.Sync()
		}
		p.RequireEqual("t")
	}
}

// The fixtures have their warehouse on S3, whose locations are the same on every machine.
const (
	fixtureWarehouse = "fixture"
	fixtureSource    = `CREATE TABLE t (id int PRIMARY KEY, price numeric(8, 2), exact numeric, day date, tags text[],
		document jsonb);
		INSERT INTO t SELECT i, i / 4.0, i / 8.0, '2020-01-01'::date + i, ARRAY['é', i::text],
			jsonb_build_object('i', i) FROM generate_series(1, 20) i;
		CREATE PUBLICATION pub FOR TABLE t`
	fixtureChanges = `UPDATE t SET day = 'infinity' WHERE id = 3; DELETE FROM t WHERE id = 4;
		ALTER TABLE t ADD note text; INSERT INTO t (id, note) VALUES (0, 'new')`
	fixtureOwn = `CREATE ROLE ann LOGIN PASSWORD 'fixture'; GRANT SELECT ON t TO ann;
		CREATE TABLE lake (id int NOT NULL, word text DEFAULT 'none') USING iceberg;
		INSERT INTO lake VALUES (1, 'one'), (2, 'two'); DELETE FROM lake WHERE id = 2;
		CREATE TABLE heap (id int PRIMARY KEY, word text); INSERT INTO heap VALUES (1, 'uno');
		CREATE VIEW words AS SELECT id, l.word, h.word AS other FROM lake l LEFT JOIN heap h USING (id)`
)

func openBucket(t *testing.T, s3 *testbed.S3) *blob.Bucket {
	bucket, err := blob.OpenBucket(t.Context(), strings.Replace(s3.Warehouse(""), "/?", "?", 1)+
		"&response_checksum_validation=when_required&prefix="+fixtureWarehouse+"/")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, bucket.Close()) })
	return bucket
}

func saveFixture(t *testing.T, path string) {
	s3 := testbed.StartS3(t)
	p := harness.NewDatabase(t, testbed.StartPostgres(t))
	p.Serac = harness.StartSerac(t, "--warehouse", s3.Warehouse(fixtureWarehouse))
	p.OnPublisher(fixtureSource)
	p.Subscribe("commit_interval = '7s'")
	p.Sync()
	p.OnPublisher(fixtureChanges)
	p.Sync()
	p.OnSerac(fixtureOwn)
	p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
	require.Zero(t, p.Serac.Stop(syscall.SIGTERM))
	require.NoError(t, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
	file, err := os.Create(path)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	bucket := openBucket(t, s3)
	objects, _, err := bucket.ListPage(t.Context(), blob.FirstPageToken, 1000, nil)
	require.NoError(t, err)
	for _, object := range objects {
		entry, err := archive.Create("bucket/" + object.Key)
		require.NoError(t, err)
		require.NoError(t, bucket.Download(t.Context(), object.Key, entry, nil))
	}
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(p.Serac.Dir)), archive.Close(), file.Close()))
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
			p := harness.NewDatabase(t, testbed.StartPostgres(t))
			p.OnPublisher(fixtureSource)
			p.OnPublisher(fixtureChanges)
			p.S3 = testbed.StartS3(t)
			p.Serac = harness.NewSerac(t, "--warehouse", p.S3.Warehouse(fixtureWarehouse))
			unpackFixture(t, fixture, p.Serac.Dir, openBucket(t, p.S3))
			p.Serac.Start()

			p.RequireEqual("t")
			ann := strings.Replace(p.Serac.URL(), "postgres:"+harness.Password, "ann:fixture", 1)
			const rows = "SELECT * FROM t ORDER BY id"
			require.Equal(t, p.OnPublisher(rows), harness.Run(t, ann, rows))
			require.Equal(t, "day|infinity", harness.Run(t, ann, `SELECT column_name, source_value
				FROM serac.adjusted_values`))
			require.Equal(t, "1|one|uno\n3|none|",
				p.OnSerac("INSERT INTO lake (id) VALUES (3); TABLE words ORDER BY 1"))
			p.RequireRefusal("INSERT INTO heap VALUES (1)", "23505")
			require.Equal(t, "sub|f|{pub}|t", p.OnSerac(`SELECT subname, subenabled, subpublications,
				subconninfo LIKE '%shop%' FROM pg_subscription`))

			p.OnSerac(fmt.Sprintf("ALTER SUBSCRIPTION sub CONNECTION '%s'", p.Connection))
			p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
			requireGapAndResync(p, "not the server")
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
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), "CREATE TABLE changed AS SELECT 1 AS n; CREATE TABLE idle AS SELECT 1 AS n")
	require.Zero(t, s.Stop(syscall.SIGTERM))
	// This server gets the old catalog.db and the new heap/, and the first the opposite.
	other := harness.NewSerac(t)
	require.NoError(t, os.CopyFS(other.Dir, os.DirFS(s.Dir)))
	s.Start()
	for range 2 {
		harness.Run(t, s.URL(), "UPDATE changed SET n = n + 1")
	}
	require.Zero(t, s.Stop(syscall.SIGTERM))
	heap := filepath.Join(s.Dir, "heap")
	otherHeap := filepath.Join(other.Dir, "heap")
	aside := filepath.Join(s.Dir, "aside")
	require.NoError(t, errors.Join(os.Rename(heap, aside), os.Rename(otherHeap, heap), os.Rename(aside, otherHeap)))
	for _, s := range []*harness.Serac{s, other} {
		s.Start()
		_, err := harness.Try(s.URL(), "TABLE changed")
		harness.RequireCode(t, err, "XX001")
		require.Equal(t, "1", harness.Run(t, s.URL(), "DROP TABLE changed; TABLE idle"))
	}
}
