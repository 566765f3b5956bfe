package mysql

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/internal/testbed"
	"serac/replication/source"
)

const (
	randomBits = "CAST(CONV(LEFT(SHA2(n, 256), 16), 16, 10) AS UNSIGNED)"
	// sizedText has lengths on both sides of each limit in the form of a hash.
	sizedText = "REPEAT(" + awkwardText + ", ELT(1 + n % 5, 0, 1, 3, 256, 512))"
)

// valueKinds have a type, and its value for a number n.
var valueKinds = []struct{ columnType, value, only string }{
	{columnType: "tinyint", value: "n - 128"},
	{columnType: "mediumint(9) zerofill", value: "n"},
	{columnType: "int unsigned", value: randomBits + " >> 32"},
	{columnType: "bigint", value: "CAST(" + randomBits + " AS SIGNED)"},
	{columnType: "bigint unsigned zerofill", value: randomBits + " >> n % 64"},
	{columnType: "year", value: "IF(n = 1, 0, 1900 + n % 255)"},
	{columnType: "decimal(9, 3)", value: "(n - 500) * POW(10, n % 7 - 4)"},
	{columnType: "decimal(5, 5)", value: "(n - 500) / 7000"},
	{columnType: "decimal(9, 0) zerofill", value: "n - 1"},
	{columnType: "decimal(38, 10)", value: randomBits + " * 1.0000000001 * (n - 500)"},
	{columnType: "decimal(65, 30)", value: randomBits + " * 0.000000000000000000001 * (n - 500)"},
	{columnType: "decimal(50, 2) zerofill", value: "(n - 1) / 3"},
	{columnType: "float", value: "IF(n < 3, (n - 1.5e0) * 0e0, POW(-1.2, n - 560))"},
	{columnType: "float(9, 2) zerofill", value: "n / 7"},
	{columnType: "double", value: "IF(n < 3, (n - 1.5e0) * 0e0, (" + randomBits + " - 9e18) * POW(2, 2 * n - 1100))"},
	{columnType: "double", value: "CONCAT(ELT(1 + n % 3, 1, -1.5, 9.999999999999999), 'e', 2 * (n DIV 3) - 360)"},
	{columnType: "double", value: "POW(2, 2 * n - 1076) * (1 - n % 2 * POW(2, -53))"},
	{columnType: "double(20, 3)", value: "n / 7"},
	{columnType: "bit(1)", value: "n % 2"},
	{columnType: "bit(12)", value: "n"},
	{columnType: "bit(64)", value: randomBits + " >> n % 64"},
	{columnType: "date", value: "DATE'0001-01-01' + INTERVAL n * 3650 - 3650 DAY"},
	{columnType: "datetime", value: "TIMESTAMP'0001-01-01 00:00:00' + INTERVAL n * 300000007 SECOND"},
	{columnType: "datetime(4)", value: "TIMESTAMP'1969-12-31 23:59:59' + INTERVAL n * 2500 MICROSECOND"},
	{columnType: "timestamp(6) NULL", value: "FROM_UNIXTIME(n * 2000000.25)"},
	{columnType: "time", value: "SEC_TO_TIME((n - 500) * 6000)"},
	{columnType: "time(3)", value: "SEC_TO_TIME((n - 500) * 0.25)"},
	{columnType: "char(20)", value: awkwardText},
	{columnType: "char(20) CHARSET utf16", value: awkwardText},
	{columnType: "varchar(20) COLLATE utf8mb4_bin", value: awkwardText},
	{columnType: "varchar(20) CHARSET utf8mb3", value: awkwardText},
	{columnType: "varchar(20) CHARSET latin1", value: "CHAR(n % 256, 32)"},
	{columnType: "varchar(20) CHARSET cp1250", value: awkwardText},
	{columnType: "varchar(20) CHARSET ascii", value: awkwardText},
	{columnType: "varchar(20) CHARSET sjis", value: "CONCAT('日本', n)"},
	{columnType: "varchar(300) CHARSET utf32", value: sizedText},
	{columnType: "varchar(2000)", value: sizedText},
	{columnType: "tinytext", value: sizedText},
	{columnType: "longtext", value: sizedText},
	{columnType: "text CHARSET latin1", value: sizedText},
	{columnType: "binary(9)", value: awkwardText},
	{columnType: "varbinary(9)", value: "UNHEX(HEX(" + randomBits + "))"},
	{columnType: "blob", value: "REPEAT(CHAR(n % 256), 1020 + n % 8)"},
	{columnType: "enum('', 'é', '1', 'N') CHARSET latin1", value: "n % 5"},
	{columnType: "enum('b', 'a')", value: "n % 3"},
	{columnType: "set('é', 'b', '1')", value: "n % 8"},
	{columnType: "json", value: "JSON_OBJECT('a', n / 7e0, 'é', JSON_ARRAY(NULL, n / 7, " + sizedText + "))"},
	{columnType: "json", value: "ELT(1 + n % 3, 'null', '\"N\"', '1.0')"},
	{columnType: "point", value: "POINT(n, n / 7e0)"},
	{columnType: "geometry", value: "ST_GeomFromText(CONCAT('LINESTRING(0 0', REPEAT(',1 1', 1 + n % 99), ')'), 3857)"},
	{columnType: "vector(2)", value: "STRING_TO_VECTOR(CONCAT('[', n, ', 0.1]'))", only: "MySQL 9"},
	{columnType: "uuid", value: "INSERT(INSERT(MD5(n), 13, 1, 1 + n % 7), 17, 1, '8')", only: "MariaDB"},
	{columnType: "inet4", value: "INET_NTOA(n * 4000000)", only: "MariaDB"},
	{columnType: "inet6", value: "CONCAT('::', IF(n % 2, 'ffff:', ''), n, ':1')", only: "MariaDB"},
}

