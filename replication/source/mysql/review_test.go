package mysql

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/internal/testbed"
	"serac/replication/source"
)

// follower is a subscription to the table t in a database of its own, on a real server.
type follower struct {
	t          *testing.T
	conn       *client.Conn
	from       *Source
	checkpoint source.Checkpoint
	table      source.Table

	// These are of the latest session.
	link     source.Link
	reviewed source.Position
	diff     source.TableDiff
}

var databaseCount int

func newFollower(t *testing.T, server *testbed.MySQL, setup string) *follower {
	databaseCount++
	database := fmt.Sprint("followed", databaseCount)
	conn, err := server.Connect("")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	f := &follower{t: t, conn: conn}
	f.exec("CREATE DATABASE " + database + "; USE " + database + "; " + setup)
	f.from, err = New(source.Config{
		Connection:   server.URL("admin"),
		Publications: []string{database},
		Include:      []string{database + ".t"},
		AutoRefresh:  true,
		WholeRows:    true,
		KeepDropped:  true,
		ChangeLog:    true,
	})
	require.NoError(t, err)
	var listing source.Listing
	f.checkpoint, listing, err = f.from.Start(t.Context(), nil, nil)
	require.NoError(t, err)
	f.table = listing.Tables[0]
	t.Cleanup(f.endSession)
	return f
}

func (f *follower) exec(statements string) {
	for sql := range strings.SplitSeq(statements, "; ") {
		_, err := f.conn.Execute(sql)
		require.NoError(f.t, err, sql)
	}
}

func (f *follower) endSession() {
	if f.link != nil {
		f.link.Close()
	}
}

// review starts a session.
func (f *follower) review() source.TableDiff {
	f.endSession()
	var err error
	f.link, err = f.from.Connect(f.t.Context(), f.checkpoint)
	require.NoError(f.t, err)
	review, err := f.link.Review(f.t.Context(), []source.Table{f.table})
	require.NoError(f.t, err)
	f.reviewed = review.Position
	f.diff = review.Tables[0]
	f.diff.Table.Since = f.table.Since
	return f.diff
}

// stream returns the changes up to the end of the log.
func (f *follower) stream(inDoubt bool) (*printer, error) {
	shape := f.diff.Table
	shape.InDoubt = inDoubt
	f.link.Follow([]source.Table{shape})
	ctx, cancel := context.WithCancel(f.t.Context())
	defer cancel()
	until, err := f.link.Position(ctx)
	require.NoError(f.t, err)
	sink := &printer{shape: shape, key: shape.Key, until: until, stop: cancel}
	if err := f.link.Stream(ctx, sink); !errors.Is(err, context.Canceled) {
		return sink, err
	}
	return sink, nil
}

func (f *follower) requireChanges(inDoubt bool, wanted ...string) {
	f.t.Helper()
	sink, err := f.stream(inDoubt)
	require.NoError(f.t, err)
	require.Equal(f.t, wanted, sink.lines)
}

// commit stores the table and the checkpoint at the review, which the stream must have reached.
func (f *follower) commit() {
	f.table = f.diff.Table
	f.checkpoint = source.Checkpoint{Origin: f.link.Origin(f.reviewed), Position: f.reviewed}
}

// printer is a sink that prints each change, with its rows as JSON without quotes.
type printer struct {
	shape source.Table
	key   []int
	until source.Position
	stop  func()
	lines []string
	rows  []row.Row
}

func (p *printer) Begin(context.Context, source.Transaction) error { return nil }

func (p *printer) NewSpool() source.Spool { return nil }

func (p *printer) Reach(at source.Position) {
	if at >= p.until {
		p.stop()
	}
}

func (p *printer) Change(c source.Change) error {
	line := []string{"insert", "update", "delete", "truncate", "skipped", "rekey", "adjusted"}[c.Operation]
	if c.Operation == source.Rekey {
		var identity source.Identity
		err := json.Unmarshal(c.New, &identity)
		p.key = identity.Key
		p.lines = append(p.lines, fmt.Sprint(line, p.key))
		return err
	}
	for i, cell := range c.OldKey.Cells(nil) {
		line += " old " + printCell(p.shape.Columns[p.key[i]], cell)
	}
	for i, cell := range c.New.Cells(nil) {
		line += " " + printCell(p.shape.Columns[i], cell)
	}
	p.lines = append(p.lines, line)
	p.rows = append(p.rows, bytes.Clone(c.New))
	return nil
}

