package iceberg

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"serac/internal/pgerror"
	"serac/internal/row"
)

// lastAdded stands in an update for the id of the schema, spec or order that the one before has added.
const lastAdded = -1

// layoutUpdates give a layout to a table that has the columns by then.
func layoutUpdates(metadata table.Metadata, columns []row.Column, layout Layout) ([]table.Update, error) {
	known, lastFieldID := metadata.PartitionSpecs(), spec.PartitionDataIDStart-1
	if last := metadata.LastPartitionSpecID(); last != nil {
		lastFieldID = max(lastFieldID, *last)
	}
	partitioning, order, err := layout.describe(columns, known, lastFieldID)
	if err != nil {
		return nil, err
	}
	updates := []table.Update{table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(lastAdded)}
	if i := slices.IndexFunc(known, func(other spec.PartitionSpec) bool { return other.CompatibleWith(&partitioning) }); i >= 0 {
		return append(updates, table.NewSetDefaultSpecUpdate(known[i].ID())), nil
	}
	return append(updates, table.NewAddPartitionSpecUpdate(&partitioning, false), table.NewSetDefaultSpecUpdate(lastAdded)), nil
}

// describe returns the layout in Iceberg's terms, for a table that has had some specs.
func (l Layout) describe(columns []row.Column, known []spec.PartitionSpec, lastFieldID int) (_ spec.PartitionSpec, order table.SortOrder, err error) {
	if err := l.check(columns); err != nil {
		return spec.PartitionSpec{}, order, err
	}
	var taken, fields []spec.PartitionField
	for _, older := range known {
		for _, field := range older.Fields() {
			taken = append(taken, field)
		}
	}
	for _, term := range l.PartitionBy {
		field := term.partitionField(columns, taken)
		if field.FieldID == 0 {
			lastFieldID++
			field.FieldID = lastFieldID
		}
		fields, taken = append(fields, field), append(taken, field)
	}
	partitioning := spec.NewPartitionSpecID(nextSpecID(known), fields...)
	if repeated := repeatedFixedType(&partitioning, newSchema(0, columns)); repeated != "" {
		return partitioning, order, pgerror.Unsupported("partitioning by two values of type %s", repeated).WithHint("Use bucket for all but one of them.")
	}
	order, err = l.SortBy.sortOrder(columns)
	return partitioning, order, err
}

// repeatedFixedType finds what iceberg-go cannot put into a manifest, since it gives both Avro types one name.
func repeatedFixedType(partitioning *spec.PartitionSpec, schema *spec.Schema) string {
	seen := map[string]bool{}
	for _, field := range partitioning.PartitionType(schema).FieldList {
		name, _, _ := strings.Cut(field.Type.String(), "(")
		if seen[name] {
			return name
		}
		seen[name] = name == string(row.Decimal) || name == string(row.UUID)
	}
	return ""
}

func nextSpecID(known []spec.PartitionSpec) (id int) {
	for _, older := range known {
		id = max(id, older.ID()+1)
	}
	return id
}

// partitionField keeps the id of an earlier field of the same meaning, and otherwise has none. Engines put the
// fields of all specs into one struct, so a name may stand for only one of them.
func (t Term) partitionField(columns []row.Column, taken []spec.PartitionField) spec.PartitionField {
	field := spec.PartitionField{SourceIDs: []int{columns[columnNumber(columns, t.Column)].FieldID}, Transform: t.specTransform(), Name: t.Column}
	switch t.Transform {
	case Identity:
	case Bucket:
		field.Name += fmt.Sprint("_bucket_", t.Size)
	case Truncate:
		field.Name += fmt.Sprint("_trunc_", t.Size)
	default:
		field.Name += "_" + string(t.Transform)
	}
	for _, older := range taken {
		if older.SourceID() == field.SourceID() && older.Transform.Equals(field.Transform) {
			field.FieldID, field.Name = older.FieldID, older.Name
		}
	}
	for clashes(field, columns) || slices.ContainsFunc(taken, func(other spec.PartitionField) bool {
		return other.Name == field.Name && other.FieldID != field.FieldID
	}) {
		field.Name += "_"
	}
	return field
}

// clashes reports whether a field has the name of a column, or of a list's elements, other than its source.
func clashes(field spec.PartitionField, columns []row.Column) bool {
	id := fieldIDNamed(columns, field.Name)
	return id != 0 && id != field.SourceID()
}

func (terms Terms) sortOrder(columns []row.Column) (table.SortOrder, error) {
	if len(terms) == 0 {
		return table.UnsortedSortOrder, nil
	}
	var fields []table.SortField
	for _, term := range terms {
		field := table.SortField{
			SourceIDs: []int{columns[columnNumber(columns, term.Column)].FieldID}, Transform: term.specTransform(), Direction: table.SortASC, NullOrder: table.NullsLast,
		}
		if term.Descending {
			field.Direction = table.SortDESC
		}
		if term.NullsFirst {
			field.NullOrder = table.NullsFirst
		}
		fields = append(fields, field)
	}
	return table.NewSortOrder(table.InitialSortOrderID, fields)
}

var avroName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// withAvroNames is for writing a manifest, where iceberg-go uses the names as they are. Readers go by the ids.
func withAvroNames(partitioning *spec.PartitionSpec) spec.PartitionSpec {
	var fields []spec.PartitionField
	for _, field := range partitioning.Fields() {
		if !avroName.MatchString(field.Name) {
			field.Name = fmt.Sprint("_partition_field_", field.FieldID)
		}
		fields = append(fields, field)
	}
	return spec.NewPartitionSpecID(partitioning.ID(), fields...)
}

// checkSpecs reports why Serac cannot write to a table that another engine has partitioned.
func (t *Table) checkSpecs() error {
	for _, partitioning := range t.metadata.PartitionSpecs() {
		if partitioning.NumFields() > 1 {
			if repeated := repeatedFixedType(&partitioning, t.metadata.CurrentSchema()); repeated != "" {
				return fmt.Errorf("it has been partitioned by two values of type %s", repeated)
			}
		}
		for _, field := range partitioning.Fields() {
			switch term := t.termOn(field.SourceID(), field.Transform); {
			case term.Transform == "":
				return fmt.Errorf("it has been partitioned with the unknown transform %s", field.Transform)
			case partitioning.ID() != t.metadata.DefaultPartitionSpec():
			case term.Column == "" || clashes(field, t.Columns):
				return fmt.Errorf("its partition field %q does not fit its columns", field.Name)
			case term.Transform != void && term.check(t.Columns) != nil:
				return term.check(t.Columns)
			}
		}
	}
	return nil
}
