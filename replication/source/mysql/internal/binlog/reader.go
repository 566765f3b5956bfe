// Package binlog reads a binary log as a run of transactions. Whatever the bytes are, the result is an event or an
// error that wraps ErrDamaged. No count or size that an event claims is allocated before its bytes have come.
//
// go-mysql has a reader too. It allocates for every value, queues events without a limit in bytes, unpacks a
// compressed transaction whole, and panics at an event that is cut short.
package binlog

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source/mysql/internal/statement"
	"serac/replication/source/mysql/internal/wire"
)

// Reader reads one dump. It must not be used after an error.
type Reader struct {
	// Packet returns the next event as the server has sent it.
	Packet func() ([]byte, error)
	// Decode converts a statement from the character set of a collation.
	Decode  func(collation uint16, text []byte) (string, error)
	MariaDB bool

	// End is where the last event ended.
	End Coordinates
	// FileCreated is when the server began the file of End, in Unix seconds. That tells the file from another with
	// the same number, as after a reset of the log. It is 0 between two files.
	FileCreated uint32
	// Transaction is the latest, and Inside is set until its last event.
	Transaction Transaction
	Inside      bool

	// awaitsCommit is set if the transaction goes on until an event ends it, and does not end with its first statement.
	awaitsCommit bool
	// checksums is set if the events of the current file end with one.
	checksums bool
	event     Event
	payload   payload
}

// Next reads an event.
func (r *Reader) Next() (*Event, error) {
	raw, err := r.nextRaw()
	if err != nil {
		return nil, err
	}
	r.event = Event{Type: raw.eventType(), Body: raw.body()}
	e := &r.event
	if err := r.interpret(e, raw); err != nil {
		return nil, err
	}
	// A transaction that has no GTID event begins with its first event that matters.
	if !r.Inside && !e.Begins && (e.Kind != Other || e.Ends) {
		r.begin(e, raw)
	}
	if e.Ends {
		r.Inside = false
		r.awaitsCommit = false
	} else if e.Begins {
		r.Inside = true
	}
	return e, nil
}

// Close frees the reader's memory.
func (r *Reader) Close() { r.payload.close() }

// nextRaw finishes a compressed transaction before it takes more from the server.
func (r *Reader) nextRaw() (rawEvent, error) {
	if r.payload.isOpen() {
		raw, err := r.payload.next()
		if raw != nil || err != nil {
			return raw, err
		}
	}
	return r.receive()
}

// receive returns the server's next event, without its checksum.
func (r *Reader) receive() (rawEvent, error) {
	packet, err := r.Packet()
	if err != nil {
		return nil, err
	}
	raw := rawEvent(packet)
	if len(raw) < headerBytes || raw.size() != int64(len(raw)) {
		return nil, damaged("an event has another size than its header says")
	}
	switch {
	case raw.eventType() == replication.FORMAT_DESCRIPTION_EVENT:
		err = r.readFormat(raw)
	case r.checksums:
		raw, err = cutChecksum(raw)
	}
	if err != nil {
		return nil, err
	}
	r.advance(raw.endOffset())
	return raw, nil
}

// readFormat reads the first event of a file. It ends with the algorithm of the checksums, and room for its own.
func (r *Reader) readFormat(raw rawEvent) error {
	algorithmAt := len(raw) - crc32.Size - 1
	if algorithmAt < headerBytes {
		return damaged("the description of a file is cut short")
	}
	r.FileCreated = raw.timestamp()
	r.checksums = replication.BinlogChecksum(raw[algorithmAt]) == replication.BINLOG_CHECKSUM_ALG_CRC32
	return nil
}

func cutChecksum(raw rawEvent) (rawEvent, error) {
	end := len(raw) - crc32.Size
	if end < headerBytes || crc32.ChecksumIEEE(raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
		return nil, damaged("an event has a wrong checksum")
	}
	return raw[:end:end], nil
}

// advance moves End to an offset of which only the low 32 bits are known.
// A large transaction can take a file beyond those.
func (r *Reader) advance(low int64) {
	if low == 0 {
		return
	}
	end := r.End.Offset>>32<<32 | low
	if r.End.Offset-end > 1<<31 {
		end += 1 << 32
	}
	r.End.Offset = max(r.End.Offset, end)
}

func (r *Reader) begin(e *Event, raw rawEvent) {
	e.Begins = true
	r.Transaction = Transaction{
		At:     Coordinates{File: r.End.File, Offset: r.End.Offset - raw.size()},
		Server: raw.serverID(),
		Time:   time.Unix(int64(raw.timestamp()), 0),
	}
}

// interpret fills in what the event means, and notes what it says about the transaction and the file.
func (r *Reader) interpret(e *Event, raw rawEvent) error {
	if rowsFormats[e.Type].isRows {
		e.Kind = Rows
		return e.checkPostHeader()
	}
	switch e.Type {
	case replication.TABLE_MAP_EVENT:
		e.Kind = TableMap
		return e.checkTableName()
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT,
		replication.MARIADB_GTID_EVENT:
		if r.Inside {
			return damaged("a transaction has no end")
		}
		r.begin(e, raw)
		return r.readGTID(e)
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		return r.readQuery(e, raw.hasFlag(replication.LOG_EVENT_THREAD_SPECIFIC_F))
	case replication.XID_EVENT:
		e.Ends = true
	case replication.XA_PREPARE_LOG_EVENT:
		return readPrepare(e)
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return r.payload.open(e.Body)
	case replication.ROTATE_EVENT:
		return r.readRotate(e.Body)
	case replication.FORMAT_DESCRIPTION_EVENT, replication.HEARTBEAT_EVENT, replication.STOP_EVENT,
		replication.PREVIOUS_GTIDS_EVENT, replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT,
		replication.ROWS_QUERY_EVENT, replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT,
		replication.DELETE_FILE_EVENT, replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT,
		replication.MARIADB_ANNOTATE_ROWS_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT,
		replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
		// These change no table.
	default:
		// Among these are LOAD DATA as a statement, and the incident by which the server says that it has lost events.
		if !raw.hasFlag(replication.LOG_EVENT_IGNORABLE_F) {
			e.Kind = Query
			e.Statement.Kind = statement.Write
			e.Ends = !r.awaitsCommit
		}
	}
	return nil
}

// readPrepare reads the event of XA PREPARE, which also stands for XA COMMIT … ONE PHASE.
func readPrepare(e *Event) error {
	if len(e.Body) == 0 {
		return damaged("the end of an XA transaction is cut short")
	}
	onePhase := e.Body[0] != 0
	if !onePhase {
		e.Kind = Prepare
	}
	e.Ends = true
	return nil
}

// readRotate reads the event that says where the log goes on.
func (r *Reader) readRotate(body []byte) error {
	in := wire.NewCursor(body)
	offset := int64(in.Uint(8))
	_, file, err := SplitName(string(in.Rest()))
	if err != nil || offset < 0 {
		return damaged("an event names no valid place in the next file")
	}
	r.End = Coordinates{File: file, Offset: offset}
	r.FileCreated = 0
	return nil
}