var everyRow = source.Selection{Buckets: []bool{true}, Columns: []int{0}}

// sourceHashes returns the hash of the columns that are not selected, by the row's first cell.
func (p *published) sourceHashes(selection source.Selection) map[int64]uint64 {
	hashes := map[int64]uint64{}
	err := p.reader.List(p.Context(), p.whole(), selection, func(change source.Change, others uint64) error {
		if change.Operation == source.Insert {
			cells := change.New.Cells(nil)
			require.Equal(p, !slices.Contains(selection.Columns, 1), cells[1].IsUnchanged())
			hashes[integerOf(cells[0])] = others
		}
		return nil
	})
	require.NoError(p, err)
	return hashes
}

// disagreeing names the columns whose own hashes are not the source's.
func (p *published) disagreeing(all []int) (types []string) {
	rows := p.read(p.whole())
	for _, column := range all[1:] {
		hashes := p.sourceHashes(source.Selection{
			Buckets: []bool{true}, Columns: slices.Delete(slices.Clone(all), column, column+1),
		})
		hasher := p.reader.NewHasher([]int{column})
		differs := func(r row.Row) bool { return hasher(r.Cells(nil)) != hashes[integerOf(r.Cells(nil)[0])] }
		if slices.ContainsFunc(rows, differs) {
			types = append(types, p.table.Columns[column].Name)
		}
	}
	return types
}

