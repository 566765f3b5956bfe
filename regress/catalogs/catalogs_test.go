package catalogs

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/bank"
	"serac/regress/harness/fixture"
)

var everyCatalog = flag.Bool("catalogs", false, "also test a REST catalog and an emulator of Glue")

const (
	openCatalog = "import os, readback; catalog = readback.open_catalog(os.environ['SERAC_DATA']); "
	listTables  = openCatalog +
		"print(*sorted('.'.join(t) for n in catalog.list_namespaces() for t in catalog.list_tables(n)))"
)

func inPython(p *harness.Pair, script string) string {
	p.T.Helper()
	return strings.TrimSpace(testbed.Output(p.T, p.Python("-c", script)))
}

var catalogSuite = map[string]func(*harness.Pair){
	"replicas":        checkReplicasInCatalog,
	"own tables":      checkOwnTablesInCatalog,
	"another engine":  checkAnotherEngineInCatalog,
	"through crashes": func(p *harness.Pair) { bank.CrashRepeatedly(p, 3, 7) },
}

func TestPostgresCatalog(t *testing.T) {
	t.Parallel()
	for name, check := range catalogSuite {
		if name == "through crashes" {
			continue // TestTwoServers has those
		}
		t.Run(name, func(t *testing.T) {
			check(harness.NewPairOnCatalog(t, harness.StartPostgresCatalog(t, nil), nil))
		})
	}
}

func TestEveryCatalog(t *testing.T) {
	if !*everyCatalog {
		t.Skip("run make test-catalogs")
	}
	s3 := testbed.StartS3(t)
	for kind, start := range map[string]func(testing.TB, *testbed.S3) *testbed.Catalog{
		"Postgres": harness.StartPostgresCatalog, "REST": testbed.StartRESTCatalog,
		"Glue": func(t testing.TB, _ *testbed.S3) *testbed.Catalog { return testbed.StartGlue(t) },
	} {
		for name, check := range catalogSuite {
			t.Run(kind+"/"+name, func(t *testing.T) { check(harness.NewPairOnCatalog(t, start(t, s3), s3)) })
		}
	}
}

