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
	"serac/replication/source/postgres/internal/catalog"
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
	// inDoubt has the tables in doubt by their former names, and guesses what goes to them by the OID in the stream.
	inDoubt map[tableName]*streamedTable
	guesses map[uint32]*guess
	// guessedKeys are those for which the current transaction may have sent a Rekey.
	guessedKeys []*streamedTable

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

type tableName struct{ schema, name string }

func newDecoder(config source.Config, encoding *convert.Encoding, followed *follow.Set, sink source.Sink) *decoder {
	d := &decoder{
		config:   config,
		encoding: encoding,
		followed: followed,
		sink:     sink,
		tables:   map[uint32]*streamedTable{},
		inDoubt:  map[tableName]*streamedTable{},
		guesses:  map[uint32]*guess{},
	}
	for i, t := range followed.Tables {
		table := newStreamedTable(t, i, rows.NewConverter(t, encoding, config.Adjust, &d.xid))
		d.tables[t.Now.OID] = table
		if t.InDoubt != nil {
			d.inDoubt[tableName{t.InDoubt.Before.Schema, t.InDoubt.Before.Name}] = table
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
		return d.commit(commit.TransactionEndLSN)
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

func (d *decoder) commit(end pglogrepl.LSN) error {
	if err := d.restoreKeys(); err != nil {
		return err
	}
	d.xid = 0
	d.reach(end)
	return nil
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
	if len(d.inDoubt) > 0 && d.isBeforeReview() {
		d.guesses[message.RelationID] = d.guessFor(message)
	}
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

// route returns the table that takes a change under an OID, or nil. It comes with a guess if it is in doubt.
func (d *decoder) route(oid uint32) (*streamedTable, *guess) {
	if own := d.tables[oid]; d.followsStrictly(own) {
		return own, nil
	}
	if g := d.guesses[oid]; g != nil && d.isBeforeReview() && d.follows(g.table) {
		return g.table, g
	}
	return nil, nil
}

func (d *decoder) followsStrictly(table *streamedTable) bool {
	return d.follows(table) && (table.InDoubt == nil || !d.isBeforeReview())
}

// skip stands in for a change in the transaction that Config.Skip names.
func (d *decoder) skip(table *streamedTable) error {
	return d.sink.Change(source.Change{Operation: source.Skipped, Table: table.index})
}

func (d *decoder) truncate(body []byte) error {
	var truncate pglogrepl.TruncateMessage
	if err := truncate.Decode(body); err != nil {
		return err
	}
	d.described = 0
	for _, oid := range truncate.RelationIDs {
		if err := d.truncateTable(oid); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) truncateTable(oid uint32) error {
	if own := d.tables[oid]; own != nil {
		isExpected := own.Truncate.XID == d.xid
		if isExpected {
			own.truncatedBy = d.xid
		}
		own.Observed.NoteTruncate(d.xid, isExpected)
	}
	table, _ := d.route(oid)
	switch {
	case table == nil:
		return nil
	case d.at == d.config.Skip:
		return d.skip(table)
	default:
		return d.sink.Change(source.Change{Operation: source.Truncate, Table: table.index})
	}
}

// change decodes an insert, an update or a delete, and passes it to the sink if its table is followed.
func (d *decoder) change(operation source.Operation, body []byte) error {
	if len(body) < 4 || d.xid == 0 {
		return client.ErrProtocol
	}
	oid := binary.BigEndian.Uint32(body)
	// A partition is described last, even if its change then comes under the name of its root.
	if d.described != 0 && d.described != oid {
		if err := d.notePartition(d.tables[oid], d.described); err != nil {
			return err
		}
	}
	d.described = 0
	table, guessed := d.route(oid)
	switch {
	case table == nil:
		return nil
	case d.at == d.config.Skip:
		return d.skip(table)
	case guessed != nil:
		return d.emitGuessed(operation, guessed, body[4:])
	default:
		return d.convert(operation, table, body[4:])
	}
}

// notePartition records a leaf partition whose change has come under the name of its root. It fails if the leaf is also
// followed as a table of its own.
func (d *decoder) notePartition(root *streamedTable, leaf uint32) error {
	if own := d.tables[leaf]; d.followsStrictly(own) {
		return own.ErrAltered("It has been a partition, published through its root.")
	}
	if !d.followsStrictly(root) || d.at == d.config.Skip {
		return nil
	}
	if !root.leaves[leaf] {
		root.leaves[leaf] = true
		root.Observed.NoteLeaf(leaf, d.xid)
	}
	if d.isBeforeReview() && root.HasLeft(leaf) && root.Now.Routes.Publishes(catalog.Truncate) {
		root.watchBounds(leaf)
	}
	return nil
}

func (d *decoder) convert(operation source.Operation, table *streamedTable, body []byte) error {
	// The transaction of the expected TRUNCATE may have gone on to rewrite these rows, or to truncate their leaf.
	if table.truncatedBy == d.xid {
		return table.ErrAltered(table.Truncate.Otherwise)
	}
	if table.bounds.ofAll != nil && !d.isBeforeReview() {
		table.bounds = boundsCheck{}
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
	found, reason := layout.New(table.Transition, message)
	if found == nil || !message.BeforeReview && !found.HasIdentity(table.Now.Identity) {
		return d.errMismatch(table, reason)
	}
	// A column that was added after the expected TRUNCATE may have come with a rewrite.
	if table.truncatedBy != 0 && slices.Contains(found.Fields[:len(table.Now.Columns)], -1) {
		return table.ErrAltered(table.Truncate.Otherwise)
	}
	table.layout = found
	return d.rekey(table, found.Identity)
}

// rekey tells the sink how the next changes name their rows, unless it knows.
func (d *decoder) rekey(table *streamedTable, identity source.Identity) error {
	if identity.Whole == table.identity.Whole && slices.Equal(identity.Key, table.identity.Key) {
		return nil
	}
	table.identity = identity
	encoded, err := json.Marshal(table.identity)
	if err != nil {
		return err
	}
	return d.sink.Change(source.Change{Operation: source.Rekey, Table: table.index, New: encoded})
}
