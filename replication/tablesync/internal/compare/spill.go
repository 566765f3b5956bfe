package compare

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"math"
	"slices"
	"sync"

	"serac/internal/row"
	"serac/staging"
)

const (
	// A partition is meant to have partitionRecords. With mostPartitions they grow, up to mostRecords in all.
	partitionRecords = 250_000
	mostPartitions   = 64
	mostRecords      = 128_000_000
)

// ErrTooDifferent means that a stretch has more differences than there is room to list.
var ErrTooDifferent = errors.New("its differences do not fit into a quarter of staging")

// Spill is records on the local disk, in partitions that each fit into memory. A record is a row of any cells.
// Add is safe for concurrent use.
type Spill struct {
	store *staging.Store

	mu             sync.Mutex
	partitions     []*staging.Log
	records, bytes int64
}

// NewSpill makes room for about so many records. It must be closed.
func NewSpill(store *staging.Store, records int64) *Spill {
	s := &Spill{store: store}
	for range min(records/partitionRecords+1, mostPartitions) {
		s.partitions = append(s.partitions, store.NewLog())
	}
	return s
}

// Partitions is their number.
func (s *Spill) Partitions() int { return len(s.partitions) }

// Add appends a record to a partition, which is taken modulo their number.
func (s *Spill) Add(partition uint64, record row.Row) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records++
	s.bytes += int64(len(record))
	// The stream needs the rest.
	if s.records > mostRecords || s.bytes > s.store.LimitBytes()/4 {
		return ErrTooDifferent
	}
	log := s.partitions[partition%uint64(len(s.partitions))]
	if _, err := log.Write(binary.LittleEndian.AppendUint32(nil, uint32(len(record)))); err != nil {
		return err
	}
	_, err := log.Write(record)
	return err
}

// Each visits the records of a partition in their order, and keeps them. The cells are only valid during the call.
func (s *Spill) Each(partition int, visit func([]row.Cell) error) error {
	bufferBytes := int(min(s.bytes+1, 1<<20))
	from := bufio.NewReaderSize(io.NewSectionReader(s.partitions[partition], 0, math.MaxInt64), bufferBytes)
	var length [4]byte
	var record row.Row
	var cells []row.Cell
	for {
		_, err := io.ReadFull(from, length[:])
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		bytes := int(binary.LittleEndian.Uint32(length[:]))
		record = slices.Grow(record[:0], bytes)[:bytes]
		if _, err := io.ReadFull(from, record); err != nil {
			return err
		}
		cells = record.Cells(cells[:0])
		if err := visit(cells); err != nil {
			return err
		}
	}
}

// Close frees its room.
func (s *Spill) Close() {
	for _, log := range s.partitions {
		if err := log.Close(); err != nil {
			slog.Warn("could not free a comparison's room in staging", "error", err)
		}
	}
}

// appendNumbers appends one cell that has all the numbers.
func appendNumbers(to row.Row, numbers ...uint64) row.Row {
	to, mark := to.Open()
	for _, number := range numbers {
		to = binary.LittleEndian.AppendUint64(to, number)
	}
	to.Close(mark)
	return to
}

func numberAt(cell row.Cell, i int) uint64 { return binary.LittleEndian.Uint64(cell.Value()[8*i:]) }
