package iceberg

import (
	"encoding/binary"
	"slices"

	"github.com/google/uuid"

	"serac/internal/row"
)

// Bounds returns limits on a column's values in the file: an int64 for integers, dates and times, the
// unscaled *big.Int of a decimal, or a string for text, bytes and the text of a UUID. One that is not known is nil.
func (f File) Bounds(column row.Column) (low, high any) {
	return decodeBound(column.Type, f.entry.LowerBoundValues()[column.FieldID]), decodeBound(column.Type, f.entry.UpperBoundValues()[column.FieldID])
}

func decodeBound(t row.Type, bound []byte) any {
	if len(bound) == 0 {
		return nil
	}
	switch t.Kind {
	case row.Int, row.Long, row.Date, row.Time, row.Timestamp, row.Timestamptz:
		// A file from before a column was widened has the narrow form.
		if len(bound) == 4 {
			return int64(int32(binary.LittleEndian.Uint32(bound)))
		} else if len(bound) == 8 {
			return int64(binary.LittleEndian.Uint64(bound))
		}
	case row.Decimal:
		return unscaledOf(bound)
	case row.String, row.Binary:
		return string(bound)
	case row.UUID:
		if id, err := uuid.FromBytes(bound); err == nil {
			return id.String()
		}
	}
	return nil
}

// DeletesFor returns the files of position deletes that share a partition with one of the data files, and whose
// bounds leave room for it.
func DeletesFor(data, deletes []File) []File {
	byPartition := map[string][]string{}
	for _, file := range data {
		byPartition[file.Partition()] = append(byPartition[file.Partition()], file.Location())
	}
	for _, locations := range byPartition {
		slices.Sort(locations)
	}
	return slices.DeleteFunc(slices.Clone(deletes), func(file File) bool {
		locations := byPartition[file.Partition()]
		if locations == nil {
			return true
		}
		low, high := file.Bounds(deleteColumns[0])
		from, _ := low.(string)
		to, bounded := high.(string)
		first, _ := slices.BinarySearch(locations, from)
		return first == len(locations) || bounded && locations[first] > to
	})
}
