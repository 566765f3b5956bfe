package chunk_test

import (
	"encoding/binary"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
)

// partitioned has a leaf, a table that is partitioned by hash, and a default, with 1000 rows each.
const partitioned = `CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
	CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (1000);
	CREATE TABLE hashed PARTITION OF t FOR VALUES FROM (1000) TO (2000) PARTITION BY HASH (id);
	CREATE TABLE even PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE odd PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE TABLE rest PARTITION OF t DEFAULT;
	INSERT INTO t SELECT i, i FROM generate_series(0, 2999) i` + published + granted

func integer(n int32) row.Cell {
	return row.Cell(row.Row{}.Append(binary.BigEndian.AppendUint32(nil, uint32(n))))
}

func TestPlans(t *testing.T) {
	t.Parallel()
	runAll(t, startServer(t), map[string]func(*database){
		"PartitionsAreReadThroughTheRoot":   partitionsAreReadThroughTheRoot,
		"UnnamablePartitionKeysAreRead":     unnamablePartitionKeysAreRead,
		"PartitionKeysKeepTheirCollation":   partitionKeysKeepTheirCollation,
		"CommonValuesAreComparedByPage":     commonValuesAreComparedByPage,
		"RegionsPrunePartitions":            regionsPrunePartitions,
		"RegionsCompareBytes":               regionsCompareBytes,
		"MovedRowsOutdatePages":             movedRowsOutdatePages,
		"KeyRangesOutlastANewFile":          keyRangesOutlastANewFile,
		"RangesOutlastARename":              rangesOutlastARename,
		"PagesEndWhereThePlanSawThem":       pagesEndWhereThePlanSawThem,
		"ChunksHaveAboutTheRowsAskedFor":    chunksHaveAboutTheRowsAskedFor,
		"FiltersAndColumnGrantsAreHonoured": filtersAndColumnGrantsAreHonoured,
		"WithheldUpdatesNeedKeyRanges":      withheldUpdatesNeedKeyRanges,
		"KeylessTablesMayNeedASnapshot":     keylessTablesMayNeedASnapshot,
		"ScatteredKeysAreComparedByPage":    scatteredKeysAreComparedByPage,
	})
}

func partitionsAreReadThroughTheRoot(d *database) {
	d.run(partitioned + "; CREATE TABLE empty PARTITION OF t FOR VALUES FROM (-10) TO (0)")
	t := d.open()
	extent := t.plan(source.ToCopy)
	require.Len(d, extent.Ranges, 3)
	chunks := t.cut(extent, 300)
	t.requireDistinct(3000, t.read(chunks...))
	t.requireDistinct(3000, t.read(t.cut(t.plan(source.ToCompare), 700)...))

	// A chunk does not even lock the other partitions.
	d.run("BEGIN; LOCK hashed, rest")
	require.NotEmpty(d, t.read(chunks[0]))
	d.run("COMMIT; BEGIN; LOCK low, hashed")
	require.NotEmpty(d, t.read(chunks[len(chunks)-1]))
}

// unnamablePartitionKeysAreRead has constraints with a type that the role cannot name, and a function that fails.
func unnamablePartitionKeysAreRead(d *database) {
	d.run(`CREATE SCHEMA hidden; CREATE TYPE hidden.mood AS ENUM ('sad', 'glad');
		CREATE FUNCTION parity(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n % 2; END';
		CREATE TABLE t (id int, m hidden.mood) PARTITION BY RANGE (abs(id));
		CREATE TABLE a PARTITION OF t FOR VALUES FROM (0) TO (10) PARTITION BY LIST (m);
		CREATE TABLE b PARTITION OF t DEFAULT PARTITION BY LIST (parity(id));
		CREATE TABLE a1 PARTITION OF a FOR VALUES IN ('sad'); CREATE TABLE a2 PARTITION OF a DEFAULT;
		CREATE TABLE b1 PARTITION OF b FOR VALUES IN (1); CREATE TABLE b2 PARTITION OF b DEFAULT;
		INSERT INTO t VALUES (1, 'sad'), (2, 'glad'), (11, 'sad'), (12, NULL);
		REVOKE EXECUTE ON FUNCTION parity FROM PUBLIC` + published + granted)
	t := d.open()
	require.Len(d, t.plan(source.ToCopy).Ranges, 2)
	t.requireDistinct(4, t.read(t.chunks(100)...))
}

// partitionKeysKeepTheirCollation has constraints that Postgres prints without it.
func partitionKeysKeepTheirCollation(d *database) {
	for _, key := range []string{`k COLLATE "default"`, `(k || '') COLLATE "default"`, `k COLLATE "C"`, "k"} {
		d.run(`DROP PUBLICATION IF EXISTS pub; DROP TABLE IF EXISTS t;
			CREATE TABLE t (id int, k text COLLATE "en-x-icu") PARTITION BY RANGE (` + key + `);
			CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('a');
			CREATE TABLE high PARTITION OF t FOR VALUES FROM ('a') TO (MAXVALUE);
			INSERT INTO t VALUES (1, 'Z'), (2, 'b'), (3, 'B'), (4, '0')` + published + granted)
		t := d.open()
		t.requireDistinct(4, t.read(t.chunks(100)...))
		t.Close()
	}
}

