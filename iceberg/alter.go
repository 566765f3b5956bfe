package iceberg

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go/table"

	"serac/internal/row"
)

// StageSchema writes a version with other columns and more properties. A column without a field id is new.
func (t *Table) StageSchema(ctx context.Context, columns []row.Column, properties map[string]string) (*Table, error) {
	next, err := t.withSchema(columns, properties, t.metadataLocation)
	switch {
	case err != nil:
		return nil, err
	case len(next.planRetirement().successors) == 0:
		return t.storeVersion(ctx, next.metadata)
	}
	if next, err = t.WithSchema(columns, properties); err != nil {
		return nil, err
	}
	return Change{Table: next}.Stage(ctx)
}

// WithSchema is StageSchema in memory. The catalog takes the result for this version, until a Change to it commits.
func (t *Table) WithSchema(columns []row.Column, properties map[string]string) (*Table, error) {
	return t.withSchema(columns, properties, "")
}

func (t *Table) withSchema(columns []row.Column, properties map[string]string, logged string) (*Table, error) {
	schemaID := 0
	for _, schema := range t.metadata.Schemas() {
		schemaID = max(schemaID, schema.ID+1)
	}
	columns = NumberFields(columns, t.metadata.LastColumnID())
	schema := newSchema(schemaID, columns)
	types, err := encodeTypes(schema, columns)
	if err != nil {
		return nil, err
	}
	all := map[string]string{typesProperty: types}
	maps.Copy(all, properties)
	if err := t.retireTypes(columns, all); err != nil {
		return nil, err
	}
	layout := t.Layout()
	layout.PartitionBy, layout.SortBy = t.carryOver(layout.PartitionBy, columns), t.carryOver(layout.SortBy, columns)
	relayout, err := layoutUpdates(t.metadata, columns, layout)
	if err != nil {
		return nil, err
	}
	metadata, err := table.UpdateTableMetadata(t.metadata, append([]table.Update{
		table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(lastAdded), table.NewSetPropertiesUpdate(all),
	}, relayout...), logged)
	if err != nil {
		return nil, &TableError{t.Name, err}
	}
	return t.warehouse.newVersion(t.Name, metadata, t.metadataLocation)
}

// carryOver has each term follow its field, or else the new field that takes its name. A term is dropped if
// there is neither, or if it does not apply to the new type.
func (t *Table) carryOver(terms Terms, columns []row.Column) (carried Terms) {
	for _, term := range terms {
		id := t.Columns[columnNumber(t.Columns, term.Column)].FieldID
		heir := slices.IndexFunc(columns, func(c row.Column) bool { return c.FieldID == id })
		if heir < 0 {
			heir = columnNumber(columns, term.Column)
		}
		if heir < 0 {
			continue
		}
		term.Column = columns[heir].Name
		if more := append(slices.Clip(carried), term); (Layout{SortBy: more}).check(columns) == nil {
			carried = more
		}
	}
	return carried
}
