package staging

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// folder has the contents of a store's index files, by name.
type folder map[string][]byte

func readFolder(t *testing.T, dir string) folder {
	entries, err := os.ReadDir(filepath.Join(dir, indexesFolder))
	require.NoError(t, err)
	files := folder{}
	for _, entry := range entries {
		files[entry.Name()], err = os.ReadFile(filepath.Join(dir, indexesFolder, entry.Name()))
		require.NoError(t, err)
	}
	return files
}

// reopen starts a store's indexes on the files. It leaves out Badger, which is slow to open and starts empty anyway.
func (f folder) reopen(t *testing.T) *Store {
	store := &Store{dir: t.TempDir()}
	files, err := openFiles(filepath.Join(store.dir, indexesFolder))
	require.NoError(t, err)
	for name, content := range f {
		require.NoError(t, os.WriteFile(filepath.Join(files.dir, name), content, 0o600))
	}
	require.NoError(t, store.space.setLimit(store.dir, 0))
	require.NoError(t, store.indexes.open(files, &store.space))
	return store
}

// afterPowerLoss returns the files with some writes lost or torn, and with some deletions undone.
func (f folder) afterPowerLoss(dice *rand.Rand, earlier folder) folder {
	left := maps.Clone(earlier)
	maps.Copy(left, f)
	for _, name := range slices.Sorted(maps.Keys(left)) {
		content := slices.Clone(left[name])
		at := dice.IntN(len(content))
		left[name] = content
		switch dice.IntN(30) {
		case 0:
			delete(left, name)
		case 1:
			left[name] = content[:at]
		case 2:
			clear(content[at:])
		case 3:
			content[at] ^= 1
		}
	}
	return left
}

// watchedMedium calls a function at each moment at which a crash could leave other files.
type watchedMedium struct {
	Medium
	moment func()
}

func (m watchedMedium) Put(id uint64, content []byte) error {
	if err := m.Medium.Put(id, content[:1+len(content)/2]); err != nil {
		return err
	}
	m.moment()
	defer m.moment()
	return m.Medium.Put(id, content)
}

func (m watchedMedium) Delete(ids []uint64, _ int64) error {
	for _, id := range ids {
		if err := m.Medium.Delete([]uint64{id}, 0); err != nil {
			return err
		}
		m.moment()
	}
	return nil
}

// place is a RowAddress with the file's name.
type place struct {
	file string
	row  uint32
}

// crashes changes an index in batches, and checks what a crash would leave.
type crashes struct {
	*testing.T
	dice  *rand.Rand
	store *Store
	keys  []Key
	// models has the rows of each version that was given to Save.
	models    map[string]map[Key]place
	committed string
	// earlier are the files at the last crash.
	earlier folder
	// kills counts the crashes, and the others how indexes have fared in a loss of power.
	kills, survived, damaged int
}

func (c *crashes) rowsOf(index *Index) (map[Key]place, error) {
	rows := map[Key]place{}
	err := index.Probe(c.keys, func(i int, address RowAddress) {
		require.NotContains(c, rows, c.keys[i])
		rows[c.keys[i]] = place{index.File(address.File), address.Row}
	})
	return rows, err
}

func (c *crashes) maybeCrash() {
	if c.dice.IntN(12) > 0 || c.committed == "" {
		return
	}
	files := readFolder(c.T, c.store.dir)
	c.checkKill(files.reopen(c.T))
	c.checkPowerLoss(files.afterPowerLoss(c.dice, c.earlier).reopen(c.T))
	c.earlier = files
}

func (c *crashes) checkKill(store *Store) {
	c.kills++
	index := store.OpenIndex("t", c.committed)
	require.NotNil(c, index)
	rows, err := c.rowsOf(index)
	require.NoError(c, err)
	require.Equal(c, c.models[c.committed], rows)

	index.Close()
	store.DropIndex("t")
	require.Empty(c, readFolder(c.T, store.dir), "the crash has left garbage")
	require.Zero(c, store.UsedBytes())
}

func (c *crashes) checkPowerLoss(store *Store) {
	for _, version := range slices.Sorted(maps.Keys(c.models)) {
		index := store.OpenIndex("t", version)
		if index == nil {
			continue
		}
		rows, err := c.rowsOf(index)
		if err != nil {
			require.ErrorIs(c, err, ErrDamaged)
			require.Nil(c, store.OpenIndex("t", version))
			c.damaged++
			continue
		}
		require.Equal(c, c.models[version], rows)
		c.survived++
	}
}

// runBatch opens the committed index and changes it. The batch is discarded, fails to commit, or commits.
func (c *crashes) runBatch(version string) {
	index := c.store.OpenIndex("t", c.committed)
	defer index.Close()
	model := maps.Clone(c.models[c.committed])
	for row := range c.dice.Uint32N(100) {
		key := c.keys[c.dice.IntN(len(c.keys))]
		if old, exists := model[key]; exists {
			require.NoError(c, index.Remove(key, RowAddress{index.FileNumber(old.file), old.row}))
			delete(model, key)
		}
		if c.dice.IntN(4) > 0 {
			require.NoError(c, index.Add(key, RowAddress{index.FileNumber(version), row}))
			model[key] = place{version, row}
		}
		if c.dice.IntN(20) == 0 {
			require.NoError(c, index.Flush())
		}
	}
	if c.dice.IntN(5) == 0 {
		return
	}
	c.models[version] = model
	require.NoError(c, index.Save("t", version))
	if c.dice.IntN(5) == 0 {
		return
	}
	c.committed = version
	c.maybeCrash()
	c.store.DropIndex("t", version)
}

