package iceberg

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// maxSnapshots keeps the metadata file under a megabyte.
const maxSnapshots = 720

// Change is what one snapshot does to a table.
type Change struct {
	// Table is the version that the change was made against.
	Table *Table
	// Replace removes all files that the table had.
	Replace       bool
	Data, Deletes []File
	// Removed makes it a compaction, whose new files hold the same rows as these.
	Removed []File
	// Dropped are files whose rows are deleted with them.
	Dropped []File
	// Properties go into the snapshot's summary and the table's properties.
	Properties map[string]string
}

// Stage writes the change's manifests and metadata, and returns the version that they make.
func (c Change) Stage(ctx context.Context) (*Table, error) {
	t := c.Table
	older, err := t.loadManifests(ctx)
	// All rows can be replaced even if the old ones cannot be read.
	lost := c.Replace && IsLost(err)
	if err != nil && !lost {
		return nil, err
	}
	if err := t.checkMadeFor(c.Data, c.Deletes); err != nil {
		return nil, err
	}
	snapshot, removed, retiring := t.nextSnapshot(), locationsOf(c.Removed, c.Dropped), t.planRetirement()
	removes := func(file listedFile) bool { return c.Replace || removed[file.Location()] }
	manifests, err := t.nextManifests(ctx, snapshot, retiring.manifests(older), retiring.files(c.Data), retiring.files(c.Deletes), removes)
	if err != nil {
		return nil, err
	}
	if err := t.writeManifestList(ctx, snapshot, manifests); err != nil {
		return nil, err
	}
	snapshot.Summary = c.summarize(tallyManifests(older), tallyManifests(manifests))
	updates := []table.Update{
		table.NewAddSnapshotUpdate(snapshot),
		table.NewSetSnapshotRefUpdate(table.MainBranch, snapshot.SnapshotID, table.BranchRef, 0, 0, 0),
		table.NewSetPropertiesUpdate(c.Properties), vouchFor(snapshot.SnapshotID),
	}
	expired := t.expiredSnapshots(time.UnixMilli(snapshot.TimestampMs), 1)
	if lost {
		// The older ones share its manifests, and would fail every sweep.
		expired = nil
		for _, older := range t.metadata.Snapshots() {
			if !t.isNamed(older.SnapshotID) || older.SnapshotID == t.SnapshotID() {
				expired = append(expired, older.SnapshotID)
			}
		}
	}
	retirement, expired, err := retiring.updates(ctx, expired)
	if err != nil {
		return nil, err
	}
	if len(expired) > 0 {
		updates = append(updates, table.NewRemoveSnapshotsUpdate(expired, false))
	}
	metadata, err := table.UpdateTableMetadata(t.metadata, append(updates, retirement...), t.metadataLocation)
	if err != nil {
		return nil, err
	}
	next, err := t.storeVersion(ctx, metadata)
	if err != nil {
		return nil, err
	}
	next.manifests, next.loaded, next.introduced = manifests, true, append(next.introduced, snapshot.ManifestList)
	for _, file := range slices.Concat(c.Data, c.Deletes) {
		next.introduced = append(next.introduced, file.Location())
	}
	for _, m := range manifests {
		if m.file.SnapshotID() == snapshot.SnapshotID {
			next.introduced = append(next.introduced, m.file.FilePath())
		}
	}
	return next, nil
}

// checkMadeFor refuses files of a version that never committed, if its ids have since been given to another layout.
func (t *Table) checkMadeFor(lists ...[]File) error {
	specs, orders := t.metadata.PartitionSpecs(), t.metadata.SortOrders()
	for _, file := range slices.Concat(lists...) {
		if !slices.ContainsFunc(specs, file.partition.spec.Equals) || file.order != nil && !slices.ContainsFunc(orders, file.order.Equals) {
			return fmt.Errorf("the layout of table %q: %w", t.Name, ErrConflict)
		}
	}
	return nil
}

