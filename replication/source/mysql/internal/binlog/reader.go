// Package binlog reads a binary log as a run of transactions. The library's own reader allocates for every value, queues
// events without a limit in bytes, and unpacks a compressed transaction whole, so only the rarer events go through its parser.
package binlog

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source/mysql/internal/statement"
)

const headerBytes = replication.EventHeaderSize

// ErrDamaged means that the log cannot be read on from here.
var ErrDamaged = errors.New("the binary log is damaged")

// Place is a point in one server's log.
type Place struct {
	File   int64 `json:"file"`
	Offset int64 `json:"offset"`
}

// Before reports whether p comes first.
func (p Place) Before(other Place) bool {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Offset, other.Offset)) < 0
}

// SplitName takes the name of a log file apart.
func SplitName(name string) (base string, number int64, err error) {
	dot := strings.LastIndexByte(name, '.')
	number, err = strconv.ParseInt(name[dot+1:], 10, 64)
	return name[:dot+1], number, err
}

// Kind is a class of events.
type Kind int

// The kinds.
const (
	// Other events only move the reader on, or begin or end a transaction.
	Other Kind = iota
	Query
	TableMap
	Rows
	// Prepare ends the first half of an XA transaction.
	Prepare
)

// Event is valid until the next is read.
type Event struct {
	Kind Kind
	Type replication.EventType
	Body []byte
	// Begins and Ends are set for the first and the last of a transaction.
	Begins, Ends bool
	// Statement is that of a Query. An event that is not known counts as a write.
	statement.Statement
	// Strict is set if the statement would have failed rather than change a value to fit.
	Strict bool
}

// Transaction is what the first event of one says.
type Transaction struct {
	At     Place
	GTID   GTID
	Server uint32
	Time   time.Time
	// XA is set if its rows may wait for another transaction to commit them.
	XA bool
	// twoPhase marks a part of an ALTER that MariaDB logs twice, and may yet undo.
	twoPhase bool
}

// Reader reads one dump. It panics at some kinds of damage.
type Reader struct {
	// Packet returns the next event as the server has sent it.
	Packet func() ([]byte, error)
	// Decode converts a statement from the character set of a collation.
	Decode  func(collation uint16, text []byte) (string, error)
	MariaDB bool

	// End is where the last event ended. Stamp tells its file from any other of that number, and is 0 between two files.
	End   Place
	Stamp uint32
	// Transaction is the latest, and Inside is set until its last event.
	Transaction Transaction
	Inside      bool

	// open is set if the transaction needs an event to end it.
	open, checksums bool
	format          []byte
	event           Event
	payload         payload
}

// Next reads an event.
func (r *Reader) Next() (*Event, error) {
	raw, err := r.payload.next()
	if raw == nil && err == nil {
		raw, err = r.receive()
	}
	if err != nil {
		return nil, err
	}
	e := &r.event
	*e = Event{Type: replication.EventType(raw[4]), Body: raw[headerBytes:]}
	if err := r.interpret(e, raw); err != nil {
		return nil, err
	}
	if !r.Inside && !e.Begins && (e.Kind != Other || e.Ends) {
		r.begin(e, raw)
	}
	if r.Inside = (r.Inside || e.Begins) && !e.Ends; e.Ends {
		r.open = false
	}
	return e, nil
}

// HasChecksums reports whether the events of the current file are checked.
func (r *Reader) HasChecksums() bool { return r.checksums }

// Close frees the reader's memory.
func (r *Reader) Close() { r.payload.close() }

// receive returns an event without its checksum.
func (r *Reader) receive() ([]byte, error) {
	raw, err := r.Packet()
	if err != nil {
		return nil, err
	}
	if len(raw) < headerBytes || int(binary.LittleEndian.Uint32(raw[9:])) != len(raw) {
		return nil, ErrDamaged
	}
	if end := len(raw) - crc32.Size; replication.EventType(raw[4]) == replication.FORMAT_DESCRIPTION_EVENT {
		r.format, r.Stamp = slices.Clone(raw), binary.LittleEndian.Uint32(raw)
		r.checksums = replication.BinlogChecksum(raw[end-1]) == replication.BINLOG_CHECKSUM_ALG_CRC32
	} else if r.checksums {
		if crc32.ChecksumIEEE(raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
			return nil, fmt.Errorf("%w: an event has a wrong checksum", ErrDamaged)
		}
		raw = raw[:end]
	}
	// An event has only the low 32 bits of its end, or 0, and a large transaction can take a file beyond those.
	if low := int64(binary.LittleEndian.Uint32(raw[13:])); low != 0 {
		end := r.End.Offset>>32<<32 | low
		if r.End.Offset-end > 1<<31 {
			end += 1 << 32
		}
		r.End.Offset = max(r.End.Offset, end)
	}
	return raw, nil
}

