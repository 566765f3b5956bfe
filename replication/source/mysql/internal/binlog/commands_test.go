package binlog

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"
)

func TestDumpCommands(t *testing.T) {
	const header, replicaID = "\x00\x00\x00\x00", "\x07\x00\x00\x00"
	require.Equal(t,
		header+"\x12"+"\x00\x01\x00\x00"+"\x01\x00"+replicaID+"log.1",
		string(DumpCommand(7, "log.1", 256, true)))

	none := mysql.NewMysqlGTIDSet()
	const noFile, offset = "\x00\x00\x00\x00", "\x04\x00\x00\x00\x00\x00\x00\x00"
	require.Equal(t,
		header+"\x1e"+"\x00\x00"+replicaID+noFile+offset+"\x08\x00\x00\x00"+string(none.Encode()),
		string(DumpGTIDCommand(7, &none)))
}