func (p *published) requireAgreement() {
	const buckets = 4
	var all []int
	for i := range p.table.Columns {
		all = append(all, i)
	}
	hashAll := p.reader.NewHasher(all)
	hashOthers := p.reader.NewHasher(all[1:])
	listed := p.sourceHashes(everyRow)
	inBucket := p.sourceHashes(source.Selection{Buckets: []bool{false, false, true, false}, Columns: []int{0}})
	wanted := make([]source.Digest, buckets)
	var total source.Digest
	for _, r := range p.read(p.whole()) {
		cells := r.Cells(nil)
		if hashOthers(cells) != listed[integerOf(cells[0])] {
			p.Fatalf("the hashes differ in the columns %q", p.disagreeing(all))
		}
		hash := hashAll(cells)
		_, found := inBucket[integerOf(cells[0])]
		require.Equal(p, hash%buckets == 2, found)
		for _, digest := range []*source.Digest{&wanted[hash%buckets], &total} {
			digest.Rows++
			digest.Sum += hash
		}
	}
	for _, wanted := range [][]source.Digest{wanted, {total}} {
		digests, err := p.reader.Digest(p.Context(), p.whole(), len(wanted))
		require.NoError(p, err)
		require.Equal(p, wanted, digests)
	}
}

func testHashesAgree(t *testing.T, server *testbed.MySQL) {
	var columns, values []string
	for i, kind := range valueKinds {
		if runsOn(t, server, kind.only) {
			columns = append(columns, fmt.Sprintf("`%d? %%s %s` %[2]s", i, kind.columnType))
			values = append(values, kind.value)
		}
	}
	p := publish(t, server, "CREATE TABLE t (id int, "+strings.Join(columns, ", ")+")").open()
	p.requireAgreement()
	p.fill(1000, "n, "+strings.Join(values, ", "))
	p.exec("INSERT INTO t (id) VALUES (0)", "ALTER TABLE t ADD PRIMARY KEY (id)")
	p.open().requireAgreement()
}

func testHashesDiffer(t *testing.T, server *testbed.MySQL) {
	for columns, rows := range map[string][]string{
		"a varchar(9), b varchar(9)": {
			"NULL, NULL", "'', NULL", "NULL, ''", "'N', NULL", "'', ''", "'a', ''", "'A', ''", "'a ', ''", "'', 'a'",
			"'a,1', 'b'", "'a', '1,b'",
		},
		"a float, b double": {"1, 0.1e0", "1.0000001, 0.1e0", "1, 0.10000000000000002e0", "0, 0", "0, NULL"},
		"a double": {
			"-1.2345678901234566e-300", "-1.2345678901234568e-300", "-1.234567890123457e-300",
			"-1.2345678901234566e-15", "-1.2345678901234568e-15", "5e-324", "1e-323", "1.7976931348623157e308",
		},
		"a varchar(9) CHARSET cp1250": {"'?'", "x'81'"},
		"a date":                      {"NULL", "'0000-00-00'", "'2020-02-31'", "'2020-03-02'"},
	} {
		p := publish(t, server, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, "+columns+")",
			"INSERT INTO t VALUES (NULL, "+strings.Join(rows, "), (NULL, ")+")").open()
		var hashes []uint64
		for _, hash := range p.sourceHashes(everyRow) {
			hashes = append(hashes, hash)
		}
		slices.Sort(hashes)
		require.Len(t, slices.Compact(hashes), len(rows), columns)
	}
}

func testHashesBeyondMaxAllowedPacket(t *testing.T, server *testbed.MySQL) {
	p := publish(t, server, "CREATE TABLE t (id int PRIMARY KEY, a longblob, b longtext, c longtext CHARSET latin1)",
		"INSERT INTO t VALUES (1, REPEAT('a', 99999), REPEAT('b', 99999), 'c'), (2, '', '', REPEAT('c', 99999))")
	rows := p.open().read(p.whole())
	p.exec("SET GLOBAL max_allowed_packet = 16384")
	defer p.exec("SET GLOBAL max_allowed_packet = 256 << 20")
	hashes := p.open().sourceHashes(everyRow)
	hasher := p.reader.NewHasher([]int{1, 2, 3})
	require.Equal(t, hasher(rows[0].Cells(nil)), hashes[1])

	// The server may fail to convert such text. That must not pass for a NULL.
	cells := rows[1].Cells(nil)
	cells[3] = row.Cell(row.Row{}.AppendNull())
	require.NotEqual(t, hasher(cells), hashes[2])
}
