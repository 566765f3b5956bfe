package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/history"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

// FaultHandler is told when the log no longer accounts for some tables' rows. If it returns nil, the others go on.
type FaultHandler func([]*Table, error) error

// Decoder turns events into changes, for one goroutine.
type Decoder struct {
	ctx     context.Context
	plan    *Plan
	server  *publisher.Server
	tables  []*Table
	sink    source.Sink
	onFault FaultHandler
	// Only the stream sets these three. The first two are as in source.Config.
	skip      source.Position
	localOnly bool
	tracker   *checkpoint.Tracker

	// byName has the tables under every folded name that they have had.
	byName map[statement.Name][]*Table
	// cascading are the tables that a foreign key may change, and everCascading adds those that had such a key.
	cascading, everCascading []*Table
	// layouts has the latest of each table.
	layouts      map[*Table]*layout
	looseLayouts map[*Table]*looseLayout

	// These describe the current transaction. mapped has the layouts by the numbers that its table maps have given out.
	transaction *binlog.Transaction
	at          source.Position
	touched     []*Table
	mapped      map[uint64]*layout
	// looselyMapped is mapped for the tables in doubt, and rekeyed are those of them that go by another key.
	looselyMapped map[uint64]*looseLayout
	rekeyed       []*Table

	// runningXA is the XA transaction whose events are being read, and preparedXA has those that wait, by their XIDs.
	runningXA  *xaTransaction
	preparedXA map[string]*xaTransaction
}

// NewReplay returns a decoder for a stretch of the log that a snapshot reads again. Unlike the stream's, it leaves out
// no transaction, and also takes those from before a table's first position.
func (p *Plan) NewReplay(ctx context.Context, sink source.Sink, onFault FaultHandler) *Decoder {
	var tables []*Table
	for _, t := range p.Tables {
		unbounded := *t
		unbounded.from = ""
		unbounded.doubtTo = ""
		tables = append(tables, &unbounded)
	}
	return p.newDecoder(ctx, tables, sink, onFault)
}

func (p *Plan) newDecoder(ctx context.Context, tables []*Table, sink source.Sink, onFault FaultHandler) *Decoder {
	d := &Decoder{
		ctx:           ctx,
		plan:          p,
		server:        p.Start.Server,
		tables:        tables,
		sink:          sink,
		onFault:       onFault,
		byName:        map[statement.Name][]*Table{},
		layouts:       map[*Table]*layout{},
		mapped:        map[uint64]*layout{},
		looseLayouts:  map[*Table]*looseLayout{},
		looselyMapped: map[uint64]*looseLayout{},
		preparedXA:    map[string]*xaTransaction{},
	}
	for _, t := range tables {
		if t.Now.Cascades {
			d.cascading = append(d.cascading, t)
		}
		if t.Now.Cascades || t.History.HadCascades {
			d.everCascading = append(d.everCascading, t)
		}
		versions := t.History.Versions
		if t.doubtTo != "" {
			versions = slices.Concat(versions, t.Past.Versions)
		}
		for _, version := range versions {
			if !slices.Contains(d.byName[version.Name], t) {
				d.byName[version.Name] = append(d.byName[version.Name], t)
			}
		}
	}
	return d
}

// Close frees the XA transactions that have not ended.
func (d *Decoder) Close() {
	d.runningXA.close()
	for _, x := range d.preparedXA {
		x.close()
	}
}

// Visit decodes the event that a reader has just returned, or holds it back if it is part of an XA transaction.
func (d *Decoder) Visit(from *binlog.Reader, event *binlog.Event) error {
	d.transaction = &from.Transaction
	if event.Begins {
		d.at = d.plan.Start.Position(from.Transaction.At)
		d.touched = d.touched[:0]
		clear(d.mapped)
		clear(d.looselyMapped)
	}
	var err error
	if from.Transaction.XA && (from.Inside || event.Ends) {
		err = d.holdXA(event)
	} else {
		err = d.decode(event)
	}
	if err != nil || !event.Ends {
		return err
	}
	return d.restoreKeys()
}

