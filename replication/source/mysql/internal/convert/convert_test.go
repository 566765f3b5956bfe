package convert

import (
	"bytes"
	"errors"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
)

// requireReads also tries every shorter input. Those have the missing bytes within their capacity, as in a packet.
func requireReads(t *testing.T, read Reader, value string, wanted row.Row) {
	t.Helper()
	encoded := unhex(value)
	cell, rest, err := read(nil, append(encoded, "next"...))
	require.NoError(t, err, value)
	require.True(t, bytes.Equal(wanted, cell), "%s gives %x, not %x", value, cell, wanted)
	require.Equal(t, "next", string(rest), value)
	for length := range encoded {
		_, _, err := read(nil, encoded[:length])
		require.ErrorIs(t, err, ErrShort, "%d bytes of %s", length, value)
	}
}

func TestLoggedValues(t *testing.T) {
	for _, v := range loggedValues {
		requireReads(t, v.reader(), v.hex, v.cell)
		requireReads(t, v.field.Skipper(), v.hex, nil)
	}
}

func TestSelectedValues(t *testing.T) {
	for _, v := range selectedValues {
		requireReads(t, v.column.Selected(nil), v.hex, v.cell)
	}
}

func TestUnrepresentableValues(t *testing.T) {
	null := row.Row{}.AppendNull()
	for printed, v := range map[string]loggedValue{
		"2023-02-29":          {Type{Name: "date"}, field(mysql.MYSQL_TYPE_DATE, 0), "5dce0f", null},
		"0000-00-00 00:00:00": {Type{Name: "datetime"}, field(mysql.MYSQL_TYPE_DATETIME2, 0), "8000000000", null},
		"0000-00-00 00:00:00.0": {Type{Name: "timestamp", Scale: 1}, field(mysql.MYSQL_TYPE_TIMESTAMP2, 1),
			"0000000000", null},
		"0x61FF": {Type{Name: "varchar"}, field(mysql.MYSQL_TYPE_VARCHAR, 9), "02 61ff", textCell("a?")},
	} {
		cell, rest, err := v.reader()(nil, unhex(v.hex))
		require.Equal(t, Unrepresentable(printed), err)
		require.Equal(t, v.cell, cell)
		require.Empty(t, rest)
	}
}

func TestMalformedValues(t *testing.T) {
	logged := func(column Type, f Field) Reader { return loggedValue{column: column, field: f}.reader() }
	for _, c := range []struct {
		read   Reader
		value  string
		wanted error
	}{
		{logged(Type{Name: "enum"}, field(mysql.MYSQL_TYPE_ENUM, 1, "a")), "02", errLabel},
		{logged(Type{Name: "set"}, field(mysql.MYSQL_TYPE_SET, 1, "a")), "02", errLabel},
		{logged(Type{Name: "binary"}, field(mysql.MYSQL_TYPE_STRING, 1)), "02 6162", errLength},
		{logged(Type{Name: "longblob"}, field(mysql.MYSQL_TYPE_BLOB, 4)), "ffffffff 61", ErrShort},
		{logged(decimal(2, 0), decimalField(2, 0)), "e4", errDecimal},
		{logged(decimal(20, 2), decimalField(20, 2)), "80000000 00000000 64", errDecimal},
		{decimal(5, 2).Selected(nil), "01 78", errDecimal},
		{Type{Name: "uuid"}.Selected(nil), "01 00", errLength},
		{Type{Name: "inet6"}.Selected(nil), "01 00", errLength},
		{Type{Name: "date"}.Selected(nil), "02 e807", errLength},
		{Type{Name: "time"}.Selected(nil), "01 00", errLength},
		{Type{Name: "blob"}.Selected(nil), "fe ffffffffffffffff", ErrShort},
	} {
		_, _, err := c.read(nil, unhex(c.value))
		require.ErrorIs(t, err, c.wanted, c.value)
	}
}

func TestFieldsThatNoServerLogsHaveNoReader(t *testing.T) {
	for name, f := range map[string]Field{
		"decimal":  decimalField(2, 3),
		"datetime": field(mysql.MYSQL_TYPE_DATETIME2, 7),
		"blob":     field(mysql.MYSQL_TYPE_BLOB, 8),
		"float":    field(mysql.MYSQL_TYPE_FLOAT, 2),
		"set":      field(mysql.MYSQL_TYPE_SET, 9),
		"int":      field(200, 0),
	} {
		require.Nil(t, f.Skipper(), name)
		require.Nil(t, Type{Name: name, Precision: 2, Scale: 3}.Logged(f, row.String, nil), name)
	}
}

