package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/statement"
)

// decoder turns the events of a dump into changes.
type decoder struct {
	*link
	// tables stand in for the link's.
	tables []*followed
	ctx    context.Context
	sink   source.Sink
	// trouble hears of what keeps some tables from going on. The others do if it returns nil.
	trouble   func([]*followed, error) error
	skip      source.Position
	localOnly bool
	// ledger may be nil.
	ledger *ledger

	// byName has the tables under every name that they have had.
	byName map[statement.Name][]*followed
	// cascading are those that a foreign key may change, and cascaded those that one may have before the review.
	cascading, cascaded []*followed
	// layouts has the latest of each table, and mapped those that the transaction has given numbers.
	layouts map[*followed]*layout
	mapped  map[uint64]*layout

	dump *dump
	// at is the position of the transaction, which has changed the tables that are touched.
	at      source.Position
	touched []*followed
	// running is set inside an XA transaction.
	running  *xaTransaction
	prepared map[string]*xaTransaction
}

func (l *link) newDecoder(ctx context.Context, tables []*followed, sink source.Sink, trouble func([]*followed, error) error) *decoder {
	d := &decoder{
		link: l, tables: tables, ctx: ctx, sink: sink, trouble: trouble,
		byName: map[statement.Name][]*followed{}, layouts: map[*followed]*layout{}, mapped: map[uint64]*layout{}, prepared: map[string]*xaTransaction{},
	}
	for _, t := range tables {
		if t.now.Cascades {
			d.cascading = append(d.cascading, t)
		}
		if t.now.Cascades || t.cascaded {
			d.cascaded = append(d.cascaded, t)
		}
		for _, s := range t.stages {
			if !slices.Contains(d.byName[s.name], t) {
				d.byName[s.name] = append(d.byName[s.name], t)
			}
		}
	}
	return d
}

func (d *decoder) stale(reason string, tables ...*followed) error {
	if len(tables) == 0 {
		return nil
	}
	return d.trouble(tables, &source.Stale{Reason: reason})
}

// suspect is for a transaction that may have changed any of some tables.
func (d *decoder) suspect(tables []*followed, reason string) error {
	if d.isLeftOut() {
		return nil
	}
	return d.stale(reason, slices.DeleteFunc(slices.Clone(tables), func(t *followed) bool { return t.stageAt(d.at) == nil })...)
}

func (d *decoder) exposedToCascades() []*followed {
	if d.at < d.reviewedAt {
		return d.cascaded
	}
	return d.cascading
}

func (d *decoder) hidesCascades(rows *binlog.Event) bool {
	return len(d.exposedToCascades()) > 0 && rows.HidesCascades()
}

// isLeftOut reports whether the transaction came from another server, and is not wanted for that.
func (d *decoder) isLeftOut() bool {
	return d.localOnly && strconv.FormatUint(uint64(d.dump.Transaction.Server), 10) != d.state.variables["server_id"]
}

func (d *decoder) visit(from *dump, event *binlog.Event) error {
	if d.dump = from; event.Begins {
		d.at, d.touched = d.position(from.Transaction.At), d.touched[:0]
		clear(d.mapped)
	}
	if from.Transaction.XA && (from.Inside || event.Ends) {
		return d.hold(event)
	}
	return d.play(event)
}

func (d *decoder) play(event *binlog.Event) error {
	switch event.Kind {
	case binlog.TableMap:
		return d.mapTable(event)
	case binlog.Rows:
		if d.hidesCascades(event) {
			const reason = "It has had a foreign key that cascades, and the log has a change without its cascades: one from before MySQL 9.6, or under innodb_native_foreign_keys."
			if err := d.suspect(d.exposedToCascades(), reason); err != nil {
				return err
			}
		}
		if l := d.mapped[event.TableID()]; l != nil {
			return d.rows(l, event)
		}
	case binlog.Query:
		return d.query(event)
	}
	return nil
}

func (d *decoder) named(event *binlog.Event) (statement.Name, []*followed) {
	database, table := event.TableName()
	name := d.state.key(statement.Name{Database: string(database), Table: string(table)})
	return name, d.byName[name]
}

func (d *decoder) mapTable(event *binlog.Event) (err error) {
	delete(d.mapped, event.TableID())
	name, tables := d.named(event)
	for _, t := range tables {
		s := t.stageAt(d.at)
		if s == nil || s.name != name || d.isLeftOut() {
			continue
		}
		l := d.layouts[t]
		if l == nil || l.stage != s || l.definition != string(event.Definition()) {
			if l, err = d.newLayout(t, s, event); err != nil {
				return err
			}
		}
		d.layouts[t], d.mapped[event.TableID()] = l, l
	}
	return nil
}

// touch must come before a change to a table. It reports whether that is wanted.
func (d *decoder) touch(t *followed) (wanted bool, err error) {
	if len(d.touched) == 0 {
		transaction := &d.dump.Transaction
		id := string(d.at)
		if transaction.GTID.Number != 0 && d.server.config.ChangeLog {
			id = transaction.GTID.Range(1)
		}
		err = d.sink.Begin(d.ctx, source.Transaction{At: d.at, ID: id, Committed: transaction.Time})
	}
	if !slices.Contains(d.touched, t) {
		if d.touched = append(d.touched, t); d.at == d.skip && err == nil {
			err = d.sink.Change(source.Change{Operation: source.Skipped, Table: t.index})
		}
	}
	return d.at != d.skip && err == nil, err
}

func (d *decoder) query(event *binlog.Event) (err error) {
	switch event.Statement.Kind {
	case statement.Write:
		return d.suspect(d.tables, fmt.Sprintf("The log has a write at %s that is not in the row format, and that may have reached any table.", d.at))
	case statement.Rollback, statement.RollbackToSavepoint:
		return d.stale("The log has changes to it in a transaction that was rolled back, in whole or in part.", d.touched...)
	case statement.XACommit, statement.XARollback:
		return d.conclude(event)
	}
	for _, edit := range event.Edits {
		for i := 0; i < len(d.tables) && err == nil; i++ {
			if s := d.tables[i].stageAt(d.at); s != nil && d.state.concerns(edit, s.name) {
				err = d.edit(d.tables[i], edit)
			}
		}
	}
	return err
}

func (d *decoder) edit(t *followed, edit statement.Edit) error {
	switch {
	case edit.Action == statement.Truncate && !d.isLeftOut():
		if wanted, err := d.touch(t); !wanted {
			return err
		}
		return d.sink.Change(source.Change{Operation: source.Truncate, Table: t.index})
	case !d.state.disturbs(edit, t.now):
		return nil
	case d.at >= d.reviewedAt:
		return d.trouble([]*followed{t}, source.ErrChanged)
	case t.shape.Uncopied:
		return d.stale("It was altered while it was being copied.", t)
	case d.at < d.foreseen:
		return nil
	default:
		// The session commits up to here, so that the next review starts with this statement.
		return d.trouble([]*followed{t}, source.ErrChanged)
	}
}
