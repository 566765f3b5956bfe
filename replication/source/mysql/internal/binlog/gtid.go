package binlog

import (
	"fmt"
	"math/bits"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"

	"serac/replication/source/mysql/internal/wire"
)

// GTID names a transaction on every server that has it. Its number is 0 if the transaction has none.
type GTID struct {
	GTIDPrefix
	Number int64
}

// GTIDPrefix is a GTID without its number: what the GTIDs that are counted together have in common.
type GTIDPrefix struct {
	// These are MySQL's.
	source uuid.UUID
	tag    mysql.Tag
	// These are MariaDB's.
	domain, server uint32
}

// Range spells a set of count consecutive GTIDs that starts with this one. In MariaDB the last stands for all.
func (g GTID) Range(count int64) string {
	last := g.Number + count - 1
	if g.source == uuid.Nil {
		return fmt.Sprintf("%d-%d-%d", g.domain, g.server, last)
	}
	text := g.source.String() + ":"
	if tag := g.tag.String(); tag != "" {
		text += tag + ":"
	}
	text += strconv.FormatInt(g.Number, 10)
	if count > 1 {
		text += "-" + strconv.FormatInt(last, 10)
	}
	return text
}

// readGTID adds what the event says to the transaction that it has begun.
func (r *Reader) readGTID(e *Event) error {
	in := wire.NewCursor(e.Body)
	switch e.Type {
	case replication.MARIADB_GTID_EVENT:
		r.awaitsCommit = r.Transaction.readMariaDBGTID(&in)
	case replication.GTID_TAGGED_LOG_EVENT:
		r.Transaction.readTaggedGTID(&in)
	default:
		r.Transaction.readPlainGTID(&in)
	}
	if in.Failed() {
		return damaged("a GTID cannot be read")
	}
	return nil
}

// readMariaDBGTID reports whether the event stands for a BEGIN too.
func (t *Transaction) readMariaDBGTID(in *wire.Cursor) bool {
	const (
		standalone  = 1 << 0
		hasCommitID = 1 << 1
		preparesXA  = 1 << 6
		completesXA = 1 << 7
		// alterPhases are the extra flags of the start, the commit and the rollback of an ALTER.
		alterPhases = 1<<1 | 1<<2 | 1<<3
	)
	t.GTID.Number = int64(in.Uint(8))
	t.GTID.domain = uint32(in.Uint(4))
	t.GTID.server = t.Server
	flags := in.Byte()
	if flags&hasCommitID != 0 {
		in.Skip(8)
	}
	t.XA = flags&preparesXA != 0
	// In XA an id comes here, in front of the extra flags.
	if flags&(preparesXA|completesXA) == 0 && in.Len() > 0 {
		t.twoPhaseAlter = in.Byte()&alterPhases != 0
	}
	return flags&standalone == 0
}

func (t *Transaction) readPlainGTID(in *wire.Cursor) {
	const (
		logicalClockBytes = 16
		commitTimeBytes   = 7
		// hasOriginalTime says that the time of the commit on the first server follows.
		hasOriginalTime = 1 << 55
	)
	in.Skip(1) // flags
	copy(t.GTID.source[:], in.Bytes(uint64(len(t.GTID.source))))
	t.GTID.Number = int64(in.Uint(8))
	// Before version 8.0 the event ends sooner.
	if in.Len() < 1+logicalClockBytes+commitTimeBytes || in.Byte() != replication.LogicalTimestampTypeCode {
		return
	}
	in.Skip(logicalClockBytes)
	t.setCommitTime(in.Uint(commitTimeBytes) &^ hasOriginalTime)
}

// readTaggedGTID reads MySQL's newer serialization format: a header, and then each field after its number.
// All integers have a variable length, even the single bytes of the UUID.
func (t *Transaction) readTaggedGTID(in *wire.Cursor) {
	const (
		flagsField = iota
		sourceField
		numberField
		tagField
		lastCommittedField
		sequenceField
		commitTimeField
	)
	const headerIntegers = 3
	for range headerIntegers {
		readVarint(in)
	}
	// The server leaves out none of these fields. Those after them are not needed.
	for field := range uint64(commitTimeField + 1) {
		if readVarint(in) != field {
			in.Fail()
			return
		}
		switch field {
		case sourceField:
			for i := range t.GTID.source {
				t.GTID.source[i] = byte(readVarint(in))
			}
		case numberField:
			t.GTID.Number = int64(readVarint(in) >> 1) // the lowest bit is the sign
		case tagField:
			t.GTID.tag = mysql.NewTag(string(in.Bytes(readVarint(in))))
		case commitTimeField:
			t.setCommitTime(readVarint(in))
		case flagsField, lastCommittedField, sequenceField:
			readVarint(in)
		}
	}
}

// readVarint reads an integer whose first byte has a low one bit for each byte that follows.
func readVarint(in *wire.Cursor) uint64 {
	first := in.Byte()
	following := uint64(bits.TrailingZeros8(^first))
	if following == 8 {
		return in.Uint(8)
	}
	return (in.Uint(following)<<8 | uint64(first)) >> (following + 1)
}

// setCommitTime replaces the header's time, which is in seconds, unless the server has recorded none.
func (t *Transaction) setCommitTime(micros uint64) {
	if micros != 0 {
		t.Time = time.UnixMicro(int64(micros))
	}
}
