package staging

import (
	"maps"
	"math/bits"
	"slices"
)

const (
	// maxBufferedEntries bounds the memory of an index between flushes, at 24 MiB.
	maxBufferedEntries = 1 << 20
	// mergeWidth runs of one size class become one, so an entry is rewritten log₄(rows) times.
	mergeWidth = 4
)

// Key identifies a row. Keys order by High, then Low.
type Key struct{ High, Low uint64 }

// Compare orders keys for Index.Probe.
func (k Key) Compare(other Key) int {
	switch {
	case k.less(other):
		return -1
	case k == other:
		return 0
	default:
		return 1
	}
}

func (k Key) less(other Key) bool {
	return k.High < other.High || k.High == other.High && k.Low < other.Low
}

// RowAddress is where a row is stored: a file, numbered by Index.FileNumber, and the row's position in it.
type RowAddress struct{ File, Row uint32 }

// Index maps keys to addresses. One key may have several. It is not safe for concurrent use.
//
// It is a set of sorted runs. Removing a row adds an entry that cancels the row's own when the two meet,
// in a probe or a merge, so the age of a run does not matter and no block is ever changed.
type Index struct {
	store       *Store
	name        string
	state       indexState
	fileNumbers map[string]uint32
	buffered    []entry
	// borrowed are the runs of the index that this one is a fork of.
	borrowed []run
}

type indexState struct {
	// Version names what the index describes; it is empty while there are unsealed changes.
	Version string
	Files   []string
	Runs    []run
}

func newIndex(store *Store, name string, state indexState) *Index {
	index := &Index{store: store, name: name, state: state, fileNumbers: map[string]uint32{}}
	for number, file := range state.Files {
		index.fileNumbers[file] = uint32(number)
	}
	return index
}

// Index returns the named index if it was last sealed at version, and otherwise nil.
func (s *Store) Index(name, version string) *Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if index := s.indexes[name]; index != nil && index.sealed() && index.state.Version == version {
		return index
	}
	return nil
}

// NewIndex replaces the named index with an empty one.
func (s *Store) NewIndex(name string) (*Index, error) {
	if err := s.DropIndex(name); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.indexes[name] = newIndex(s, name, indexState{})
	return s.indexes[name], nil
}

// Fork replaces the named index with a copy of this one. The copy shares this one's blocks, so it is valid only until
// this one changes, and must not be sealed.
func (x *Index) Fork(name string) (*Index, error) {
	if err := x.Flush(); err != nil {
		return nil, err
	}
	fork, err := x.store.NewIndex(name)
	if err != nil {
		return nil, err
	}
	fork.state.Files = slices.Clone(x.state.Files)
	fork.fileNumbers = maps.Clone(x.fileNumbers)
	fork.borrowed = slices.Clone(x.state.Runs)
	return fork, nil
}

// DropIndex frees the named index, if there is one.
func (s *Store) DropIndex(name string) error {
	s.mu.Lock()
	index := s.indexes[name]
	delete(s.indexes, name)
	s.mu.Unlock()
	if index == nil {
		return nil
	}
	return s.freeRuns(index.state.Runs)
}

// Seal records that the index now describes version. All changes must have been flushed.
func (x *Index) Seal(version string) { x.state.Version = version }

func (x *Index) sealed() bool { return x.state.Version != "" }

// FileNumber returns the number that stands for a file in a RowAddress.
func (x *Index) FileNumber(file string) uint32 {
	// Rows mostly arrive file by file, so the newest file is the likeliest.
	if last := len(x.state.Files) - 1; last >= 0 && x.state.Files[last] == file {
		return uint32(last)
	}
	number, known := x.fileNumbers[file]
	if !known {
		number = uint32(len(x.state.Files))
		x.fileNumbers[file] = number
		x.state.Files = append(x.state.Files, file)
	}
	return number
}

// Files counts the file numbers that were given out. None is ever reused.
func (x *Index) Files() int { return len(x.state.Files) }

