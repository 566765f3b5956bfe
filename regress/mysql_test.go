package regress

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

var wholeMySQL = flag.Bool("mysql", false, "run all tests of MySQL, on the server that MYSQL_VERSION names")

// TestMySQL has the tests that can share a server. The first few are part of every run.
func TestMySQL(t *testing.T) {
	t.Parallel()
	const shortSuite = 6
	bed := startMySQLBed(t)
	for i, test := range []struct {
		name string
		run  func(*mysqlPair)
	}{
		{"Types", mysqlTypes}, {"Evolution", mysqlEvolution}, {"UnseenChanges", mysqlUnseenChanges}, {"Refusals", mysqlRefusals},
		{"Fixes", mysqlFixes}, {"OddBytes", mysqlOddBytes},
		{"Charsets", mysqlCharsets}, {"JSON", mysqlJSON}, {"ZeroDates", mysqlZeroDates}, {"Keys", mysqlKeys}, {"Rewrites", mysqlRewrites},
		{"TablesComeAndGo", mysqlTablesComeAndGo}, {"Cascades", mysqlCascades}, {"XA", mysqlXA}, {"Compression", mysqlCompression},
		{"Options", mysqlOptions}, {"Settings", mysqlSettings}, {"CopiesUnderLoad", mysqlCopiesUnderLoad}, {"LockTimesOut", mysqlLockTimesOut},
		{"AlteredWhileCopying", mysqlAlteredWhileCopying},
	} {
		if i < shortSuite || *wholeMySQL {
			t.Run(test.name, func(t *testing.T) { test.run(bed.newPair(t)) })
		}
	}
}

// mysqlBed is a server, and a PyIceberg that keeps running.
type mysqlBed struct {
	server  *testbed.MySQL
	request *json.Encoder
	reply   *json.Decoder
}

func needWholeMySQL(t *testing.T) {
	if !*wholeMySQL {
		t.Skip("make test-mysql runs this")
	}
}

func startMySQLBed(t testing.TB, options ...string) *mysqlBed {
	bed := &mysqlBed{}
	bed.request, bed.reply = serveJSON(t, (&pair{t: t, serac: &serac{}}).python("cells.py"))
	bed.server = testbed.StartMySQL(t, options...)
	return bed
}

// mysqlPair is the database pub, and a Serac whose account has the least privileges that will do.
type mysqlPair struct {
	*pair
	mysqlBed
}

func (bed *mysqlBed) newPair(t testing.TB) *mysqlPair {
	p := &mysqlPair{&pair{t: t, connection: bed.server.URL("reader"), serac: startSerac(t)}, *bed}
	p.session("").run(`DROP DATABASE IF EXISTS pub; DROP DATABASE IF EXISTS other; CREATE DATABASE pub; CREATE DATABASE other;
		DROP USER IF EXISTS reader; CREATE USER reader IDENTIFIED BY '` + testbed.MySQLPassword + `';
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader; GRANT SELECT ON pub.* TO reader`)
	return p
}

type mysqlSession struct {
	t testing.TB
	*client.Conn
}

func (p *mysqlPair) session(database string) mysqlSession {
	p.t.Helper()
	conn, err := p.server.Connect(database)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	return mysqlSession{p.t, conn}
}

// run takes statements with a semicolon and white space between them, and returns the last one's rows.
func (s mysqlSession) run(sql string) (rows [][]string) {
	s.t.Helper()
	for statement := range strings.SplitSeq(strings.ReplaceAll(sql, ";\n", "; "), "; ") {
		result, err := s.Execute(statement)
		require.NoError(s.t, err, "%.300s", statement)
		for rows = nil; result.Resultset != nil && len(rows) < len(result.Values); {
			values := make([]string, len(result.Fields))
			for i := range values {
				if values[i], _ = result.GetString(len(rows), i); result.Values[len(rows)][i].Value() == nil {
					values[i] = "NULL"
				}
			}
			rows = append(rows, values)
		}
	}
	return rows
}

func (s mysqlSession) list(sql string) (items []string) {
	s.t.Helper()
	for _, row := range s.run(sql) {
		items = append(items, row[0])
	}
	return items
}

func (p *mysqlPair) onPublisher(sql string) string {
	p.t.Helper()
	s := p.session("pub")
	defer func() { _ = s.Quit() }()
	return strings.Join(s.list(sql), "\n")
}

// setGlobal lasts until the end of the test.
func (p *mysqlPair) setGlobal(variable, value string) (undo func()) {
	s := p.session("")
	s.run(fmt.Sprintf("SET @before = @@global.%s; SET GLOBAL %[1]s = %s", variable, value))
	undo = func() { s.run("SET GLOBAL " + variable + " = @before") }
	p.t.Cleanup(undo)
	return undo
}

