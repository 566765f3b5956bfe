package chunk_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
)

const userTypes = `CREATE SCHEMA kinds; CREATE EXTENSION citext SCHEMA kinds; CREATE EXTENSION ltree SCHEMA kinds;
	CREATE TYPE kinds.mood AS ENUM ('sad', '', 'so so', 'NULL', 'é');
	CREATE FUNCTION kinds.blur(kinds.mood) RETURNS text LANGUAGE sql AS 'SELECT ''same''';
	CREATE CAST (kinds.mood AS text) WITH FUNCTION kinds.blur;
	CREATE DOMAIN kinds.feeling AS kinds.mood; CREATE DOMAIN kinds.small AS int2 CHECK (VALUE <> 9);
	CREATE DOMAIN kinds.price AS numeric(6, 2); CREATE DOMAIN kinds.numbers AS int[];
	CREATE TYPE kinds.pair AS (a int, b text)`

// samples has different values of each type, separated by bars. The types that begin with ! have no B-tree.
var samples = map[string]string{
	"bool":           "t|f",
	"int2":           "0|-32768|32767",
	"int4":           "0|-2147483648|2147483647",
	"int8":           "0|-9223372036854775808|9223372036854775807",
	"oid":            "0|4294967295",
	"float4":         "-0|1.1|NaN|Infinity|-Infinity|1e-45|3.4028235e38",
	"float8":         "0|0.1|NaN|Infinity|-Infinity|5e-324|1.7976931348623157e308",
	"numeric":        "0|1.50|-0.000001|1e40|NaN|Infinity",
	"numeric(10,3)":  "0|1.5|-0.001|-0.5|9999999.999",
	"numeric(38,0)":  "0|-1|9223372036854775808|-9223372036854775809|-99999999999999999999999999999999999999",
	"numeric(38,38)": "0|0.99999999999999999999999999999999999999|-1e-38",
	"numeric(50,2)":  "0|1e45",
	"date":           "2024-02-29|0001-01-01|0001-12-31 BC|4713-01-01 BC|5874897-12-31",
	"time":           "00:00|23:59:59.999999|12:00:00.5",
	"timestamp":      "1970-01-01|1969-12-31 23:59:59.000001|0044-03-15 12:00 BC|294000-01-01",
	"timestamptz":    "2024-06-01 12:00+05:30|1800-01-01 00:00+00|0044-03-15 12:00+00 BC",
	"uuid":           "00000000-0000-0000-0000-000000000000|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
	"bytea":          `|\x00|\x0000|\xff5c27`,
	"text":           "| |a|a |NULL|null|é|it's|\"|\\|\\N|{,}|a\tb|\n|\v|%s|;",
	"varchar(5)":     "|a|a ",
	"char(3)":        "|a|é|abc",
	"bpchar":         "a  |b",
	"name":           "|é",
	`"char"`:         "|a",
	"!json":          `null|{"b": 1,  "a": "é"}|""`,
	"jsonb":          `null|{"b": 1.0,  "a": "é"}|[]`,
	"!xml":           `<a>é</a>|<?xml version="1.0"?><b/>`,
	"inet":           "10.0.0.1|10.0.0.1/8|::1",
	"cidr":           "10.0.0.0/8",
	"macaddr":        "08:00:2b:01:02:03",
	"interval":       "0|1 year 2 days 00:00:01.5|-1 mon",
	"timetz":         "12:00+02",
	"money":          "1234.5|-1",
	"bit(3)":         "101|000",
	"varbit":         "|0|00",
	"!box":           "(1,1),(0,0)|(2,2),(0,0)",
	"int4range":      "empty|[1,5)",
	"tsvector":       "|a b",
	"regclass":       "pg_class|pg_type",
	"kinds.citext":   "|Abc|é",
	"kinds.ltree":    "a.b|a",
	"kinds.mood":     "sad||so so|NULL|é",
	"kinds.feeling":  "sad|é",
	"kinds.small":    "1|-1",
	"kinds.price":    "1|-0.05",
	"kinds.numbers":  "{}|{1,NULL}",
	"kinds.pair":     `(,)|(1,"")|(1,)|(1,"a,é")`,
}

func literals(values string) (quoted []string) {
	for value := range strings.SplitSeq(values, "|") {
		quoted = append(quoted, "'"+strings.ReplaceAll(value, "'", "''")+"'")
	}
	return quoted
}

// requireHashesAgree compares the source's hash of each row with the Hasher's, and returns them.
func (t *table) requireHashesAgree() (hashes []uint64) {
	t.Helper()
	var columns []int
	for i := range t.shape.Columns {
		columns = append(columns, i)
	}
	hash := t.NewHasher(columns)
	for _, chunk := range t.chunks(1_000_000) {
		rows := t.read(chunk)
		var want source.Digest
		list := func(_ source.Change, got uint64) error {
			assert.Equal(t, hash(rows[want.Rows].Cells(nil)), got, "%s: %.200q", t.shape.Columns[1].Postgres.Name,
				[]byte(rows[want.Rows]))
			hashes = append(hashes, got)
			want.Rows++
			want.Sum += got
			return nil
		}
		require.NoError(t, t.List(t.Context(), chunk, source.Selection{Buckets: []bool{true}}, list))
		require.EqualValues(t, len(rows), want.Rows)
		got, err := t.Digest(t.Context(), chunk, 1)
		require.NoError(t, err)
		require.Equal(t, []source.Digest{want}, got)
	}
	return hashes
}

