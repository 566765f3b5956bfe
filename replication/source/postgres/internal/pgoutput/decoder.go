package pgoutput

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/layout"
	"serac/replication/source/postgres/internal/rows"
	"serac/replication/source/postgres/internal/wal"
)

// decoder turns the messages of committed transactions into calls of the sink. It must get them in commit order.
type decoder struct {
	config   source.Config
	encoding *convert.Encoding
	followed *follow.Set
	sink     source.Sink
	tables   map[uint32]*streamedTable

	// xid and at are those of the current transaction. The xid is 0 between transactions.
	xid uint32
	at  source.Position
	// foreign is set in a transaction that Config.LocalOnly leaves out.
	foreign bool
	reached pglogrepl.LSN

	// described is the table of the last Relation message, until the change that follows it.
	described uint32

	buffers
}

func newDecoder(config source.Config, encoding *convert.Encoding, followed *follow.Set, sink source.Sink) *decoder {
	d := &decoder{
		config:   config,
		encoding: encoding,
		followed: followed,
		sink:     sink,
		tables:   map[uint32]*streamedTable{},
	}
	for i, t := range followed.Tables {
		d.tables[t.Now.OID] = &streamedTable{
			Table:     t,
			converter: rows.NewConverter(t, encoding, config.Adjust, &d.xid),
			index:     i,
			identity:  t.Now.Identity,
			leaves:    map[uint32]bool{},
		}
	}
	return d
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
		d.foreign = d.config.LocalOnly
		return nil
	case pglogrepl.MessageTypeType:
		return nil
	default:
		return client.ErrNotUnderstood("a message of the type %q", byte(kind))
	}
}

func (d *decoder) begin(ctx context.Context, xid uint32, lsn pglogrepl.LSN, committed time.Time) error {
	d.xid = xid
	d.at = wal.Position(lsn)
	d.foreign = false
	d.described = 0
	return d.sink.Begin(ctx, source.Transaction{
		At:        d.at,
		ID:        strconv.FormatUint(uint64(xid), 10),
		Committed: committed,
	})
}

func (d *decoder) commit(end pglogrepl.LSN) {
	d.xid = 0
	d.reach(end)
}

// reach passes on a position, unless it came in the middle of a transaction.
func (d *decoder) reach(lsn pglogrepl.LSN) {
	if d.xid == 0 && lsn > d.reached {
		d.reached = lsn
		d.sink.Reach(wal.Position(lsn))
	}
}

// replicaIdentities are the letters for DEFAULT, NOTHING, FULL and USING INDEX.
const replicaIdentities = "dnfi"

func (d *decoder) relation(body []byte) error {
	message := &pglogrepl.RelationMessage{}
	if err := message.Decode(body); err != nil {
		return err
	}
	for _, column := range message.Columns {
		column.Name = d.encoding.Decode(column.Name)
	}
	d.described = message.RelationID
	table := d.tables[message.RelationID]
	if table == nil {
		return nil
	}
	if !strings.ContainsRune(replicaIdentities, rune(message.ReplicaIdentity)) {
		return client.ErrNotUnderstood("the replica identity %q of table %q",
			message.ReplicaIdentity, table.Now.Label())
	}
	table.message = message
	table.layout = nil
	d.followed.NotePossibleDDL(d.xid, d.at)
	return nil
}

// follows reports whether a table is streamed at the current transaction, even if that is skipped.
func (d *decoder) follows(table *streamedTable) bool {
	return table != nil && !d.foreign && d.at >= table.Since && d.at < table.Until
}

// skip stands in for a change in the transaction that Config.Skip names.
func (d *decoder) skip(table *streamedTable) error {
	// A skip would make the replica partial, which rules out the copy that a draining table is about to get.
	if table.DrainsFor != nil {
		table.Until = d.at
		return nil
	}
	return d.sink.Change(source.Change{Operation: source.Skipped, Table: table.index})
}

