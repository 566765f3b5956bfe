package postgres

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/internal/row"
	"serac/replication/source"
)

// keptBytes is the largest message whose buffers are kept for the next.
const keptBytes = 8 << 20

// field is one value of a tuple, under pglogrepl's TupleDataType letters.
type field struct {
	form  byte
	value []byte
}

// at returns the field for a column.
func (l *layout) at(tuple []field, column int) field {
	if i := l.fields[column]; i >= 0 && len(tuple) > 0 {
		return tuple[i]
	}
	return field{form: pglogrepl.TupleDataTypeNull}
}

// tuples hands the sink the change that an old and a new tuple make.
func (d *decoder) tuples(operation source.Operation, table *streamedTable, body []byte) error {
	d.before, d.after, d.oldKey, d.newRow = d.before[:0], d.after[:0], d.oldKey[:0], d.newRow[:0]
	for rest := body; len(rest) > 0; {
		tuple := &d.before
		switch rest[0] {
		case pglogrepl.UpdateMessageTupleTypeNew:
			tuple = &d.after
		case pglogrepl.UpdateMessageTupleTypeKey, pglogrepl.UpdateMessageTupleTypeOld:
		default:
			return errNotUnderstood("a row of table %q of the kind %q", table.now.label(), rest[0])
		}
		if *tuple, rest = splitTuple(*tuple, rest[1:]); len(*tuple) != table.layout.width {
			return errProtocol
		}
	}
	switch identity := table.identity; {
	case operation == source.Delete && len(d.before) == 0, operation != source.Delete && len(d.after) == 0:
		return errProtocol
	case operation != source.Insert && (identity.Key == nil || identity.Whole && len(d.before) == 0):
		return d.misfit(table, "It has had a replica identity that it has no more.")
	case table.encoding.HasTwins() && (table.hasTwinInKey(d.before) || table.hasTwinInKey(d.after)):
		return table.stale("A row has changed whose key has a character with two codes, and may be that of another row in the replica.")
	}
	err := d.readOldKey(table)
	if err == nil {
		err = d.readNewRow(operation, table)
	}
	if err == nil && operation == source.Delete && body[0] == pglogrepl.DeleteMessageTupleTypeOld && !table.identity.Whole && d.link.publisher.config.ChangeLog {
		d.readDeletedRow(table)
	}
	if err == nil {
		err = d.sink.Change(source.Change{Operation: operation, Table: table.index, OldKey: d.oldKey, New: d.newRow})
	}
	if err == nil && len(table.adjusted) > 0 {
		err = table.report(d.newRow, table.index, d.sink.Change)
	}
	if len(body) > keptBytes {
		d.before, d.after, d.oldKey, d.newRow = nil, nil, nil, nil
	}
	return err
}

// hasTwinInKey reports whether the key of a tuple may be the same in UTF-8 as that of another row.
func (t *streamedTable) hasTwinInKey(tuple []field) bool {
	return !t.identity.Whole && slices.ContainsFunc(t.identity.Key, func(column int) bool {
		return t.codecs[column].IsText() && t.encoding.ContainsTwin(t.layout.at(tuple, column).value)
	})
}

func (d *decoder) readOldKey(table *streamedTable) (err error) {
	for n := 0; n < len(table.identity.Key) && len(d.before) > 0 && err == nil; n++ {
		column := table.identity.Key[n]
		f := table.layout.at(d.before, column)
		if f.form == pglogrepl.TupleDataTypeToast || f.form == pglogrepl.TupleDataTypeNull && !table.identity.Whole {
			return table.stale("A change came without its key, since a partition has another replica identity.")
		}
		d.oldKey, err = d.appendField(table, d.oldKey, column, f)
	}
	table.adjusted = table.adjusted[:0] // they were reported when they were new
	return err
}

// readDeletedRow gives up on a value that cannot be stored, since a delete is how one gets rid of that.
func (d *decoder) readDeletedRow(table *streamedTable) {
	for column := range table.codecs {
		f := table.layout.at(d.before, column)
		longer, err := d.appendField(table, d.newRow, column, f)
		if err != nil || f.form == pglogrepl.TupleDataTypeToast {
			d.newRow = d.newRow[:0]
			break
		}
		d.newRow = longer
	}
	table.adjusted = table.adjusted[:0]
}

func (d *decoder) readNewRow(operation source.Operation, table *streamedTable) (err error) {
	for column := 0; column < len(table.codecs) && len(d.after) > 0 && err == nil; column++ {
		f := table.layout.at(d.after, column)
		switch f.form {
		case pglogrepl.TupleDataTypeToast:
			// An old tuple has NULL for the columns that it leaves out, and an unchanged value is never NULL.
			if old := table.layout.at(d.before, column); old.form != pglogrepl.TupleDataTypeNull {
				f = old
			} else if operation == source.Insert {
				return table.stale("A row entered the row filter without its large values. REPLICA IDENTITY FULL prevents that.")
			}
		case pglogrepl.TupleDataTypeNull:
			if table.Table.Columns[column].Identifier && table.before.hasKeyOf(table.now) {
				return d.misfit(table, "Its key has held NULL.")
			}
		}
		d.newRow, err = d.appendField(table, d.newRow, column, f)
	}
	return err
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
		if rest = rest[1:]; f.form == pglogrepl.TupleDataTypeText || f.form == pglogrepl.TupleDataTypeBinary {
			if len(rest) < 4 || len(rest)-4 < int(binary.BigEndian.Uint32(rest)) {
				return nil, nil
			}
			end := 4 + int(binary.BigEndian.Uint32(rest))
			f.value, rest = rest[4:end], rest[end:]
		}
		fields = append(fields, f)
	}
	return fields, rest
}

func (d *decoder) appendField(t *streamedTable, to row.Row, column int, f field) (row.Row, error) {
	switch f.form {
	case pglogrepl.TupleDataTypeNull:
		return to.AppendNull(), nil
	case pglogrepl.TupleDataTypeToast:
		return to.AppendUnchanged(), nil
	case pglogrepl.TupleDataTypeText, pglogrepl.TupleDataTypeBinary:
	default:
		return nil, errNotUnderstood("a value of table %q in the form %q", t.now.label(), f.form)
	}
	to, err := t.appendValue(to, column, f.value, f.form == pglogrepl.TupleDataTypeBinary)
	if err != nil && t.partsFor != nil && !errors.Is(err, source.ErrNeedsText) {
		return nil, t.stale("It has held a value that cannot be stored.") // the migration may be what mends that
	} else if err != nil {
		return nil, t.explain(column, err, " "+source.SkipHint(d.at))
	}
	return to, nil
}
