package pgoutput

import (
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/layout"
	"serac/replication/source/postgres/internal/rows"
)

// guess is how the changes after a Relation message are read for a table in doubt, up to the review's position. They
// are for its change log. Its replica is compared afterwards, so nothing here has to be proved, and nothing may fail.
type guess struct {
	table  *streamedTable
	layout *layout.Layout
	// converter is not the table's own, whose labels a recheck would have to explain.
	converter rows.Converter
	// casts has one for each column whose field has another type.
	casts []*cast
}

// guessFor returns nil unless a message is about a table in doubt. If that has been replaced, it is about whichever
// table had the name at the time.
func (d *decoder) guessFor(message *pglogrepl.RelationMessage) *guess {
	table := d.tables[message.RelationID]
	if table == nil || table.InDoubt == nil || table.InDoubt.IsReplaced() {
		table = d.inDoubt[tableName{d.encoding.Decode(message.Namespace), d.encoding.Decode(message.RelationName)}]
	}
	if table == nil {
		return nil
	}
	unobserved := &follow.Table{Transition: table.Transition, Columns: table.Columns}
	g := &guess{
		table:     table,
		layout:    layout.Guess(*table.InDoubt, layout.Message{RelationMessage: message, XID: d.xid}),
		converter: rows.NewConverter(unobserved, d.encoding, d.config.Adjust, &d.xid),
	}
	for column, c := range slices.Concat(table.Now.Columns, table.Retired) {
		var needed *cast
		if i := g.layout.Fields[column]; i >= 0 && !layout.HasType(c, message.Columns[i]) {
			needed = newCast(resolve(*table.InDoubt, message.Columns[i]), c.Resolved, d.encoding)
		}
		g.casts = append(g.casts, needed)
	}
	return g
}

// resolve takes a type that neither fingerprint has for a plain one. If it is not, its values are read as text.
func resolve(t fingerprint.Transition, sent *pglogrepl.RelationMessageColumn) convert.Type {
	for _, c := range slices.Concat(t.Before.Columns, t.Now.Columns) {
		if layout.HasType(c, sent) {
			return c.Resolved
		}
	}
	return convert.Type{OID: sent.DataType, Modifier: sent.TypeModifier}
}

// emitGuessed is emitTuples for a table in doubt.
func (d *decoder) emitGuessed(operation source.Operation, g *guess, body []byte) error {
	if err := d.splitTuples(operation, g.table, g.layout.Width, body); err != nil {
		return err
	}
	hasWholeOld := body[0] == pglogrepl.UpdateMessageTupleTypeOld
	d.oldKey = d.oldKey[:0]
	d.newRow = d.newRow[:0]
	if operation != source.Insert {
		if err := d.guessOldKey(g, hasWholeOld); err != nil {
			return err
		}
	}
	// Even the key of a deleted row may have values that only a retired column can hold.
	if operation != source.Delete || d.config.ChangeLog {
		if err := d.guessRow(operation, g, hasWholeOld); err != nil {
			return err
		}
	}
	if operation == source.Delete {
		g.converter.ForgetAdjustments()
	}
	return d.emit(operation, g.table, &g.converter, len(body))
}

func (d *decoder) guessOldKey(g *guess, hasWholeOld bool) error {
	tuple := d.oldTuple
	if len(tuple) == 0 {
		tuple = d.newTuple
	}
	identity := g.identityIn(tuple, len(d.oldTuple) > 0, hasWholeOld)
	if !slices.Contains(d.guessedKeys, g.table) {
		d.guessedKeys = append(d.guessedKeys, g.table)
	}
	if err := d.rekey(g.table, identity); err != nil {
		return err
	}
	if len(d.oldTuple) == 0 && !identity.Whole {
		return nil
	}
	for _, column := range identity.Key {
		longer, err := g.appendField(d.oldKey, column, withoutUnchanged(g.table.fieldIn(g.layout, tuple, column)))
		if err != nil {
			return err
		}
		d.oldKey = longer
	}
	g.converter.ForgetAdjustments()
	return nil
}

// identityIn returns the table's own identity, unless a tuple lacks that and has another.
func (g *guess) identityIn(tuple []field, isOld, isWholeOld bool) source.Identity {
	now := g.table.Now
	isMissing := func(column int) bool {
		i := g.layout.Fields[column]
		return i < 0 || !tuple[i].hasValue()
	}
	// The flags of a root say nothing about its leaves, while an old key has just the key's values.
	former := slices.Clone(g.layout.Identity.Key)
	if isOld {
		former = now.WholeRow().Key
	}
	former = slices.DeleteFunc(former, isMissing)
	switch {
	case now.Key != nil && !now.Whole && !slices.ContainsFunc(now.Key, isMissing):
		return now.Identity
	case isWholeOld:
		return now.WholeRow()
	case len(former) > 0:
		return now.KeyOf(former)
	case now.Key != nil:
		return now.Identity
	default:
		return now.WholeRow()
	}
}

// restoreKeys gives the sink the tables' own identities back, at the end of a transaction.
func (d *decoder) restoreKeys() error {
	for _, table := range d.guessedKeys {
		if err := d.rekey(table, table.Now.Identity); err != nil {
			return err
		}
	}
	d.guessedKeys = d.guessedKeys[:0]
	return nil
}

func (d *decoder) guessRow(operation source.Operation, g *guess, hasWholeOld bool) error {
	for column := range g.converter.Width() {
		f := g.table.fieldIn(g.layout, d.newTuple, column)
		old := g.table.fieldIn(g.layout, d.oldTuple, column)
		if old.hasValue() && f.form == pglogrepl.TupleDataTypeToast ||
			operation == source.Delete && (hasWholeOld || old.hasValue()) {
			f = old
		}
		if operation != source.Update {
			f = withoutUnchanged(f)
		}
		longer, err := g.appendField(d.newRow, column, f)
		if err != nil {
			return err
		}
		d.newRow = longer
	}
	return nil
}

func withoutUnchanged(f field) field {
	if f.form == pglogrepl.TupleDataTypeToast {
		return field{form: pglogrepl.TupleDataTypeNull}
	}
	return f
}

// appendField appends NULL for a value that the column cannot hold.
func (g *guess) appendField(to row.Row, column int, f field) (row.Row, error) {
	if !f.hasValue() {
		return g.table.appendValueless(to, column, f)
	}
	isBinary := f.form == pglogrepl.TupleDataTypeBinary
	if c := g.casts[column]; c != nil {
		cell, err := c.cell(f.value, isBinary)
		if cell == nil {
			return to.AppendNull(), err
		}
		return append(to, cell...), nil
	}
	longer, err := g.converter.Append(to, column, f.value, isBinary)
	switch {
	case errors.Is(err, source.ErrNeedsText):
		return nil, err
	case err != nil:
		return to.AppendNull(), nil
	case g.table.renames[column].To != nil:
		longer, _ = g.table.relabel(longer, len(to), column, 0)
	}
	return longer, nil
}