func TestTheLengthOfALongCHAR(t *testing.T) {
	require.Equal(t, field(mysql.MYSQL_TYPE_STRING, 1020), NewField(mysql.MYSQL_TYPE_STRING, 0xcefc))
	require.Equal(t, field(mysql.MYSQL_TYPE_STRING, 4), NewField(mysql.MYSQL_TYPE_STRING, 0xfe04))
}

func TestCharsets(t *testing.T) {
	utf16, _ := UnicodeCharset("utf16")
	gb18030, err := MappedCharset("gb18030", [][]string{{"61", "61"}, {"D6D0", "E4B8AD"}, {"80", "3F"}})
	require.NoError(t, err)
	for _, c := range []struct {
		charset      *Charset
		text, wanted string
		exact        bool
	}{
		{utf16, "0061 d83dde00", "a😀", true},
		{utf16, "d83d 00", "??", false},
		{gb18030, "61 d6d0 9439fc36", "a中😀", true},
		{gb18030, "80 d6", "??", false},
	} {
		converted, exact := c.charset.Append(nil, unhex(c.text))
		require.Equal(t, c.wanted, string(converted))
		require.Equal(t, c.exact, exact)
	}
	for _, pair := range [][]string{{}, {"", "3F"}, {"zz", "61"}, {"61", "6"}} {
		_, err := MappedCharset("latin1", [][]string{pair})
		require.ErrorContains(t, err, "invalid mapping")
	}
}

func TestWidening(t *testing.T) {
	varchar := func(length int64, charset string) Type {
		return Type{Name: "varchar", Length: length, Charset: charset}
	}
	for _, c := range []struct {
		from, to Type
		widens   bool
	}{
		{Type{Name: "int"}, Type{Name: "bigint"}, true},
		{Type{Name: "tinyint", Unsigned: true}, Type{Name: "smallint"}, true},
		{Type{Name: "tinyint", Unsigned: true}, Type{Name: "tinyint"}, false},
		{Type{Name: "tinyint"}, Type{Name: "smallint", Unsigned: true}, false},
		{decimal(5, 2), decimal(6, 2), true},
		{decimal(5, 2), decimal(6, 3), false},
		{varchar(10, "utf8mb3"), varchar(10, "utf8mb4"), true},
		{varchar(10, "latin1"), varchar(10, "utf8mb4"), false},
		{varchar(63, ""), Type{Name: "tinytext", Length: 255}, true},
		{varchar(64, ""), Type{Name: "tinytext", Length: 255}, false},
		{Type{Name: "point"}, Type{Name: "geometry"}, false},
		{Type{Name: "enum", Full: "enum('a')"}, Type{Name: "enum", Full: "enum('a','b')"}, true},
		{Type{Name: "enum", Full: "enum('?')"}, Type{Name: "enum", Full: "enum('?')"}, false},
	} {
		require.Equal(t, c.widens, c.from.WidensTo(c.to), "%v to %v", c.from, c.to)
	}
}

// readOneCell requires that a reader either fails, or appends exactly one cell and consumes something.
func readOneCell(t *testing.T, read Reader, data []byte) (rest []byte, ok bool) {
	cell, rest, err := read(nil, data)
	if _, adjusted := errors.AsType[Unrepresentable](err); err != nil && !adjusted {
		return nil, false
	}
	if !row.Cell(cell).IsNull() {
		require.Equal(t, textCell(string(cell[4:])), cell)
	}
	require.Less(t, len(rest), len(data))
	return rest, true
}

func FuzzLogged(f *testing.F) {
	for _, v := range loggedValues {
		f.Add(v.column.Name, v.field.Code, v.field.Meta, "", unhex(v.hex))
	}
	f.Add("text", mysql.MYSQL_TYPE_BLOB, uint16(1), "utf16", unhex("04 d83dde00"))
	f.Fuzz(func(t *testing.T, name string, code byte, meta uint16, charsetName string, data []byte) {
		column := Type{Name: name, Precision: int(meta >> 8), Scale: int(meta & 0xff)}
		logged := field(code, meta, "a", "b", "c")
		charset, _ := UnicodeCharset(charsetName)
		skip := logged.Skipper()
		if skip == nil {
			return
		}
		_, afterSkip, skipErr := skip(nil, data)
		read := column.Logged(logged, column.Stored().Kind, charset)
		if read == nil {
			return
		}
		if rest, ok := readOneCell(t, read, data); ok {
			require.NoError(t, skipErr)
			require.Equal(t, len(afterSkip), len(rest))
		}
	})
}

func FuzzSelected(f *testing.F) {
	for _, v := range selectedValues {
		f.Add(v.column.Name, uint8(v.column.Precision), uint8(v.column.Scale), unhex(v.hex))
	}
	f.Fuzz(func(t *testing.T, name string, precision, scale uint8, data []byte) {
		readOneCell(t, Type{Name: name, Precision: int(precision), Scale: int(scale)}.Selected(nil), data)
	})
}
