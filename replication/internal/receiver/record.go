package receiver

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"serac/internal/row"
	"serac/replication/internal/changelog"
	"serac/replication/source"
	"serac/staging"
)

// A record in the log is a header and two runs of bytes. The header has the operation, the table, and the lengths of
// the old key and of the new row. Held changes are stored in this form, and with the numbers of source.Operation.
const headerBytes = 13

// begin is the operation of a record that opens a transaction. It has the position in place of a row, and the stamp
// in place of a key.
const begin source.Operation = 255

// mostArenaBytes is how large a Reader's blocks of memory grow.
const mostArenaBytes = 32 << 20

// Transaction is the one that a change belongs to. Its stamp may be empty if no change log can get it.
type Transaction struct {
	At    source.Position
	Stamp changelog.Stamp
}

func (t Transaction) record() source.Change {
	return source.Change{Operation: begin, OldKey: row.Row(t.Stamp), New: []byte(t.At)}
}

// Record is a change, or the start of a transaction.
type Record struct{ source.Change }

// IsBegin reports whether the record opens a transaction.
func (r *Record) IsBegin() bool { return r.Operation == begin }

// Transaction returns the one that the record opens, in memory of its own.
func (r *Record) Transaction() Transaction {
	return Transaction{At: source.Position(r.New), Stamp: changelog.Stamp(slices.Clone(r.OldKey))}
}

// Bytes is the record's length in the log.
func (r *Record) Bytes() int64 { return int64(headerBytes + len(r.OldKey) + len(r.New)) }

// AppendBegin appends the record that opens a transaction.
func AppendBegin(to []byte, in Transaction) []byte { return AppendRecord(to, in.record()) }

// AppendRecord appends that of a change.
func AppendRecord(to []byte, change source.Change) []byte {
	to = appendHeader(to, change)
	to = append(to, change.OldKey...)
	return append(to, change.New...)
}

func appendHeader(to []byte, change source.Change) []byte {
	to = append(to, byte(change.Operation))
	for _, field := range [...]int{change.Table, len(change.OldKey), len(change.New)} {
		to = binary.LittleEndian.AppendUint32(to, uint32(field))
	}
	return to
}

// CutRecord splits off the first of some records, unless that is not whole.
func CutRecord(records []byte) (_ Record, rest []byte, whole bool) {
	if len(records) < headerBytes {
		return Record{}, nil, false
	}
	header := records[:headerBytes]
	end := headerBytes + headerField(header, 1) + headerField(header, 2)
	if len(records) < end {
		return Record{}, nil, false
	}
	return recordOf(header, records[headerBytes:end:end]), records[end:], true
}

func headerField(header []byte, i int) int { return int(binary.LittleEndian.Uint32(header[1+4*i:])) }

func recordOf(header, body []byte) Record {
	keyBytes := headerField(header, 1)
	return Record{source.Change{
		Operation: source.Operation(header[0]),
		Table:     headerField(header, 0),
		OldKey:    body[:keyBytes:keyBytes],
		New:       body[keyBytes:],
	}}
}

// Reader reads records into memory that stays valid until Recycle.
type Reader struct {
	header [headerBytes]byte
	arena  []byte
}

// Read returns io.EOF if the log is empty.
func (r *Reader) Read(log io.Reader) (Record, error) {
	if _, err := io.ReadFull(log, r.header[:]); err != nil {
		return Record{}, err
	}
	length := headerField(r.header[:], 1) + headerField(r.header[:], 2)
	if length > cap(r.arena)-len(r.arena) {
		// Earlier records keep the old arena alive, so nothing is copied.
		r.arena = make([]byte, 0, max(length, min(2*cap(r.arena), mostArenaBytes), 64<<10))
	}
	body := r.arena[len(r.arena) : len(r.arena)+length]
	r.arena = r.arena[:len(r.arena)+length]
	_, err := io.ReadFull(log, body)
	return recordOf(r.header[:], body), err
}

// Recycle lets the next records take the memory of the earlier ones.
func (r *Reader) Recycle() { r.arena = r.arena[:0] }

// lookAhead reads part of a log, from an offset past what has been read, and removes nothing.
func lookAhead(log *staging.Log, offset, length int64) io.Reader {
	const mostBufferBytes = 1 << 20
	return bufio.NewReaderSize(io.NewSectionReader(log, offset, length), int(min(length, mostBufferBytes)))
}
