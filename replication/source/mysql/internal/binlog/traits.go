package binlog

import (
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/wire"
)

// Traits reads the signs and the collations in a table map, of which Columns has returned the fields.
// Each list in the map only counts the fields of its own class.
func (e *Event) Traits(fields []convert.Field, mariaDB bool) []convert.Traits {
	traits := make([]convert.Traits, len(fields))
	var numbers, texts, labelled []*convert.Traits
	for i, field := range fields {
		switch field.Code {
		case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG,
			mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_NEWDECIMAL, mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE,
			mysql.MYSQL_TYPE_YEAR:
			numbers = append(numbers, &traits[i])
		case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_VECTOR:
			texts = append(texts, &traits[i])
		case mysql.MYSQL_TYPE_GEOMETRY:
			if mariaDB {
				texts = append(texts, &traits[i])
			}
		case mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET:
			labelled = append(labelled, &traits[i])
		}
	}

	in := wire.NewCursor(e.Body)
	readTableName(&in)
	in.PackedBytes() // the codes
	in.PackedBytes() // their parameters
	in.Skip(bitmapBytes(uint64(len(fields))))
	for in.Len() > 0 {
		kind := in.Byte()
		value := in.PackedBytes()
		switch kind {
		case replication.TABLE_MAP_OPT_META_SIGNEDNESS:
			readSigns(value, numbers)
		case replication.TABLE_MAP_OPT_META_DEFAULT_CHARSET:
			readDefaultCollation(value, texts)
		case replication.TABLE_MAP_OPT_META_COLUMN_CHARSET:
			readCollations(value, texts)
		case replication.TABLE_MAP_OPT_META_ENUM_AND_SET_DEFAULT_CHARSET:
			readDefaultCollation(value, labelled)
		case replication.TABLE_MAP_OPT_META_ENUM_AND_SET_COLUMN_CHARSET:
			readCollations(value, labelled)
		}
	}
	return traits
}

// readSigns reads a bit for each field, from the high end of each byte.
func readSigns(bitmap []byte, fields []*convert.Traits) {
	for i, field := range fields[:min(len(fields), 8*len(bitmap))] {
		field.HasSign = true
		field.Unsigned = bitmap[i/8]&(0x80>>(i%8)) != 0
	}
}

// readDefaultCollation reads the most common collation, and then the number and the collation of each other field.
func readDefaultCollation(value []byte, fields []*convert.Traits) {
	in := wire.NewCursor(value)
	common := uint16(in.PackedUint())
	for _, field := range fields {
		field.Collation = common
	}
	for in.Len() > 0 {
		number := in.PackedUint()
		collation := uint16(in.PackedUint())
		if number < uint64(len(fields)) {
			fields[number].Collation = collation
		}
	}
}

func readCollations(value []byte, fields []*convert.Traits) {
	in := wire.NewCursor(value)
	for _, field := range fields {
		field.Collation = uint16(in.PackedUint())
	}
}
