package iceberg

import (
	"context"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"serac/iceberg/internal/manifest"
	"serac/iceberg/schema"
	"serac/iceberg/warehouse"
)

// Overlay is what a batch that has not committed does to a table's rows. It never changes.
type Overlay struct {
	// Replace hides all committed rows.
	Replace bool
	// Data are in the table's warehouse, and Local on the local disk.
	Data, Local []File
	// Deletes name committed rows, and those of both lists.
	Deletes Deletes
}

// Draft returns a table that reads like this one, but writes unpartitioned files to a folder of a local warehouse,
// without making them durable. It cannot delete the table's own files, and takes no commit.
func (t *Table) Draft(ctx context.Context, local *warehouse.Warehouse) (*Table, error) {
	manifests, err := t.Manifests.Load(ctx)
	if err != nil {
		return nil, err
	}
	metadata, err := table.NewMetadata(schema.New(0, t.Columns), spec.UnpartitionedSpec, table.UnsortedSortOrder,
		local.Location("drafts"), nil)
	if err != nil {
		return nil, err
	}
	draft := &Table{Name: t.Name, Columns: t.Columns, Warehouse: local.Over(t.Warehouse), Metadata: metadata}
	draft.Manifests = manifest.NewList(draft.Warehouse, metadata)
	draft.Manifests.Set(manifests)
	return draft, nil
}
