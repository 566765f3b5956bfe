package mysql

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/stretchr/testify/require"

	"serac/regress/harness/fixture"
)

type mysqlType struct{ declared, stored, values string }

// mysqlTypeCases have their values between bars.
var mysqlTypeCases = []mysqlType{
	{"tinyint", "int", "-128|127|0"}, {"tinyint unsigned", "int", "255"},
	{"boolean", "int", "true|2"}, {"smallint", "int", "-32768|32767"},
	{"smallint unsigned", "int", "65535"}, {"mediumint", "int", "-8388608|8388607|-1"},
	{"mediumint unsigned", "int", "16777215"},
	{"int", "int", "-2147483648|2147483647"},
	{"int unsigned", "long", "4294967295|0"}, {"int(6) zerofill", "long", "42"},
	{"bigint", "long", "-9223372036854775808|9223372036854775807"},
	{"bigint unsigned", "decimal(20, 0)", "18446744073709551615|0"},
	{"year", "int", "1901|2155|0"}, {"float", "float", "1.2345678|-3.4e38|1e-40|16777217"},
	{"float(7,3)", "float", "1.001"}, {"double", "double", "0.1|-1.7976931348623157e308|5e-324"},
	{"decimal(10,2)", "decimal(10, 2)", "-99999999.99|0.01|0|-0.5"},
	{"decimal(38,9)", "decimal(38, 9)", "-99999999999999999999999999999.999999999|1"},
	{"decimal(4,4)", "decimal(4, 4)", "0.0001|-0.9999"}, {"decimal(9,0)", "decimal(9, 0)", "999999999|-1"},
	{"decimal(8,2) zerofill", "decimal(8, 2)", "1.5"},
	{"decimal(65,30)", "string", "-12345678901234567890123456789012345.123456789012345678901234567891|0|-0.5"},
	{"decimal(40,0)", "string", "0|-7"},
	{"date", "date", "'1000-01-01'|'9999-12-31'|'2024-02-29'|'0001-01-01'"},
	{"datetime", "timestamp", "'1969-12-31 23:59:59'|'2020-01-01'"},
	{"datetime(1)", "timestamp", "'2020-01-01 01:02:03.4'"}, {"datetime(3)", "timestamp", "'1000-01-01 01:02:03.456'"},
	{"datetime(6)", "timestamp", "'9999-12-31 23:59:59.999999'"},
	{"timestamp NULL", "timestamptz", "'1970-01-01 09:00:01'|'2038-01-19 03:14:07'"},
	{"timestamp(4) NULL", "timestamptz", "'2020-06-01 12:00:00.1234'"},
	{"time", "string", "'-838:59:59'|'838:59:59'|'00:00:00'|'24:00:00'"},
	{"time(1)", "string", "'-00:00:00.1'|'-01:00:00.9'|'100:00:00.5'"},
	{"time(4)", "string", "'-00:00:01.0001'|'01:02:03'"},
	{"time(6)", "string", "'-12:34:56.789012'|'-00:00:00.000001'"},
	{"char(5)", "string", "'a  '|''|' é😀'"}, {"char(255)", "string", "repeat('😀', 255)"},
	{"varchar(10)", "string", `'a  '|''|'a\0b'`}, {"varchar(300)", "string", "repeat('é', 300)"},
	{"tinytext", "string", "'x'"}, {"mediumtext", "string", "repeat('long ', 20000)"},
	{"varchar(9) CHARACTER SET latin1", "string", "'café €'"},
	{"char(4) CHARACTER SET utf16", "string", "'a😀 '"}, {"text CHARACTER SET sjis", "string", "'表示'"},
	{"enum('a','b c','é😀','it''s')", "string", "'a'|3|4"}, {"enum('ü','x') CHARACTER SET latin1", "string", "'ü'"},
	{"set('a','b','ü') CHARACTER SET ucs2", "string", "7|0|4"},
	{"set('a','b','c','d','e','f','g','h','i')", "string", "''|'i,a'"},
	{"json", "string", `'{"b": [1, 2.5, null, true], "aa": "é\\n"}'|'null'|'"x"'|'[]'`},
	{"bit(1)", "binary", "1|0"}, {"bit(12)", "binary", "b'101000000001'"},
	{"bit(64)", "binary", "18446744073709551615|1"},
	{"binary(4)", "binary", "x'01'|''|x'00ff2000'|x'20202020'"},
	{"varbinary(4)", "binary", "x'ff00'|''"}, {"longblob", "binary", "repeat(x'00ff', 40000)"},
	{"geometry", "binary", "ST_GeomFromText('LINESTRING(0 0, 1 2)')"},
	{"point", "binary", "ST_GeomFromText('POINT(1 2)', 4326)"},
}