func printCell(column row.Column, cell row.Cell) string {
	if cell.IsUnchanged() {
		return column.Name + ":unchanged"
	}
	object, err := row.Row(cell).JSON([]row.Column{column}, []int{0})
	if err != nil {
		return err.Error()
	}
	return strings.NewReplacer(`"`, "", "{", "", "}", "").Replace(string(object))
}

func TestReviews(t *testing.T) {
	server := testbed.StartMySQL(t)
	for _, c := range []struct {
		name string
		test func(*testing.T, *testbed.MySQL)
	}{
		{"a sync lasts several sessions", testLongSync},
		{"proved defaults", testProvedDefaults},
		{"other defaults", testOtherDefaults},
		{"partitions", testPartitions},
		{"bounds stay current", testCurrentBounds},
		{"changes in doubt", testChangesInDoubt},
		{"all types in doubt", testTypesInDoubt},
		{"past a stale table", testPastStale},
		{"a session's zone", testSessionZone},
		{"a restored dump", testRestoredDump},
		{"a restart", testRestart},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, server) })
	}
}

func testLongSync(t *testing.T, server *testbed.MySQL) {
	for _, migration := range []string{
		"ALTER TABLE t CHANGE a b int, CHANGE b a int; ALTER TABLE t CHANGE a b int, CHANGE b a int",
		"ALTER TABLE t DROP b; ALTER TABLE t ADD b int DEFAULT 4",
		"CREATE TABLE n LIKE t; RENAME TABLE t TO old, n TO t",
	} {
		f := newFollower(t, server, "CREATE TABLE t (id int PRIMARY KEY, a int, b int)")
		f.exec("INSERT INTO t VALUES (1, 1, 1); " + migration + "; INSERT INTO t VALUES (2, 2, 2)")
		f.table = f.review().Table.WithoutRetired()
		f.table.Since = f.reviewed
		var wanted []string
		for id := 3; id < 5; id++ {
			f.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 5, 6)", id))
			wanted = append(wanted, fmt.Sprintf("insert id:%d a:5 b:6", id))
			require.Equal(t, source.TableDiff{Table: f.table}, f.review(), migration)
			f.requireChanges(false, wanted...)
		}
		f.exec("ALTER TABLE t DROP a")
		require.Equal(t, source.Evolved, f.review().Outcome)
		f.requireChanges(false, "insert id:3 b:6 a:5", "insert id:4 b:6 a:5")
	}
}

// testProvedDefaults holds each default against the value that the server logs for an older row.
func testProvedDefaults(t *testing.T, server *testbed.MySQL) {
	definitions := []string{
		"int DEFAULT -5", "tinyint unsigned NOT NULL DEFAULT '255'", "bigint NOT NULL", "boolean DEFAULT TRUE",
		"bigint unsigned DEFAULT 18446744073709551615", "bool DEFAULT b'1' NOT NULL", "int zerofill DEFAULT 007",
		"decimal(5,2) DEFAULT -.5", "decimal(50,3) DEFAULT '12.5'", "decimal(4,4) NOT NULL", "decimal(3,0) DEFAULT 999",
		"float DEFAULT 0.1", "double DEFAULT -123.456", "double NOT NULL", "bit(10) DEFAULT b'101'", "bit(1) NOT NULL",
		"varchar(9) DEFAULT 'it''s ' COMMENT 'x'", `varchar(9) DEFAULT "né€"`, "char(5) DEFAULT 'a  '",
		"varchar(3) CHARACTER SET utf16 DEFAULT 'ab'", "varchar(3) NOT NULL", "text NOT NULL", "blob NOT NULL",
		"binary(3) DEFAULT 'a'", "binary(2) NOT NULL", "varbinary(3) DEFAULT 'a'",
		"enum('x','y') DEFAULT 'y'", "enum('x','y') NOT NULL", "set('x','y') DEFAULT 'y'", "set('x') NOT NULL",
		"date DEFAULT '1969-02-03'", "datetime(3) DEFAULT '2020-02-29 01:02:03.25'", "datetime DEFAULT '2020-01-01'",
		"time DEFAULT '25:00:01'", "time NOT NULL",
	}
	var added []string
	for i, definition := range definitions {
		added = append(added, fmt.Sprintf("ADD c%d %s", i, definition))
	}
	for _, c := range []struct{ key, options string }{{"PRIMARY KEY", ""}, {"", ", ALGORITHM = COPY"}} {
		f := newFollower(t, server, "CREATE TABLE t (id int "+c.key+")")
		f.exec("INSERT INTO t VALUES (0); UPDATE t SET id = 1; ALTER TABLE t " + strings.Join(added, ", ") + c.options)
		f.exec("ALTER TABLE t ALTER c0 SET DEFAULT 9, ALTER c1 DROP DEFAULT; DELETE FROM t")
		diff := f.review()
		require.Equal(t, source.Migrated, diff.Outcome, diff.Alteration)
		sink, err := f.stream(false)
		require.NoError(t, err)
		_, logged, _ := strings.Cut(strings.ReplaceAll(sink.lines[2], " old ", " "), " c0:")
		require.Equal(t, "insert id:0 c0:"+logged, sink.lines[0])
		if diff.Table.Whole {
			require.Contains(t, sink.lines[1], "update old id:0 old c0:-5 old c1:255")
		}
		for i, cell := range sink.rows[0].Cells(nil)[1:] {
			require.Equal(t, cell, diff.Migration.Defaults[diff.Table.ColumnIDs[i+1]], definitions[i])
		}
	}
}

