package stream

// A table that is in doubt will be compared with its source, so its changes from before the review need not add up to
// its rows. They are still wanted, for its change log. The decoder gives what it can of each, and reports no fault.

import (
	"encoding/json"
	"slices"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/statement"
)

// isInDoubtAt reports whether the transaction at a position is one of those.
func (t *Table) isInDoubtAt(at source.Position) bool { return t.doubtFrom <= at && at < t.doubtTo }

// doubtfulName returns the folded name of the table that such a transaction has to change. If another table has taken
// the replica's name, that is whichever table had the name then.
func (t *Table) doubtfulName(at source.Position) statement.Name {
	name := t.History.Latest().Name
	if t.IsLeaving() || !t.Past.Dropped && t.Past.Latest().Name == name {
		return t.Past.At(at).Name
	}
	return name
}

// mapDoubtfulTable is mapTable for a table that is in doubt.
func (d *Decoder) mapDoubtfulTable(t *Table, event *binlog.Event) (err error) {
	l := d.looseLayouts[t]
	version := t.Past.At(d.at)
	if l == nil || l.version != version || l.tableMap != string(event.Definition()) {
		if l, err = newLooseLayout(d.ctx, d.plan, t, d.at, event); err != nil {
			return err
		}
	}
	d.looseLayouts[t] = l
	d.looselyMapped[event.TableID()] = l
	return nil
}

func (d *Decoder) decodeDoubtfulRows(l *looseLayout, event *binlog.Event) error {
	images, err := event.Images()
	if err != nil || images.Columns != len(l.fields) {
		return err
	}
	wanted, err := d.touch(l.table)
	if !wanted {
		return err
	}
	if l.rekeyed && !slices.Contains(d.rekeyed, l.table) {
		d.rekeyed = append(d.rekeyed, l.table)
		if err := d.rekey(l.table, l.identity); err != nil {
			return err
		}
	}
	for data := images.Data; len(data) > 0; {
		change := source.Change{Operation: images.Operation, Table: l.table.Index}
		var isRead bool
		if data, isRead = l.readChange(images, data, &change); !isRead {
			return nil
		}
		if err := d.sink.Change(change); err != nil {
			return err
		}
		if err := l.emitAdjustments(change, d.sink.Change); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) rekey(t *Table, identity source.Identity) error {
	encoded, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	return d.sink.Change(source.Change{Operation: source.Rekey, Table: t.Index, New: encoded})
}

// restoreKeys ends a transaction, so that no batch ends with another key than the reviewed one.
func (d *Decoder) restoreKeys() error {
	for _, t := range d.rekeyed {
		if err := d.rekey(t, t.Shape.Identity); err != nil {
			return err
		}
	}
	d.rekeyed = d.rekeyed[:0]
	return nil
}
