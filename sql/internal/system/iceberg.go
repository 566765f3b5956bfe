package system

import (
	"context"

	"serac/iceberg/maintenance"
	"serac/internal/pgerror"
	"serac/replication/destination"
	"serac/sql/internal/relations"
)

// readableTables lists the Iceberg tables that the role may read. The views in this file show no others, since the
// values of a partition are data.
func (c *Catalog) readableTables() (tables []*relations.Relation) {
	for _, class := range c.objects.classes {
		table := class.stored
		if table != nil && table.Iceberg != nil && c.scope.MayRead(table) {
			tables = append(tables, table)
		}
	}
	return tables
}

// partitionRows is serac.partitions.
func partitionRows(ctx context.Context, tables []*relations.Relation) (records []record, _ error) {
	for _, table := range tables {
		partitions, err := maintenance.Partitions(ctx, table.Iceberg)
		if err != nil {
			return nil, pgerror.New(pgerror.IOError, "could not list the files of table %q: %v", table.Name, err)
		}
		for _, p := range partitions {
			records = append(records, record{
				"schema_name":    table.Name.Namespace,
				"table_name":     table.Name.Table,
				"partition":      orNull(p.Name),
				"rows":           p.Rows,
				"bytes":          p.Bytes,
				"data_files":     p.DataFiles,
				"delete_files":   p.DeleteFiles,
				"outdated_files": p.OutdatedFiles,
			})
		}
	}
	return records, nil
}

// snapshotRows is serac.snapshots.
func snapshotRows(tables []*relations.Relation) (records []record) {
	for _, table := range tables {
		for _, s := range table.Iceberg.Snapshots().History() {
			records = append(records, record{
				"subscription_name": orNull(s.Summary[destination.NameProperty]),
				"schema_name":       table.Name.Namespace,
				"table_name":        table.Name.Table,
				"snapshot_id":       s.ID,
				"committed_at":      timestamp(s.CommittedAt),
				"operation":         orNull(s.Operation),
				"position":          lsn(s.Summary[destination.PositionProperty]),
				"rows":              s.Totals.Rows,
			})
		}
	}
	return records
}