func testOtherDefaults(t *testing.T, server *testbed.MySQL) {
	for _, definition := range []string{
		"int DEFAULT 1.5", "int DEFAULT (v + 1)", "decimal(5,1) DEFAULT 1.25", "float(5,1) DEFAULT 1.25",
		`varchar(9) DEFAULT 'a\nb'`, "varchar(9) DEFAULT 'a' 'b'", "enum('x','y') DEFAULT 'Y'", "bit(8) DEFAULT '1'",
		"datetime DEFAULT CURRENT_TIMESTAMP", "timestamp NULL DEFAULT '2020-01-01 00:00:00'",
		"datetime DEFAULT '2020-01-01 00:00:00.6'", "int DEFAULT 1; ALTER TABLE t MODIFY c bigint DEFAULT 2",
	} {
		f := newFollower(t, server, "CREATE TABLE t (id int PRIMARY KEY, v int)")
		f.exec("ALTER TABLE t ADD c " + definition)
		diff := f.review()
		require.Equal(t, source.Rewritten, diff.Outcome, definition)
		require.Equal(t, []int{3}, diff.Rewrote, definition)
		f.endSession()
	}
}

func printRegions(table source.Table, regions []source.Region) string {
	var all []string
	for _, region := range regions {
		column := table.Columns[slices.Index(table.ColumnIDs, region[0].Column)]
		var parts []string
		for i, cell := range slices.Concat([]row.Cell{region[0].From, region[0].To}, region[0].In) {
			if cell != nil {
				parts = append(parts, []string{">=", "<", "="}[min(i, 2)]+printCell(column, cell)[len("k:"):])
			}
		}
		all = append(all, strings.Join(parts, " "))
	}
	return strings.Join(all, ", ")
}

