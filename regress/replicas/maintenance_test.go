package replicas

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

const fileCounts = "SELECT data_files, delete_files, rows FROM serac.tables"

func TestFilesAreCompactedBesideTheBatches(t *testing.T) {
	t.Parallel()
	for name, s3 := range map[string]*testbed.S3{"local": nil, "s3": testbed.StartS3(t)} {
		t.Run(name, func(t *testing.T) {
			p := harness.NewPair(t, testbed.StartPostgres(t), s3)
			p.OnPublisher(fixture.ThousandRows)
			p.Subscribe("commit_interval = '100ms'")
			for i := range 60 {
				p.OnPublisher(fmt.Sprintf(`UPDATE t SET n = n + 1 WHERE id %% 17 = %d; DELETE FROM t WHERE id = %d;
					INSERT INTO t VALUES (-%[2]d, 0)`, i%17, i+1))
				p.Sync()
			}
			harness.Eventually(t, p.Serac.URL(),
				"SELECT data_files < 12 AND delete_files < 12, rows FROM serac.tables", "t|1000")
			p.RequireEqual("t")
			p.OnSerac("VACUUM FULL")
			require.Equal(t, "1|0|1000", p.OnSerac(fileCounts))
			p.OnPublisher("UPDATE t SET n = -n")
			p.Sync()
			p.RequireEqual("t")
			require.Zero(t, p.RecopyCount())
			require.NotContains(t, p.Serac.Log(), "WARN")
		})
	}
}

func TestOldFilesGoOnceNothingNeedsThem(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe()
	p.Sync()
	testbed.Output(t,
		p.Python("-c", fixture.LoadTable+
			"table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, 'first').commit()"))
	p.RequireRefusal(`ALTER TABLE t SET ("history.expire.max-snapshot-age-ms" = '1h')`, "22023")
	p.OnSerac(`ALTER TABLE t SET ("history.expire.max-snapshot-age-ms" = 0, "serac.file-grace-ms" = 0)`)
	churn := func() (parquetFiles int) {
		for range 3 {
			p.OnPublisher("UPDATE t SET n = n + 1")
			p.Sync()
			p.OnSerac("VACUUM FULL t")
		}
		p.OnSerac("VACUUM t")
		p.OnSerac("VACUUM t")
		files, err := filepath.Glob(filepath.Join(p.Serac.Dir, "warehouse", "public", "*", "data", "*.parquet"))
		require.NoError(t, err)
		return len(files)
	}
	few := churn()
	reader := harness.Connect(t, p.Serac.URL())
	before := strings.TrimPrefix(harness.Outcome(t, reader, `BEGIN ISOLATION LEVEL REPEATABLE READ;
		SELECT sum(n) FROM t`), "BEGIN\n")
	require.Greater(t, churn(), few)
	require.Equal(t, before+"COMMIT\n", harness.Outcome(t, reader, "SELECT sum(n) FROM t; COMMIT"))
	require.Equal(t, few, churn())
	p.RequireEqual("t")
	testbed.Output(t,
		p.Python("-c", fixture.LoadTable+
			"assert set(table.scan(snapshot_id=table.refs()['first'].snapshot_id).to_arrow()['n'].to_pylist()) == {0}"))
}

func TestIdleAndOwnTablesAreLookedAfter(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe("commit_interval = '1s'")
	p.Sync()
	p.OnPublisher("TRUNCATE t; INSERT INTO t VALUES (1, 1)")
	p.Sync()
	p.OnSerac("CREATE TABLE own (n int) USING iceberg")
	for range 9 {
		p.OnSerac("INSERT INTO own VALUES (1)")
	}
	for _, table := range []string{"t", "own"} {
		p.OnSerac("ALTER TABLE " + table + ` SET ("history.expire.max-snapshot-age-ms" = 0, "serac.file-grace-ms" = 0)`)
	}
	require.Eventually(t, func() bool {
		files, _ := filepath.Glob(filepath.Join(p.Serac.Dir, "warehouse/public/*/data/*.parquet"))
		return len(files) == 2
	}, testbed.Patience, 200*time.Millisecond)
	require.Equal(t, "9", p.OnSerac("SELECT sum(n) FROM own"))
	p.RequireEqual("t")
}

func TestAnotherEnginesCompactionIsSurvived(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	const change = "UPDATE t SET n = n + 1 WHERE id % 50 = 0; DELETE FROM t WHERE id = (SELECT min(id) FROM t)"
	p.OnPublisher(change)
	p.Sync()
	p.OnPublisher(change)
	testbed.Output(t, p.Python(harness.Script("compact.py")))
	p.Sync()
	p.RequireEqual("t")
	p.OnSerac("VACUUM t")
	require.Equal(t, "1|0|998", p.OnSerac(fileCounts))
	p.OnPublisher(change)
	p.Sync()
	p.RequireEqual("t")
	require.Zero(t, p.RecopyCount())
}

