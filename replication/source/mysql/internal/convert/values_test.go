package convert

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/row"
)

func unhex(text string) []byte {
	decoded, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		panic(err)
	}
	return decoded
}

func textCell(text string) row.Row { return row.Row{}.Append([]byte(text)) }

func hexCell(text string) row.Row { return row.Row{}.Append(unhex(text)) }

func intCell(n int32) row.Row { return row.Row{}.Append(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func longCell(n int64) row.Row {
	return row.Row{}.Append(binary.BigEndian.AppendUint64(nil, uint64(n)))
}

func decimalCell(unscaled int64) row.Row {
	high := binary.BigEndian.AppendUint64(nil, uint64(unscaled>>63))
	return row.Row{}.Append(binary.BigEndian.AppendUint64(high, uint64(unscaled)))
}

func field(code byte, meta uint16, labels ...string) Field {
	f := Field{Code: code, Meta: meta}
	for _, label := range labels {
		f.Labels = append(f.Labels, []byte(label))
	}
	return f
}

func decimal(precision, scale int) Type {
	return Type{Name: "decimal", Precision: precision, Scale: scale}
}

func decimalField(precision, scale uint16) Field {
	return field(mysql.MYSQL_TYPE_NEWDECIMAL, precision<<8|scale)
}

var (
	leapDay  = intCell(19782)
	leapNoon = longCell(time.Date(2024, 2, 29, 12, 34, 56, 789_000_000, time.UTC).UnixMicro())
)

type loggedValue struct {
	column Type
	field  Field
	hex    string
	cell   row.Row
}

func (v loggedValue) reader() Reader { return v.column.Logged(v.field, v.column.Stored().Kind, nil) }

// loggedValues are as a row event has them.
var loggedValues = []loggedValue{
	{Type{Name: "tinyint"}, field(mysql.MYSQL_TYPE_TINY, 0), "ff", intCell(-1)},
	{Type{Name: "smallint", Unsigned: true}, field(mysql.MYSQL_TYPE_SHORT, 0), "ffff", intCell(65535)},
	{Type{Name: "mediumint"}, field(mysql.MYSQL_TYPE_INT24, 0), "000080", intCell(-8388608)},
	{Type{Name: "int", Unsigned: true}, field(mysql.MYSQL_TYPE_LONG, 0), "ffffffff", longCell(4294967295)},
	{Type{Name: "bigint"}, field(mysql.MYSQL_TYPE_LONGLONG, 0), "feffffffffffffff", longCell(-2)},
	{
		Type{Name: "bigint", Unsigned: true}, field(mysql.MYSQL_TYPE_LONGLONG, 0),
		"ffffffffffffffff", hexCell("0000000000000000 ffffffffffffffff"),
	},
	{Type{Name: "float"}, field(mysql.MYSQL_TYPE_FLOAT, 4), "0000c03f", hexCell("3fc00000")},
	{Type{Name: "double"}, field(mysql.MYSQL_TYPE_DOUBLE, 8), "000000000000f83f", hexCell("3ff8000000000000")},
	{decimal(14, 4), decimalField(14, 4), "81 0dfb38d2 04d2", decimalCell(1234567890_1234)},
	{decimal(14, 4), decimalField(14, 4), "7e f204c72d fb2d", decimalCell(-1234567890_1234)},
	{decimal(20, 2), decimalField(20, 2), "7ffffffe fffffffd fc", decimalCell(-1000000002_03)},
	{decimal(40, 4), decimalField(40, 4), "80000000 00000000 00000001 00000002 0003", textCell("1000000002.0003")},
	{Type{Name: "year"}, field(mysql.MYSQL_TYPE_YEAR, 0), "7c", intCell(2024)},
	{Type{Name: "year"}, field(mysql.MYSQL_TYPE_YEAR, 0), "00", intCell(0)},
	{Type{Name: "date"}, field(mysql.MYSQL_TYPE_DATE, 0), "5dd00f", leapDay},
	{Type{Name: "time"}, field(mysql.MYSQL_TYPE_TIME2, 0), "b46efb", textCell("838:59:59")},
	{Type{Name: "time", Scale: 2}, field(mysql.MYSQL_TYPE_TIME2, 2), "7ffffe f6", textCell("-00:00:01.10")},
	{Type{Name: "datetime", Scale: 3}, field(mysql.MYSQL_TYPE_DATETIME2, 3), "99b2bac8b8 1ed2", leapNoon},
	{Type{Name: "timestamp", Scale: 3}, field(mysql.MYSQL_TYPE_TIMESTAMP2, 3), "65e079f0 1ed2", leapNoon},
	{Type{Name: "bit"}, field(mysql.MYSQL_TYPE_BIT, 1<<8|2), "0201", hexCell("0201")},
	{Type{Name: "varchar"}, field(mysql.MYSQL_TYPE_VARCHAR, 40), "03 61c3a9", textCell("aé")},
	{Type{Name: "varchar"}, field(mysql.MYSQL_TYPE_VARCHAR, 400), "0200 6162", textCell("ab")},
	{Type{Name: "longblob"}, field(mysql.MYSQL_TYPE_BLOB, 4), "02000000 00ff", hexCell("00ff")},
	{Type{Name: "binary"}, field(mysql.MYSQL_TYPE_STRING, 4), "01 61", hexCell("61000000")},
	{Type{Name: "inet4"}, field(mysql.MYSQL_TYPE_STRING, 4), "03 c00002", textCell("192.0.2.0")},
	{Type{Name: "enum"}, field(mysql.MYSQL_TYPE_ENUM, 1, "a", "b"), "02", textCell("b")},
	{Type{Name: "enum"}, field(mysql.MYSQL_TYPE_ENUM, 1, "a", "b"), "00", textCell("")},
	{Type{Name: "set"}, field(mysql.MYSQL_TYPE_SET, 1, "a", "b", "c"), "05", textCell("a,c")},
	{Type{Name: "json"}, field(mysql.MYSQL_TYPE_JSON, 4), "02000000 0401", textCell("true")},
}

// selectedValues are as the result of a prepared statement has them.
var selectedValues = []struct {
	column Type
	hex    string
	cell   row.Row
}{
	{Type{Name: "mediumint"}, "feffffff", intCell(-2)},
	{Type{Name: "bigint"}, "0100000000000000", longCell(1)},
	{Type{Name: "year"}, "e807", intCell(2024)},
	{Type{Name: "float"}, "0000c03f", hexCell("3fc00000")},
	{Type{Name: "double"}, "000000000000f83f", hexCell("3ff8000000000000")},
	{decimal(5, 2), "05 2d312e3530", decimalCell(-150)},
	{Type{Name: "date"}, "04 e807021d", leapDay},
	{Type{Name: "datetime", Scale: 3}, "0b e807021d 0c2238 080a0c00", leapNoon},
	{Type{Name: "time"}, "00", textCell("00:00:00")},
	{Type{Name: "time"}, "08 01 22000000 163b3b", textCell("-838:59:59")},
	{Type{Name: "varchar"}, "03 61c3a9", textCell("aé")},
	{Type{Name: "blob"}, "fc 0001" + strings.Repeat("61", 256), textCell(strings.Repeat("a", 256))},
	{Type{Name: "inet4"}, "04 c0000201", textCell("192.0.2.1")},
}

// nestedJSON is {"a": [1, "x", null], "bc": 70000}.
const nestedJSON = `00 0200 2800  1200 0100  1300 0200  02 1500  07 2400  61 6263
	0300 0f00  05 0100  0c 0d00  04 0000  01 78
	70110100`
