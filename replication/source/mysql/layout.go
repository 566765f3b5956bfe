package mysql

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/convert"
)

// hiddenColumn matches those that the server adds for an index, and may show only in its log.
var hiddenColumn = regexp.MustCompile(`^(!hidden!|DB_ROW_HASH_\d+$)`)

// layout reads the rows that follow a table map.
type layout struct {
	rowBuilder
	stage      *stage
	definition string
	// misfit says why they cannot be read, or is "".
	misfit string
	// whole reads all of a row, and key only the columns of its key.
	whole, key []field
	oldKey     row.Row
	// keepsDeleted is set if a change log wants the whole of a deleted row.
	keepsDeleted bool
}

func (d *decoder) newLayout(t *followed, s *stage, event *binlog.Event) (*layout, error) {
	l := &layout{rowBuilder: rowBuilder{table: t, adjust: d.server.config.Adjust}, stage: s, definition: string(event.Definition())}
	l.keepsDeleted = d.server.config.ChangeLog
	names, logged, err := event.Columns()
	if err != nil || names == nil {
		l.misfit = "The log has changes to it without binlog_row_metadata = FULL."
		return l, err
	}
	const unexplained = "The log has changes to it with other columns than its statements explain."
	found := 0
	for i, name := range names {
		skipped := field{read: logged[i].Skipper(), column: -1}
		wanted, staged := skipped, s.index(name)
		if staged >= 0 {
			found++
			if wanted, err = d.field(t, s.columns[staged], logged[i], skipped); err != nil {
				return nil, err
			}
		}
		if wanted.read == nil || staged < 0 && !hiddenColumn.MatchString(name) {
			l.misfit = unexplained
		}
		if l.whole = append(l.whole, wanted); slices.Contains(t.shape.Key, wanted.column) {
			l.key = append(l.key, wanted)
		} else {
			l.key = append(l.key, skipped)
		}
	}
	if found != len(s.columns) {
		l.misfit = unexplained
	}
	return l, nil
}

func (d *decoder) field(t *followed, staged stagedColumn, logged convert.Field, skipped field) (field, error) {
	number, c := slices.Index(t.shape.ColumnIDs, staged.id), t.before.column(staged.id)
	if staged.fresh {
		c = t.now.column(staged.id)
	}
	if number < 0 || c == nil {
		return skipped, nil
	}
	charset, err := d.server.charset(d.ctx, c.Type.Charset)
	return field{c.Type.Logged(logged, t.shape.Columns[number].Type.Kind, charset), number}, err
}

func (d *decoder) rows(l *layout, event *binlog.Event) error {
	images, err := event.Images()
	if err != nil {
		return err
	}
	switch wanted, err := d.touch(l.table); {
	case !wanted:
		return err
	case l.misfit != "":
		return d.stale(l.misfit, l.table)
	case !images.Whole || images.Columns != len(l.whole):
		return d.stale("The log has a change to it with only a part of the row. binlog_row_image = FULL prevents that, with an empty binlog_row_value_options.", l.table)
	}
	for data := images.Data; len(data) > 0; {
		change := source.Change{Operation: images.Operation, Table: l.table.index}
		if data, err = l.readChange(data, &change); errors.Is(err, errAdjustedKey) {
			return d.stale("A row has changed whose key has a character that Unicode lacks, and may be that of another row in the replica.", l.table)
		} else if err != nil {
			return d.unstorable(l.table, err)
		}
		if err = d.sink.Change(change); err == nil {
			err = l.report(change.New, d.sink.Change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) unstorable(t *followed, err error) error {
	return d.trouble([]*followed{t}, explain(err, " "+source.SkipHint(d.at)))
}

func (l *layout) readChange(data []byte, change *source.Change) (rest []byte, err error) {
	if change.Operation != source.Insert {
		if data, err = l.readOldImage(data, change); err != nil || change.Operation == source.Delete {
			return data, err
		}
	}
	if data, err = l.readImage(data, l.whole); err != nil {
		return nil, err
	}
	if change.New = l.row(); change.Operation == source.Update && !l.table.shape.Whole && l.hasKey(change.OldKey) {
		change.OldKey = nil
	}
	return data, nil
}

// readOldImage falls back on the key, since a value that cannot be stored must not keep its row from going.
func (l *layout) readOldImage(data []byte, change *source.Change) (rest []byte, err error) {
	whole := l.keepsDeleted && change.Operation == source.Delete && !l.table.shape.Whole
	if whole {
		if rest, err = l.readImage(data, l.whole); err == nil {
			change.New = l.row()
		}
	}
	if !whole || err != nil {
		if rest, err = l.readImage(data, l.key); err != nil {
			return nil, err
		}
	}
	l.oldKey, l.adjusted = l.appendKey(l.oldKey[:0]), l.adjusted[:0] // they were reported when they were new
	change.OldKey = l.oldKey
	return rest, nil
}

var errAdjustedKey = errors.New("text in a key was adjusted")

func (l *layout) readImage(data []byte, fields []field) (rest []byte, err error) {
	l.adjusted = l.adjusted[:0]
	rest, err = l.read(fields, 0, data)
	if err == nil && l.hasAdjustedKey() {
		return nil, errAdjustedKey
	}
	return rest, err
}

func (l *layout) hasKey(key row.Row) (same bool) {
	for _, number := range l.table.shape.Key {
		if key, same = bytes.CutPrefix(key, l.cell(number)); !same {
			return false
		}
	}
	return true
}
