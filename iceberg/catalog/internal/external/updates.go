package external

import (
	"maps"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"serac/iceberg/internal/metafile"
)

// Updates returns what a later version of a table has added to an earlier one, as the updates of a REST commit.
func Updates(from, to table.Metadata) []table.Update { return UpdatesOnTop(from, to, from) }

// UpdatesOnTop is Updates to be applied to a third version. The new snapshots are numbered after that one's, and
// replace its current snapshot.
func UpdatesOnTop(from, to, third table.Metadata) (updates []table.Update) {
	schemaID := to.CurrentSchema().ID
	specID := to.DefaultPartitionSpec()
	orderID := to.DefaultSortOrder()
	for _, schema := range to.Schemas() {
		if !slices.ContainsFunc(from.Schemas(), func(old *spec.Schema) bool { return old.ID == schema.ID }) {
			updates = append(updates, table.NewAddSchemaUpdate(schema))
			schemaID = idAfter(schema.ID, to.CurrentSchema().ID)
		}
	}
	if schemaID != from.CurrentSchema().ID {
		updates = append(updates, table.NewSetCurrentSchemaUpdate(schemaID))
	}
	for _, partitioning := range to.PartitionSpecs() {
		if from.PartitionSpecByID(partitioning.ID()) == nil {
			updates = append(updates, table.NewAddPartitionSpecUpdate(&partitioning, false))
			specID = idAfter(partitioning.ID(), to.DefaultPartitionSpec())
		}
	}
	if specID != from.DefaultPartitionSpec() {
		updates = append(updates, table.NewSetDefaultSpecUpdate(specID))
	}
	for _, order := range to.SortOrders() {
		hasSameID := func(old table.SortOrder) bool { return old.OrderID() == order.OrderID() }
		if !slices.ContainsFunc(from.SortOrders(), hasSameID) {
			updates = append(updates, table.NewAddSortOrderUpdate(&order))
			orderID = idAfter(order.OrderID(), to.DefaultSortOrder())
		}
	}
	if orderID != from.DefaultSortOrder() {
		updates = append(updates, table.NewSetDefaultSortOrderUpdate(orderID))
	}
	for _, snapshot := range to.Snapshots() {
		if from.SnapshotByID(snapshot.SnapshotID) == nil {
			if third != from {
				snapshot.SequenceNumber = max(snapshot.SequenceNumber, third.LastSequenceNumber()+1)
				snapshot.TimestampMs = max(snapshot.TimestampMs, third.LastUpdatedMillis())
			}
			updates = append(updates, table.NewAddSnapshotUpdate(&snapshot),
				table.NewSetSnapshotRefUpdate(table.MainBranch, snapshot.SnapshotID, table.BranchRef, 0, 0, 0))
		}
	}
	set := maps.Clone(to.Properties())
	maps.DeleteFunc(set, func(name, value string) bool {
		old, had := from.Properties()[name]
		return had && old == value
	})
	if len(set) > 0 {
		updates = append(updates, table.NewSetPropertiesUpdate(set))
	}
	return updates
}

// idAfter returns how an update names the wanted id just after another has been added. A catalog may renumber that one.
func idAfter(added, wanted int) int {
	if added == wanted {
		return metafile.LastAdded
	}
	return wanted
}

// removals returns what a later version has removed. Each snapshot gets an update of its own, since Iceberg's Java
// library before 1.9 takes only one at a time.
func removals(from, to table.Metadata) (updates []table.Update) {
	for _, snapshot := range from.Snapshots() {
		if to.SnapshotByID(snapshot.SnapshotID) == nil {
			updates = append(updates, table.NewRemoveSnapshotsUpdate([]int64{snapshot.SnapshotID}, false))
		}
	}
	for name := range from.Properties() {
		if _, kept := to.Properties()[name]; !kept {
			updates = append(updates, table.NewRemovePropertiesUpdate([]string{name}))
		}
	}
	return updates
}

// requirements fail a commit unless the table's rows, columns and layout are those of a version.
func requirements(from table.Metadata) []table.Requirement {
	var snapshotID *int64
	if snapshot := from.CurrentSnapshot(); snapshot != nil {
		snapshotID = &snapshot.SnapshotID
	}
	return []table.Requirement{
		table.AssertTableUUID(from.TableUUID()), table.AssertRefSnapshotID(table.MainBranch, snapshotID),
		table.AssertCurrentSchemaID(from.CurrentSchema().ID), table.AssertLastAssignedFieldID(from.LastColumnID()),
		table.AssertDefaultSpecID(from.DefaultPartitionSpec()), table.AssertDefaultSortOrderID(from.DefaultSortOrder()),
	}
}
