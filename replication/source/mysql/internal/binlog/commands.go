package binlog

import (
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// FirstOffset is that of the first event in a file.
const FirstOffset = 4

// newCommand leaves room for the packet's header.
func newCommand(code byte) []byte { return []byte{0, 0, 0, 0, code} }

// DumpCommand asks for the log from an offset in a file, and only up to its present end if finite is set.
func DumpCommand(replicaID uint32, file string, offset int64, finite bool) []byte {
	var flags uint16
	if finite {
		flags = replication.BINLOG_DUMP_NON_BLOCK
	}
	command := newCommand(mysql.COM_BINLOG_DUMP)
	command = binary.LittleEndian.AppendUint32(command, uint32(offset))
	command = binary.LittleEndian.AppendUint16(command, flags)
	command = binary.LittleEndian.AppendUint32(command, replicaID)
	return append(command, file...)
}

// DumpGTIDCommand asks MySQL for all transactions but the known ones.
func DumpGTIDCommand(replicaID uint32, known mysql.GTIDSet) []byte {
	const flags, fileNameLength = 0, 0
	set := known.Encode()
	command := newCommand(mysql.COM_BINLOG_DUMP_GTID)
	command = binary.LittleEndian.AppendUint16(command, flags)
	command = binary.LittleEndian.AppendUint32(command, replicaID)
	command = binary.LittleEndian.AppendUint32(command, fileNameLength)
	command = binary.LittleEndian.AppendUint64(command, FirstOffset)
	command = binary.LittleEndian.AppendUint32(command, uint32(len(set)))
	return append(command, set...)
}