// hashesAgreeForAllTypes has a column of each type, and one of arrays of it. Each row has one value, so no two may have
// the same hash.
func hashesAgreeForAllTypes(d *database) {
	d.run(userTypes)
	var columns []string
	inserts := []string{"INSERT INTO t DEFAULT VALUES"}
	for name, values := range samples {
		name = strings.TrimPrefix(name, "!")
		column := fmt.Sprint("c", len(columns))
		columns = append(columns, fmt.Sprintf("%[1]s %[2]s, %[1]ss %[2]s[]", column, name))
		all := literals(values)
		array := func(elements string) string {
			return fmt.Sprintf("(ARRAY[%s]::%s[])", elements, name)
		}
		inserts = append(inserts,
			fmt.Sprintf("INSERT INTO t (%s) VALUES (%s)", column, strings.Join(all, "), (")),
			fmt.Sprintf("INSERT INTO t (%ss) VALUES %s, %s, %s",
				column, array(""), array("NULL"), array(strings.Join(all, ", "))))
	}
	d.run("CREATE TABLE t (" + strings.Join(columns, ", ") + ");" + strings.Join(inserts, ";") + published + granted)
	t := d.open()
	hashes := t.requireHashesAgree()
	distinct := map[uint64]bool{}
	for _, hash := range hashes {
		distinct[hash] = true
	}
	require.Equal(d, d.run("SELECT count(*) FROM t"), fmt.Sprint(len(distinct)))
}

// hashesAgreeForOddForms has values whose stored bytes are not the usual ones.
func hashesAgreeForOddForms(d *database) {
	d.run(`CREATE TABLE t (f float8, r float4, fs float8[], ns int[], a text, b text);
		INSERT INTO t SELECT -x, -x::float4, ARRAY[-x, x], '{NULL,2}' FROM (VALUES ('NaN'::float8)) v (x);
		INSERT INTO t (a, b) VALUES ('ab', 'c'), ('a', 'bc'), (repeat('é', 4000000), '');
		UPDATE t SET ns[1] = 1` + published + granted)
	for _, inBinary := range []bool{true, false} {
		d.config.Binary = inBinary
		hashes := d.open().requireHashesAgree()
		require.NotEqual(d, hashes[1], hashes[2])
	}
}

// hashesAgreeForStandIns keeps a table whose rows are valid until infinity from being read at each comparison.
func hashesAgreeForStandIns(d *database) {
	d.run(`CREATE TABLE t (d date, s timestamp, z timestamptz, n numeric(5, 2)); INSERT INTO t VALUES
		('infinity', 'infinity', 'infinity', 'NaN'), ('-infinity', '-infinity', '-infinity', 1),
		('10000-01-01', '10000-01-01', '0001-01-01 BC', NULL), (NULL, NULL, NULL, NULL)` + published + granted)
	digest := func() []source.Digest {
		t := d.open()
		sums, err := t.Digest(d.Context(), t.chunks(100)[0], 1)
		require.NoError(d, err)
		return sums
	}
	unadjusted := digest()
	d.config.Adjust = true
	d.open().requireHashesAgree()
	require.NotEqual(d, unadjusted, digest())
}

func hashesAgreeForTheWidestTable(d *database) {
	var columns []string
	for i := range 1600 {
		columns = append(columns, fmt.Sprintf("c%d %s", i, []string{"int2 DEFAULT 1", "char DEFAULT 'a'"}[i%2]))
	}
	d.run("CREATE TABLE t (" + strings.Join(columns, ", ") + "); INSERT INTO t (c1599) VALUES ('a'), ('b')" +
		published + granted)
	hashes := d.open().requireHashesAgree()
	require.NotEqual(d, hashes[0], hashes[1])
}