func TestAnotherEnginesChangeIsNoticedWithoutItsHistory(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.ThousandRows)
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	change := func() {
		p.OnPublisher("DELETE FROM t WHERE id = (SELECT max(id) FROM t)")
		p.Sync()
	}
	python := func(script string) { testbed.Output(t, p.Python("-c", fixture.LoadTable+script)) }
	const expire = "import datetime; " +
		"table.maintenance.expire_snapshots().older_than(datetime.datetime.now(datetime.UTC)).commit()"

	// Once Serac has accepted a compaction, the snapshots that prove it may expire.
	testbed.Output(t, p.Python(harness.Script("compact.py")))
	p.Sync()
	python(expire)
	change()
	require.Zero(t, p.RecopyCount())

	p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
	python("table.delete('id = 5')")
	testbed.Output(t, p.Python(harness.Script("compact.py")))
	python(expire)
	p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
	change()
	p.RequireEqual("t")

	change()
	p.OnSerac("VACUUM FULL t")
	python("table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, 'compacted').commit()")
	change()
	python(expire)
	python("table.manage_snapshots().set_current_snapshot(ref_name='compacted').commit()")
	require.Contains(t, p.RequireSyncFails("55000").Message, "another program")
}

func TestVacuumOfOwnTablesNeedsThePrivilege(t *testing.T) {
	t.Parallel()
	p := fixture.NewPairWithRoles(t)
	p.OnSerac(`CREATE TABLE own (n int) USING iceberg; CREATE TABLE heap (n int); INSERT INTO own VALUES (1), (2);
		INSERT INTO own VALUES (3); DELETE FROM own WHERE n = 1`)
	const plan = "EXPLAIN TABLE own"
	fixture.RunAs(p, "ann", "VACUUM FULL own")
	require.Contains(t, p.OnSerac(plan), "2 of 2 data files")
	fixture.RequireRefusalAs(p, "ann", `ALTER TABLE own SET ("gc.enabled" = false)`, "42501")
	p.RequireRefusal("BEGIN; VACUUM own", "25001")
	p.OnSerac("GRANT MAINTAIN ON own TO ann")
	fixture.RunAs(p, "ann", "VACUUM (FULL, ANALYZE) own, heap")
	require.Contains(t, p.OnSerac(plan), "1 of 1 data files, 0 of 0 delete files")
	require.Equal(t, "2\n3", p.OnSerac("TABLE own ORDER BY 1"))
}

func TestVerifyNamesTheRowsThatDiffer(t *testing.T) {
	t.Parallel()
	p := fixture.NewPairWithRoles(t)
	p.OnPublisher(`CREATE TABLE kept (id int PRIMARY KEY, day date); INSERT INTO kept VALUES (1, 'infinity');
		INSERT INTO t SELECT i, 0 FROM generate_series(2, 5000) i;
		ALTER PUBLICATION pub ADD TABLE kept; SELECT pg_replication_origin_create('elsewhere')`)
	p.OnSerac("CREATE TABLE kept (own int DEFAULT 1, day date, id bigint)")
	p.Subscribe("origin = none")
	const verify = `SELECT table_name, matches, source_rows, replica_rows, differing_keys
		FROM serac.verify('sub') ORDER BY 1`

	writer := harness.Connect(t, p.Publisher)
	stop := make(chan struct{}, 1)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for len(stop) == 0 {
			harness.Outcome(t, writer, "UPDATE t SET n = n + 1 WHERE id = 7; UPDATE kept SET id = id + 1")
		}
	}()
	for range 3 {
		require.Equal(t, "kept|t|1|1|{}\nt|t|5000|5000|{}", p.OnSerac(verify))
	}
	stop <- struct{}{}
	<-stopped

	unseen := harness.Connect(t, p.Publisher)
	harness.Outcome(t, unseen, "SELECT pg_replication_origin_session_setup('elsewhere')")
	harness.Outcome(t, unseen, "UPDATE t SET n = -1 WHERE id = 3; DELETE FROM t WHERE id = 4")
	require.Equal(t, `kept|t|1|1|{}`+"\n"+`t|f|4999|5000|{"{\"id\":3}","{\"id\":4}"}`, p.OnSerac(verify))
	fixture.RequireRefusalAs(p, "ann", verify, "42501")
	p.OnSerac("SELECT serac.resync('sub', 't')")
	require.Equal(t, "kept|t|1|1|{}\nt|t|4999|4999|{}", p.OnSerac(verify))
}

func TestVerifyKnowsKeptColumnsAndAdjustedValues(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (day date, gone int); ALTER TABLE t REPLICA IDENTITY FULL;
		INSERT INTO t VALUES ('infinity', 1); CREATE PUBLICATION pub FOR TABLE t`)
	p.Subscribe("binary", "full_row_identity", "dropped_columns = 'keep'")
	p.Sync()
	p.OnPublisher("ALTER TABLE t DROP gone")
	p.Sync()
	// The new worker does not know yet that it cannot read the table in binary.
	p.Serac.Kill()
	p.Serac.Start()
	require.Equal(t, "t|1", p.OnSerac("SELECT matches, replica_rows FROM serac.verify('sub')"))
}