type storedTable struct {
	Fields []struct {
		Name, Type string
		ID         int
		Required   bool
	}
	Rows [][]string
}

func (p *mysqlPair) readBack(table string) (stored storedTable) {
	p.t.Helper()
	require.NoError(p.t, p.request.Encode([]string{p.serac.dir, "pub", table}))
	require.NoError(p.t, p.reply.Decode(&stored))
	return stored
}

// storedForms have MySQL itself compute what each Iceberg type should hold, as cells.py prints it.
var storedForms = map[string]string{
	"int": "concat(%s + 0)", "long": "concat(%s + 0)", "decimal": "concat(%s + 0)", "float": "concat(%s + 0e0)", "double": "%s",
	"date": "concat(datediff(%s, '1970-01-01'))", "timestamp": "concat(timestampdiff(MICROSECOND, '1970-01-01', %s))",
	"timestamptz": "concat(timestampdiff(MICROSECOND, '1970-01-01', %s))", "string": "lower(hex(CONVERT(%s USING utf8mb4)))",
	"binary": "lower(hex(CAST(%s AS BINARY)))", "uuid": "replace(concat(%s), '-', '')",
}

// requireEqual syncs, and has PyIceberg read the tables. They must have the source's columns, but for the virtual ones.
func (p *mysqlPair) requireEqual(tables ...string) {
	p.t.Helper()
	p.sync()
	for _, table := range tables {
		require.Empty(p.t, p.compare(table), "table %s has other columns", table)
	}
}

// compare returns the fields that the source lacks.
func (p *mysqlPair) compare(table string) (spare []string) {
	p.t.Helper()
	s, stored := p.session("pub"), p.readBack(table)
	defer func() { _ = s.Quit() }()
	columns := s.list("SELECT column_name FROM information_schema.columns WHERE table_schema = 'pub' AND BINARY table_name = '" + table + "' AND extra NOT LIKE '%VIRTUAL%'")
	var expressions []string
	var numbers []int
	for i, field := range stored.Fields {
		if kind, _, _ := strings.Cut(field.Type, "("); slices.Contains(columns, field.Name) {
			expressions, numbers = append(expressions, fmt.Sprintf(storedForms[kind], "`"+strings.ReplaceAll(field.Name, "`", "``")+"`")), append(numbers, i)
		} else {
			spare = append(spare, field.Name)
		}
	}
	require.Len(p.t, numbers, len(columns), "table %s has %v", table, stored.Fields)
	surplus := map[string]int{}
	count := func(value func(i int) string, side int) {
		var line []string
		for i, number := range numbers {
			text := value(i)
			if parsed, err := strconv.ParseFloat(text, 64); err == nil && slices.Contains([]string{"float", "double"}, stored.Fields[number].Type) {
				text = fmt.Sprint(parsed)
			} else if plain, err := hex.DecodeString(text); err == nil && stored.Fields[number].Type == "string" {
				text = strconv.Quote(string(plain))
			}
			line = append(line, text)
		}
		surplus[strings.Join(line, " ")] += side
	}
	for _, row := range s.run("SET time_zone = '+00:00'; SELECT " + strings.Join(expressions, ", ") + " FROM `" + table + "`") {
		count(func(i int) string { return row[i] }, -1)
	}
	for _, row := range stored.Rows {
		count(func(i int) string { return row[numbers[i]] }, 1)
	}
	var differences []string
	for line, times := range surplus {
		if times != 0 {
			differences = append(differences, fmt.Sprintf("%.1500s (%+d)", line, times))
		}
	}
	if slices.Sort(differences); differences != nil {
		p.t.Fatalf("table %s differs in %d rows:\n%s", table, len(differences), strings.Join(differences[:min(len(differences), 8)], "\n"))
	}
	return spare
}

func (p *mysqlPair) requireVerified() {
	p.t.Helper()
	require.Equal(p.t, "t", p.onSerac("SELECT bool_and(matches) FROM serac.verify('sub')"))
}

// whileDown makes changes that the subscription finds as a backlog.
func (p *mysqlPair) whileDown(sql string) {
	p.t.Helper()
	p.onSerac("ALTER SUBSCRIPTION sub DISABLE")
	p.onPublisher(sql)
	p.onSerac("ALTER SUBSCRIPTION sub ENABLE")
}

// series is a table of the numbers i from 1, up to ten million.
func series(count int) string {
	const digits = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum, from := "1", "(SELECT 1) one"
	for power := 1; power < count; power *= 10 {
		sum, from = fmt.Sprintf("%s + %d * d%[2]d.d", sum, power), fmt.Sprintf("%s, %s d%d", from, digits, power)
	}
	return fmt.Sprintf("(SELECT %s AS i FROM %s WHERE %[1]s <= %[3]d) series", sum, from, count)
}
