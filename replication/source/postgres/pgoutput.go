package postgres

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
)

var errProtocol = errors.New("the publisher sent a message that does not follow the replication protocol")

// errNotUnderstood is for what a later release of Postgres may send. To pass over it could lose changes.
func errNotUnderstood(format string, args ...any) error {
	report := pgerror.New(pgerror.ProtocolViolation, "Serac does not understand what the publisher has sent: "+format, args...).
		WithHint("Upgrade Serac. Nothing is lost while the slot is kept.")
	return &source.Refusal{Report: report}
}

// decoder turns pgoutput's messages into changes. It slices tuples in place, where pglogrepl would
// allocate for every value.
type decoder struct {
	link   *link
	sink   source.Sink
	tables map[uint32]*streamedTable

	// xid is 0 between transactions.
	xid uint32
	at  source.Position
	// foreign is set in a transaction that the origin filter leaves out.
	foreign bool
	reached pglogrepl.LSN

	// described is the table of the last Relation message, until the change that follows it.
	described uint32

	before, after  []field
	oldKey, newRow row.Row
}

type streamedTable struct {
	rowConverter
	index int
	// message is the last Relation message. It has a layout from the first change that is taken.
	message *pglogrepl.RelationMessage
	layout  *layout
	// identity is the one that the sink knows.
	identity source.Identity
	leaves   map[uint32]bool
	// emptiedBy is the transaction of the excuse, once its TRUNCATE has come.
	emptiedBy uint32
	// takenAt is the last transaction of which a parting table has had a change.
	takenAt source.Position
}

func newDecoder(l *link, sink source.Sink) *decoder {
	d := &decoder{link: l, sink: sink, tables: map[uint32]*streamedTable{}}
	for i, t := range l.tables {
		d.tables[t.now.OID] = &streamedTable{rowConverter: l.newRowConverter(t, &d.xid), index: i, identity: t.now.Identity, leaves: map[uint32]bool{}}
	}
	return d
}

// reach passes on a position, unless it came in the middle of a transaction.
func (d *decoder) reach(lsn pglogrepl.LSN) {
	if d.xid == 0 && lsn > d.reached {
		d.reached = lsn
		d.sink.Reach(positionOf(lsn))
	}
}

func (d *decoder) begin(ctx context.Context, xid uint32, lsn pglogrepl.LSN, committed time.Time) error {
	d.xid, d.at, d.foreign, d.described = xid, positionOf(lsn), false, 0
	return d.sink.Begin(ctx, source.Transaction{At: d.at, ID: strconv.FormatUint(uint64(xid), 10), Committed: committed})
}

func (d *decoder) commit(end pglogrepl.LSN) {
	d.xid = 0
	d.reach(end)
}

func (d *decoder) decode(ctx context.Context, kind pglogrepl.MessageType, body []byte) error {
	switch kind {
	case pglogrepl.MessageTypeBegin:
		var begin pglogrepl.BeginMessage
		if err := begin.Decode(body); err != nil {
			return err
		}
		return d.begin(ctx, begin.Xid, begin.FinalLSN, begin.CommitTime)
	case pglogrepl.MessageTypeCommit:
		var commit pglogrepl.CommitMessage
		if err := commit.Decode(body); err != nil {
			return err
		}
		d.commit(commit.TransactionEndLSN)
		return nil
	case pglogrepl.MessageTypeRelation:
		return d.relation(body)
	case pglogrepl.MessageTypeInsert:
		return d.change(source.Insert, body)
	case pglogrepl.MessageTypeUpdate:
		return d.change(source.Update, body)
	case pglogrepl.MessageTypeDelete:
		return d.change(source.Delete, body)
	case pglogrepl.MessageTypeTruncate:
		return d.truncate(body)
	case pglogrepl.MessageTypeOrigin:
		d.foreign = d.link.publisher.config.LocalOnly
		return nil
	case pglogrepl.MessageTypeType:
		return nil
	default:
		return errNotUnderstood("a message of the type %q", byte(kind))
	}
}

// replicaIdentities are the letters for DEFAULT, NOTHING, FULL and USING INDEX.
const replicaIdentities = "dnfi"

