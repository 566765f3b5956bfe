package binlog

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"
)

// GTID names a transaction on every server that has it. Its number is 0 if the transaction has none.
type GTID struct {
	Series
	Number int64
}

// Series is what the GTIDs that are counted together have in common: the first two in MySQL, and the others in MariaDB.
type Series struct {
	source         uuid.UUID
	tag            mysql.Tag
	domain, server uint32
}

// Range spells the GTID and those after it in its series as a set. In MariaDB the last stands for all.
func (g GTID) Range(count int64) string {
	last := g.Number + count - 1
	if g.source == uuid.Nil {
		return fmt.Sprintf("%d-%d-%d", g.domain, g.server, last)
	}
	text := g.source.String() + ":"
	if tag := g.tag.String(); tag != "" {
		text += tag + ":"
	}
	if text += strconv.FormatInt(g.Number, 10); count > 1 {
		text += "-" + strconv.FormatInt(last, 10)
	}
	return text
}

func (r *Reader) readGTID(e *Event) (err error) {
	t := &r.Transaction
	if e.Type == replication.MARIADB_GTID_EVENT {
		const preparesXA, completesXA, alterPhases = 64, 128, 2 | 4 | 8
		var gtid replication.MariadbGTIDEvent
		err = gtid.Decode(e.Body)
		t.GTID, r.open = GTID{Series{domain: gtid.GTID.DomainID, server: t.Server}, int64(gtid.GTID.SequenceNumber)}, !gtid.IsStandalone()
		extra := e.Body[13:]
		if gtid.IsGroupCommit() {
			extra = extra[8:]
		}
		t.XA = gtid.Flags&preparesXA != 0
		t.twoPhase = gtid.Flags&(preparesXA|completesXA) == 0 && len(extra) > 0 && extra[0]&alterPhases != 0
		return err
	}
	var gtid replication.GtidTaggedLogEvent
	if e.Type == replication.GTID_TAGGED_LOG_EVENT {
		err = gtid.Decode(e.Body)
	} else {
		err = gtid.GTIDEvent.Decode(e.Body)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if t.GTID = (GTID{Series{source: uuid.UUID(gtid.SID), tag: gtid.Tag}, gtid.GNO}); gtid.ImmediateCommitTimestamp != 0 {
		t.Time = time.UnixMicro(int64(gtid.ImmediateCommitTimestamp))
	}
	return nil
}

// DumpCommand asks for the log from a place, and only up to its present end if finite is set. It has room for the packet's header.
func DumpCommand(reader uint32, file string, offset int64, finite bool) []byte {
	command, flags := binary.LittleEndian.AppendUint32([]byte{4: mysql.COM_BINLOG_DUMP}, uint32(offset)), uint16(0)
	if finite {
		flags = replication.BINLOG_DUMP_NON_BLOCK
	}
	return append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint16(command, flags), reader), file...)
}

// DumpGTIDCommand asks MySQL for all transactions but some.
func DumpGTIDCommand(reader uint32, known mysql.GTIDSet) []byte {
	const firstOffset = 4
	set := known.Encode()
	command := binary.LittleEndian.AppendUint32([]byte{4: mysql.COM_BINLOG_DUMP_GTID, 6: 0}, reader)
	command = binary.LittleEndian.AppendUint64(append(command, 0, 0, 0, 0), firstOffset)
	return append(binary.LittleEndian.AppendUint32(command, uint32(len(set))), set...)
}
