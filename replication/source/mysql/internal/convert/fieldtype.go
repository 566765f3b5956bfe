package convert

import "github.com/go-mysql-org/go-mysql/mysql"

// Traits are what a table map with full metadata says of a field beside its code.
type Traits struct {
	// HasSign is set if it says whether the field is Unsigned.
	HasSign, Unsigned bool
	// Collation is 0 if it names none.
	Collation uint16
}

var nameOfCode = map[byte]string{
	mysql.MYSQL_TYPE_TINY:       "tinyint",
	mysql.MYSQL_TYPE_SHORT:      "smallint",
	mysql.MYSQL_TYPE_INT24:      "mediumint",
	mysql.MYSQL_TYPE_LONG:       "int",
	mysql.MYSQL_TYPE_LONGLONG:   "bigint",
	mysql.MYSQL_TYPE_NEWDECIMAL: "decimal",
	mysql.MYSQL_TYPE_FLOAT:      "float",
	mysql.MYSQL_TYPE_DOUBLE:     "double",
	mysql.MYSQL_TYPE_BIT:        "bit",
	mysql.MYSQL_TYPE_YEAR:       "year",
	mysql.MYSQL_TYPE_DATE:       "date",
	mysql.MYSQL_TYPE_TIME2:      "time",
	mysql.MYSQL_TYPE_DATETIME2:  "datetime",
	mysql.MYSQL_TYPE_TIMESTAMP2: "timestamp",
	mysql.MYSQL_TYPE_ENUM:       "enum",
	mysql.MYSQL_TYPE_SET:        "set",
	mysql.MYSQL_TYPE_JSON:       "json",
	mysql.MYSQL_TYPE_VARCHAR:    "varchar",
	mysql.MYSQL_TYPE_STRING:     "char",
	mysql.MYSQL_TYPE_BLOB:       "longtext",
	mysql.MYSQL_TYPE_GEOMETRY:   "geometry",
	mysql.MYSQL_TYPE_VECTOR:     "vector",
}

var binaryNames = map[string]string{"varchar": "varbinary", "char": "binary", "longtext": "longblob"}

// Type works out a field's type from the log alone, as far as reading its values takes. The character set is that of
// its collation, or "". A type that the column is known to have had tells what the log does not.
func (f Field) Type(traits Traits, charset string, known Type) Type {
	t := Type{Name: nameOfCode[f.Code], Charset: charset, Unsigned: known.Unsigned}
	if traits.HasSign {
		t.Unsigned = traits.Unsigned
	}
	if charset == "" {
		t.Charset = known.Charset
	}
	if name, isString := binaryNames[t.Name]; isString && (t.Charset == "binary" || t.Charset == "") {
		t.Name = name
		t.Charset = ""
	}
	switch t.Name {
	case "decimal":
		t.Precision = int(f.Meta >> 8)
		t.Scale = int(f.Meta & 0xff)
	case "time", "datetime", "timestamp":
		t.Scale = int(f.Meta)
	case "year":
		t.Full = known.Full
	case "binary":
		// MariaDB logs these as strings of bytes.
		if map[string]uint16{"uuid": 16, "inet6": 16, "inet4": 4}[known.Name] == max(f.Meta, 1) {
			return known
		}
	}
	return t
}