func testPartitions(t *testing.T, server *testbed.MySQL) {
	ranges := func(column, by, first, second string) string {
		return fmt.Sprintf("CREATE TABLE t (k %s, v int) PARTITION BY RANGE %s (PARTITION a VALUES LESS THAN (%s), "+
			"PARTITION b VALUES LESS THAN (%s), PARTITION z VALUES LESS THAN (MAXVALUE))", column, by, first, second)
	}
	numbers := ranges("int", "(k)", "10", "20") + "; INSERT INTO t VALUES (5, 0), (15, 0), (25, 0)"
	const lists = "CREATE TABLE t (k bigint, v int) PARTITION BY LIST (k) SUBPARTITION BY HASH (v) SUBPARTITIONS 2 " +
		"(PARTITION a VALUES IN (-1, NULL), PARTITION b VALUES IN (4))"
	const other = "CREATE TABLE o (k int, v int); "
	const dropB = "ALTER TABLE t DROP PARTITION b"
	cases := []struct{ setup, change, emptied, refilled string }{
		{numbers, "ALTER TABLE t DROP PARTITION a, B", "<10, =null, >=10 <20", ""},
		{numbers, "INSERT INTO t VALUES (16, 0); " + dropB + "; INSERT INTO t VALUES (20, 0), (9, 0)", ">=10 <20", ""},
		{numbers, dropB + "; UPDATE t SET k = 19 WHERE k = 25", "", ">=10 <20"},
		{numbers, dropB + "; ALTER TABLE t TRUNCATE PARTITION z", ">=10 <20, >=10", ""},
		{numbers, "ALTER TABLE t TRUNCATE PARTITION a; INSERT INTO t VALUES (NULL, 0)", "", "<10, =null"},
		{numbers, "ALTER TABLE t TRUNCATE PARTITION ALL", "<10, =null, >=10 <20, >=20", ""},
		{numbers, other + "ALTER TABLE t EXCHANGE PARTITION b WITH TABLE o", "", ">=10 <20"},
		{numbers, "ALTER TABLE t REORGANIZE PARTITION z INTO (PARTITION c VALUES LESS THAN (30), " +
			"PARTITION z VALUES LESS THAN MAXVALUE); " + dropB, ">=10 <20", ""},
		{lists, "ALTER TABLE t DROP PARTITION a", "=null =-1", ""},
		{ranges("date", "COLUMNS (k)", "'2020-01-01'", "'2020-02-01'"), dropB, ">=2020-01-01 <2020-02-01", ""},
		{ranges("date", "(to_days(k))", "to_days('2020-01-01')", "737791"), dropB, ">=2020-01-01 <2020-01-02", ""},
		{ranges("date", "(year(k))", "2020", "2021"), dropB, ">=2020-01-01 <2021-01-01", ""},
		{ranges("timestamp NULL", "(unix_timestamp(k))", "60", "86400"), dropB,
			">=1970-01-01T00:01:00Z <1970-01-02T00:00:00Z", ""},
		// These cannot be proved.
		{ranges("date", "(month(k))", "3", "6"), dropB, "", ""},
		{ranges("char(1)", "COLUMNS (k)", "'c'", "'f'"), dropB, "", ""},
		{numbers, "ALTER TABLE t REORGANIZE PARTITION b INTO (PARTITION b VALUES LESS THAN (20)); " + dropB, "", ""},
		{numbers, "SET sql_log_bin = 0; ALTER TABLE t DROP PARTITION a; SET sql_log_bin = 1; " + dropB, "", ""},
	}
	for _, c := range cases {
		f := newFollower(t, server, c.setup)
		f.exec(c.change)
		diff := f.review()
		require.Equal(t, c.emptied+c.refilled == "", diff.Outcome == source.Rewritten, c)
		require.Equal(t, c.emptied, printRegions(diff.Table, diff.Migration.Emptied), c)
		require.Equal(t, c.refilled, printRegions(diff.Table, diff.Migration.Refilled), c)
		require.Empty(t, diff.Rewrote)
		f.endSession()
	}

	if server.MariaDB {
		return // which refuses what follows
	}
	f := newFollower(t, server, numbers)
	f.exec("SET old_alter_table = 1; " + dropB)
	require.Equal(t, ">=10 <20", printRegions(f.table, f.review().Migration.Refilled), "the rows are now in z")
}

func testCurrentBounds(t *testing.T, server *testbed.MySQL) {
	f := newFollower(t, server,
		"CREATE TABLE t (k int PRIMARY KEY) PARTITION BY RANGE (k) (PARTITION z VALUES LESS THAN MAXVALUE)")
	f.review()
	f.exec("ALTER TABLE t REORGANIZE PARTITION z INTO " +
		"(PARTITION a VALUES LESS THAN (7), PARTITION z VALUES LESS THAN MAXVALUE)")
	_, err := f.stream(false)
	require.ErrorIs(t, err, source.ErrChanged)
	diff := f.review()
	require.Equal(t, source.TableDiff{Table: diff.Table, Outcome: source.Evolved}, diff)
	f.requireChanges(false)
	f.commit()
	f.exec("ALTER TABLE t TRUNCATE PARTITION z")
	require.Equal(t, ">=7", printRegions(f.table, f.review().Migration.Emptied))
}