func (d *decoder) relation(body []byte) error {
	message := &pglogrepl.RelationMessage{}
	if err := message.Decode(body); err != nil {
		return err
	}
	encoding := d.link.server.encoding
	for _, column := range message.Columns {
		column.Name = encoding.Decode(column.Name)
	}
	d.described = message.RelationID
	if table := d.tables[d.described]; table != nil {
		if !strings.ContainsRune(replicaIdentities, rune(message.ReplicaIdentity)) {
			return errNotUnderstood("the replica identity %q of table %q", message.ReplicaIdentity, table.now.label())
		}
		table.message, table.layout = message, nil
		d.link.suspect(d.xid, d.at)
	}
	return nil
}

// takes reports whether a table follows the current transaction, skipped or not.
func (d *decoder) takes(table *streamedTable) bool {
	return table != nil && !d.foreign && d.at >= table.since && d.at < table.until
}

// admit reports whether a table takes the changes of the current transaction.
func (d *decoder) admit(table *streamedTable) (bool, error) {
	if d.takes(table) && d.at == d.link.publisher.config.Skip {
		// A skip would make the replica partial, and rule out its copy.
		if table.partsFor != nil {
			table.until = d.at
			return false, nil
		}
		return false, d.sink.Change(source.Change{Operation: source.Skipped, Table: table.index})
	}
	return d.takes(table), nil
}

func (d *decoder) truncate(body []byte) error {
	var truncate pglogrepl.TruncateMessage
	if err := truncate.Decode(body); err != nil {
		return err
	}
	d.described = 0
	for _, oid := range truncate.RelationIDs {
		table := d.tables[oid]
		if table != nil && table.truncatedBy == d.xid {
			table.emptiedBy = d.xid
			table.seen.note(func() { table.seen.truncated = true })
		}
		admitted, err := d.admit(table)
		if admitted {
			table.takenAt = d.at
			err = d.sink.Change(source.Change{Operation: source.Truncate, Table: table.index})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) change(operation source.Operation, body []byte) error {
	if len(body) < 4 || d.xid == 0 {
		return errProtocol
	}
	oid := binary.BigEndian.Uint32(body)
	table, described := d.tables[oid], d.described
	if d.described = 0; described != 0 {
		if err := d.notePartition(table, oid, described); err != nil {
			return err
		}
	}
	if admitted, err := d.admit(table); !admitted {
		return err
	}
	err := d.convert(operation, table, body[4:])
	if table.partsFor != nil {
		return table.partAt(d.at, err)
	}
	return err
}

func (d *decoder) convert(operation source.Operation, table *streamedTable, body []byte) error {
	if table.emptiedBy == d.xid {
		return table.altered(table.doubt) // the same transaction may have gone on to rewrite these rows, or to truncate their leaf
	}
	if table.layout == nil {
		if err := d.layOut(table); err != nil {
			return err
		}
	}
	return d.tuples(operation, table, body)
}

// notePartition looks at the first change after a Relation message. A partition is described last, even if its
// change then comes under the name of its root.
func (d *decoder) notePartition(table *streamedTable, oid, described uint32) error {
	switch leaf := d.tables[described]; {
	case described != oid && d.takes(leaf):
		return leaf.altered("It has been a partition, published through its root.")
	case described != oid && d.takes(table) && !table.leaves[described]:
		table.leaves[described] = true
		table.seen.note(func() { table.seen.leaves = append(table.seen.leaves, described) })
	}
	return nil
}

// misfit is the error for changes that do not suit the table. After the review, the next one may explain them.
func (d *decoder) misfit(table *streamedTable, reason string) error {
	if d.at < d.link.reviewedAt {
		return table.altered(reason)
	}
	return source.ErrChanged
}

func (d *decoder) layOut(table *streamedTable) error {
	if table.message == nil {
		return errProtocol
	}
	if table.partsFor != nil && !table.partsFor.comesAfter(table.message, d.xid) {
		return table.stale("Its columns changed.")
	}
	layout, reason := table.layOut(table.message, d.xid, d.at < d.link.reviewedAt)
	if layout == nil || d.at >= d.link.reviewedAt && !sameIdentity(layout.identity, table.now.Identity) {
		return d.misfit(table, reason)
	}
	// The TRUNCATE of an excuse came after all changes of the columns.
	if table.emptiedBy != 0 && slices.Contains(layout.fields[:len(table.now.Columns)], -1) {
		return table.altered(table.doubt)
	}
	if table.layout = layout; sameIdentity(layout.identity, table.identity) {
		return nil
	}
	table.identity = layout.identity
	encoded, err := json.Marshal(table.identity)
	if err != nil {
		return err
	}
	return d.sink.Change(source.Change{Operation: source.Rekey, Table: table.index, New: encoded})
}