func checkReplicasInCatalog(p *harness.Pair) {
	p.OnPublisher(everyType)
	p.OnPublisher(`CREATE SCHEMA "a b"; CREATE TABLE "a b"."c+é" (id int PRIMARY KEY, day date, tags text[], n int);
		INSERT INTO "a b"."c+é" VALUES (1, 'infinity')`)
	p.Subscribe("change_log = true")
	const change = `UPDATE t SET small = small + 1 WHERE id % 7 = 1; DELETE FROM t WHERE id = (SELECT max(id) FROM t);
		INSERT INTO clocks SELECT count(*) + 1 FROM clocks`
	for _, statement := range []string{
		"", change,
		"ALTER TABLE t DROP gone, ADD extra int; ALTER TABLE t RENAME words TO said; UPDATE t SET extra = id WHERE id < 9",
	} {
		p.OnPublisher(statement)
		p.Sync()
	}
	require.Equal(p.T, "infinity", p.OnSerac("SELECT source_value FROM serac.adjusted_values"))
	p.OnSerac(`ALTER TABLE t SET ("history.expire.max-snapshot-age-ms" = 1, partition_by = 'bucket(2, id)',
		sort_by = 'day')`)
	p.OnSerac("VACUUM FULL t")
	p.Serac.Kill()
	require.NoError(p.T, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
	p.Serac.Start()
	p.OnPublisher(change)
	p.Sync()
	p.RequireEqual("--columns", "t", "clocks", "a b.c+é")
	require.Zero(p.T, p.RecopyCount())
	require.Equal(p.T, "4",
		inPython(p, openCatalog+"print(len(catalog.load_table('public.clocks__changes').scan().to_arrow()))"))
	require.Equal(p.T, "True True", inPython(p,
		openCatalog+"t = catalog.load_table('public.t'); print(len(t.snapshots()) < 3, len(t.spec().fields) == 1)"))

	p.OnPublisher(`ALTER TABLE t ALTER big TYPE text; TRUNCATE clocks;
		ALTER TABLE clocks_as_text RENAME TO watches; ` + change)
	p.Sync()
	p.OnSerac("SELECT serac.resync('sub', 'clocks')")
	p.Sync()
	p.RequireEqual("--columns", "t", "clocks")
	require.Equal(p.T, "t", p.OnSerac("SELECT bool_and(matches) FROM serac.verify('sub')"))

	require.Zero(p.T, p.Serac.Stop(syscall.SIGTERM))
	without := *p.Serac
	without.Flags = without.Flags[2:]
	harness.RequireRefusalToStart(p.T, without.Command(), "--catalog")
	p.Serac.Start()
	p.OnSerac("DROP SUBSCRIPTION sub")
	p.OnSerac(`DROP SCHEMA "a b" CASCADE; DROP TABLE clocks`)
	require.NotRegexp(p.T, "c\\+é|clocks( |$)", inPython(p, listTables))
}

func checkOwnTablesInCatalog(p *harness.Pair) {
	p.OnSerac(`CREATE SCHEMA mine; CREATE TABLE mine.a USING iceberg AS SELECT generate_series(1, 3) AS n;
		CREATE TABLE mine.b (n int) USING iceberg;
		CREATE TABLE heap (n int); INSERT INTO heap VALUES (7); CREATE VIEW seen AS TABLE heap;
		CREATE ROLE ann LOGIN PASSWORD 'x'; GRANT SELECT ON seen TO ann`)
	p.OnSerac("INSERT INTO mine.b VALUES (9); DELETE FROM mine.a WHERE n = 2; ALTER TABLE mine.a ADD word text")
	p.OnSerac("ALTER TABLE mine.a RENAME TO c; ALTER TABLE mine.b RENAME TO a; ALTER TABLE mine.c RENAME TO b")
	p.OnSerac("BEGIN; CREATE TABLE mine.undone (n int) USING iceberg; INSERT INTO mine.a VALUES (0); ROLLBACK")
	p.OnSerac("CREATE TABLE moved (n int) USING iceberg; CREATE TABLE dropped (n int) USING iceberg")
	p.OnSerac("ALTER TABLE moved SET SCHEMA mine; DROP TABLE dropped")
	p.Serac.Kill()
	p.Serac.Start()
	p.OnSerac("UPDATE mine.b SET word = 'w' WHERE n = 3")
	require.Equal(p.T, "7",
		harness.Run(p.T, strings.Replace(p.Serac.URL(), "postgres:"+harness.Password, "ann:x", 1), "TABLE seen"))
	require.Equal(p.T, "mine.a mine.b mine.moved\n[{'n': 9}] [{'n': 1, 'word': None}, {'n': 3, 'word': 'w'}]",
		inPython(p,
			listTables+
				"; print(*(catalog.load_table(t).scan().to_arrow().sort_by('n').to_pylist() for t in ('mine.a', 'mine.b')))"))
}

func checkAnotherEngineInCatalog(p *harness.Pair) {
	p.OnPublisher(fixture.ThousandRows)
	p.OnSerac("CREATE TABLE placed (n int) USING iceberg")
	inPython(p,
		openCatalog+`import pyarrow as pa; root = catalog.load_table('public.placed').location().rsplit('/', 1)[0]
for name in 't', 'theirs':
    schema = pa.schema([('n', pa.int64()), ('id', pa.int32())])
    catalog.create_table('public.' + name, schema, location=root + '/' + name)`)
	p.RequireRefusal("CREATE TABLE theirs (n int) USING iceberg", "42P07")
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	const change = "UPDATE t SET n = n + 1 WHERE id % 50 = 0; DELETE FROM t WHERE id = (SELECT min(id) FROM t)"
	p.OnPublisher(change)
	p.Sync()
	p.OnPublisher(change)
	testbed.Output(p.T, p.Python(harness.Script("compact.py")))
	p.Sync()
	p.RequireEqual("t")
	require.Zero(p.T, p.RecopyCount())

	inPython(p, openCatalog+"catalog.load_table('public.t').delete('id = 5')")
	p.OnPublisher(change)
	require.Contains(p.T, p.RequireSyncFails("55000").Message, "another program")
	p.OnSerac("SELECT serac.resync('sub', 't')")
	p.Sync()
	p.RequireEqual("t")
}

func TestEveryCatalogThatIgnoresCase(t *testing.T) {
	s3 := needCatalogs(t)
	p := harness.NewPairOnCatalog(t, testbed.StartGlue(t), s3)
	p.OnPublisher(`CREATE TABLE "Ab" (id int PRIMARY KEY); CREATE TABLE cd (id int PRIMARY KEY);
		CREATE PUBLICATION pub FOR ALL TABLES`)
	p.Subscribe()
	p.Sync()
	p.RequireRefusal("CREATE TABLE ab (n int) USING iceberg", "42P07")
	p.OnPublisher(`ALTER TABLE "Ab" RENAME TO "AB"; INSERT INTO "AB" VALUES (1)`)
	p.Sync()
	require.Equal(t, "1", p.OnSerac(`TABLE "AB"`))
	p.OnPublisher(`ALTER TABLE cd RENAME TO ab; INSERT INTO "AB" VALUES (2)`)
	require.Contains(t, p.RequireSyncFails("55000").Detail, "ignores case")
	require.Equal(t, "2", p.OnSerac(`SELECT max(id) FROM "AB"`))
}

func TestThePostgresCatalogIsTheSourceAndGoesAway(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	p := harness.NewDatabase(t, postgres)
	p.Catalog = testbed.PostgresCatalog(t, p.Publisher)
	p.Serac = harness.StartSerac(t, "--catalog", p.Publisher)
	p.OnPublisher(fixture.ThousandRows + "; CREATE PUBLICATION everything FOR ALL TABLES")
	require.Contains(t, p.Notices("CREATE SUBSCRIPTION echo CONNECTION '"+p.Connection+`' PUBLICATION everything
		WITH (enabled = false, create_slot = false, `+
		"create_tables_using = 'iceberg', target_schema = 'echo')"), "belongs to a catalog")
	p.Subscribe()
	p.Sync()
	client := harness.Connect(t, p.Serac.URL())
	postgres.Stop(syscall.SIGQUIT)
	require.NotContains(t, p.RequireRefusal("SELECT 1", "57P03").Message, "shop")
	require.Eventually(t, func() bool { // a connection that was in use a moment ago has an error of its own
		_, err := client.Exec(t.Context(), "TABLE t")
		return err != nil && strings.Contains(err.Error(), "58030")
	}, testbed.Patience, 10*time.Millisecond)
	postgres.Start()
	p.OnPublisher("UPDATE t SET n = 1")
	p.Sync()
	require.Equal(t, "1000", p.OnSerac("SELECT sum(n) FROM t"))
}