func regionsPrunePartitions(d *database) {
	d.run(partitioned)
	t := d.open()
	region := source.Region{{Column: 1, From: integer(900), To: integer(1000)}}
	extent := t.plan(source.ToCopy, region)
	require.Len(d, extent.Ranges, 1)
	t.requireDistinct(100, t.read(t.cut(extent, 300)...))
	extent = t.plan(source.ToCompare, region)
	d.run("BEGIN; LOCK hashed, rest")
	t.requireDistinct(100, t.read(t.cut(extent, 30)...))
}

func regionsCompareBytes(d *database) {
	d.run(`CREATE TABLE t (id int2 PRIMARY KEY, n numeric, day date);
		INSERT INTO t VALUES (1, 1.0, '2024-01-31'), (2, 1.00, '2024-02-01'), (3, NULL, NULL)` + published + granted)
	t := d.open()
	count := func(condition source.Condition) int {
		return len(t.read(t.cut(t.plan(source.ToCopy, source.Region{condition}), 10)...))
	}
	one := row.Cell(row.Row{}.Append([]byte("1.0")))
	require.Equal(d, 1, count(source.Condition{Column: 2, In: []row.Cell{one}}))
	require.Equal(d, 2, count(source.Condition{Column: 2, In: []row.Cell{one, row.Cell(row.Row{}.AppendNull())}}))
	const firstOfFebruary = 19754
	require.Equal(d, 1, count(source.Condition{Column: 3, To: integer(firstOfFebruary)}))
	require.Equal(d, 2, count(source.Condition{Column: 3}))
	require.Equal(d, 3, count(source.Condition{Column: 1, To: integer(100_000)}))
}

func movedRowsOutdatePages(d *database) {
	for _, c := range []struct{ schema, change string }{
		{filled + published + granted, "VACUUM FULL t"},
		{filled + published + granted, "TRUNCATE t"},
		{filled + published + granted, "ALTER TABLE t ALTER n TYPE int8"},
		{partitioned, "VACUUM FULL low"},
		{partitioned, "TRUNCATE low"},
		{partitioned, "DROP TABLE low"},
		{partitioned, "ALTER TABLE t DETACH PARTITION low"},
		{partitioned, "ALTER TABLE t DETACH PARTITION low;" +
			"ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (1000)"},
	} {
		d.run("DROP PUBLICATION IF EXISTS pub; DROP TABLE IF EXISTS t, low;" + c.schema)
		t := d.open()
		first := t.chunks(100)[0]
		d.run(c.change)
		require.ErrorIs(d, t.tryRead(first), source.ErrSnapshotOutdated, c.change)
		_, err := t.Digest(d.Context(), first, 1)
		require.ErrorIs(d, err, source.ErrSnapshotOutdated, c.change)
		t.Close()
	}
}

func keyRangesOutlastANewFile(d *database) {
	d.run(filled + published + granted)
	t := d.open()
	chunks := t.cut(t.plan(source.ToCompare), 300)
	d.run("VACUUM FULL t")
	t.requireDistinct(1000, t.read(chunks...))
	d.run("ALTER TABLE t ALTER id TYPE int USING -id")
	require.ErrorIs(d, t.tryRead(chunks[0]), source.ErrSnapshotOutdated)
}

func rangesOutlastARename(d *database) {
	d.run(partitioned)
	t := d.open()
	chunks := t.chunks(300)
	for _, change := range []string{
		"ALTER TABLE t RENAME id TO x; ALTER TABLE t RENAME n TO id; ALTER TABLE t RENAME x TO n",
		"ALTER TABLE t RENAME TO u",
		"ALTER TABLE u DROP id",
	} {
		d.run(change)
		require.ErrorIs(d, t.tryRead(chunks[0]), source.ErrChanged, change)
		t = d.open()
		t.requireDistinct(3000, t.read(chunks...))
	}
}

func pagesEndWhereThePlanSawThem(d *database) {
	d.run(filled + published + granted + "; CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (0, 0)")
	t := d.open()
	extent := t.plan(source.ToCopy)
	t.requireDistinct(1000, t.read(t.cut(extent, 100_000)...))
	d.run("INSERT INTO t SELECT i, i FROM generate_series(1001, 9000) i")
	require.Less(d, len(t.read(t.cut(extent, 100_000)...)), 1300)
	require.Equal(d, "0", d.run("SELECT count(*) FROM pg_stat_activity WHERE usename = 'reader' AND state <> 'idle'"))
}