func (r *Reader) begin(e *Event, raw []byte) {
	e.Begins, r.Transaction = true, Transaction{
		At:     Place{r.End.File, r.End.Offset - int64(binary.LittleEndian.Uint32(raw[9:]))},
		Server: binary.LittleEndian.Uint32(raw[5:]), Time: time.Unix(int64(binary.LittleEndian.Uint32(raw)), 0),
	}
}

func (r *Reader) interpret(e *Event, raw []byte) (err error) {
	switch _, isRows := rowsEvents[e.Type]; {
	case isRows:
		e.Kind = Rows
		return nil
	case e.Type == replication.TABLE_MAP_EVENT:
		e.Kind = TableMap
		return nil
	}
	switch flags := binary.LittleEndian.Uint16(raw[17:]); e.Type {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		if r.Inside {
			return fmt.Errorf("%w: a transaction has no end", ErrDamaged)
		}
		r.begin(e, raw)
		return r.readGTID(e)
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		err = r.readQuery(e, flags&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0)
		if e.Statement.Kind == statement.Begin {
			r.open, r.Transaction.XA = true, r.Transaction.XA || e.XID != ""
		}
		e.Ends = !r.open || e.Statement.Kind == statement.Commit || e.Statement.Kind == statement.Rollback
	case replication.XID_EVENT:
		e.Ends = true
	case replication.XA_PREPARE_LOG_EVENT:
		if onePhase := e.Body[0] != 0; !onePhase {
			e.Kind = Prepare
		}
		e.Ends = true
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return r.payload.open(e.Body)
	case replication.ROTATE_EVENT:
		r.End.Offset, r.Stamp = int64(binary.LittleEndian.Uint64(e.Body)), 0
		_, r.End.File, err = SplitName(string(e.Body[8:]))
	case replication.FORMAT_DESCRIPTION_EVENT, replication.HEARTBEAT_EVENT, replication.STOP_EVENT, replication.PREVIOUS_GTIDS_EVENT,
		replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT, replication.ROWS_QUERY_EVENT,
		replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT,
		replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT, replication.MARIADB_ANNOTATE_ROWS_EVENT,
		replication.MARIADB_BINLOG_CHECKPOINT_EVENT, replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
	default:
		// Among these are LOAD DATA as a statement, and the incident by which the server says that it has lost events.
		if flags&replication.LOG_EVENT_IGNORABLE_F == 0 {
			e.Kind, e.Statement.Kind, e.Ends = Query, statement.Write, !r.open
		}
	}
	return err
}

func (r *Reader) readQuery(e *Event, usesTemporary bool) (err error) {
	const ansiQuotes, msSQL, noBackslashEscapes, strict = 1 << 2, 1 << 10, 1 << 20, 3 << 21
	var query replication.QueryEvent
	if err := query.Decode(e.Body); err != nil {
		return err
	}
	if e.Kind = Query; e.Type == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		if query.Query, err = inflate(query.Query); err != nil {
			return err
		}
	}
	if bytes.Equal(query.Query, []byte("BEGIN")) {
		e.Statement.Kind = statement.Begin
		return nil
	}
	mode, collation := readStatus(query.StatusVars)
	text, err := r.Decode(collation, query.Query)
	dialect := statement.Dialect{MariaDB: r.MariaDB, ANSIQuotes: mode&ansiQuotes != 0, NoBackslashEscapes: mode&noBackslashEscapes != 0, Brackets: r.MariaDB && mode&msSQL != 0}
	e.Statement, e.Strict = dialect.Parse(text, string(query.Schema)), mode&strict != 0 && !strings.Contains(strings.ToLower(text), "sql_mode")
	for i, edit := range e.Edits {
		// The statement may have failed half-way, or have meant a temporary table of that name.
		if (query.ErrorCode != 0 || usesTemporary || r.Transaction.twoPhase) && (edit.Action == statement.Alter || edit.Action == statement.Truncate) {
			e.Edits[i].Action = statement.Rewrite
		}
	}
	return err
}

// readStatus finds the sql_mode and the client's collation, which come before all variables that it does not know.
func readStatus(status []byte) (mode uint64, collation uint16) {
	const flags, sqlMode, autoIncrement, charset, catalog = 0, 1, 3, 4, 6
	for len(status) > 0 {
		switch value := status[1:]; status[0] {
		case flags, autoIncrement:
			status = value[4:]
		case sqlMode:
			mode, status = binary.LittleEndian.Uint64(value), value[8:]
		case catalog:
			status = value[1+value[0]:]
		case charset:
			return mode, binary.LittleEndian.Uint16(value)
		default:
			return mode, 0
		}
	}
	return mode, 0
}
