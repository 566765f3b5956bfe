package stream

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/history"
)

// hiddenColumn matches the columns that the server adds for an index, and may show only in its log.
var hiddenColumn = regexp.MustCompile(`^(!hidden!|DB_ROW_HASH_\d+$)`)

var errAdjustedKey = errors.New("text in a key was adjusted")

// layout reads the rows that follow a table map, and puts their values into the columns of the table's shape.
type layout struct {
	table *Table
	// The layout holds for this version of the table, and a table map with these bytes.
	version  *history.Version
	tableMap string
	// mismatch says why the rows cannot be read, or is "".
	mismatch string
	// whole reads all values of a row, and key only those of its key.
	whole, key []convert.ColumnReader
	// keepsDeleted is set if a change log wants the whole of a deleted row.
	keepsDeleted bool

	// defaults has the cell for each new column that the version lacks, by its index. It is nil if there is none.
	defaults map[int]row.Cell

	builder convert.RowBuilder
	oldKey  row.Row
	// filled is the last row with the defaults.
	filled row.Row
}

func newLayout(
	ctx context.Context, p *Plan, t *Table, version *history.Version, tableMap *binlog.Event,
) (*layout, error) {
	const unexplained = "The log has changes to it with other columns than its statements explain."
	l := &layout{
		table:        t,
		version:      version,
		tableMap:     string(tableMap.Definition()),
		keepsDeleted: p.Config.ChangeLog,
		builder:      convert.RowBuilder{Table: &t.Shape, Index: t.Index, Adjust: p.Config.Adjust},
	}
	names, fields, err := tableMap.Columns()
	if err != nil || names == nil {
		l.mismatch = "The log has changes to it without binlog_row_metadata = FULL."
		return l, err
	}
	found := 0
	for i, name := range names {
		skipper := convert.ColumnReader{Read: fields[i].Skipper(), Column: -1}
		reader := skipper
		known := version.Index(name)
		if known >= 0 {
			found++
			if column, of := t.target(version.Columns[known]); column >= 0 {
				charset, err := p.Start.Server.Charsets.Get(ctx, of.Charset)
				if err != nil {
					return nil, err
				}
				read := of.Logged(fields[i], t.Shape.Columns[column].Type.Kind, charset)
				reader = convert.ColumnReader{Read: read, Column: column}
			}
		}
		if reader.Read == nil || known < 0 && !hiddenColumn.MatchString(name) {
			l.mismatch = unexplained
		}
		l.whole = append(l.whole, reader)
		if slices.Contains(t.Shape.Key, reader.Column) {
			l.key = append(l.key, reader)
		} else {
			l.key = append(l.key, skipper)
		}
	}
	if found != len(version.Columns) {
		l.mismatch = unexplained
	}
	for id, cell := range t.Defaults {
		if slices.ContainsFunc(version.Columns, func(c history.Column) bool { return c.ID == id }) {
			continue
		}
		if l.defaults == nil {
			l.defaults = map[int]row.Cell{}
		}
		l.defaults[slices.Index(t.Shape.ColumnIDs, id)] = cell
	}
	return l, nil
}

// row returns the builder's last row, as if the columns had already been added that its version lacks.
func (l *layout) row() row.Row {
	rest := l.builder.Row()
	if l.defaults == nil {
		return rest
	}
	l.filled = l.filled[:0]
	for column := 0; len(rest) > 0; column++ {
		var cell row.Cell
		cell, rest = rest.Next()
		if value, isNew := l.defaults[column]; isNew {
			cell = value
		}
		l.filled = append(l.filled, cell...)
	}
	return l.filled
}

// appendKey appends the key of the last row. A new column is only part of a key that is the whole row.
func (l *layout) appendKey(to row.Row) row.Row {
	if l.defaults == nil || !l.table.Shape.Whole {
		return l.builder.AppendKey(to)
	}
	rest := l.row()
	for range l.table.Shape.Key {
		var cell row.Cell
		cell, rest = rest.Next()
		to = append(to, cell...)
	}
	return to
}

// target returns the index in Shape of a version's column, or -1 if it is not replicated, and its type in that version.
func (t *Table) target(c history.Column) (int, convert.Type) {
	defined := t.History.Before.Column(c.ID)
	if c.Redefined {
		defined = t.Now.Column(c.ID)
	}
	if defined == nil || defined.Virtual {
		return -1, convert.Type{}
	}
	return slices.Index(t.Shape.ColumnIDs, c.ID), defined.Type
}

// readChange fills in a change from its one or two row images. Its rows are valid until the next call.
func (l *layout) readChange(data []byte, change *source.Change) (rest []byte, err error) {
	if change.Operation != source.Insert {
		data, err = l.readOldImage(data, change)
		if err != nil || change.Operation == source.Delete {
			return data, err
		}
	}
	if data, err = l.readImage(data, l.whole); err != nil {
		return nil, err
	}
	change.New = l.row()
	if change.Operation == source.Update && !l.table.Shape.Whole && l.builder.HasKey(change.OldKey) {
		change.OldKey = nil
	}
	return data, nil
}

// readOldImage reads the key of the row before the change, and all of a deleted row if that is wanted. If that fails it
// makes do with the key, since a value that cannot be stored must not keep its row from being deleted.
func (l *layout) readOldImage(data []byte, change *source.Change) (rest []byte, err error) {
	wantsWhole := l.keepsDeleted && change.Operation == source.Delete && !l.table.Shape.Whole
	if wantsWhole {
		rest, err = l.readImage(data, l.whole)
	}
	if wantsWhole && err == nil {
		change.New = l.row()
	} else if rest, err = l.readImage(data, l.key); err != nil {
		return nil, err
	}
	l.oldKey = l.appendKey(l.oldKey[:0])
	l.builder.ForgetAdjustments() // they were emitted when the values were new
	change.OldKey = l.oldKey
	return rest, nil
}

func (l *layout) readImage(data []byte, readers []convert.ColumnReader) ([]byte, error) {
	l.builder.ForgetAdjustments()
	rest, err := l.builder.Read(readers, 0, data)
	if err == nil && l.builder.HasAdjustedKey() {
		return nil, errAdjustedKey
	}
	return rest, err
}
