package client

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	driver "github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"
)

func framed(sequence byte, content string) string {
	length := len(content)
	return string([]byte{byte(length), byte(length >> 8), byte(length >> 16), sequence}) + content
}

// answeredWith returns a connection whose server has sent these bytes, and then hung up.
func answeredWith(answer string) *Conn {
	from := bufio.NewReaderSize(strings.NewReader(answer), readBytes)
	return &Conn{driver: &driver.Conn{}, answer: packets{from: from}}
}

func TestPacketsOfEverySize(t *testing.T) {
	medium := strings.Repeat("m", readBytes+1)
	full := strings.Repeat("f", mysql.MaxPayloadLen)
	c := answeredWith(framed(0, "small") + framed(1, medium) + framed(2, full) +
		framed(3, "end") + framed(4, full) + framed(5, ""))
	for _, wanted := range []string{"small", medium, full + "end", full} {
		packet, err := c.Receive()
		require.NoError(t, err)
		require.True(t, bytes.Equal([]byte(wanted), packet), "the packet of %d bytes", len(wanted))
	}
}

func TestDamagedPackets(t *testing.T) {
	for name, c := range map[string]struct{ answer, cause string }{
		"short header":    {"\x01\x00", "EOF"},
		"short content":   {framed(0, "abc")[:6], "EOF"},
		"out of sequence": {framed(1, "abc"), mysql.ErrMalformPacket.Error()},
		"empty":           {framed(0, ""), ErrProtocol.Error()},
		"short error":     {framed(0, "\xff\x01"), ErrProtocol.Error()},
	} {
		_, err := answeredWith(c.answer).Receive()
		require.ErrorContains(t, err, c.cause, name)
	}
}

func FuzzPackets(f *testing.F) {
	f.Add(framed(0, "a") + framed(1, "bc"))
	f.Add(framed(0, "\xff\xd4\x04#HY000the log was purged"))
	f.Add("\xff\xff\xff\x00abc")
	f.Fuzz(func(t *testing.T, answer string) {
		c := answeredWith(answer)
		for {
			packet, err := c.Receive()
			if err != nil {
				return
			}
			require.NotEmpty(t, packet)
			require.Contains(t, answer, string(packet))
		}
	})
}