// TableOf returns the table that a rows event changes, or nil if that is not wanted.
func (d *Decoder) TableOf(rows *binlog.Event) *Table {
	if l := d.mapped[rows.TableID()]; l != nil {
		return l.table
	}
	return nil
}

func (d *Decoder) decode(event *binlog.Event) error {
	switch event.Kind {
	case binlog.TableMap:
		return d.mapTable(event)
	case binlog.Rows:
		if d.hidesCascades(event) {
			const reason = "It has had a foreign key that cascades, and the log has a change without its cascades: " +
				"one from before MySQL 9.6, or under innodb_native_foreign_keys."
			if err := d.mayHaveChanged(d.exposedToCascades(), reason); err != nil {
				return err
			}
		}
		if l := d.mapped[event.TableID()]; l != nil {
			if err := d.decodeRows(l, event); err != nil {
				return err
			}
		}
		if l := d.looselyMapped[event.TableID()]; l != nil {
			return d.decodeDoubtfulRows(l, event)
		}
	case binlog.Query:
		return d.decodeStatement(event)
	}
	return nil
}

// stale reports that some tables have to be compared with their source.
func (d *Decoder) stale(reason string, tables ...*Table) error {
	if len(tables) == 0 {
		return nil
	}
	return d.onFault(tables, &source.Stale{Reason: reason})
}

// mayHaveChanged reports as stale those of the tables that are streamed at this position, unless the transaction is
// left out. Call it for a transaction that may have changed their rows without logging the rows.
func (d *Decoder) mayHaveChanged(tables []*Table, reason string) error {
	if d.isLeftOut() {
		return nil
	}
	isUnaffected := func(t *Table) bool { return t.versionAt(d.at) == nil }
	return d.stale(reason, slices.DeleteFunc(slices.Clone(tables), isUnaffected)...)
}

func (d *Decoder) exposedToCascades() []*Table {
	if d.at < d.plan.review.Position {
		return d.everCascading
	}
	return d.cascading
}

func (d *Decoder) hidesCascades(rows *binlog.Event) bool {
	return len(d.exposedToCascades()) > 0 && rows.HidesCascades()
}

// isLeftOut reports whether the transaction came from another server, and only local ones are wanted.
func (d *Decoder) isLeftOut() bool {
	return d.localOnly && strconv.FormatUint(uint64(d.transaction.Server), 10) != d.server.Variables["server_id"]
}

// tablesNamedBy returns the folded name in a table map, and the tables that have had it at some time.
func (d *Decoder) tablesNamedBy(tableMap *binlog.Event) (statement.Name, []*Table) {
	database, table := tableMap.TableName()
	name := d.server.FoldName(statement.Name{Database: string(database), Table: string(table)})
	return name, d.byName[name]
}

// mapTable finds the layout for the rows events that follow. Every transaction repeats its table maps, so it keeps one.
func (d *Decoder) mapTable(event *binlog.Event) (err error) {
	delete(d.mapped, event.TableID())
	delete(d.looselyMapped, event.TableID())
	name, tables := d.tablesNamedBy(event)
	for _, t := range tables {
		if t.isInDoubtAt(d.at) && t.doubtfulName(d.at) == name && !d.isLeftOut() {
			if err := d.mapDoubtfulTable(t, event); err != nil {
				return err
			}
		}
		version := t.versionAt(d.at)
		if version == nil || version.Name != name || d.isLeftOut() {
			continue
		}
		l := d.layouts[t]
		if l == nil || l.version != version || l.tableMap != string(event.Definition()) {
			if l, err = newLayout(d.ctx, d.plan, t, version, event); err != nil {
				return err
			}
		}
		d.layouts[t] = l
		d.mapped[event.TableID()] = l
	}
	return nil
}

