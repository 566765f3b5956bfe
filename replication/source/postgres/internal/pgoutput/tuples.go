package pgoutput

import (
	"encoding/binary"

	"github.com/jackc/pglogrepl"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/rows"
)

// field is one value of a tuple. Its form is one of pglogrepl's TupleDataType letters.
type field struct {
	form byte
	// isDefault is set, without a form, in place of a column that is newer than the tuple and has a constant default.
	isDefault bool
	value     []byte
}

// buffers hold the current change, and are used again for the next.
type buffers struct {
	oldTuple, newTuple []field
	oldKey, newRow     row.Row
}

// emitTuples hands the sink the change that an old and a new tuple make.
func (d *decoder) emitTuples(operation source.Operation, table *streamedTable, body []byte) error {
	if err := d.splitTuples(operation, table, table.layout.Width, body); err != nil {
		return err
	}
	if err := d.checkTuples(operation, table); err != nil {
		return err
	}
	if err := d.readOldKey(table); err != nil {
		return err
	}
	if err := d.readNewRow(operation, table); err != nil {
		return err
	}
	if err := table.checkBounds(d.newRow); err != nil {
		return err
	}
	isWholeDelete := operation == source.Delete && body[0] == pglogrepl.DeleteMessageTupleTypeOld
	if isWholeDelete && !table.identity.Whole && d.config.ChangeLog {
		d.readDeletedRow(table)
	}
	return d.emit(operation, table, &table.converter, len(body))
}

// emit hands the sink the change in the buffers, and the adjustments that a converter has made for it.
func (d *decoder) emit(operation source.Operation, table *streamedTable, converter *rows.Converter, bytes int) error {
	change := source.Change{Operation: operation, Table: table.index, OldKey: d.oldKey, New: d.newRow}
	if bytes > rows.KeptBytes {
		d.buffers = buffers{}
	}
	if err := d.sink.Change(change); err != nil {
		return err
	}
	if converter.HasAdjustments() {
		return converter.EmitAdjustments(change.New, table.index, d.sink.Change)
	}
	return nil
}

func (d *decoder) splitTuples(operation source.Operation, table *streamedTable, width int, body []byte) error {
	d.oldTuple = d.oldTuple[:0]
	d.newTuple = d.newTuple[:0]
	for len(body) > 0 {
		tuple := &d.oldTuple
		switch body[0] {
		case pglogrepl.UpdateMessageTupleTypeNew:
			tuple = &d.newTuple
		case pglogrepl.UpdateMessageTupleTypeKey, pglogrepl.UpdateMessageTupleTypeOld:
		default:
			return client.ErrNotUnderstood("a row of table %q of the kind %q", table.Now.Label(), body[0])
		}
		*tuple, body = splitTuple(*tuple, body[1:])
		if len(*tuple) != width {
			return client.ErrProtocol
		}
	}
	if operation == source.Delete && len(d.oldTuple) == 0 || operation != source.Delete && len(d.newTuple) == 0 {
		return client.ErrProtocol
	}
	return nil
}

// splitTuple appends the fields of the tuple at the start of from. It returns none if that is cut short.
func splitTuple(fields []field, from []byte) (_ []field, rest []byte) {
	if len(from) < 2 {
		return nil, nil
	}
	rest = from[2:]
	for range binary.BigEndian.Uint16(from) {
		if len(rest) == 0 {
			return nil, nil
		}
		f := field{form: rest[0]}
		rest = rest[1:]
		if f.hasValue() {
			if len(rest) < 4 || len(rest)-4 < int(binary.BigEndian.Uint32(rest)) {
				return nil, nil
			}
			end := 4 + int(binary.BigEndian.Uint32(rest))
			f.value = rest[4:end]
			rest = rest[end:]
		}
		fields = append(fields, f)
	}
	return fields, rest
}

