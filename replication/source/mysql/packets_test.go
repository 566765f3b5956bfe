package mysql

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/source/mysql/internal/binlog"
)

func framed(sequence byte, content string) string {
	length := len(content)
	return string([]byte{byte(length), byte(length >> 8), byte(length >> 16), sequence}) + content
}

// answeredWith returns a connection whose server has sent these bytes, and then hung up.
func answeredWith(answer string) *connection {
	from := bufio.NewReaderSize(strings.NewReader(answer), readBytes)
	return &connection{Conn: &client.Conn{}, answer: packets{from: from}}
}

func TestPacketsOfEverySize(t *testing.T) {
	medium := strings.Repeat("m", readBytes+1)
	full := strings.Repeat("f", mysql.MaxPayloadLen)
	c := answeredWith(framed(0, "small") + framed(1, medium) + framed(2, full) +
		framed(3, "end") + framed(4, full) + framed(5, ""))
	for _, wanted := range []string{"small", medium, full + "end", full} {
		packet, err := c.receive()
		require.NoError(t, err)
		require.True(t, bytes.Equal([]byte(wanted), packet), "the packet of %d bytes", len(wanted))
	}
}

func TestDamagedPackets(t *testing.T) {
	for name, c := range map[string]struct{ answer, cause string }{
		"short header":    {"\x01\x00", "EOF"},
		"short content":   {framed(0, "abc")[:6], "EOF"},
		"out of sequence": {framed(1, "abc"), mysql.ErrMalformPacket.Error()},
		"empty":           {framed(0, ""), errProtocol.Error()},
		"short error":     {framed(0, "\xff\x01"), errProtocol.Error()},
	} {
		_, err := answeredWith(c.answer).receive()
		require.ErrorContains(t, err, c.cause, name)
	}
}

func TestADamagedEventIsReportedWithItsPlace(t *testing.T) {
	// A rotate event of 19 bytes, which is its header alone.
	const event = "\x00\x00\x00\x00\x04\x00\x00\x00\x00\x13\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	d := &dump{conn: answeredWith(framed(0, "\x00"+event)), Reader: &binlog.Reader{End: binlog.Place{File: 3, Offset: 120}}}
	d.Packet = d.packet
	err := new(Server).read(t.Context(), d, func() bool { return false }, nil)
	var report *pgerror.Error
	require.ErrorAs(t, err, &report)
	require.Equal(t, pgerror.DataCorrupted, report.Code)
	require.Contains(t, report.Message, "near offset 120 of file 3")
}

func FuzzPackets(f *testing.F) {
	f.Add(framed(0, "a") + framed(1, "bc"))
	f.Add(framed(0, "\xff\xd4\x04#HY000the log was purged"))
	f.Add("\xff\xff\xff\x00abc")
	f.Fuzz(func(t *testing.T, answer string) {
		c := answeredWith(answer)
		for {
			packet, err := c.receive()
			if err != nil {
				return
			}
			require.NotEmpty(t, packet)
			require.Contains(t, answer, string(packet))
		}
	})
}
