package binlog

import (
	"bytes"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/wire"
)

// Both a table map and a rows event start with a post-header: the table's number, and two bytes of flags.
// Reader.Next returns neither without it.
const (
	tableIDBytes    = 6
	postHeaderBytes = 8
)

func (e *Event) checkPostHeader() error {
	if len(e.Body) < postHeaderBytes {
		return damaged("an event of rows is cut short")
	}
	return nil
}

func (e *Event) checkTableName() error {
	in := wire.NewCursor(e.Body)
	readTableName(&in)
	if in.Failed() {
		return damaged("a table map is cut short")
	}
	return nil
}

// TableID returns the number by which a rows event refers to a table map.
func (e *Event) TableID() uint64 { return mysql.FixedLengthInt(e.Body[:tableIDBytes]) }

// Definition returns the bytes of a table map that stay the same for as long as its table does.
func (e *Event) Definition() []byte { return e.Body[postHeaderBytes:] }

// TableName returns the database and the table that an event names. The event must be a table map.
func (e *Event) TableName() (database, table []byte) {
	in := wire.NewCursor(e.Body)
	return readTableName(&in)
}

// readTableName reads the names in a table map, from a cursor at the post-header. Each name has its length in front,
// and a zero byte behind.
func readTableName(in *wire.Cursor) (database, table []byte) {
	in.Skip(postHeaderBytes)
	database = in.Bytes(uint64(in.Byte()))
	in.Skip(1)
	table = in.Bytes(uint64(in.Byte()))
	in.Skip(1)
	return database, table
}

// Columns reads a table map. The names are nil unless the server logs its full metadata, and otherwise one for each
// field. The result shares no memory with the event.
func (e *Event) Columns() (names []string, fields []convert.Field, err error) {
	in := wire.NewCursor(bytes.Clone(e.Body))
	readTableName(&in)
	codes := in.PackedBytes()
	metadata := wire.NewCursor(in.PackedBytes())
	in.Skip(bitmapBytes(uint64(len(codes)))) // which columns may be NULL
	for _, code := range codes {
		fields = append(fields, convert.NewField(code, readMetadata(&metadata, code)))
	}

	// The optional metadata is a list of types and values.
	for in.Len() > 0 {
		kind := in.Byte()
		value := wire.NewCursor(in.PackedBytes())
		switch kind {
		case replication.TABLE_MAP_OPT_META_COLUMN_NAME:
			names = readNames(&value, len(fields))
		case replication.TABLE_MAP_OPT_META_ENUM_STR_VALUE:
			readLabels(&value, fields, mysql.MYSQL_TYPE_ENUM)
		case replication.TABLE_MAP_OPT_META_SET_STR_VALUE:
			readLabels(&value, fields, mysql.MYSQL_TYPE_SET)
		}
		if value.Failed() {
			in.Fail()
		}
	}
	if in.Failed() || metadata.Failed() || len(fields) == 0 {
		return nil, nil, damaged("a table map cannot be read")
	}
	return names, fields, nil
}

func bitmapBytes(bits uint64) uint64 { return bits/8 + min(bits%8, 1) }

// readMetadata reads the parameters of a column's type, which take up to two bytes.
func readMetadata(in *wire.Cursor, code byte) uint16 {
	switch code {
	case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_NEWDECIMAL:
		return uint16(mysql.BFixedLengthInt(in.Bytes(2)))
	case mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_VAR_STRING, mysql.MYSQL_TYPE_BIT:
		return uint16(in.Uint(2))
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE,
		mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR, mysql.MYSQL_TYPE_JSON,
		mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_TIMESTAMP2:
		return uint16(in.Byte())
	case mysql.MYSQL_TYPE_NEWDATE, mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET,
		mysql.MYSQL_TYPE_TINY_BLOB, mysql.MYSQL_TYPE_MEDIUM_BLOB, mysql.MYSQL_TYPE_LONG_BLOB:
		// The server logs these under other codes.
		in.Fail()
	}
	return 0
}

func readNames(in *wire.Cursor, columns int) []string {
	names := make([]string, columns)
	for i := range names {
		names[i] = string(in.PackedBytes())
	}
	if in.Len() > 0 {
		in.Fail()
	}
	return names
}

// readLabels reads a list of labels for each field that has the code.
func readLabels(in *wire.Cursor, fields []convert.Field, code byte) {
	for i := range fields {
		if fields[i].Code != code || in.Len() == 0 {
			continue
		}
		count := in.PackedUint()
		// Each label takes at least a byte.
		if count > uint64(in.Len()) {
			in.Fail()
			return
		}
		fields[i].Labels = make([][]byte, count)
		for j := range count {
			fields[i].Labels[j] = in.PackedBytes()
		}
	}
}