func (t *Table) nextSnapshot() *table.Snapshot {
	snapshot := &table.Snapshot{
		SnapshotID:     1 + rand.Int64N(math.MaxInt64),
		SequenceNumber: t.metadata.LastSequenceNumber() + 1,
		// Readers reject metadata whose times run backwards, as they would after the clock is set back.
		TimestampMs: max(time.Now().UnixMilli(), t.metadata.LastUpdatedMillis()),
		SchemaID:    new(t.metadata.CurrentSchema().ID),
	}
	if parent := t.SnapshotID(); parent != 0 {
		snapshot.ParentSnapshotID = &parent
	}
	snapshot.ManifestList = t.newLocation("metadata", fmt.Sprintf("snap-%d-", snapshot.SnapshotID), ".avro")
	return snapshot
}

// expiredSnapshots makes room for some more. Those that a tag or branch names stay.
func (t *Table) expiredSnapshots(now time.Time, more int) []int64 {
	snapshots := t.metadata.Snapshots()
	// A snapshot is in use until the next one's time or, if that is on another branch, until its last child's.
	lastChildMs := map[int64]int64{}
	for _, snapshot := range snapshots {
		if parent := snapshot.ParentSnapshotID; parent != nil {
			lastChildMs[*parent] = max(lastChildMs[*parent], snapshot.TimestampMs)
		}
	}
	kept := max(1, int(t.tuned(minSnapshots))-more)
	maxAgeMs := t.tuned(maxSnapshotAge)
	var expired []int64
	for i := 0; i+kept < len(snapshots); i++ {
		id := snapshots[i].SnapshotID
		tooOld := now.UnixMilli()-max(snapshots[i+1].TimestampMs, lastChildMs[id]) >= maxAgeMs
		tooMany := len(snapshots)-i+more > maxSnapshots
		if (tooOld || tooMany) && !t.isNamed(id) {
			expired = append(expired, id)
		}
	}
	return expired
}

func (t *Table) isNamed(snapshotID int64) bool {
	for _, ref := range t.metadata.Refs() {
		if ref.SnapshotID == snapshotID {
			return true
		}
	}
	return false
}

type tally struct{ dataFiles, rows, deleteFiles, deletes, bytes int64 }

func (t *tally) add(file spec.DataFile) {
	t.bytes += file.FileSizeBytes()
	if file.ContentType() == spec.EntryContentData {
		t.dataFiles, t.rows = t.dataFiles+1, t.rows+file.Count()
	} else {
		t.deleteFiles, t.deletes = t.deleteFiles+1, t.deletes+file.Count()
	}
}

func tallyManifests(manifests []manifest) (total tally) {
	for _, m := range manifests {
		for _, file := range m.live {
			total.add(file.entry)
		}
	}
	return total
}

func (c Change) summarize(before, after tally) *table.Summary {
	var added, removed tally
	for _, files := range [][]File{c.Data, c.Deletes} {
		for _, file := range files {
			added.add(file.entry)
		}
	}
	for _, file := range slices.Concat(c.Removed, c.Dropped) {
		removed.add(file.entry)
	}
	if c.Replace {
		removed = before
	}
	summary := &table.Summary{Operation: table.OpOverwrite, Properties: spec.Properties{engineProperty: engineName}}
	switch {
	case c.Removed != nil:
		summary.Operation = table.OpReplace
		c.Table.carryLastWrite(summary.Properties)
	case added.deleteFiles+removed.dataFiles == 0:
		summary.Operation = table.OpAppend
	case added.dataFiles == 0:
		summary.Operation = table.OpDelete
	}
	maps.Copy(summary.Properties, c.Properties)
	for name, count := range map[string]int64{
		"added-data-files": added.dataFiles, "added-records": added.rows, "added-files-size": added.bytes,
		"added-delete-files": added.deleteFiles, "added-position-delete-files": added.deleteFiles, "added-position-deletes": added.deletes,
		"deleted-data-files": removed.dataFiles, "deleted-records": removed.rows, "removed-files-size": removed.bytes,
		"removed-delete-files": removed.deleteFiles, "removed-position-delete-files": removed.deleteFiles, "removed-position-deletes": removed.deletes,
	} {
		if count > 0 {
			summary.Properties[name] = strconv.FormatInt(count, 10)
		}
	}
	for name, count := range map[string]int64{
		"total-data-files": after.dataFiles, "total-records": after.rows, "total-files-size": after.bytes,
		"total-delete-files": after.deleteFiles, "total-position-deletes": after.deletes, "total-equality-deletes": 0,
	} {
		summary.Properties[name] = strconv.FormatInt(count, 10)
	}
	return summary
}
