package replicas

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/bank"
	"serac/regress/harness/fixture"
)

// requireLive waits until a live read gives what the publisher does.
func requireLive(p *harness.Pair, query string) {
	p.T.Helper()
	harness.Eventually(p.T, p.Serac.URL(), fixture.LiveReads+query, p.OnPublisher(query))
}

func filesIn(s *harness.Serac, folder string) (paths []string) {
	require.NoError(s.T,
		filepath.WalkDir(filepath.Join(s.Dir, folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				paths = append(paths, path)
			}
			return err
		}))
	return paths
}

func TestLiveReadsSeeEveryKindOfChange(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, price numeric(12, 2), big text);
		ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
		INSERT INTO t SELECT i, 1, repeat(i::text, 3000) FROM generate_series(1, 5) i;
		CREATE TABLE h (LIKE t INCLUDING ALL); INSERT INTO h TABLE t;
		CREATE TABLE whole (n int); ALTER TABLE whole REPLICA IDENTITY FULL;
		INSERT INTO whole VALUES (1), (1), (2);` + fixture.AllTables)
	p.OnSerac("CREATE TABLE h (big text, id int PRIMARY KEY, price numeric(12, 2))")
	p.Subscribe("commit_interval = '1h'", "full_row_identity")
	p.Sync()
	const all = `SELECT 't', id, price * 2, md5(big) FROM t UNION ALL SELECT 'h', id, price * 2, md5(big) FROM h
		UNION ALL SELECT 'w', n, NULL, NULL FROM whole ORDER BY 1, 2`
	committed := p.OnSerac(all)
	stored := filesIn(p.Serac, "warehouse")
	for _, change := range []string{
		"UPDATE # SET price = 9999999999.99 WHERE id < 3; DELETE FROM whole WHERE ctid = (SELECT min(ctid) FROM whole)",
		"UPDATE # SET id = -id WHERE id IN (2, 3); INSERT INTO # VALUES (2, 2, repeat('new', 3000)); UPDATE whole SET n = n + 1",
		"DELETE FROM # WHERE id IN (1, 4); UPDATE # SET price = 7",
		"TRUNCATE #; INSERT INTO # VALUES (1, 1, repeat('again', 3000))",
		"UPDATE # SET id = 5",
	} {
		p.OnPublisher(strings.ReplaceAll(change, "#", "t") + ";" + strings.ReplaceAll(change, "#", "h"))
		requireLive(p, all)
		requireLive(p, "SELECT count(*) FROM t WHERE id = 5")
	}
	require.Equal(t, committed, p.OnSerac(all))
	require.Equal(t, stored, filesIn(p.Serac, "warehouse"))
	require.Empty(t, p.Notices(fixture.LiveReads+all))

	// A transaction block keeps its snapshot, although the batch commits and more changes arrive.
	block := harness.Connect(t, p.Serac.URL())
	seen := p.OnPublisher("SELECT sum(id) FROM t")
	require.NoError(t, block.PgConn().Exec(t.Context(), fixture.LiveReads+`BEGIN ISOLATION LEVEL REPEATABLE READ;
		TABLE whole`).Close())
	p.OnPublisher("UPDATE t SET id = 6")
	p.Sync()
	requireLive(p, all)
	var sum string
	require.NoError(t, block.QueryRow(t.Context(), "SELECT sum(id)::text FROM t").Scan(&sum))
	require.Equal(t, seen, sum)
	require.NoError(t, block.PgConn().Exec(t.Context(), "COMMIT").Close())
	require.Empty(t, filesIn(p.Serac, "staging/spill/scratch/drafts"))
	p.RequireEqual("t", "whole")

	p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
	require.Contains(t, p.Notices(fixture.LiveReads+all), "is disabled")
	p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
	p.Postgres.Stop(syscall.SIGINT)
	for deadline := time.Now().Add(testbed.Patience); !strings.Contains(p.Notices(fixture.LiveReads+all),
		`subscription "sub" is not connected`); {
		require.True(t, time.Now().Before(deadline))
	}
	p.Postgres.Start()
}

func TestLiveReadsOnTopOfALargeBatch(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY, n int, big text); ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
		INSERT INTO t VALUES (0, 0, 'copied'); CREATE TABLE h (LIKE t INCLUDING ALL);` + fixture.AllTables)
	p.OnSerac("CREATE TABLE h (id int PRIMARY KEY, n int, big text)")
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	copied := len(filesIn(p.Serac, "warehouse"))
	// A change this large is applied at once, without waiting for a commit or a live read.
	p.OnPublisher(`DELETE FROM t; INSERT INTO t SELECT i, 0, repeat(md5(i::text), 100) FROM generate_series(1, 2000) i;
		INSERT INTO h TABLE t`)
	require.Eventually(t, func() bool {
		return len(filesIn(p.Serac, "warehouse")) > copied
	}, testbed.Patience, 20*time.Millisecond)
	const all = "SELECT count(*), sum(n), sum(length(big)), max(big) FROM (TABLE t UNION ALL TABLE h) u"
	requireLive(p, all)
	for i := range 20 {
		p.OnPublisher(fmt.Sprintf(`UPDATE t SET n = n + 1 WHERE id IN (1, %d);
			UPDATE h SET n = n + 1 WHERE id IN (1, %[1]d)`, i+2))
		requireLive(p, all)
	}
	require.Less(t, len(filesIn(p.Serac, "staging/spill/scratch/drafts")), 20)

	// A transaction block can still read the files that a TRUNCATE has removed from the table.
	block := harness.Connect(t, p.Serac.URL()).PgConn()
	require.NoError(t, block.Exec(t.Context(), fixture.LiveReads+`BEGIN ISOLATION LEVEL REPEATABLE READ;
		SELECT count(*) FROM t`).Close())
	before := p.OnPublisher(all)
	p.OnPublisher("TRUNCATE t")
	requireLive(p, all)
	p.Sync()
	results, err := block.Exec(t.Context(), all).ReadAll()
	require.NoError(t, err)
	require.Equal(t, before, string(bytes.Join(results[0].Rows[0], []byte("|"))))
	p.RequireSameAnswer(all)
}

