// Package maintenance forwards to package iceberg until its code has moved here.
package maintenance

import (
	"context"

	"serac/iceberg"
)

// Tasks is moving here.
type Tasks = iceberg.Chores

// Maintainer is moving here.
type Maintainer = iceberg.Maintainer

// Effort is moving here.
type Effort = iceberg.Effort

// Compaction is moving here.
type Compaction = iceberg.Compaction

// PartitionTotals is moving here.
type PartitionTotals = iceberg.PartitionTotals

// Routine is moving here.
const Routine = iceberg.Routine

// Thorough is moving here.
const Thorough = iceberg.Thorough

// Complete is moving here.
const Complete = iceberg.Complete

// Partitions is moving here.
func Partitions(ctx context.Context, t *iceberg.Table) ([]PartitionTotals, error) {
	return t.Partitions(ctx)
}

// Compact is moving here.
func Compact(ctx context.Context, t *iceberg.Table, effort Effort) (*Compaction, error) {
	return t.Compact(ctx, effort)
}
