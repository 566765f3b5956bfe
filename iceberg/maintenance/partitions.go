package maintenance

import (
	"context"
	"slices"

	"serac/iceberg"
	"serac/iceberg/layout"
)

// PartitionTotals describe the files of one partition.
type PartitionTotals struct {
	// Name spells the partition's fields and their values. It is empty for the files that are not partitioned.
	Name string
	iceberg.Totals
	// OutdatedFiles counts the data files that lack the table's spec or order.
	OutdatedFiles int64
}

// Partitions describes a table's partitions in the order of their specs and values. It returns nil for a table with
// no layout and no earlier spec.
func Partitions(ctx context.Context, t *iceberg.Table) (all []PartitionTotals, err error) {
	if t.Layout().IsEmpty() && len(t.Metadata.PartitionSpecs()) == 1 {
		return nil, nil
	}
	data, deletes, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	wanted := wantedLayout(t)
	current := t.Metadata.CurrentSchema()
	partitions := groupByPartition(data, deletes)
	slices.SortFunc(partitions, func(a, b *partitionFiles) int { return a.partition.Compare(b.partition) })
	for _, files := range partitions {
		totals := PartitionTotals{Name: files.partition.Name(current, t.Columns)}
		totals.DeletedRows = countRows(files.deletes)
		totals.Rows = countRows(files.data) - totals.DeletedRows
		totals.DataFiles = int64(len(files.data))
		totals.DeleteFiles = int64(len(files.deletes))
		for i, file := range slices.Concat(files.data, files.deletes) {
			totals.Bytes += file.Bytes()
			if i < len(files.data) && wanted.isLackedBy(file) {
				totals.OutdatedFiles++
			}
		}
		all = append(all, totals)
	}
	return all, nil
}

// layoutIDs are the ids of a partition spec and of a sort order, which is 0 for none.
type layoutIDs struct{ spec, order int }

func wantedLayout(t *iceberg.Table) layoutIDs {
	if len(t.Layout().SortBy) == 0 {
		return layoutIDs{spec: t.Metadata.DefaultPartitionSpec()}
	}
	return layoutIDs{t.Metadata.DefaultPartitionSpec(), t.Metadata.DefaultSortOrder()}
}

func (l layoutIDs) isLackedBy(file iceberg.File) bool {
	return file.PartitionValues().Spec.ID() != l.spec || l.order != 0 && file.SortOrderID() != l.order
}

type partitionFiles struct {
	partition     *layout.Partition
	data, deletes []iceberg.File
}

// groupByPartition groups data and delete files by partition. The data files must be newest first, as a table lists
// them, and come out oldest first.
func groupByPartition(data, deletes []iceberg.File) (partitions []*partitionFiles) {
	byKey := map[string]*partitionFiles{}
	of := func(file iceberg.File) *partitionFiles {
		if byKey[file.Partition()] == nil {
			byKey[file.Partition()] = &partitionFiles{partition: file.PartitionValues()}
			partitions = append(partitions, byKey[file.Partition()])
		}
		return byKey[file.Partition()]
	}
	for _, file := range slices.Backward(data) {
		of(file).data = append(of(file).data, file)
	}
	for _, file := range deletes {
		of(file).deletes = append(of(file).deletes, file)
	}
	return partitions
}

func countRows(files []iceberg.File) (rows int64) {
	for _, file := range files {
		rows += file.Rows()
	}
	return rows
}
