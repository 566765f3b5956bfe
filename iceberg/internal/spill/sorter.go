package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"serac/internal/tempspace"
)

const (
	// RunBytes of records are sorted in memory, and then written as one run.
	RunBytes = 32 << 20
	// mergeBytes bounds the blocks that a merge holds, one for each run. That is 16 GiB of small records.
	mergeBytes = 32 << 20
	// entryBytes is the size of an entry.
	entryBytes = 40
)

// record has the sizes of a key and of a value, and then both.
type record []byte

const recordHeaderBytes = 8

func (r record) keyEnd() int { return recordHeaderBytes + int(binary.LittleEndian.Uint32(r)) }

func (r record) size() int { return r.keyEnd() + int(binary.LittleEndian.Uint32(r[4:])) }

func (r record) key() []byte { return r[recordHeaderBytes:r.keyEnd()] }

func (r record) value() []byte { return r[r.keyEnd():] }

// entry repeats the start of the key, which decides most comparisons.
type entry struct {
	high, low uint64
	record
}

func newEntry(r record) entry {
	var start [16]byte
	copy(start[:], r.key())
	return entry{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:]), r}
}

func (e entry) compare(other entry) int {
	switch {
	case e.high != other.high:
		return cmp.Compare(e.high, other.high)
	case e.low != other.low:
		return cmp.Compare(e.low, other.low)
	default:
		return bytes.Compare(e.key(), other.key())
	}
}

// run is some records in the order of their keys, either in a file or in entries.
type run struct {
	blocks  blockReader
	entries []entry
	count   int64
}

// Sorter orders records by their keys, in bounded memory and with one open file. It is not safe for concurrent use.
type Sorter struct {
	// files has the sorter's own file first, and then those of the sorters that it has absorbed.
	files []*file
	runs  []run
	// blocksBytes sums the largest block of each run.
	blocksBytes   int
	isShortOfDisk bool

	// The newest records are in chunks, of which chunk is the last.
	entries   []entry
	chunk     []byte
	heldBytes int
}

// NewSorter returns a sorter that spills into a folder, or the system's if that is "". It must be closed.
// The budget may be nil.
func NewSorter(dir string, budget *tempspace.Budget) *Sorter {
	return &Sorter{files: []*file{{dir: dir, budget: budget}}}
}

// Add copies a record.
func (s *Sorter) Add(key, value []byte) error {
	size := recordHeaderBytes + len(key) + len(value)
	if cap(s.chunk)-len(s.chunk) < size {
		s.chunk = make([]byte, 0, max(size, min(s.heldBytes, RunBytes/32)))
		s.heldBytes += cap(s.chunk)
	}
	start := len(s.chunk)
	s.chunk = binary.LittleEndian.AppendUint32(s.chunk, uint32(len(key)))
	s.chunk = binary.LittleEndian.AppendUint32(s.chunk, uint32(len(value)))
	s.chunk = append(append(s.chunk, key...), value...)
	s.entries = append(s.entries, newEntry(s.chunk[start:]))
	if s.MemoryBytes() < RunBytes {
		return nil
	}
	return s.Spill()
}

// MemoryBytes is what Spill would free.
func (s *Sorter) MemoryBytes() int64 { return int64(s.heldBytes + entryBytes*cap(s.entries)) }

// Full reports that the sorter should be drained before it takes much more, for the sake of memory or of the disk.
func (s *Sorter) Full() bool { return s.blocksBytes >= mergeBytes || s.isShortOfDisk }

// Spill moves the records that are in memory to the disk.
func (s *Sorter) Spill() error {
	if len(s.entries) == 0 {
		return nil
	}
	slices.SortFunc(s.entries, entry.compare)
	own := s.files[0]
	largest := 0
	start := own.size
	block := make([]byte, 0, blockBytes)
	for i, e := range s.entries {
		content := []byte(e.record)
		if len(e.record) <= blockBytes {
			block = append(block, e.record...)
			if i+1 < len(s.entries) && len(block)+len(s.entries[i+1].record) <= blockBytes {
				continue
			}
			content, block = block, block[:0]
		}
		if err := own.appendBlock(content); err != nil {
			return err
		}
		largest = max(largest, len(content))
	}
	s.runs = append(s.runs, run{
		blocks: blockReader{file: own, offset: start, end: own.size},
		count:  int64(len(s.entries)),
	})
	s.blocksBytes += largest
	// Several sorters may share the disk, and a local warehouse needs room there for their output.
	s.isShortOfDisk = own.size > own.roomBytes()/8
	s.entries = nil
	s.chunk = nil
	s.heldBytes = 0
	return nil
}

// Absorb takes over the records of another, which must not be used again.
func (s *Sorter) Absorb(other *Sorter) {
	s.files = append(s.files, other.files...)
	s.runs = append(s.runs, other.allRuns()...)
	s.blocksBytes += other.blocksBytes
}

func (s *Sorter) allRuns() []run {
	slices.SortFunc(s.entries, entry.compare)
	return append(slices.Clip(s.runs), run{entries: s.entries, count: int64(len(s.entries))})
}

// Around visits, in no order, the record that was added as number n and some that were added just before and after it.
// It returns the number of the first later one that it has not visited.
func (s *Sorter) Around(n int64, visit func(key, value []byte) error) (end int64, err error) {
	for _, r := range s.allRuns() {
		end += r.count
		if n < end {
			return end, merge([]run{r}, visit)
		}
	}
	return end, nil
}

// Drain visits all records in the order of their keys, and closes the sorter. Each is only valid during the call.
func (s *Sorter) Drain(visit func(key, value []byte) error) error {
	defer s.Close()
	return merge(s.allRuns(), visit)
}

// Close frees the records. The sorter is then as new.
func (s *Sorter) Close() {
	fresh := NewSorter(s.files[0].dir, s.files[0].budget)
	for _, f := range s.files {
		f.close()
	}
	*s = *fresh
}