func testChangesInDoubt(t *testing.T, server *testbed.MySQL) {
	for _, c := range []struct {
		change  string
		rewrote []int
		wanted  []string
	}{
		{
			"INSERT INTO t VALUES (1, '12', 5), (2, 'é', 6); DELETE FROM t WHERE id = 2; " +
				"ALTER TABLE t CHANGE s r int, MODIFY n decimal(5,1), ADD d int DEFAULT 3; UPDATE t SET id = 3",
			[]int{2, 3, 4},
			[]string{
				"insert id:1 r:12 n:5.0 d:3 s:12 n__3:5", "insert id:2 r:null n:6.0 d:3 s:é n__3:6",
				"delete old id:2 id:2 r:null n:6.0 d:3 s:é n__3:6",
				"update old id:1 id:3 r:12 n:5.0 d:3 s:null n__3:null",
			},
		},
		{
			"CREATE TABLE n (s text CHARSET utf8mb4, id bigint unsigned PRIMARY KEY, x int); " +
				"INSERT INTO t VALUES (1, 'é', 5); INSERT INTO n VALUES ('é', 1, 0); RENAME TABLE t TO old, n TO t; " +
				"DELETE FROM old; DROP TABLE old; UPDATE t SET x = 7; TRUNCATE t",
			nil,
			[]string{"insert s:é id:1 x:null id__1:1 n:5", "update s:é id:1 x:7 id__1:null n:null", "truncate"},
		},
		{
			"ALTER TABLE t MODIFY n int unsigned; INSERT INTO t VALUES (1, '', 4000000000); " +
				"ALTER TABLE t MODIFY n bigint",
			[]int{3},
			[]string{"insert id:1 s: n:4000000000"},
		},
		{
			"INSERT INTO t VALUES (1, 'a', 5); UPDATE t SET id = 2; " +
				"ALTER TABLE t DROP PRIMARY KEY, DROP s, ADD k int AUTO_INCREMENT PRIMARY KEY; DELETE FROM t",
			nil,
			[]string{
				"rekey[0]", "insert id:1 n:5 k:null s:a", "rekey[2]",
				"rekey[0]", "update old id:1 id:2 n:5 k:null s:a", "rekey[2]", "delete old k:1 id:2 n:5 k:1 s:null",
			},
		},
	} {
		f := newFollower(t, server, "CREATE TABLE t (id int PRIMARY KEY, s varchar(9) CHARSET latin1, n int)")
		f.exec(c.change)
		diff := f.review()
		require.Equal(t, source.Rewritten, diff.Outcome)
		require.Equal(t, c.rewrote, diff.Rewrote)
		f.requireChanges(true, c.wanted...)
		f.review()
		f.requireChanges(false)
	}
}

// testTypesInDoubt checks that the types in a table map give the same cells as those in the catalog.
func testTypesInDoubt(t *testing.T, server *testbed.MySQL) {
	columns := [][2]string{
		{"year", "2020"}, {"bit(9)", "257"}, {"tinyint unsigned", "255"}, {"float", "1.5"}, {"point", "point(1, 2)"},
		{"mediumint", "-2"}, {"char(3) CHARSET latin1", "'é'"}, {"json", "'[1]'"}, {"binary(16)", "'a'"},
		{"decimal(60,2)", "-1.5"}, {"bigint unsigned", "~0"}, {"enum('é') CHARSET latin1", "1"}, {"blob", "x'ff'"},
		{"set('a','ü') CHARSET utf16", "3"}, {"text CHARSET gbk", "'中'"}, {"varchar(300)", "'€'"}, {"double", "2.5"},
		{"time(2)", "'-1:2:3.4'"}, {"datetime(1)", "now()"}, {"timestamp(6) NULL", "now(6)"}, {"date", "'2020-01-01'"},
	}
	if server.MariaDB {
		columns = append(columns, [2]string{"uuid", "uuid()"}, [2]string{"inet6", "'::1'"})
	}
	if os.Getenv("MYSQL_VERSION") == "9" {
		columns = slices.Insert(columns, 1, [2]string{"vector(2)", "string_to_vector('[1, 2]')"})
	}
	var definitions, values []string
	for i, column := range columns {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, column[0]))
		values = append(values, column[1])
	}
	f := newFollower(t, server, "CREATE TABLE t ("+strings.Join(definitions, ", ")+")")
	f.exec("INSERT INTO t VALUES (" + strings.Join(values, ", ") + "), (" +
		strings.Repeat("NULL, ", len(values)-1) + "NULL); UPDATE t SET c0 = 2021; DELETE FROM t LIMIT 1")
	f.review()
	strict, err := f.stream(false)
	require.NoError(t, err)
	f.review()
	loose, err := f.stream(true)
	require.NoError(t, err)
	require.Equal(t, strict.lines[:4], loose.lines[:4])
	require.Equal(t, strict.rows[:4], loose.rows[:4])
}

