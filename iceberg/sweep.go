package iceberg

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// sweep deletes the files in a table's folder that no kept snapshot needs. It first only marks a file. A later sweep
// deletes it if the mark is older than the table's grace, and than the start of the oldest query.
//
// Nothing that was being written to the table at the last sweep may still be waiting for its commit. Marks are
// forgotten at a restart.
func (c *Catalog) sweep(ctx context.Context, t *Table, oldestQuery time.Time) error {
	if !t.ownsFolder() || strings.EqualFold(t.Property(gcProperty), "false") {
		return nil
	}
	// Batches go on meanwhile. A listed file's commit is either in the version that is read next, or takes its mark away.
	if err := c.listCandidates(ctx, t); err != nil {
		return err
	}
	// Another engine may have tagged a snapshot, or added files.
	if err := c.Follow(ctx, t.Name); err != nil {
		return err
	}
	view, err := c.View(ctx)
	if err != nil {
		return err
	}
	current, err := view.Table(ctx, t.Name)
	if err != nil || current.ID() != t.ID() {
		return err
	}
	needed, err := current.neededNames(ctx)
	if err != nil {
		return err
	}
	var doomed []string
	c.withUpkeep(t, func(u *upkeep) {
		marks := map[string]time.Time{}
		for location, marked := range u.marks {
			switch {
			case needed[path.Base(location)]:
			case marked.IsZero():
				marks[location] = time.Now()
			case time.Since(marked) >= current.fileGrace() && marked.Before(oldestQuery):
				doomed = append(doomed, location)
			default:
				marks[location] = marked
			}
		}
		u.marks = marks
	})
	c.Warehouse.discard(ctx, doomed)
	return nil
}

// listCandidates gives each of the folder's files that has no mark one without a time.
func (c *Catalog) listCandidates(ctx context.Context, t *Table) error {
	marks := map[string]time.Time{}
	err := c.Warehouse.list(ctx, t.metadata.Location(), func(location string) error {
		if isMetadataFile(location) || slices.Contains([]string{".parquet", ".avro", ".tmp"}, path.Ext(location)) {
			marks[location] = time.Time{}
		}
		return nil
	})
	if err == nil {
		c.withUpkeep(t, func(u *upkeep) {
			for location := range marks {
				marks[location] = u.marks[location]
			}
			u.marks = marks
		})
	}
	return err
}

// unmark follows an attempt to commit a version, whose files a sweep may have taken for orphans.
func (c *Catalog) unmark(t *Table) {
	c.withUpkeep(t, func(u *upkeep) {
		for _, location := range t.introduced {
			delete(u.marks, location)
		}
	})
}

// neededNames leaves out the folders, since engines spell one location in several ways.
func (t *Table) neededNames(ctx context.Context) (map[string]bool, error) {
	needed := map[string]bool{path.Base(t.metadataLocation): true}
	for entry := range t.metadata.PreviousFiles() {
		needed[path.Base(entry.MetadataFile)] = true
	}
	for statistics := range t.metadata.PartitionStatistics() {
		needed[path.Base(statistics.StatisticsPath)] = true
	}
	for _, snapshot := range t.metadata.Snapshots() {
		if err := t.addNeeded(ctx, snapshot, needed); err != nil {
			return nil, err
		}
	}
	return needed, nil
}

func (t *Table) addNeeded(ctx context.Context, snapshot table.Snapshot, needed map[string]bool) error {
	needed[path.Base(snapshot.ManifestList)] = true
	files, err := t.readManifestList(ctx, snapshot.ManifestList)
	for i := 0; i < len(files) && err == nil; i++ {
		if name := path.Base(files[i].FilePath()); !needed[name] {
			var entries []spec.ManifestEntry
			needed[name] = true
			entries, err = t.readManifest(ctx, files[i])
			for _, entry := range entries {
				needed[path.Base(entry.DataFile().FilePath())] = true
			}
		}
	}
	return err
}
