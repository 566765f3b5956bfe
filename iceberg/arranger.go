package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"serac/iceberg/internal/spill"
	"serac/internal/pgerror"
	"serac/internal/row"
)

const (
	// maxPartitions bounds the files of one write, each of which takes some kilobytes of memory from then on.
	maxPartitions = 100_000
	tagBytes      = 8
)

// arranger holds rows back, so that it can write them partition after partition, each in the table's order. However
// many partitions there are, it needs the memory of one sorter and a few open files.
type arranger struct {
	table               *Table
	partitionBy, sortBy []keyPart
	sorter              *spill.Sorter
	// seen has hashes of the partitions' keys.
	seen map[uint64]struct{}

	// These are scratch.
	cells []row.Cell
	key   []byte
	value [16]byte
}

// keyPart is a term, with the number and the type of its column.
type keyPart struct {
	Term
	number int
	source row.Type
}

// newArranger returns nil if the table takes rows as they come.
func (t *Table) newArranger() *arranger {
	layout := t.Layout()
	if len(layout.PartitionBy)+len(layout.SortBy) == 0 {
		return nil
	}
	needed := 0
	bind := func(terms Terms) (parts []keyPart) {
		for _, term := range terms {
			number := columnNumber(t.Columns, term.Column)
			parts, needed = append(parts, keyPart{term, number, t.Columns[number].Type}), max(needed, number+1)
		}
		return parts
	}
	a := &arranger{table: t, partitionBy: bind(layout.PartitionBy), sortBy: bind(layout.SortBy), seen: map[uint64]struct{}{}}
	a.sorter = spill.NewSorter(t.warehouse.SpillDir, t.warehouse.TempSpace)
	a.cells = make([]row.Cell, needed)
	return a
}

// partitionKey starts on a row. Its result is valid until the next, and is no prefix of another partition's.
func (a *arranger) partitionKey(r row.Row) []byte {
	for i := range a.cells {
		a.cells[i], r = r.Next()
	}
	a.key = a.appendKey(a.key[:0], a.partitionBy)
	return a.key
}

// appendKey writes bytes that compare as the terms do.
func (a *arranger) appendKey(key []byte, parts []keyPart) []byte {
	const nullFirst, present, nullLast = 0, 1, 2
	for i := range parts {
		switch part, cell := &parts[i], a.cells[parts[i].number]; {
		case !cell.IsNull() && !cell.IsUnchanged():
			start := len(key) + 1
			key = appendOrdered(append(key, present), part.resultType(part.source).Kind, part.apply(part.source.Kind, cell.Value(), &a.value))
			if part.Descending {
				invert(key[start:])
			}
		case part.NullsFirst:
			key = append(key, nullFirst)
		default:
			key = append(key, nullLast)
		}
	}
	return key
}

func appendOrdered(key []byte, kind row.Kind, value []byte) []byte {
	const sign = 0x80
	start := len(key)
	if kind == row.String || kind == row.Binary {
		for end := bytes.IndexByte(value, 0); end >= 0; end = bytes.IndexByte(value, 0) {
			key, value = append(append(key, value[:end]...), 0, 1), value[end+1:]
		}
		return append(append(key, value...), 0, 0)
	}
	switch key = append(key, value...); {
	case kind == row.UUID:
	case (kind == row.Float || kind == row.Double) && key[start]&sign != 0:
		invert(key[start:])
	default:
		key[start] ^= sign
	}
	return key
}

func invert(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}

// partition returns that of the row that partitionKey has seen last.
func (a *arranger) partition() *partition {
	partitioning, values, parts := a.table.metadata.PartitionSpec(), map[int]any{}, a.partitionBy
	for _, field := range partitioning.Fields() {
		if values[field.FieldID] = nil; termOf(field.Transform).Transform == void {
			continue
		}
		if part, cell := parts[0], a.cells[parts[0].number]; !cell.IsNull() && !cell.IsUnchanged() {
			values[field.FieldID] = partitionValue(part.resultType(part.source), part.apply(part.source.Kind, cell.Value(), &a.value))
		}
		parts = parts[1:]
	}
	return newPartition(&partitioning, values)
}

// hold takes the row that partitionKey has seen last. Its tag comes back with it, and orders rows that are otherwise equal.
func (a *arranger) hold(r row.Row, tag uint64) error {
	if a.seen[xxhash.Sum64(a.key)] = struct{}{}; len(a.seen) > maxPartitions {
		return &TableError{a.table.Name, pgerror.New(pgerror.ProgramLimitExceeded, "the rows for table %q fall into more than %d partitions", a.table.Name, maxPartitions).
			WithHint("Choose fewer with ALTER TABLE … SET (partition_by = …): a longer period, bucket or truncate.")}
	}
	a.key = binary.BigEndian.AppendUint64(a.appendKey(a.key, a.sortBy), tag)
	return a.sorter.Add(a.key, r)
}

func tagOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-tagBytes:]) }

// drain ends the open file of a series, and writes the held rows to it, but for those to skip. Skip may be nil.
func (a *arranger) drain(ctx context.Context, out *series, skip func(tag uint64) bool, placed func(tag uint64, to Place, r row.Row) error) error {
	var current []byte
	if len(a.sortBy) > 0 {
		out.order = new(a.table.metadata.SortOrder())
	}
	return a.sorter.Drain(func(key, r []byte) error {
		if skip != nil && skip(tagOf(key)) {
			return nil
		}
		if current == nil || !bytes.HasPrefix(key, current) {
			current = append([]byte{}, a.partitionKey(r)...)
			if err := out.turnTo(a.partition()); err != nil {
				return err
			}
		}
		place, err := out.write(ctx, r)
		if err != nil {
			return err
		}
		return placed(tagOf(key), place, r)
	})
}