func (p *mysqlPair) typeCases() []mysqlType {
	switch {
	case p.server.MariaDB:
		return append([]mysqlType{
			{
				"uuid", "uuid",
				"'123e4567-e89b-12d3-a456-426655440000'|'00112233-4455-4677-8899-aabbccddeeff'|" +
					"'018f0000-0000-7000-8000-000000000000'",
			},
			{"inet6", "string", "'2001:db8::'|'::ffff:1.2.3.4'"}, {"inet4", "string", "'10.0.0.0'"},
		}, mysqlTypeCases...)
	case p.OnPublisher("SELECT version() >= '9'") == "1":
		return append([]mysqlType{{"vector(2)", "binary", "STRING_TO_VECTOR('[1, 2.5]')"}}, mysqlTypeCases...)
	default:
		return mysqlTypeCases
	}
}

func mysqlTypes(p *mysqlPair) {
	cases := p.typeCases()
	columns := ""
	rows := make([]string, 5)
	for i, c := range cases {
		columns += fmt.Sprintf(", c%d %s", i, c.declared)
		for n, values := 0, strings.Split(c.values+"|NULL|NULL|NULL|NULL", "|"); n < len(rows); n++ {
			rows[n] += ", " + values[n]
		}
	}
	insert := func(first int) {
		for n, values := range rows {
			p.OnPublisher(fmt.Sprintf("SET time_zone = '+09:00'; INSERT INTO t VALUES (%d%s)", first+n, values))
		}
	}
	p.setGlobal("time_zone", "'-05:00'")
	p.OnPublisher("CREATE TABLE t (id int PRIMARY KEY" + columns + ")")
	insert(0)
	p.Subscribe()
	p.RequireEqual("t")
	for i, field := range p.readBack("t").Fields[1:] {
		require.Equal(p.T, cases[i].stored, field.Type, cases[i].declared)
	}
	insert(10)
	p.OnPublisher("UPDATE t SET id = id + 100 WHERE id % 2 = 0; DELETE FROM t WHERE id = 1")
	p.RequireEqual("t")
	p.requireVerified()
	require.Equal(p.T, "9", p.OnSerac("SELECT count(*) FROM (SELECT * FROM pub.t) t"))
	require.Zero(p.T, p.RecopyCount())
}

// throughBothPaths has the same rows copied and streamed.
func (p *mysqlPair) throughBothPaths(insert string, tables ...string) {
	p.T.Helper()
	p.OnPublisher(insert)
	p.Subscribe("full_row_identity")
	p.RequireEqual(tables...)
	p.OnPublisher(insert)
	p.RequireEqual(tables...)
	require.Zero(p.T, p.RecopyCount())
}

