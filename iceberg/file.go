package iceberg

import (
	"encoding/binary"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"serac/iceberg/layout"
	"serac/iceberg/parquet"
	"serac/internal/row"
)

// File is a data file or a file of position deletes.
type File struct {
	entry     spec.DataFile
	partition *layout.Partition
	// order is set for a file that this process has sorted.
	order *table.SortOrder
}

// describe gives its entry to a file that has its partition and its order.
func (f *File) describe(content spec.ManifestEntryContent, location string, metrics parquet.Metrics) error {
	entry, err := spec.NewDataFileBuilder(*f.partition.Spec, content, location, spec.ParquetFile,
		f.partition.ByFieldID(), nil, nil, metrics.Rows, metrics.Bytes)
	if err != nil {
		return err
	}
	entry.ColumnSizes(metrics.ColumnBytes).SplitOffsets(metrics.RowGroupOffsets)
	entry.ValueCounts(metrics.Values).NullValueCounts(metrics.Nulls).NaNValueCounts(metrics.NaNs)
	entry.LowerBoundValues(metrics.Lower).UpperBoundValues(metrics.Upper)
	if f.order != nil {
		entry.SortOrderID(f.order.OrderID())
	}
	f.entry = entry.Build()
	return nil
}

// Location returns the file's URL.
func (f File) Location() string { return f.entry.FilePath() }

// Rows returns the number of rows in the file, deleted or not.
func (f File) Rows() int64 { return f.entry.Count() }

// Bytes returns the file's size.
func (f File) Bytes() int64 { return f.entry.FileSizeBytes() }

// IsSmall reports whether rewriting the file takes no more than a moment.
func (f File) IsSmall() bool { return f.Rows() < 1<<15 && f.Bytes() < 4<<20 }

// Partition returns a key that the file shares with those of its spec and partition values, and with no others.
func (f File) Partition() string { return f.partition.Key }

// PartitionValues returns the file's spec and its values.
func (f File) PartitionValues() *layout.Partition { return f.partition }

// SortOrderID returns the id of the order that the file's rows are in, or 0.
func (f File) SortOrderID() int {
	if id := f.entry.SortOrderID(); id != nil {
		return *id
	}
	return 0
}

// Locations returns the set of the files' locations.
func Locations(lists ...[]File) map[string]bool {
	locations := map[string]bool{}
	for _, file := range slices.Concat(lists...) {
		locations[file.Location()] = true
	}
	return locations
}

// Bounds returns limits on a column's values in the file: an int64 for integers, dates and times, the
// unscaled *big.Int of a decimal, or a string for text, bytes and the text of a UUID. One that is not known is nil.
func (f File) Bounds(column row.Column) (low, high any) {
	low = decodeBound(column.Type, f.entry.LowerBoundValues()[column.FieldID])
	high = decodeBound(column.Type, f.entry.UpperBoundValues()[column.FieldID])
	return low, high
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
		return layout.Unscaled(bound)
	case row.String, row.Binary:
		return string(bound)
	case row.UUID:
		if id, err := uuid.FromBytes(bound); err == nil {
			return id.String()
		}
	}
	return nil
}