func chunksHaveAboutTheRowsAskedFor(d *database) {
	d.run(`CREATE TABLE t (id int8 PRIMARY KEY, note text);
		INSERT INTO t SELECT i::int8 * i * i, md5(i::text) FROM generate_series(1, 10000) i` + published + granted)
	t := d.open()
	for _, statistics := range []string{"UPDATE pg_class SET reltuples = -1 WHERE relname = 't'", "ANALYZE t"} {
		d.run(statistics)
		for _, purpose := range []source.Purpose{source.ToCopy, source.ToCompare} {
			extent := t.plan(purpose)
			require.InEpsilon(d, 10000, extent.Rows, 1)
			require.InEpsilon(d, 2000, len(t.read(t.cut(extent, 2000)[1])), 0.5)
		}
	}
}

func filtersAndColumnGrantsAreHonoured(d *database) {
	if major, _ := strconv.Atoi(d.owner.ParameterStatus("server_version")[:2]); major < 15 {
		d.Skip("row filters and column lists came with Postgres 15")
	}
	d.run(filled + `; ALTER TABLE t ADD secret text; GRANT SELECT (id, n) ON t TO reader;
		CREATE PUBLICATION pub FOR TABLE t (id, n) WHERE (id % 2 = 0);
		CREATE PUBLICATION other FOR TABLE t (id, n) WHERE (id = 1)`)
	d.config.Publications = []string{"pub", "other"}
	t := d.open()
	extent := t.plan(source.ToCopy)
	require.False(d, extent.NeedsSnapshot)
	chunks := t.cut(extent, 300)
	require.Len(d, chunks, 4)
	t.requireDistinct(501, t.read(chunks...))
	require.Len(d, t.requireHashesAgree(), 501)
	require.Len(d, t.readKeys([]row.Row{row.Row(integer(2)), row.Row(integer(3))}), 1)
	d.run("ALTER PUBLICATION other SET TABLE t (id, n) WHERE (id = 3)")
	require.ErrorIs(d, t.tryRead(chunks[0]), source.ErrChanged)
}

func withheldUpdatesNeedKeyRanges(d *database) {
	d.run(`CREATE TABLE t (tenant int, name text, n int, PRIMARY KEY (tenant, name));
		INSERT INTO t SELECT i % 3, md5(i::text), 0 FROM generate_series(1, 1000) i;
		CREATE PUBLICATION pub FOR TABLE t WITH (publish = 'insert')` + granted)
	t := d.open()
	var rows []row.Row
	chunks := t.chunks(100)
	require.Len(d, chunks, 11)
	for _, chunk := range chunks {
		rows = append(rows, t.read(chunk)...)
		d.run("UPDATE t SET n = n + 1")
	}
	t.requireDistinct(1000, t.keysOf(rows))
}

func keylessTablesMayNeedASnapshot(d *database) {
	d.run("CREATE TABLE t AS SELECT generate_series(1, 1000) n" + published + "; GRANT SELECT (n) ON t TO reader")
	for _, grant := range []string{"", granted} {
		d.run("SELECT 1" + grant)
		d.config.LocalOnly = grant != ""
		t := d.open()
		extent := t.plan(source.ToCompare)
		require.True(d, extent.NeedsSnapshot)
		t.requireDistinct(1000, t.read(t.cut(extent, 100)...))
	}
}

func (t *table) hasSpans() bool {
	chunk, _, err := t.Cut(t.Context(), t.plan(source.ToCompare).Ranges[0], 100)
	require.NoError(t, err)
	return chunk.Span != nil
}

func commonValuesAreComparedByPage(d *database) {
	d.run(`CREATE TABLE t (tenant int, id int, PRIMARY KEY (tenant, id));
		INSERT INTO t SELECT i % 2, i FROM generate_series(1, 1000) i; ANALYZE t` + published + granted)
	t := d.open()
	require.True(d, t.hasSpans())
	d.run("UPDATE pg_class SET reltuples = 1000000 WHERE relname = 't'")
	require.False(d, t.hasSpans())
	d.run("UPDATE t SET tenant = id; ANALYZE t; UPDATE pg_class SET reltuples = 1000000 WHERE relname = 't'")
	require.True(d, t.hasSpans())
}

// scatteredKeysAreComparedByPage makes a table that is too large for the cache out of empty pages.
func scatteredKeysAreComparedByPage(d *database) {
	d.run(filled + published + granted + "; ANALYZE t")
	d.server.WriteFile(d.run("SELECT pg_relation_filepath('t')"), make([]byte, 130<<20))
	t := d.open()
	require.True(d, t.hasSpans())
	d.run("UPDATE pg_statistic SET stanumbers2 = '{0.1}' WHERE starelid = 't'::regclass AND stakind2 = 3")
	require.False(d, t.hasSpans())
}