func mysqlCharsets(p *mysqlPair) {
	var columns, values []string
	for _, name := range p.session("").list(`SELECT character_set_name FROM information_schema.character_sets
		WHERE character_set_name <> 'binary'`) {
		columns = append(columns, fmt.Sprintf("`%s` text CHARACTER SET %[1]s", name))
		values = append(values, "CONVERT(words USING "+name+")")
	}
	// Each character set gets the characters that it has of Unicode's first plane, and of the start of the second.
	p.OnPublisher("CREATE TABLE t (" + strings.Join(columns, ", ") + `); SET group_concat_max_len = 9999;
		CREATE TABLE other.unicode (words text);
		INSERT INTO other.unicode
			SELECT CONVERT(group_concat(CONVERT(unhex(lpad(hex(i), 8, '0')) USING utf32) SEPARATOR '')
			USING utf8mb4) FROM ` +
		fixture.Series(70000) + " WHERE i NOT BETWEEN 55296 AND 57343 GROUP BY i DIV 100")
	p.throughBothPaths("SET sql_mode = ''; INSERT INTO t SELECT "+strings.Join(values, ", ")+" FROM other.unicode", "t")
	// These bytes are a character that Unicode lacks.
	p.OnPublisher("INSERT INTO t (sjis) VALUES (x'8540')")
	p.RequireEqual("t")
	require.Equal(p.T, "0x8540", p.OnSerac("SELECT source_value FROM serac.adjusted_values WHERE column_name = 'sjis'"))
}

func mysqlJSON(p *mysqlPair) {
	documents := []string{
		`'{"": {}, "k": [[], -1, 32768, -2147483649, 18446744073709551615, 1.0, -0.0, 1e15, 1e14, 123456789012345.6, ` +
			`1e-15, 1e-16]}'`,
		`json_array(concat('a', char(1 USING ascii), char(31 USING ascii), char(127 USING ascii), '"\\/\b\t😀'))`,
		"json_object('long', repeat('x', 70000), 'n', 70000, 'm', -5, 'list', json_array(true, 70000))",
		"json_array(1.50, -0.001, 100, CAST('2020-01-02' AS DATE), CAST('2020-01-02 03:04:05.6' AS DATETIME(1)), " +
			"CAST('-100:02:03' AS TIME))",
	}
	if !p.server.MariaDB {
		documents = append(documents,
			"json_array(x'00ff', CAST(repeat('b', 57) AS BINARY), CAST(repeat('b', 200) AS BINARY), b'101')")
	}
	for random := rand.New(rand.NewPCG(1, 1)); len(documents) < 2000; {
		digits := math.Pow10(random.IntN(18))
		number := math.Round(random.NormFloat64()*digits) / digits * math.Pow10(random.IntN(50)-25)
		documents = append(documents, fmt.Sprintf("'[%e, %s]'",
			math.Float64frombits(random.Uint64N(0x7ff<<52)), strings.ToLower(fmt.Sprintf("%.17e", number))))
	}
	p.OnPublisher("CREATE TABLE t (document json)")
	p.throughBothPaths("INSERT INTO t VALUES ("+strings.Join(documents, "), (")+")", "t")
	// Whole rows are found by their text, so the copied ones must have that of the stream.
	p.OnPublisher("UPDATE t SET document = json_set(document, '$.long', 'y', '$[0]', 7)")
	p.RequireEqual("t")
	require.Zero(p.T, p.RecopyCount())
}