func (d *decoder) truncate(body []byte) error {
	var truncate pglogrepl.TruncateMessage
	if err := truncate.Decode(body); err != nil {
		return err
	}
	d.described = 0
	for _, oid := range truncate.RelationIDs {
		if err := d.truncateTable(d.tables[oid]); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) truncateTable(table *streamedTable) error {
	if table != nil && table.Truncate.XID == d.xid {
		table.truncatedBy = d.xid
		table.Observed.NoteTruncate()
	}
	if !d.follows(table) {
		return nil
	}
	if d.at == d.config.Skip {
		return d.skip(table)
	}
	table.takenAt = d.at
	return d.sink.Change(source.Change{Operation: source.Truncate, Table: table.index})
}

// change decodes an insert, an update or a delete, and passes it to the sink if its table is followed.
func (d *decoder) change(operation source.Operation, body []byte) error {
	if len(body) < 4 || d.xid == 0 {
		return client.ErrProtocol
	}
	oid := binary.BigEndian.Uint32(body)
	table := d.tables[oid]
	// A partition is described last, even if its change then comes under the name of its root.
	if d.described != 0 && d.described != oid {
		if err := d.notePartition(table, d.described); err != nil {
			return err
		}
	}
	d.described = 0
	if !d.follows(table) {
		return nil
	}
	if d.at == d.config.Skip {
		return d.skip(table)
	}
	err := d.convert(operation, table, body[4:])
	if table.DrainsFor != nil {
		return table.drain(d.at, err)
	}
	return err
}

// notePartition records a leaf partition whose change has come under the name of its root. It fails if the leaf is also
// followed as a table of its own.
func (d *decoder) notePartition(root *streamedTable, leaf uint32) error {
	if own := d.tables[leaf]; d.follows(own) {
		return own.ErrAltered("It has been a partition, published through its root.")
	}
	if d.follows(root) && !root.leaves[leaf] {
		root.leaves[leaf] = true
		root.Observed.NoteLeaf(leaf)
	}
	return nil
}

func (d *decoder) convert(operation source.Operation, table *streamedTable, body []byte) error {
	// The transaction of the expected TRUNCATE may have gone on to rewrite these rows, or to truncate their leaf.
	if table.truncatedBy == d.xid {
		return table.ErrAltered(table.Truncate.Otherwise)
	}
	if table.layout == nil {
		if err := d.findLayout(table); err != nil {
			return err
		}
	}
	return d.emitTuples(operation, table, body)
}

func (d *decoder) isBeforeReview() bool { return d.at < d.followed.Review.Position }

// errMismatch is the error for changes that do not suit the table. If they are newer than the review, the next review
// may explain them.
func (d *decoder) errMismatch(table *streamedTable, reason string) error {
	if d.isBeforeReview() {
		return table.ErrAltered(reason)
	}
	return source.ErrChanged
}

// findLayout reads the table's last Relation message, and tells the sink if that has another identity.
func (d *decoder) findLayout(table *streamedTable) error {
	if table.message == nil {
		return client.ErrProtocol
	}
	message := layout.Message{RelationMessage: table.message, XID: d.xid, BeforeReview: d.isBeforeReview()}
	if table.DrainsFor != nil && !layout.Precedes(message, *table.DrainsFor) {
		return table.ErrStale("Its columns changed.")
	}
	found, reason := layout.New(table.Transition, message)
	if found == nil || !message.BeforeReview && !found.HasIdentity(table.Now.Identity) {
		return d.errMismatch(table, reason)
	}
	// A column that was added after the expected TRUNCATE may have come with a rewrite.
	if table.truncatedBy != 0 && slices.Contains(found.Fields[:len(table.Now.Columns)], -1) {
		return table.ErrAltered(table.Truncate.Otherwise)
	}
	table.layout = found
	if found.HasIdentity(table.identity) {
		return nil
	}
	table.identity = found.Identity
	encoded, err := json.Marshal(table.identity)
	if err != nil {
		return err
	}
	return d.sink.Change(source.Change{Operation: source.Rekey, Table: table.index, New: encoded})
}