// touch notes that the transaction changes a table, and must be called before the change is passed on. The first call
// begins the transaction in the sink, so that one which changes no wanted table never gets there. It reports false for
// the transaction that the user has asked to skip.
func (d *Decoder) touch(t *Table) (wanted bool, _ error) {
	if len(d.touched) == 0 {
		id := string(d.at)
		if d.transaction.GTID.Number != 0 && d.plan.Config.ChangeLog {
			id = d.transaction.GTID.Range(1)
		}
		if err := d.sink.Begin(d.ctx, source.Transaction{At: d.at, ID: id, Committed: d.transaction.Time}); err != nil {
			return false, err
		}
	}
	if !slices.Contains(d.touched, t) {
		d.touched = append(d.touched, t)
		if d.at == d.skip {
			return false, d.sink.Change(source.Change{Operation: source.Skipped, Table: t.Index})
		}
	}
	return d.at != d.skip, nil
}

func (d *Decoder) decodeRows(l *layout, event *binlog.Event) error {
	images, err := event.Images()
	if err != nil {
		return err
	}
	wanted, err := d.touch(l.table)
	switch {
	case !wanted:
		return err
	case l.mismatch != "":
		return d.stale(l.mismatch, l.table)
	case !images.Whole || images.Columns != len(l.whole):
		return d.stale("The log has a change to it with only a part of the row. "+
			"binlog_row_image = FULL prevents that, with an empty binlog_row_value_options.", l.table)
	}
	for data := images.Data; len(data) > 0; {
		change := source.Change{Operation: images.Operation, Table: l.table.Index}
		if data, err = l.readChange(data, &change); err != nil {
			return d.unreadableRow(l.table, err)
		}
		if err := d.sink.Change(change); err != nil {
			return err
		}
		if err := l.builder.EmitAdjustments(change.New, d.sink.Change); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) unreadableRow(t *Table, err error) error {
	if errors.Is(err, errAdjustedKey) {
		return d.stale("A row has changed whose key has a character that Unicode lacks, "+
			"and may be that of another row in the replica.", t)
	}
	return d.onFault([]*Table{t}, convert.Explain(err, " "+source.SkipHint(d.at)))
}

func (d *Decoder) decodeStatement(event *binlog.Event) error {
	switch event.Statement.Kind {
	case statement.Write:
		const reason = "The log has a write at %s that is not in the row format, and that may have reached any table."
		return d.mayHaveChanged(d.tables, fmt.Sprintf(reason, d.at))
	case statement.Rollback, statement.RollbackToSavepoint:
		const reason = "The log has changes to it in a transaction that was rolled back, in whole or in part."
		return d.mayHaveChanged(d.touched, reason)
	case statement.XACommit, statement.XARollback:
		return d.resolveXA(event)
	}
	for _, edit := range event.Edits {
		for _, t := range d.tables {
			if !d.isAbout(t, edit) {
				continue
			}
			if err := d.decodeEdit(t, edit); err != nil {
				return err
			}
		}
	}
	return nil
}

// isAbout reports whether an edit is to a table, and counts for it.
func (d *Decoder) isAbout(t *Table, edit statement.Edit) bool {
	if t.isInDoubtAt(d.at) {
		return edit.Action == statement.Truncate && history.Targets(d.server, edit, t.doubtfulName(d.at))
	}
	version := t.versionAt(d.at)
	return version != nil && history.Targets(d.server, edit, version.Name)
}

func (d *Decoder) decodeEdit(t *Table, edit statement.Edit) error {
	if d.at >= d.plan.review.Position {
		d.plan.creations.mention(t.Index)
	}
	switch {
	case edit.Action == statement.Truncate && !d.isLeftOut():
		wanted, err := d.touch(t)
		if !wanted {
			return err
		}
		return d.sink.Change(source.Change{Operation: source.Truncate, Table: t.Index})
	case !history.Outdates(d.server, edit, t.Now):
		return nil
	case d.at >= d.plan.review.Position:
		return d.onFault([]*Table{t}, source.ErrChanged)
	case d.at < d.plan.review.ScannedTo:
		// The table's history has this statement.
		return nil
	case slices.ContainsFunc(d.tables, func(other *Table) bool { return other.Shape.InDoubt }):
		// The session may not commit before the review, and the next one would then end here again.
		return d.stale("It was altered during a backlog that another table had to get past.", t)
	default:
		// The review did not read this far. The session commits up to here, so the next review starts at the statement.
		return d.onFault([]*Table{t}, source.ErrChanged)
	}
}