func mysqlZeroDates(p *mysqlPair) {
	const lax = "SET sql_mode = 'ALLOW_INVALID_DATES'; "
	p.OnPublisher(lax + `CREATE TABLE t (id int PRIMARY KEY, d date, dt datetime(2), ts timestamp NULL);
		INSERT INTO t VALUES (1, '0000-00-00', '0000-00-00 00:00:00', 0), (2, '2020-01-01', NULL, NULL)`)
	p.Subscribe()
	p.Sync()
	p.OnPublisher(lax + `INSERT INTO t VALUES (3, '2021-02-30', '2021-00-05 01:02:03.5', 0);
		UPDATE t SET d = '2020-05-00' WHERE id = 2; DELETE FROM t WHERE id = 1`)
	p.Sync()
	require.Equal(p.T, "2|||\n3|||", p.OnSerac("SELECT * FROM pub.t ORDER BY id"))
	require.Equal(p.T, `{"id":1}|d|0000-00-00
{"id":1}|dt|0000-00-00 00:00:00.00
{"id":1}|ts|0000-00-00 00:00:00
{"id":2}|d|2020-05-00
{"id":3}|d|2021-02-30
{"id":3}|dt|2021-00-05 01:02:03.50
{"id":3}|ts|0000-00-00 00:00:00`, p.OnSerac(`SELECT key, column_name, source_value FROM serac.adjusted_values
	ORDER BY key::text, 2`))

	p.OnSerac("ALTER SUBSCRIPTION sub SET (unrepresentable_values = 'stop')")
	p.OnPublisher(lax + "INSERT INTO t (id, d) VALUES (4, '0000-00-00'); INSERT INTO t (id) VALUES (5)")
	_, position, _ := strings.Cut(p.RequireRefusal("SELECT serac.sync('sub')", "22000").Hint, "SKIP ")
	p.OnSerac("ALTER SUBSCRIPTION sub SKIP " + strings.TrimSuffix(position, "."))
	p.Sync()
	require.Equal(p.T, "2\n3\n5", p.OnSerac("SELECT id FROM pub.t ORDER BY id"))
	require.Zero(p.T, p.RecopyCount())
}

func mysqlKeys(p *mysqlPair) {
	tables := []string{"folded", "uniq", "prefix", "keyless", "hidden", "Odd name"}
	p.OnPublisher(`CREATE TABLE folded (name varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n int);
		INSERT INTO folded VALUES ('a', 1), ('b', 1), ('c', 1), ('e', 1);
		CREATE TABLE uniq (n int UNIQUE, b int NOT NULL, a date NOT NULL, UNIQUE (a, b));
		INSERT INTO uniq VALUES (NULL, 1, '2020-01-01'), (NULL, 2, '2020-01-01');
		CREATE TABLE prefix (words text, n int, PRIMARY KEY (words(3))); INSERT INTO prefix VALUES ('abcd', 1);
		CREATE TABLE keyless (n int, words text); INSERT INTO keyless VALUES (1, NULL), (1, NULL), (2, 'x');
		CREATE TABLE hidden (id int PRIMARY KEY, secret int INVISIBLE, twice int AS (id * 2) STORED,
			thrice int AS (id * 3) VIRTUAL, words text, j json);
		INSERT INTO hidden (id, secret) VALUES (1, 1); CREATE TABLE ` + "`Odd name` (`a``b é` int PRIMARY KEY)")
	if p.server.MariaDB {
		p.OnPublisher("ALTER TABLE hidden ADD UNIQUE (words)")
	} else {
		p.OnPublisher("ALTER TABLE hidden ADD INDEX ((id + 1)), ADD INDEX ((CAST(j AS UNSIGNED ARRAY)))")
	}
	p.Subscribe("full_row_identity", "allow_generated_columns")
	p.RequireEqual(tables...)
	p.OnPublisher(`UPDATE folded SET name = 'A' WHERE name = 'a'; REPLACE INTO folded VALUES ('B ', 2);
		INSERT INTO folded VALUES ('Ç', 2) ON DUPLICATE KEY UPDATE n = 3;
		DELETE FROM folded WHERE name = 'É'; UPDATE uniq SET b = b + 10; REPLACE INTO prefix VALUES ('abcx', 2);
		DELETE FROM keyless WHERE n = 1 LIMIT 1;
		UPDATE keyless SET words = 'y'; INSERT INTO hidden (id, secret, words, j) VALUES (2, 2, 'w', '[1]');
		UPDATE hidden SET id = id + 5; INSERT INTO ` + "`Odd name` VALUES (1)")
	p.RequireEqual(tables...)
	require.Equal(p.T, "A\nB \nc", p.OnSerac("SELECT name FROM pub.folded ORDER BY 1"))
	require.Zero(p.T, p.RecopyCount())
}
