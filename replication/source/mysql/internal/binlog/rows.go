package binlog

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/convert"
)

// Both a table map and a rows event start with the table's number and flags.
const tableIDBytes, postHeaderBytes = 6, 8

type rowsForm struct {
	operation source.Operation
	// extended events have a part of any length after the flags. Partial ones have JSON as a list of changes.
	extended, compressed, partial bool
}

var rowsEvents = map[replication.EventType]rowsForm{
	replication.WRITE_ROWS_EVENTv1:                      {operation: source.Insert},
	replication.UPDATE_ROWS_EVENTv1:                     {operation: source.Update},
	replication.DELETE_ROWS_EVENTv1:                     {operation: source.Delete},
	replication.WRITE_ROWS_EVENTv2:                      {operation: source.Insert, extended: true},
	replication.UPDATE_ROWS_EVENTv2:                     {operation: source.Update, extended: true},
	replication.DELETE_ROWS_EVENTv2:                     {operation: source.Delete, extended: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {operation: source.Update, extended: true, partial: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {operation: source.Insert, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {operation: source.Update, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {operation: source.Delete, compressed: true},
}

// TableID returns the number by which a rows event refers to a table map.
func (e *Event) TableID() uint64 { return mysql.FixedLengthInt(e.Body[:tableIDBytes]) }

// TableName is for a table map.
func (e *Event) TableName() (database, table []byte) {
	names := e.Body[postHeaderBytes:]
	database, names = names[1:][:names[0]], names[int(names[0])+2:]
	return database, names[1:][:names[0]]
}

// Definition returns the bytes of a table map that are the same whenever its table is.
func (e *Event) Definition() []byte { return e.Body[postHeaderBytes:] }

// Columns reads a table map. The names are nil unless the server logs its full metadata.
func (r *Reader) Columns(e *Event) (names []string, fields []convert.Field, err error) {
	raw := slices.Concat(make([]byte, headerBytes), e.Body)
	if r.checksums {
		raw = append(raw, 0, 0, 0, 0)
	}
	raw[4] = byte(e.Type)
	binary.LittleEndian.PutUint32(raw[9:], uint32(len(raw)))
	parser := replication.NewBinlogParser()
	parsed, err := parser.Parse(r.format)
	if err == nil {
		parsed, err = parser.Parse(raw)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: a table map cannot be read", ErrDamaged)
	}
	table, _ := parsed.Event.(*replication.TableMapEvent)
	labels := map[byte][][][]byte{mysql.MYSQL_TYPE_ENUM: table.EnumStrValue, mysql.MYSQL_TYPE_SET: table.SetStrValue}
	for i, code := range table.ColumnType {
		field := convert.Field{Code: code, Meta: table.ColumnMeta[i]}.Resolved()
		if lists := labels[field.Code]; len(lists) > 0 {
			field.Labels, labels[field.Code] = lists[0], lists[1:]
		}
		fields = append(fields, field)
	}
	return table.ColumnNameString(), fields, nil
}

// Images are the rows of an event. An update has two for each, and each starts with a bit for every column that is NULL.
type Images struct {
	Operation source.Operation
	Columns   int
	// Whole is set if they have all the values of all columns.
	Whole bool
	Data  []byte
}

// HidesCascades reports whether a rows event may have set off cascades in InnoDB, which logs none of their rows.
func (e *Event) HidesCascades() bool {
	const noForeignKeyChecks, serverForeignKeys = 1 << 1, 1 << 4
	return rowsEvents[e.Type].operation != source.Insert && e.Body[tableIDBytes]&(noForeignKeyChecks|serverForeignKeys) == 0
}

// Images reads a rows event.
func (e *Event) Images() (images Images, err error) {
	form, rest := rowsEvents[e.Type], e.Body[postHeaderBytes:]
	if form.extended {
		rest = rest[binary.LittleEndian.Uint16(rest):]
	}
	columns, _, size := mysql.LengthEncodedInt(rest)
	images = Images{Operation: form.operation, Columns: int(columns), Whole: !form.partial, Data: rest[size:]}
	if images.takePresence(); form.operation == source.Update {
		images.takePresence()
	}
	if form.compressed {
		images.Data, err = inflate(images.Data)
	}
	return images, err
}

func (i *Images) takePresence() {
	for column := range i.Columns {
		i.Whole = i.Whole && i.Data[column/8]>>(column%8)&1 != 0
	}
	i.Data = i.Data[(i.Columns+7)/8:]
}
