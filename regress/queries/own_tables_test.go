package queries

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

func filesUnder(t *testing.T, dir string) (paths []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestOwnTablesBehaveAsPostgres(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("testdata/writes.sql")
	require.NoError(t, err)
	postgres := testbed.StartPostgres(t)
	for _, method := range fixture.AccessMethods {
		t.Run(method, func(t *testing.T) {
			p := harness.NewPair(t, postgres, nil)
			theirs := harness.Connect(t, p.Publisher)
			ours := harness.Connect(t, p.Serac.URL())
			for line := range strings.Lines(string(script)) {
				if !strings.HasPrefix(line, "--") {
					assert.Equal(t, harness.Outcome(t, theirs, strings.ReplaceAll(line, ":using", "")),
						harness.Outcome(t, ours, strings.ReplaceAll(line, ":using", "USING "+method)), line)
				}
			}
			require.Empty(t, filesUnder(t, filepath.Join(p.Serac.Dir, "warehouse")),
				"rollbacks and drops leave no files")
			require.Empty(t, filesUnder(t, filepath.Join(p.Serac.Dir, "staging", "spill")))
		})
	}
}

func TestOwnIcebergTablesAreReadByOthersOnS3(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), testbed.StartS3(t))
	const script = `CREATE TABLE t (id bigint PRIMARY KEY, cost numeric(20, 2), gone int, at timestamptz) :using;
		INSERT INTO t SELECT i, i * -1.25, i, timestamptz '2031-03-01Z' + i * interval '1 h'
			FROM generate_series(1, 100) i;
		DELETE FROM t WHERE id % 3 = 0; UPDATE t SET cost = NULL WHERE id < 10;
		ALTER TABLE t DROP gone, ADD tags text[], ALTER cost TYPE float8; ALTER TABLE t RENAME at TO placed;
		INSERT INTO t (id, tags) VALUES (0, '{a,NULL}'); ALTER TABLE t RENAME TO u`
	p.OnPublisher(strings.ReplaceAll(script, ":using", ""))
	p.OnSerac(strings.ReplaceAll(script, ":using", "USING iceberg"))
	p.RequireEqual("u")
}

func TestWritesWithParameters(t *testing.T) {
	t.Parallel()
	conn := harness.Connect(t, harness.StartSerac(t).URL())
	for _, method := range fixture.AccessMethods {
		_, err := conn.Exec(t.Context(), `DROP TABLE IF EXISTS t;
			CREATE TABLE t (id int, note varchar(9), tags int8[]) USING `+method)
		require.NoError(t, err)
		batch := &pgx.Batch{}
		batch.Queue("INSERT INTO t VALUES ($1, $2, $3), ($4, NULL, NULL)", 1, "one", []int64{1}, 2)
		batch.Queue("INSERT INTO t (note, id) SELECT $1, $2", "three", 3)
		batch.Queue("DELETE FROM t WHERE id = $1", 2)
		require.NoError(t, conn.SendBatch(t.Context(), batch).Close())
		count, err := conn.CopyFrom(t.Context(), pgx.Identifier{"t"}, []string{"id", "tags"},
			pgx.CopyFromRows([][]any{{4, []int64{4, 4}}, {5, nil}}))
		require.NoError(t, err)
		require.EqualValues(t, 2, count)
		var note string
		require.NoError(t, conn.QueryRow(t.Context(), "UPDATE t SET note = $1 WHERE id = $2 RETURNING note || $3",
			"four", 4, "!").Scan(&note))
		require.Equal(t, "four!", note)

		// An error undoes the whole pipeline.
		batch = &pgx.Batch{}
		batch.Queue("DELETE FROM t")
		batch.Queue("INSERT INTO t (note) VALUES ($1)", "much too long")
		harness.RequireCode(t, conn.SendBatch(t.Context(), batch).Close(), "22001")
		require.Equal(t, "1|one|{1}\n3|three|\n4|four|{4,4}\n5||",
			harness.Run(t, conn.Config().ConnString(), "SELECT * FROM t ORDER BY id"))
	}
}

