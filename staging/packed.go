package staging

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// A packed block stores each part of an entry as its distance from the block's least, in as few bytes as the
// greatest needs. Rising keys in one file take 4 bytes an entry, and hashed ones about 20.
//
// It has a header for each part, the count, entries of one length, and padding that lets any part be read as a word.
const (
	entryParts      = 4
	partHeaderBytes = 10
	headerBytes     = entryParts*partHeaderBytes + 4
	paddingBytes    = 8
)

func (e entry) parts() [entryParts]uint64 {
	return [...]uint64{e.key.High, e.key.Low, e.address >> fileShift, e.address & (1<<fileShift - 1)}
}

// part says how one part of the entries is stored.
type part struct {
	least uint64
	// shift counts the low bits that never differ, as after a key of four bytes.
	shift, bytes uint8
}

func measure(entries []entry) (parts [entryParts]part) {
	first := entries[0].parts()
	least := first
	greatest := first
	var differing [entryParts]uint64
	for _, e := range entries {
		for i, value := range e.parts() {
			least[i] = min(least[i], value)
			greatest[i] = max(greatest[i], value)
			differing[i] |= value ^ first[i]
		}
	}
	for i := range parts {
		shift := bits.TrailingZeros64(differing[i])
		parts[i] = part{least[i], uint8(shift), uint8(bits.Len64((greatest[i]-least[i])>>shift)+7) / 8}
	}
	return parts
}

// appendPacked appends a block of entries, of which there must be at least one.
func appendPacked(to []byte, entries []entry) []byte {
	parts := measure(entries)
	stride := 0
	for _, p := range parts {
		to = append(binary.LittleEndian.AppendUint64(to, p.least), p.shift, p.bytes)
		stride += int(p.bytes)
	}
	to = slices.Grow(binary.LittleEndian.AppendUint32(to, uint32(len(entries))), stride*len(entries)+paddingBytes)
	for _, e := range entries {
		for i, value := range e.parts() {
			distance := (value - parts[i].least) >> parts[i].shift
			to = binary.LittleEndian.AppendUint64(to, distance)[:len(to)+int(parts[i].bytes)]
		}
	}
	return append(to, make([]byte, paddingBytes)...)
}

// packed reads a block without copying it.
type packed struct {
	parts         [entryParts]part
	offsets       [entryParts]int
	count, stride int
	entries       []byte
}

func unpack(content []byte) packed {
	p := packed{count: int(binary.LittleEndian.Uint32(content[headerBytes-4:])), entries: content[headerBytes:]}
	for i := range p.parts {
		header := content[i*partHeaderBytes:]
		p.parts[i] = part{binary.LittleEndian.Uint64(header), header[8], header[9]}
		p.offsets[i] = p.stride
		p.stride += int(p.parts[i].bytes)
	}
	return p
}

func (p *packed) value(at, i int) uint64 {
	word := binary.LittleEndian.Uint64(p.entries[at*p.stride+p.offsets[i]:])
	return p.parts[i].least + word&^(math.MaxUint64<<(8*p.parts[i].bytes))<<p.parts[i].shift
}

func (p *packed) key(at int) Key { return Key{p.value(at, 0), p.value(at, 1)} }

func (p *packed) address(at int) uint64 { return p.value(at, 2)<<fileShift | p.value(at, 3) }