// File undoes FileNumber.
func (x *Index) File(number uint32) string { return x.state.Files[number] }

// Add records that a row with the key is at the address.
func (x *Index) Add(key Key, address RowAddress) error { return x.buffer(newEntry(key, address)) }

// Remove undoes an Add.
func (x *Index) Remove(key Key, address RowAddress) error {
	return x.buffer(newEntry(key, address).removal())
}

func (x *Index) buffer(e entry) error {
	x.state.Version = ""
	// Left to append, a large buffer would grow by quarters, and be copied five times over.
	if len(x.buffered) == cap(x.buffered) {
		x.buffered = append(make([]entry, 0, 2*len(x.buffered)), x.buffered...)
	}
	x.buffered = append(x.buffered, e)
	if len(x.buffered) < maxBufferedEntries {
		return nil
	}
	return x.writeBuffered()
}

// Flush moves buffered changes out of memory.
func (x *Index) Flush() error {
	err := x.writeBuffered()
	x.buffered = nil
	return err
}

func (x *Index) writeBuffered() error {
	if len(x.buffered) == 0 {
		return nil
	}
	slices.SortFunc(x.buffered, entry.compare)
	writer := runWriter{store: x.store}
	for _, e := range x.buffered {
		writer.add(e)
	}
	x.buffered = x.buffered[:0]
	if err := x.addRun(&writer); err != nil {
		return err
	}
	return x.mergeRuns()
}

// addRun finishes the writer's run and adds it to the index. A large run whose keys all follow those of an older run,
// as rising keys do, joins that one at no cost.
func (x *Index) addRun(writer *runWriter) error {
	added, err := writer.finish()
	if len(added.Blocks) == 0 {
		return err
	}
	for i := range x.state.Runs {
		if older := &x.state.Runs[i]; added.Entries >= blockEntries && older.last().less(added.Blocks[0].First) {
			older.Blocks = append(older.Blocks, added.Blocks...)
			older.Entries += added.Entries
			return err
		}
	}
	x.state.Runs = append(x.state.Runs, added)
	return err
}

func (x *Index) mergeRuns() error {
	for {
		class, found := x.fullSizeClass()
		if !found {
			return nil
		}
		var merging, others []run
		for _, r := range x.state.Runs {
			if sizeClass(r) == class {
				merging = append(merging, r)
			} else {
				others = append(others, r)
			}
		}
		writer := runWriter{store: x.store}
		writer.merge(merging)
		x.state.Runs = others
		if err := x.addRun(&writer); err != nil {
			x.state.Runs = append(x.state.Runs, merging...) // so that DropIndex frees them
			return err
		}
		if err := x.store.freeRuns(merging); err != nil {
			return err
		}
	}
}

func sizeClass(r run) int { return bits.Len(uint(r.Entries/blockEntries*3)) / 2 }

func (x *Index) fullSizeClass() (class int, found bool) {
	var counts [bits.UintSize]int
	for _, r := range x.state.Runs {
		class = sizeClass(r)
		if counts[class]++; counts[class] == mergeWidth {
			return class, true
		}
	}
	return 0, false
}

// Probe calls found with the address of every row under one of the keys, which must be sorted and distinct.
func (x *Index) Probe(keys []Key, found func(keyIndex int, address RowAddress)) error {
	if err := x.Flush(); err != nil {
		return err
	}
	hits := make([]hit, 0, len(keys))
	for _, r := range slices.Concat(x.borrowed, x.state.Runs) {
		var err error
		if hits, err = r.probe(x.store, keys, hits); err != nil {
			x.state.Version = "" // it may be damaged, and is built anew
			return err
		}
	}
	slices.SortFunc(hits, hit.compare)
	for i := 0; i < len(hits); i++ {
		switch h := hits[i]; {
		case i+1 < len(hits) && hits[i+1] == hit{h.keyIndex, h.address | removalBit}:
			i++
		case h.address&removalBit == 0:
			found(h.keyIndex, unpackAddress(h.address))
		}
	}
	return nil
}