func TestTransactionsAreIsolatedAndSurviveOnlyIfCommitted(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), `CREATE TABLE a (n int) USING heap; CREATE TABLE b (n int) USING iceberg;
		INSERT INTO a VALUES (0); INSERT INTO b VALUES (0);
		CREATE VIEW both_kinds AS SELECT a.n AS in_heap, b.n AS in_iceberg FROM a, b`)
	const bump, read = "UPDATE a SET n = n + 1; UPDATE b SET n = n + 1", "TABLE both_kinds"
	reader := harness.Connect(t, s.URL())
	before := harness.Outcome(t, reader, "BEGIN ISOLATION LEVEL REPEATABLE READ;"+read)

	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 5 {
				_, err := harness.Try(s.URL(), bump)
				assert.NoError(t, err)
				equal, err := harness.Try(s.URL(), "SELECT in_heap = in_iceberg FROM both_kinds")
				assert.NoError(t, err)
				assert.Equal(t, "t", equal)
			}
		})
	}
	writers.Wait()
	require.Equal(t, strings.TrimPrefix(before, "BEGIN\n"), harness.Outcome(t, reader, read))
	require.Equal(t, "40001", harness.Outcome(t, reader, bump))

	open := harness.Connect(t, s.URL())
	harness.Outcome(t, open, "BEGIN;"+bump+"; INSERT INTO a VALUES (-1); CREATE TABLE c (n int)")
	require.Equal(t, "20|20", harness.Run(t, s.URL(), read))
	_, err := harness.Try(s.URL(), "SET lock_timeout = 20;"+bump)
	harness.RequireCode(t, err, "55P03")

	s.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(s.Dir, "staging")))
	s.Start()
	require.Equal(t, "20|20", harness.Run(t, s.URL(), read))
	require.Equal(t, "21|21", harness.Run(t, s.URL(), bump+"; CREATE TABLE c (n text);"+read))

	// A client that goes away gives up its turn.
	gone := harness.Connect(t, s.URL())
	harness.Outcome(t, gone, "BEGIN;"+bump)
	require.NoError(t, gone.PgConn().Conn().Close())
	require.Equal(t, "22|22", harness.Run(t, s.URL(), bump+";"+read))
}

func TestOwnTablesAndSubscriptionsKeepApart(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	create := fmt.Sprintf(`CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION pub
		WITH (create_tables_using = 'iceberg')`, p.Publisher)
	p.OnSerac("CREATE TABLE t (id int PRIMARY KEY) USING iceberg")
	writer := harness.Connect(t, p.Serac.URL())
	harness.Outcome(t, writer, "BEGIN; INSERT INTO t VALUES (99)")
	p.OnSerac(create)
	require.Equal(t, "55006", harness.Outcome(t, writer, "COMMIT"))
	p.Sync()
	p.RequireEqual("t")

	// Once the subscription is dropped, its replicas are ordinary tables.
	p.OnSerac("DROP SUBSCRIPTION sub")
	require.Equal(t, "23505", harness.Outcome(t, writer, "INSERT INTO t VALUES (1)"))
	require.Equal(t, "1\n2", p.OnSerac("INSERT INTO t VALUES (2); SELECT * FROM t ORDER BY id"))
}

func TestADroppedTableOutlastsItsReaders(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), "CREATE TABLE t USING iceberg AS SELECT 1 AS n")
	reader := harness.Connect(t, s.URL())
	before := harness.Outcome(t, reader, "TABLE t")
	harness.Outcome(t, reader, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	harness.Run(t, s.URL(), "DROP TABLE t")
	require.Equal(t, before, harness.Outcome(t, reader, "TABLE t"))
	harness.Outcome(t, reader, "COMMIT")
	require.NoError(t,
		filepath.WalkDir(filepath.Join(s.Dir, "warehouse"), func(path string, _ os.DirEntry, err error) error {
			assert.NotContains(t, path, ".parquet")
			return err
		}))
}

func TestATableWhoseFilesAreLostCanBeDropped(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), "CREATE TABLE t (n int) USING iceberg")
	s.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(s.Dir, "warehouse")))
	s.Start()
	_, err := harness.Try(s.URL(), "TABLE t")
	require.Contains(t, harness.RequireCode(t, err, "58P01").Hint, "drop the table")
	require.Equal(t, "0", harness.Run(t, s.URL(), `DROP TABLE t; CREATE TABLE t (n int) USING iceberg;
		SELECT count(*) FROM t`))
}