// checkTuples makes sure that the tuples can name the row that they change.
func (d *decoder) checkTuples(operation source.Operation, table *streamedTable) error {
	hasOld := len(d.oldTuple) > 0
	switch {
	case operation != source.Insert && (table.identity.Key == nil || table.identity.Whole && !hasOld):
		return d.errMismatch(table, "It has had a replica identity that it has no more.")
	case d.encoding.HasDuplicates() && (table.hasAmbiguousKey(d.oldTuple) || table.hasAmbiguousKey(d.newTuple)):
		return table.ErrStale("A row has changed whose key has a character with two codes, " +
			"and may be that of another row in the replica.")
	}
	return nil
}

func (d *decoder) readOldKey(table *streamedTable) error {
	d.oldKey = d.oldKey[:0]
	if len(d.oldTuple) > 0 {
		for _, column := range table.identity.Key {
			f := table.field(d.oldTuple, column)
			if f.form == pglogrepl.TupleDataTypeToast ||
				f.form == pglogrepl.TupleDataTypeNull && !table.identity.Whole {
				return table.ErrStale("A change came without its key, since a partition has another replica identity.")
			}
			longer, err := d.appendField(table, d.oldKey, column, f)
			if err != nil {
				return err
			}
			d.oldKey = longer
		}
	}
	table.converter.ForgetAdjustments()
	return nil
}

func (d *decoder) readNewRow(operation source.Operation, table *streamedTable) error {
	d.newRow = d.newRow[:0]
	if len(d.newTuple) == 0 {
		return nil
	}
	for column := range table.converter.Width() {
		f := table.field(d.newTuple, column)
		switch f.form {
		case pglogrepl.TupleDataTypeToast:
			// An old tuple has NULL for the columns that it leaves out, and an unchanged value is never NULL.
			if old := table.field(d.oldTuple, column); old.form != pglogrepl.TupleDataTypeNull {
				f = old
			} else if operation == source.Insert {
				return table.ErrStale("A row entered the row filter without its large values. " +
					"REPLICA IDENTITY FULL prevents that.")
			}
		case pglogrepl.TupleDataTypeNull:
			if table.Columns[column].Identifier && table.Before.HasKeyOf(table.Now) {
				return d.errMismatch(table, "Its key has held NULL.")
			}
		}
		longer, err := d.appendField(table, d.newRow, column, f)
		if err != nil {
			return err
		}
		d.newRow = longer
	}
	return nil
}

// readDeletedRow reads the whole old row for the change log. It leaves the row empty if a value cannot be stored,
// since a delete is how one gets rid of such a value.
func (d *decoder) readDeletedRow(table *streamedTable) {
	for column := range table.converter.Width() {
		f := table.field(d.oldTuple, column)
		longer, err := d.appendField(table, d.newRow, column, f)
		if err != nil || f.form == pglogrepl.TupleDataTypeToast {
			d.newRow = d.newRow[:0]
			break
		}
		d.newRow = longer
	}
	table.converter.ForgetAdjustments()
}

func (d *decoder) appendField(table *streamedTable, to row.Row, column int, f field) (row.Row, error) {
	if !f.hasValue() {
		return table.appendValueless(to, column, f)
	}
	start := len(to)
	to, err := table.converter.Append(to, column, f.value, f.form == pglogrepl.TupleDataTypeBinary)
	if err != nil {
		return nil, table.converter.Explain(column, err, " "+source.SkipHint(d.at))
	}
	if table.renames[column].To == nil {
		return to, nil
	}
	to, isSure := table.relabel(to, start, column, d.xid)
	if !isSure {
		return nil, d.errMismatch(table, "An enum label may have been given the former name of another.")
	}
	return to, nil
}

func (f field) hasValue() bool {
	return f.form == pglogrepl.TupleDataTypeText || f.form == pglogrepl.TupleDataTypeBinary
}

func (t *streamedTable) appendValueless(to row.Row, column int, f field) (row.Row, error) {
	switch {
	case f.form == pglogrepl.TupleDataTypeNull:
		return to.AppendNull(), nil
	case f.form == pglogrepl.TupleDataTypeToast:
		return to.AppendUnchanged(), nil
	case f.isDefault:
		return append(to, t.defaults[column]...), nil
	default:
		return nil, client.ErrNotUnderstood("a value of table %q in the form %q", t.Now.Label(), f.form)
	}
}
