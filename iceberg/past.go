package iceberg

import (
	"maps"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"serac/iceberg/schema"
)

// pastMetadata presents an older snapshot as the current one.
type pastMetadata struct {
	table.Metadata
	snapshot   *table.Snapshot
	schema     *spec.Schema
	properties spec.Properties
}

func (m pastMetadata) CurrentSnapshot() *table.Snapshot { return m.snapshot }

func (m pastMetadata) CurrentSchema() *spec.Schema { return m.schema }

func (m pastMetadata) Properties() spec.Properties { return m.properties }

// At returns the table with the rows and columns of a snapshot in its history. The result is only for reading.
func (t *Table) At(snapshotID int64) (*Table, error) {
	if snapshotID == t.SnapshotID() {
		return t, nil
	}
	now := t.Metadata
	past := pastMetadata{now, now.SnapshotByID(snapshotID), now.CurrentSchema(), maps.Clone(now.Properties())}
	for _, older := range now.Schemas() {
		if id := past.snapshot.SchemaID; id != nil && *id == older.ID {
			past.schema = older
		}
	}
	types, err := schema.TypesAt(t.Name.String(), now, t.Columns, past.snapshot.SequenceNumber)
	if err != nil {
		return nil, err
	}
	past.properties[schema.TypesProperty] = types
	return FromMetadata(t.Warehouse, t.Name, past, t.metadataLocation)
}

// FieldNames returns the names that a field has in all schemas that the table still lists.
func (t *Table) FieldNames(id int) (names []string) {
	for _, listed := range t.Metadata.Schemas() {
		field, found := listed.FindFieldByID(id)
		if found && !slices.Contains(names, field.Name) {
			names = append(names, field.Name)
		}
	}
	return names
}
