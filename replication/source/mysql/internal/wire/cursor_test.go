package wire

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPackedUint(t *testing.T) {
	for encoded, wanted := range map[string]uint64{
		"\xfa":                                 250,
		"\xfc\xfb\x00":                         251,
		"\xfd\x01\x02\x03":                     0x030201,
		"\xfe\xff\xff\xff\xff\xff\xff\xff\xff": math.MaxUint64,
	} {
		whole := NewCursor([]byte(encoded))
		require.Equal(t, wanted, whole.PackedUint())
		require.False(t, whole.Failed())
		require.Zero(t, whole.Len())

		short := NewCursor([]byte(encoded)[:len(encoded)-1])
		require.Zero(t, short.PackedUint())
		require.True(t, short.Failed())
	}
}

func TestAFailureLasts(t *testing.T) {
	for _, invalid := range []string{"\xfbabc", "\xffabc", "\x04abc", "\xfe\xff\xff\xff\xff\xff\xff\xff\xffabc"} {
		in := NewCursor([]byte(invalid))
		require.Nil(t, in.PackedBytes())
		require.Zero(t, in.Byte())
		require.True(t, in.Failed())
	}
}