func TestLiveReadsShowNoRowThatTheStreamCannotAccountFor(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(
		"CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 1);" + fixture.AllTables)
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	p.OnPublisher("ALTER TABLE t ALTER n TYPE int USING n * 100; UPDATE t SET n = n + 1 WHERE id = 1")
	for sum, deadline := "", time.Now().Add(testbed.Patience); sum != "201"; {
		sum = p.OnSerac(fixture.LiveReads + "SELECT sum(n) FROM t")
		require.Contains(t, []string{"2", "201"}, sum)
		require.True(t, time.Now().Before(deadline))
	}
	p.OnPublisher("ALTER TABLE t ADD note text; UPDATE t SET note = 'x' WHERE id = 2")
	requireLive(p, "SELECT * FROM t ORDER BY id")
}

func TestLiveReadsThroughCrashes(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(bank.Schema)
	p.Subscribe("commit_interval = '1s'")
	p.Sync()
	stopLoad := bank.StartLoad(p, 3)
	const sums = `SELECT (SELECT sum(balance) FROM accounts), (SELECT coalesce(sum(amount), 0) FROM ledger),
		(SELECT count(*) FROM accounts)`
	var ahead atomic.Int64
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	for range 2 {
		readers.Go(func() {
			for ; !done.Load(); time.Sleep(50 * time.Millisecond) {
				seen, err := harness.Try(p.Serac.URL(), fixture.LiveReads+sums)
				if err != nil {
					report := fmt.Sprint(err)
					if strings.Contains(report, "SQLSTATE") && !strings.Contains(report, "SQLSTATE 57") {
						t.Error(report)
					}
					continue
				}
				if parts := strings.Split(seen, "|"); parts[0] != parts[1] || parts[2] != "30000" {
					t.Errorf("a live read saw part of a transaction: %s", seen)
				}
				if committed, err := harness.Try(p.Serac.URL(), sums); err == nil && committed != seen {
					ahead.Add(1)
				}
			}
		})
	}
	random := rand.New(rand.NewPCG(3, 2))
	for fault := range 6 {
		ahead.Store(0)
		require.Eventually(t, func() bool { return ahead.Load() >= 4 }, testbed.Patience, 20*time.Millisecond)
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		if fault%3 == 2 {
			p.Postgres.Stop(syscall.SIGQUIT)
			p.Postgres.Start()
			continue
		}
		p.Serac.Kill()
		if fault%3 == 1 {
			require.NoError(t, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
		}
		p.Serac.Start()
	}
	stopLoad()
	requireLive(p, sums)
	p.Sync()
	p.RequireEqual("accounts", "ledger", "scratch")
	require.Zero(t, p.RecopyCount())
	require.NotContains(t, p.Serac.Log(), "a live read failed")
}
