package apply

import (
	"encoding/binary"
	"io"

	"serac/internal/row"
	"serac/replication/internal/changelog"
	"serac/replication/source"
)

// A staged record is a header and two runs of bytes. The header has the operation, the table, and the
// lengths of the old key and the new row.
const headerBytes = 13

// begin opens a transaction. Its record holds the position in place of a row, and the stamp in place of a key.
const begin source.Operation = 255

// transaction is the one that a change belongs to. Its stamp is empty without change_log.
type transaction struct {
	at    source.Position
	stamp changelog.Stamp
}

func (t transaction) record() source.Change {
	return source.Change{Operation: begin, OldKey: row.Row(t.stamp), New: []byte(t.at)}
}

// transactionOf outlasts the record's memory.
func transactionOf(record source.Change) transaction {
	return transaction{source.Position(record.New), changelog.Stamp(append([]byte(nil), record.OldKey...))}
}

func recordBytes(change source.Change) int64 {
	return int64(headerBytes + len(change.OldKey) + len(change.New))
}

func appendRecord(to []byte, change source.Change) []byte {
	return append(append(appendHeader(to, change), change.OldKey...), change.New...)
}

func appendHeader(to []byte, change source.Change) []byte {
	to = append(to, byte(change.Operation))
	for _, field := range [...]int{change.Table, len(change.OldKey), len(change.New)} {
		to = binary.LittleEndian.AppendUint32(to, uint32(field))
	}
	return to
}

// recordReader reads records into memory that stays valid until it is recycled.
type recordReader struct {
	header [headerBytes]byte
	arena  []byte
}

// read returns io.EOF if the log is empty.
func (r *recordReader) read(log io.Reader) (source.Change, error) {
	if _, err := io.ReadFull(log, r.header[:]); err != nil {
		return source.Change{}, err
	}
	field := func(i int) int { return int(binary.LittleEndian.Uint32(r.header[1+4*i:])) }
	keyBytes, length := field(1), field(1)+field(2)
	if length > cap(r.arena)-len(r.arena) {
		// Earlier records keep the old arena alive, so nothing is copied.
		r.arena = make([]byte, 0, max(length, min(2*cap(r.arena), sliceBytes), 64<<10))
	}
	body := r.arena[len(r.arena) : len(r.arena)+length]
	r.arena = r.arena[:len(r.arena)+length]
	_, err := io.ReadFull(log, body)
	return source.Change{Operation: source.Operation(r.header[0]), Table: field(0), OldKey: body[:keyBytes], New: body[keyBytes:]}, err
}

func (r *recordReader) recycle() { r.arena = r.arena[:0] }