func TestACrashAtAnyMomentLeavesTheCommittedIndex(t *testing.T) {
	for seed := range uint64(3) {
		c := &crashes{T: t, dice: rand.New(rand.NewPCG(seed, 0)), store: folder{}.reopen(t), earlier: folder{}}
		for n := range uint64(200) {
			c.keys = append(c.keys, Key{High: n, Low: c.dice.Uint64()})
		}
		c.store.indexes.blocks.medium = watchedMedium{c.store.indexes.blocks.medium, c.maybeCrash}
		require.NoError(t, c.store.NewIndex().Save("t", "empty"))
		c.models = map[string]map[Key]place{"empty": {}}
		c.committed = "empty"
		for n := range 50 {
			c.runBatch(fmt.Sprint("v", n))
		}
		require.Greater(t, c.kills, 30, "seed %d", seed)
		require.Positive(t, c.survived, "seed %d", seed)
		require.Positive(t, c.damaged, "seed %d", seed)

		c.committed = ""
		c.store.DropIndex("t")
		require.Empty(t, readFolder(t, c.store.dir))
		require.Empty(t, c.store.indexes.references)
	}
}

func TestAStartKeepsTheSavedIndexesAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	store := openStore(t, dir)
	index := savedIndex(t, store)
	savedBytes := store.UsedBytes()
	require.NoError(t, index.Add(Key{Low: 7}, RowAddress{0, 4}))
	require.NoError(t, index.Flush())
	require.NoError(t, store.Close())
	strays := []string{"inventory-2", "logs/MANIFEST", "logs/000009.sst", indexesFolder + "/stray"}
	for _, name := range strays {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("garbled"), 0o600))
	}

	store = openStore(t, dir)
	require.Equal(t, savedBytes, store.UsedBytes())
	require.Len(t, readFolder(t, dir), 2, "a manifest and a block")
	require.NoFileExists(t, filepath.Join(dir, "inventory-2"))
	require.Equal(t, []string{"t"}, store.IndexNames())
	require.Nil(t, store.OpenIndex("t", "v2"))
	require.Nil(t, store.OpenIndex("u", "v1"))
	require.Equal(t, map[Key][]RowAddress{{Low: 7}: {{0, 3}}}, probe(t, store.OpenIndex("t", "v1"), Key{Low: 7}))
	require.NoError(t, store.Close())
}

func TestDamageThatAMergeFindsIsReportedByTheNextProbe(t *testing.T) {
	store := folder{}.reopen(t)
	index := savedIndex(t, store)
	stored := index.state.Runs[0].Blocks[0].Stored
	require.NoError(t, store.indexes.blocks.medium.Put(stored.ID, make([]byte, stored.Bytes)))
	for row := range uint32(2 * mergeWidth) {
		require.NoError(t, index.Add(Key{Low: 8}, RowAddress{0, row}))
		require.NoError(t, index.Flush())
	}
	require.NoError(t, index.Save("t", "v2"))
	require.Empty(t, store.IndexNames())
	clone, err := index.Clone()
	require.NoError(t, err)
	for _, damaged := range []*Index{index, clone} {
		require.ErrorIs(t, damaged.Probe([]Key{{Low: 8}}, nil), ErrDamaged)
		damaged.Close()
	}
	require.Empty(t, readFolder(t, store.dir))
}

func TestAnIndexThatLostAWriteIsNeverSaved(t *testing.T) {
	store := folder{}.reopen(t)
	index := savedIndex(t, store)
	store.space.limit = 1
	require.NoError(t, index.Add(Key{Low: 8}, RowAddress{0, 4}))
	require.ErrorIs(t, index.Flush(), ErrLimit)
	store.space.limit = 1 << 30
	require.ErrorIs(t, index.Save("t", "v2"), ErrLimit)
	require.Nil(t, store.OpenIndex("t", "v2"))
	require.NotNil(t, store.OpenIndex("t", "v1"))
}

// BenchmarkRestartOnFiftyMillionRows times what staging adds to the first update after a crash.
func BenchmarkRestartOnFiftyMillionRows(b *testing.B) {
	const rows = 50_000_000
	dir := b.TempDir()
	store := openStore(b, dir)
	index := store.NewIndex()
	dice := rand.New(rand.NewPCG(1, 2))
	var last Key
	for n := range uint64(rows) {
		// These take as much room as hashed keys, but need no merging.
		last = Key{High: n<<38 | dice.Uint64N(1<<38), Low: dice.Uint64()}
		if err := index.Add(last, RowAddress{dice.Uint32N(100), dice.Uint32N(rows / 100)}); err != nil {
			b.Fatal(err)
		}
	}
	require.NoError(b, index.Save("t", "v0"))
	require.NoError(b, store.Close())
	for n := 0; b.Loop(); n++ {
		store := openStore(b, dir)
		index := store.OpenIndex("t", fmt.Sprint("v", n))
		require.NoError(b, index.Probe([]Key{last}, func(int, RowAddress) {}))
		require.NoError(b, index.Add(Key{Low: uint64(n)}, RowAddress{}))
		require.NoError(b, index.Save("t", fmt.Sprint("v", n+1)))
		store.DropIndex("t", fmt.Sprint("v", n+1))
		require.NoError(b, store.Close())
	}
}