// keysOfAllTypesAreRead reads by key, and by key ranges of one row. It does so with and without the right to name the
// types that the user has made.
func keysOfAllTypesAreRead(d *database) {
	d.run(userTypes + "; CREATE PUBLICATION pub FOR ALL TABLES")
	d.run("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
	d.config.LocalOnly = true
	check := func(columns, values string, count int, hasIndex bool) {
		d.run("DROP TABLE IF EXISTS t; CREATE TABLE t (" + columns + "); INSERT INTO t VALUES " + values)
		t := d.open()
		defer t.Close()
		extent := t.plan(source.ToCopy)
		chunks := t.cut(extent, 1)
		rows := t.read(chunks...)
		t.requireDistinct(count, rows)
		if hasIndex {
			require.False(d, extent.NeedsSnapshot, columns)
			require.Len(d, chunks, count+1, columns)
		}
		require.ElementsMatch(d, rows, t.readKeys(t.keysOf(rows)), columns)
		require.Equal(d, rows[:1], t.readKeys(t.keysOf(rows[:1])), columns)
	}
	for _, mayName := range []bool{false, true} {
		for name, values := range samples {
			isUsers := strings.HasPrefix(name, "kinds.")
			if name[0] == '!' || mayName && !isUsers {
				continue
			}
			all := literals(values)
			check("k "+name+" PRIMARY KEY", "("+strings.Join(all, "), (")+")", len(all), mayName || !isUsers)
		}
		d.run("GRANT USAGE ON SCHEMA kinds TO reader")
	}
	check("k text[] PRIMARY KEY", `('{}'), ('{"a b",NULL}'), ('{""}')`, 3, true)
	check("k date[] PRIMARY KEY", `('{2000-01-01,"0001-01-01 BC"}')`, 1, true)
	check("a int, b kinds.feeling, c varchar, PRIMARY KEY (c, b, a)",
		"(1, 'sad', 'x'), (2, 'sad', 'x'), (1, 'é', 'x'), (1, 'sad', 'y')", 4, true)
	check("a kinds.citext, b int, PRIMARY KEY (a, b)", "('a', 1), ('B', 1), ('c', 1)", 3, true)
}

// keysAreFoundByIndex counts the index entries that are read. Only the statistics show that, once the reader has gone.
func keysAreFoundByIndex(d *database) {
	d.run(userTypes + "; GRANT USAGE ON SCHEMA kinds TO reader; CREATE PUBLICATION pub FOR ALL TABLES")
	for _, c := range []struct{ columns, values string }{
		{"a kinds.citext PRIMARY KEY", "i::text"},
		{"a kinds.pair PRIMARY KEY", "(i, 'x')::kinds.pair"},
		{"a kinds.feeling, b varchar(9), c kinds.price, PRIMARY KEY (a, b, c)", "'sad', 'x', i"},
	} {
		d.run(fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (%s); INSERT INTO t SELECT %s FROM %s",
			c.columns, c.values, "generate_series(1, 1000) i") + granted)
		t := d.open()
		rows := t.read(t.chunks(10_000)...)[500:503]
		require.ElementsMatch(d, rows, t.readKeys(t.keysOf(rows)))
		t.Close()
		d.await("SELECT idx_scan > 0 FROM pg_stat_user_indexes WHERE relname = 't'", "t")
		require.Equal(d, "3", d.run("SELECT idx_tup_read FROM pg_stat_user_indexes WHERE relname = 't'"), c.columns)
	}
}

func keysThatCannotBeNamedAreLeftOut(d *database) {
	d.run(`CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE t (m mood PRIMARY KEY);
		INSERT INTO t VALUES ('sad'), ('glad')` + published + granted)
	var keys []row.Row
	for _, label := range []string{"sad", "mad", "a\x00", "\xff", "glad"} {
		keys = append(keys, row.Row{}.Append([]byte(label)))
	}
	require.ElementsMatch(d, []row.Row{keys[0], keys[4]}, d.open().readKeys(keys))
}

func adjustedKeysAreRead(d *database) {
	d.run(`CREATE TABLE t (d date, n numeric(3), PRIMARY KEY (d, n));
		INSERT INTO t VALUES ('infinity', 1), ('-infinity', 'NaN')` + published + granted)
	d.config.Adjust = true
	t := d.open()
	rows := t.read(t.chunks(10)...)
	require.Len(d, rows, 2)
	require.ElementsMatch(d, rows, t.readKeys(t.keysOf(rows)))
}

func TestTypes(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	runAll(t, server, map[string]func(*database){
		"HashesAgreeForAllTypes":          hashesAgreeForAllTypes,
		"HashesAgreeForOddForms":          hashesAgreeForOddForms,
		"HashesAgreeForStandIns":          hashesAgreeForStandIns,
		"HashesAgreeForTheWidestTable":    hashesAgreeForTheWidestTable,
		"KeysOfAllTypesAreRead":           keysOfAllTypesAreRead,
		"KeysThatCannotBeNamedAreLeftOut": keysThatCannotBeNamedAreLeftOut,
		"KeysAreFoundByIndex":             keysAreFoundByIndex,
		"AdjustedKeysAreRead":             adjustedKeysAreRead,
	})
	for _, encoding := range []string{"LATIN1", "SQL_ASCII"} {
		t.Run(encoding, func(t *testing.T) { hashesAgreeForAllTypes(newDatabase(t, server, encoding)) })
	}
	t.Run("TextThatTheEncodingLacks", func(t *testing.T) {
		d := newDatabase(t, server, "LATIN1")
		d.run(`CREATE TABLE t ("é" text PRIMARY KEY); INSERT INTO t VALUES ('é')` + published + granted)
		table := d.open()
		hash := table.NewHasher([]int{0})
		present := row.Row{}.Append([]byte("é"))
		// The second has a stand-in for the byte that the first is stored as.
		for _, text := range []string{"€", "\U0010DCE9"} {
			absent := row.Row{}.Append([]byte(text))
			require.NotEqual(t, hash(present.Cells(nil)), hash(absent.Cells(nil)))
			require.Subset(t, table.readKeys([]row.Row{absent, present}), []row.Row{present})
		}
	})
}
