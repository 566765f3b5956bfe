package iceberg

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"serac/iceberg/layout"
	"serac/iceberg/parquet"
	"serac/iceberg/warehouse"
	"serac/internal/row"
)

// ErrUnusable means that saved files are gone, or do not suit a table.
var ErrUnusable = errors.New("the files do not belong to the table as it is now")

// SavedFiles describes data files that no snapshot has yet. It is stored as JSON, so fields can only be added.
type SavedFiles struct {
	// Folder is the table's location.
	Folder string             `json:"folder"`
	Spec   spec.PartitionSpec `json:"spec"`
	// Order is nil unless the files are sorted.
	Order *table.SortOrder `json:"order,omitempty"`
	Files []SavedFile      `json:"files"`
}

// SavedFile has what a manifest needs of a file. The maps are by field id.
type SavedFile struct {
	// Name is within the table's folder "data".
	Name            string         `json:"name"`
	Rows            int64          `json:"rows"`
	Bytes           int64          `json:"bytes"`
	Partition       [][]byte       `json:"partition,omitempty"`
	RowGroupOffsets []int64        `json:"offsets,omitempty"`
	ColumnBytes     map[int]int64  `json:"sizes,omitempty"`
	Values          map[int]int64  `json:"values,omitempty"`
	Nulls           map[int]int64  `json:"nulls,omitempty"`
	NaNs            map[int]int64  `json:"nans,omitempty"`
	Lower           map[int][]byte `json:"lower,omitempty"`
	Upper           map[int][]byte `json:"upper,omitempty"`
}

// Describe takes files that a Writer of this version has written.
func (t *Table) Describe(files []File) SavedFiles {
	saved := SavedFiles{Folder: t.Metadata.Location(), Spec: t.Metadata.PartitionSpec()}
	for _, file := range files {
		saved.Order = file.order
		saved.Files = append(saved.Files, SavedFile{
			Name:            path.Base(file.Location()),
			Rows:            file.Rows(),
			Bytes:           file.Bytes(),
			Partition:       file.partition.Cells(),
			RowGroupOffsets: file.entry.SplitOffsets(),
			ColumnBytes:     file.entry.ColumnSizes(),
			Values:          file.entry.ValueCounts(),
			Nulls:           file.entry.NullValueCounts(),
			NaNs:            file.entry.NaNValueCounts(),
			Lower:           file.entry.LowerBoundValues(),
			Upper:           file.entry.UpperBoundValues(),
		})
	}
	return saved
}

// Restore undoes Describe, for this or a later version. It takes the columns that the files were written with, and
// leaves it to the caller whether those suit the version. It fails with ErrUnusable if anything else does not.
func (t *Table) Restore(ctx context.Context, saved SavedFiles, written []row.Column) ([]File, error) {
	if saved.Folder != t.Metadata.Location() {
		return nil, fmt.Errorf("%w: they are in %s", ErrUnusable, saved.Folder)
	}
	partitioning := t.Metadata.PartitionSpecByID(saved.Spec.ID())
	if partitioning == nil || !partitioning.Equals(saved.Spec) {
		return nil, fmt.Errorf("%w: it has no partition spec like theirs", ErrUnusable)
	}
	order := saved.Order
	// Files need not say that they are sorted.
	if order != nil && !slices.ContainsFunc(t.Metadata.SortOrders(), order.Equals) {
		order = nil
	}
	columns := slices.Concat(t.Columns, written)
	files := make([]File, len(saved.Files))
	for i, one := range saved.Files {
		partition, err := layout.PartitionOfCells(partitioning, columns, one.Partition)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnusable, err)
		}
		files[i] = File{partition: partition, order: order}
		location := saved.Folder + "/data/" + path.Base(one.Name)
		if err := files[i].describe(spec.EntryContentData, location, one.metrics()); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnusable, err)
		}
	}
	err := warehouse.InParallel(ctx, len(files), func(ctx context.Context, i int) error {
		return t.checkStored(ctx, files[i])
	})
	return files, err
}

func (f SavedFile) metrics() parquet.Metrics {
	return parquet.Metrics{
		Rows: f.Rows, Bytes: f.Bytes, RowGroupOffsets: f.RowGroupOffsets, ColumnBytes: f.ColumnBytes,
		Values: f.Values, Nulls: f.Nulls, NaNs: f.NaNs, Lower: f.Lower, Upper: f.Upper,
	}
}

func (t *Table) checkStored(ctx context.Context, file File) error {
	size, err := t.Warehouse.Size(ctx, file.Location())
	switch {
	case warehouse.IsLost(err):
		//nolint:errorlint // The error must not pass for the loss of a file that the table has.
		return fmt.Errorf("%w: %v", ErrUnusable, err)
	case err == nil && size != file.Bytes():
		return fmt.Errorf("%w: %s has %d bytes, and had %d", ErrUnusable, file.Location(), size, file.Bytes())
	default:
		return err
	}
}

// CheckPresent fails with ErrUnusable if one of some files that Serac has written for the table is gone. It takes one
// listing, however many they are.
func (t *Table) CheckPresent(ctx context.Context, files []File) error {
	if len(files) == 0 {
		return nil
	}
	listed, err := t.Warehouse.List(ctx, t.Metadata.Location()+"/data")
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for _, location := range listed {
		names[path.Base(location)] = true
	}
	for _, file := range files {
		if !names[path.Base(file.Location())] {
			return fmt.Errorf("%w: %s is gone", ErrUnusable, file.Location())
		}
	}
	return nil
}
