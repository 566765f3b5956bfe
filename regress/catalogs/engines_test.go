package catalogs

import (
	"flag"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

var otherEngines = flag.Bool("engines", false, "also test Spark and DuckDB")

// Spark has no type for Iceberg's time, so that has tables of its own.
const everyType = `CREATE TYPE mood AS ENUM ('calm', 'wild');
	CREATE TABLE t (id int PRIMARY KEY, gone int, flag boolean, small smallint, big bigint, single real, twice float8,
		cost numeric(7, 2), exact numeric(38, 10),
		loose numeric, day date, moment timestamp, instant timestamptz, ident uuid, bytes bytea, words text, tree jsonb,
		feeling mood, span interval,
		numbers int[], texts text[]);
	INSERT INTO t SELECT i, i, i % 2 = 0, -i, i * 1e15, i / 7.0, i / 3.0, i / 8.0, i * -1e20 / 3, 1.0 / i,
		date '1500-01-01' + i * 100,
		timestamp '1969-12-31' + i * interval '1.000001 h', timestamptz '2031-03-01Z' + i * interval '1.5 s',
		md5(i::text)::uuid, decode(md5(i::text), 'hex'),
		'ünï 🏔 ' || i % 9, jsonb_build_object('i', i), 'calm', i * interval '1 day', ARRAY[i, NULL], ARRAY['', NULL,
		'a,b'] FROM generate_series(1, 3000) i;
	INSERT INTO t (id, single, twice, numbers) VALUES (0, 'NaN', '-Infinity', '{}');
	CREATE TABLE clocks (id int PRIMARY KEY, clock time); INSERT INTO clocks VALUES (1, '23:59:59.999999'), (2, NULL);
	CREATE TABLE clocks_as_text (LIKE clocks INCLUDING ALL); INSERT INTO clocks_as_text TABLE clocks;
	CREATE PUBLICATION pub FOR ALL TABLES`

// pairForEngines has a REST catalog to read through, and a Postgres catalog to write through.
func pairForEngines(t *testing.T) (p *harness.Pair, catalog restCatalog) {
	if !*otherEngines {
		t.Skip("run make test-engines")
	}
	p = harness.NewDatabase(t, testbed.StartPostgres(t))
	p.Catalog = harness.StartPostgresCatalog(t, nil)
	p.Serac, catalog = startSeracWithREST(t, "--catalog", p.Catalog.URL)
	return p, catalog
}

func engineCommand(p *harness.Pair, catalog restCatalog, args ...string) *exec.Cmd {
	command := exec.Command(testbed.Program(p.T, "engines", "python3"), args...)
	command.Env = append(append(p.Environment(), "SPARK_LOCAL_IP=127.0.0.1"),
		catalog.environment("postgres:"+harness.Password)...)
	return command
}

func TestOtherEnginesPrunePartitions(t *testing.T) {
	p, catalog := pairForEngines(t)
	tables, conditions := fixture.SubscribeLaidOut(p)
	require.Zero(t, p.RecopyCount())
	t.Run("PyIceberg", func(t *testing.T) {
		testbed.Output(t,
			engineCommand(p, catalog, slices.Concat([]string{harness.Script("readback.py")}, tables, conditions)...))
	})
	t.Run("DuckDB", func(t *testing.T) {
		testbed.Output(t, engineCommand(p, catalog, append([]string{"engines.py", "duckdb"}, tables...)...))
	})
	t.Run("Spark", func(t *testing.T) {
		testbed.Output(t,
			engineCommand(p, catalog, slices.Concat([]string{"engines.py", "spark"}, tables, conditions)...))
	})

	testbed.Output(t, engineCommand(p, catalog, "engines.py", "maintain", "by_day"))
	p.OnPublisher("UPDATE by_day SET instant = instant - interval '1 day' WHERE id % 3 = 0")
	p.Sync()
	p.RequireEqual("by_day")
	require.Equal(t, "t", p.OnSerac("SELECT bool_and(matches) FROM serac.verify('sub')"))
}

func TestOtherEngines(t *testing.T) {
	p, catalog := pairForEngines(t)
	p.OnPublisher(everyType)
	p.OnSerac("CREATE TABLE clocks_as_text (id int, clock text) USING iceberg")
	p.Subscribe("commit_interval = '1s'")
	const change = "UPDATE t SET small = small + 1 WHERE id % 7 = 1; DELETE FROM t WHERE id = (SELECT max(id) FROM t)"
	for _, statement := range []string{
		"", change,
		"ALTER TABLE t DROP gone, ADD extra int; ALTER TABLE t RENAME words TO said; UPDATE t SET extra = id WHERE id < 9",
	} {
		p.OnPublisher(statement)
		p.Sync()
	}
	p.OnSerac("VACUUM FULL t")
	p.OnPublisher(change + "; ALTER TABLE t ADD later text")
	p.Sync()
	python := func(args ...string) *exec.Cmd { return engineCommand(p, catalog, args...) }
	for engine, args := range map[string][]string{
		"PyIceberg": {harness.Script("readback.py"), "t", "clocks"},
		"DuckDB":    {"engines.py", "duckdb", "t", "clocks"},
		"Spark":     {"engines.py", "spark", "t", "clocks_as_text"},
	} {
		t.Run(engine, func(t *testing.T) { testbed.Output(t, python(args...)) })
	}

	maintained := make(chan struct{})
	go t.Run("Spark's maintenance", func(t *testing.T) {
		defer close(maintained)
		testbed.Output(t, python("engines.py", "maintain", "t"))
	})
	for running := true; running; {
		select {
		case <-maintained:
			running = false
		case <-time.After(4 * time.Second):
		}
		p.OnPublisher(change)
		p.Sync()
	}
	p.RequireEqual("t")
	require.Zero(t, p.RecopyCount())
}
