package wal

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
)

func TestPositionsOrderAsTheirLSNs(t *testing.T) {
	var positions []source.Position
	for _, lsn := range []string{"0/9", "0/10", "0/FFFFFFFF", "a/0", "10/0"} {
		position, err := ParseInput(lsn)
		require.NoError(t, err)
		positions = append(positions, position)
	}
	require.True(t, slices.IsSorted(append(positions, source.Present)))
	require.Equal(t, source.Position("0000000A/00000000"), positions[3])
	for _, bad := range []string{"", "0/0", "1", "1/2x", "123456789/0"} {
		_, err := ParseInput(bad)
		require.Error(t, err, bad)
	}
}

func TestVisibilityAcrossWraparound(t *testing.T) {
	const last = 1<<32 - 1
	v := Visibility{Next: 10, Running: []uint32{last - 1, 7}}
	for xid, seen := range map[uint32]bool{last - 1: false, last: true, 6: true, 7: false, 10: false, 11: false} {
		assert.Equal(t, seen, v.Sees(xid), xid)
	}
}

func TestAForkIsFoundOnlyForAnAncestor(t *testing.T) {
	const history = "1\t0/3000\tno recovery target specified\n\n2\t1/50\tno recovery target specified\n"
	now := Timeline{system: "77", id: "4"}
	for origin, want := range map[string]source.Position{
		"77/1": Position(0x3000),
		"77/2": Position(1<<32 + 0x50),
		"77/3": "",
	} {
		fork, err := now.findFork(history, origin)
		require.NoError(t, err)
		assert.Equal(t, want, fork, origin)
		assert.True(t, now.SameSystem(origin))
	}
	assert.False(t, now.SameSystem("777/1"))
}
