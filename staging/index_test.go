package staging

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func probe(t *testing.T, index *Index, keys ...Key) map[Key][]RowAddress {
	t.Helper()
	found := map[Key][]RowAddress{}
	require.NoError(t, index.Probe(keys, func(i int, address RowAddress) {
		found[keys[i]] = append(found[keys[i]], address)
	}))
	return found
}

func TestIndexAgreesWithAMap(t *testing.T) {
	for name, nextKey := range map[string]func(*rand.Rand, uint32) Key{
		"rising":    func(_ *rand.Rand, n uint32) Key { return Key{Low: uint64(n)} },
		"spaced":    func(_ *rand.Rand, n uint32) Key { return Key{High: uint64(-n)<<32 | 5} },
		"scattered": func(dice *rand.Rand, _ uint32) Key { return Key{dice.Uint64(), dice.Uint64()} },
		"repeated":  func(dice *rand.Rand, _ uint32) Key { return Key{High: dice.Uint64N(20)} },
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "rising" {
				t.Skip("each order of keys takes a second")
			}
			index, err := tempStore(t).NewIndex("t")
			require.NoError(t, err)
			dice := rand.New(rand.NewPCG(1, 2))
			var live []entry
			model := map[Key][]RowAddress{}
			rows := uint32(0)
			for round := range uint32(60) {
				for range dice.IntN(1 << dice.IntN(18)) {
					if len(live) > 0 && dice.IntN(3) == 0 {
						at := dice.IntN(len(live))
						require.NoError(t, index.Remove(live[at].key, unpackAddress(live[at].address)))
						live[at], live = live[len(live)-1], live[:len(live)-1]
						continue
					}
					rows++
					key := nextKey(dice, rows)
					address := RowAddress{round, rows}
					require.NoError(t, index.Add(key, address))
					live = append(live, newEntry(key, address))
					model[key] = nil
				}
				require.NoError(t, index.Flush())
			}
			keys := slices.SortedFunc(maps.Keys(model), Key.Compare)
			clear(model)
			slices.SortFunc(live, entry.compare)
			for _, e := range live {
				model[e.key] = append(model[e.key], unpackAddress(e.address))
			}
			require.Greater(t, len(live), 4*blockEntries)
			require.Equal(t, model, probe(t, index, keys...))
			require.Equal(t, model[live[9].key], probe(t, index, live[9].key)[live[9].key])
			require.Less(t, len(index.state.Runs), 4*mergeWidth)
		})
	}
}

func sealedIndex(t *testing.T, store *Store, name string) *Index {
	t.Helper()
	index, err := store.NewIndex(name)
	require.NoError(t, err)
	require.NoError(t, index.Add(Key{Low: 7}, RowAddress{index.FileNumber("a.parquet"), 3}))
	require.NoError(t, index.Flush())
	index.Seal("v1")
	return index
}

func TestOnlySealedIndexesOutliveACleanStop(t *testing.T) {
	dir := t.TempDir()
	store := openStore(t, dir)
	sealedIndex(t, store, "sealed")
	require.NoError(t, sealedIndex(t, store, "changed").Add(Key{}, RowAddress{}))
	require.Nil(t, store.Index("changed", "v1"))
	require.NoError(t, store.Close())

	store = openStore(t, dir)
	require.Nil(t, store.Index("changed", "v1"))
	require.Nil(t, store.Index("sealed", "v2"))
	index := store.Index("sealed", "v1")
	require.Equal(t, map[Key][]RowAddress{{Low: 7}: {{0, 3}}}, probe(t, index, Key{Low: 7}))
	require.Equal(t, "a.parquet", index.File(0))

	require.NoError(t, store.badger.close()) // a crash: no inventory is written
	store = openStore(t, dir)
	require.Nil(t, store.Index("sealed", "v1"))
	require.NoError(t, store.Close())
}

func TestDamagedBlockIsAnError(t *testing.T) {
	store := tempStore(t)
	index := sealedIndex(t, store, "t")
	stored := index.state.Runs[0].Blocks[0].Stored
	require.NoError(t, store.medium.Put(stored.ID, make([]byte, stored.Bytes)))
	require.ErrorContains(t, index.Probe([]Key{{Low: 7}}, func(int, RowAddress) {}), "damaged")
	require.Nil(t, store.Index("t", "v1"), "it is not used again")
}

func TestADamagedFolderStartsEmpty(t *testing.T) {
	dir := t.TempDir()
	for damaged := 0; ; damaged++ {
		store := openStore(t, dir)
		require.Nil(t, store.Index("t", "v1"))
		sealedIndex(t, store, "t")
		require.NoError(t, store.Close())
		files, err := filepath.Glob(filepath.Join(dir, "db", "*"))
		require.NoError(t, err)
		if files = append(files, filepath.Join(dir, inventoryFile)); damaged == len(files) {
			return
		}
		content, err := os.ReadFile(files[damaged])
		require.NoError(t, err)
		content[len(content)/2] ^= 1
		require.NoError(t, os.WriteFile(files[damaged], content, 0o600))
	}
}

func TestAForkLeavesItsIndexAsItWas(t *testing.T) {
	store := tempStore(t)
	old := Key{Low: 7}
	added := Key{Low: 8}
	index := sealedIndex(t, store, "t")
	fork, err := index.Fork("fork")
	require.NoError(t, err)
	require.NoError(t, fork.Remove(old, RowAddress{fork.FileNumber("a.parquet"), 3}))
	for row := range uint32(2 * mergeWidth) {
		require.NoError(t, fork.Add(added, RowAddress{fork.FileNumber("b.parquet"), row}))
		require.NoError(t, fork.Flush())
	}
	found := probe(t, fork, old, added)
	require.Empty(t, found[old])
	require.Len(t, found[added], 2*mergeWidth)
	require.NoError(t, store.DropIndex("fork"))
	require.Equal(t, map[Key][]RowAddress{old: {{0, 3}}}, probe(t, store.Index("t", "v1"), old, added))
	require.Equal(t, 1, index.Files())
}