func testPastStale(t *testing.T, server *testbed.MySQL) {
	cases := map[string][]string{
		"SET binlog_format = STATEMENT; UPDATE t SET v = 2; SET binlog_format = ROW": nil,
		"SET binlog_row_image = MINIMAL; UPDATE t SET v = 2; DELETE FROM t; SET binlog_row_image = FULL": {
			"update id:1 v:2 j:unchanged", "delete old id:1 id:1 v:null j:null",
		},
		"SET GLOBAL binlog_row_metadata = MINIMAL; UPDATE t SET j = NULL; SET GLOBAL binlog_row_metadata = FULL": {
			"update id:1 v:1 j:null",
		},
	}
	if !server.MariaDB {
		const patch = "SET binlog_row_value_options = PARTIAL_JSON; UPDATE t SET j = json_set(j, '$[0]', 2), v = 3"
		cases[patch] = []string{"update id:1 v:3 j:null"}
	}
	for change, wanted := range cases {
		f := newFollower(t, server, "CREATE TABLE t (id int PRIMARY KEY, v int, j json); "+
			"INSERT INTO t VALUES (1, 1, json_array(1, repeat('x', 99)))")
		f.exec(change + "; INSERT INTO t VALUES (9, 9, NULL)")
		require.Equal(t, source.Same, f.review().Outcome)
		_, err := f.stream(false)
		require.ErrorAs(t, err, new(*source.Stale), change)
		f.review()
		f.requireChanges(true, append(wanted, "insert id:9 v:9 j:null")...)
	}
}

func testSessionZone(t *testing.T, server *testbed.MySQL) {
	f := newFollower(t, server, "CREATE TABLE t (id int PRIMARY KEY, at timestamp NULL); "+
		"INSERT INTO t VALUES (1, now()); SET sql_log_bin = 0; "+
		"INSERT INTO mysql.time_zone VALUES (77, 'N'); INSERT INTO mysql.time_zone_name VALUES ('Far/Away', 77); "+
		"INSERT INTO mysql.time_zone_transition_type VALUES (77, 0, 3600, 0, 'F'); SET sql_log_bin = 1")
	f.exec("SET time_zone = '+03:00'; ALTER TABLE t FORCE, ALGORITHM = COPY")
	f.exec("SET time_zone = 'Far/Away'; ALTER TABLE t ADD INDEX (at)")
	require.Equal(t, source.Same, f.review().Outcome)
	f.exec("ALTER TABLE t FORCE, ALGORITHM = COPY")
	diff := f.review()
	if server.MariaDB {
		require.Equal(t, source.Same, diff.Outcome)
	} else {
		require.Equal(t, source.Rewritten, diff.Outcome)
		require.Equal(t, []int{2}, diff.Rewrote)
	}
}

// recheck is that of a commit at the end of the log.
func (f *follower) recheck() (map[int]json.RawMessage, error) {
	_, err := f.stream(false)
	require.NoError(f.t, err)
	return source.Recheck(f.t.Context(), f.link, source.Present)
}

func testRestoredDump(t *testing.T, server *testbed.MySQL) {
	const create = "CREATE TABLE t (id int PRIMARY KEY)"
	restored := newFollower(t, server, create)
	rebuilt := newFollower(t, server, create)
	restored.review()
	rebuilt.review()
	time.Sleep(1100 * time.Millisecond) // the time of creation has whole seconds
	restored.exec("SET sql_log_bin = 0; DROP TABLE t; " + create)
	rebuilt.exec("ALTER TABLE t FORCE, ALGORITHM = COPY")

	fingerprints, err := rebuilt.recheck()
	require.NoError(t, err)
	require.Len(t, fingerprints, 1)
	require.Empty(t, rebuilt.review().Suspicion)
	require.JSONEq(t, string(fingerprints[0]), string(rebuilt.diff.Table.Fingerprint))

	_, err = restored.recheck()
	require.ErrorIs(t, err, source.ErrChanged)
	require.Contains(t, restored.review().Suspicion, "dump is restored")
	restored.table = restored.diff.Table
	require.Equal(t, source.TableDiff{Table: restored.table}, restored.review())
}

func testRestart(t *testing.T, server *testbed.MySQL) {
	f := newFollower(t, server, "CREATE TABLE t (id int PRIMARY KEY)")
	require.Empty(t, f.review().Suspicion)
	before := source.InstanceOf(f.link)
	f.review()
	require.Equal(t, before, source.InstanceOf(f.link))
	server.Stop(syscall.SIGKILL)
	server.Start()
	require.Contains(t, f.review().Suspicion, "restarted")
	require.NotEqual(t, before, source.InstanceOf(f.link))
	f.table = f.diff.Table
	require.Equal(t, source.TableDiff{Table: f.table}, f.review())
}
