package staging

// How an index outlives a crash.
//
// Blocks never change, so a list of them is a whole state of an index, and any number of states can share a block. An
// open Index is one such list, which its user has alone. Index.Save keeps a copy under a name and a version, and writes
// it to a file, the manifest. A block is deleted with the last list that has it.
//
// The user saves a new version before it commits what that describes, and lets go of the old one afterwards. So the
// committed version is there whenever the process ends, and is untouched by the changes of an open index.
//
// Nothing relies on the order in which writes reach the disk. A manifest has a checksum of itself and one of each
// block, and no id is given out twice. So an index either answers as it did when it was saved, or fails with
// ErrDamaged. A start only looks whether the blocks are there; each is checked when it is read.

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
)

// manifestBit tells the id of a manifest from that of a block.
const manifestBit = 1 << 63

// ErrDamaged means that a part of an index cannot be read. The index has to be built again.
var ErrDamaged = errors.New("a row index is damaged")

// manifest is a saved index. It never changes.
type manifest struct {
	Name, Version string
	State         indexState
	id            uint64
}

func (m *manifest) encode() ([]byte, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(m); err != nil {
		return nil, err
	}
	return binary.BigEndian.AppendUint32(encoded.Bytes(), crc32.Checksum(encoded.Bytes(), checksums)), nil
}

func (m *manifest) decode(content []byte) error {
	end := len(content) - crc32.Size
	if end <= 0 || crc32.Checksum(content[:end], checksums) != binary.BigEndian.Uint32(content[end:]) {
		return ErrDamaged
	}
	return gob.NewDecoder(bytes.NewReader(content[:end])).Decode(m)
}

// indexStore has the blocks of all indexes, and the saved indexes.
type indexStore struct {
	blocks blockStore
	space  *space

	mu sync.Mutex
	// references counts, by a block's id, the open and the saved indexes that have the block.
	references map[uint64]int
	// saved has the versions of each name.
	saved map[string][]*manifest
}

// open loads the manifests that are whole and have all their blocks, and deletes all other files.
func (s *indexStore) open(files *fileMedium, space *space) error {
	s.blocks.medium = files
	s.blocks.usedBytes = &space.indexes
	// Counting on from the greatest id could reuse one that a manifest names, once a loss of power has brought it back.
	s.blocks.lastID.Store(rand.Uint64N(manifestBit / 2))
	s.space = space
	s.references = map[uint64]int{}
	s.saved = map[string][]*manifest{}

	present, err := files.list()
	if err != nil {
		return err
	}
	unused := maps.Clone(present)
	for id := range present {
		if id&manifestBit == 0 {
			continue
		}
		m := &manifest{id: id}
		if err := files.Visit(id, m.decode); err != nil || !m.State.isWithin(present) {
			slog.Debug("discarding an incomplete row index", "file", files.path(id), "error", err)
			continue
		}
		s.saved[m.Name] = append(s.saved[m.Name], m)
		delete(unused, id)
		for b := range blocksOf(m.State.Runs) {
			if s.references[b.ID] == 0 {
				space.indexes.Add(int64(b.Bytes))
			}
			s.references[b.ID]++
			delete(unused, b.ID)
		}
	}
	return files.Delete(slices.Collect(maps.Keys(unused)), 0)
}

// put stores a block, to which the caller has the one reference.
func (s *indexStore) put(content []byte) (block, error) {
	if err := s.space.checkIndexes(); err != nil {
		return block{}, err
	}
	b, err := s.blocks.put(content)
	if err != nil {
		return block{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.references[b.ID] = 1
	return b, nil
}

// read is that of blockStore. After a failure, no saved index has the block any more.
func (s *indexStore) read(b block, use func([]byte)) error {
	err := s.blocks.read(b, use)
	if err == nil {
		return nil
	}
	slog.Warn("a row index is damaged, and will be built again", "error", err)
	for _, name := range s.names() {
		s.dropIf(name, func(m *manifest) bool { return m.State.has(b) })
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// share returns a copy of a state, with references of its own. The caller holds s.mu.
func (s *indexStore) share(state indexState) indexState {
	for b := range blocksOf(state.Runs) {
		s.references[b.ID]++
	}
	return state.clone()
}

// release gives up a reference to each block of some runs.
func (s *indexStore) release(runs []run) {
	var unused []block
	s.mu.Lock()
	for b := range blocksOf(runs) {
		s.references[b.ID]--
		if s.references[b.ID] == 0 {
			delete(s.references, b.ID)
			unused = append(unused, b)
		}
	}
	s.mu.Unlock()
	warnOfGarbage(s.blocks.free(unused...))
}

func warnOfGarbage(err error) {
	if err != nil {
		slog.Warn("a part of a row index stays on the disk until the next start", "error", err)
	}
}

// find returns nil if the version is not saved. The caller holds s.mu.
func (s *indexStore) find(name, version string) *manifest {
	for _, m := range s.saved[name] {
		if m.Version == version {
			return m
		}
	}
	return nil
}

func (s *indexStore) save(name, version string, state indexState) {
	s.mu.Lock()
	if s.find(name, version) != nil {
		s.mu.Unlock()
		return
	}
	m := &manifest{Name: name, Version: version, State: s.share(state), id: s.blocks.lastID.Add(1) | manifestBit}
	s.saved[name] = append(s.saved[name], m)
	s.mu.Unlock()

	content, err := m.encode()
	if err == nil {
		err = s.blocks.medium.Put(m.id, content)
	}
	if err != nil {
		slog.Warn("could not save a row index; a restart before the next commit will build it again", "error", err)
	}
}

func (s *indexStore) dropIf(name string, picks func(*manifest) bool) {
	var dropped, kept []*manifest
	s.mu.Lock()
	for _, m := range s.saved[name] {
		if picks(m) {
			dropped = append(dropped, m)
		} else {
			kept = append(kept, m)
		}
	}
	s.saved[name] = kept
	if len(kept) == 0 {
		delete(s.saved, name)
	}
	s.mu.Unlock()
	for _, m := range dropped {
		warnOfGarbage(s.blocks.medium.Delete([]uint64{m.id}, 0))
		s.release(m.State.Runs)
	}
}

func (s *indexStore) names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.saved))
}

// NewIndex returns an empty index, which must be closed.
func (s *Store) NewIndex() *Index { return newIndex(&s.indexes, indexState{}) }

// OpenIndex returns a copy of what was saved under a name and a version, or nil. It must be closed.
func (s *Store) OpenIndex(name, version string) *Index {
	s.indexes.mu.Lock()
	defer s.indexes.mu.Unlock()
	m := s.indexes.find(name, version)
	if m == nil {
		return nil
	}
	return newIndex(&s.indexes, s.indexes.share(m.State))
}

// IndexNames lists the names that have a saved version.
func (s *Store) IndexNames() []string { return s.indexes.names() }

// DropIndex frees the versions that are saved under a name, except for some. It leaves open indexes as they are.
func (s *Store) DropIndex(name string, except ...string) {
	s.indexes.dropIf(name, func(m *manifest) bool { return !slices.Contains(except, m.Version) })
}
