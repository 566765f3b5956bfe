package spill

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// fill adds records whose value repeats the key, and spills now and then.
func fill(t *testing.T, s *Sorter, dice *rand.Rand, count int) (keys [][]byte) {
	for i := range count {
		// Keys differ before, at and after the part that an entry repeats.
		key := binary.BigEndian.AppendUint32(append(make([]byte, dice.IntN(24)), byte(dice.IntN(3))), uint32(i))
		repeats := 1
		if dice.IntN(500) == 0 {
			repeats = blockBytes / 2
		}
		require.NoError(t, s.Add(key, bytes.Repeat(key, repeats)))
		keys = append(keys, key)
		if dice.IntN(3000) == 0 {
			require.NoError(t, s.Spill())
		}
	}
	return keys
}

func TestASorterGivesBackAllRecordsInOrder(t *testing.T) {
	dir := t.TempDir()
	dice := rand.New(rand.NewPCG(1, 2))
	s := NewSorter(dir, nil)
	other := NewSorter(dir, nil)
	keys := fill(t, s, dice, 20_000)
	for _, n := range []int{0, 7000, len(keys) - 1} {
		var seen [][]byte
		end, err := s.Around(int64(n), func(key, _ []byte) error {
			seen = append(seen, bytes.Clone(key))
			return nil
		})
		require.NoError(t, err)
		require.Contains(t, seen, keys[n])
		require.Equal(t, slices.SortedFunc(slices.Values(keys[int(end)-len(seen):end]), bytes.Compare), seen)
	}
	keys = append(keys, fill(t, other, dice, 10_000)...)
	s.Absorb(other)
	require.Greater(t, len(s.runs), 4)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left, "a crash would leave these")

	var drained [][]byte
	require.NoError(t, s.Drain(func(key, value []byte) error {
		require.True(t, bytes.Equal(bytes.Repeat(key, max(1, len(value)/len(key))), value))
		drained = append(drained, bytes.Clone(key))
		return nil
	}))
	slices.SortFunc(keys, bytes.Compare)
	require.Equal(t, keys, drained)
}

func TestASorterBoundsItsMemory(t *testing.T) {
	s := NewSorter(t.TempDir(), nil)
	value := make([]byte, 12<<20)
	defer s.Close()
	for added := 0; !s.Full(); added++ {
		require.Less(t, added, 12, "a merge would hold one such record of each run")
		require.NoError(t, s.Add([]byte{byte(added)}, value))
		require.Less(t, s.MemoryBytes(), int64(RunBytes))
	}
}

func TestDamageIsNoticed(t *testing.T) {
	s := NewSorter(t.TempDir(), nil)
	require.NoError(t, s.Add([]byte("key"), []byte("value")))
	require.NoError(t, s.Spill())
	_, err := s.files[0].os.WriteAt([]byte("V"), s.files[0].size-5)
	require.NoError(t, err)
	require.ErrorIs(t, s.Drain(func(_, _ []byte) error { return nil }), errUnreadable)
}

func TestNumbersOutgrowMemory(t *testing.T) {
	list := NewNumbers(t.TempDir(), nil)
	dice := rand.New(rand.NewPCG(3, 4))
	defer list.Close()
	wanted := make([]uint64, heldNumberBytes/4)
	got := make([]uint64, heldNumberBytes/4)
	for i := range wanted {
		wanted[i] = dice.Uint64()
		require.NoError(t, list.Add(wanted[i]))
	}
	require.NotZero(t, list.file.size)
	next := list.Read()
	for i := range got {
		got[i], _ = next()
	}
	require.True(t, slices.Equal(wanted, got))
	_, err := next()
	require.Error(t, err)
}
