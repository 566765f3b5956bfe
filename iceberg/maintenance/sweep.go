package maintenance

import (
	"context"
	"path"
	"slices"
	"time"

	"serac/iceberg"
	"serac/iceberg/internal/manifest"
	"serac/iceberg/internal/metafile"
	"serac/iceberg/warehouse"
)

// sweep deletes the files in a table's folder that no kept snapshot needs. It first only marks a file. A later sweep
// deletes the file if the mark is older than the table's grace, and than the start of the oldest query.
//
// A file that was being written at the last sweep must have been given to a commit by now. Marks are forgotten at
// a restart. So a table must not be swept while it is being copied.
func (m *Maintainer) sweep(ctx context.Context, t *iceberg.Table, onlyCopies bool, oldestQuery time.Time) error {
	if !t.OwnsFolder() || !t.Settings().AllowsSweep() {
		return nil
	}
	// Commits go on meanwhile. One that adds a listed file is either in the version that is read next, or calls Unmark.
	if err := m.listCandidates(ctx, t); err != nil {
		return err
	}
	// Another engine may have tagged a snapshot, or added files.
	current, err := m.catalog.Latest(ctx, t.Name)
	if err != nil || current.ID() != t.ID() {
		return err
	}
	needed, err := neededNames(ctx, current)
	if err != nil {
		return err
	}
	var unneeded []string
	m.withState(t, func(s *tableState) {
		marks := map[string]time.Time{}
		for location, marked := range s.marks {
			switch {
			case needed[path.Base(location)], onlyCopies && !iceberg.IsOfCopy(location):
			case marked.IsZero():
				marks[location] = time.Now()
			case time.Since(marked) >= current.Settings().FileGrace() && marked.Before(oldestQuery):
				unneeded = append(unneeded, location)
			default:
				marks[location] = marked
			}
		}
		s.marks = marks
	})
	t.Warehouse.Discard(ctx, unneeded)
	return nil
}

// listCandidates brings the marks in line with the table's folder. A file without a mark gets one without a time.
func (m *Maintainer) listCandidates(ctx context.Context, t *iceberg.Table) error {
	locations, err := t.Warehouse.List(ctx, t.Metadata.Location())
	if err != nil {
		return err
	}
	m.withState(t, func(s *tableState) {
		marks := map[string]time.Time{}
		for _, location := range locations {
			if metafile.Is(location) || slices.Contains([]string{".parquet", ".avro", ".tmp"}, path.Ext(location)) {
				marks[location] = s.marks[location]
			}
		}
		s.marks = marks
	})
	return nil
}

// Unmark must follow every attempt to commit a version, since a sweep may have taken its new files for orphans.
func (m *Maintainer) Unmark(t *iceberg.Table) {
	m.withState(t, func(s *tableState) {
		for _, location := range t.Introduced {
			delete(s.marks, location)
		}
	})
}

// neededNames returns the names of all files that a version refers to. They lack their folders, since engines spell
// one location in several ways.
func neededNames(ctx context.Context, t *iceberg.Table) (map[string]bool, error) {
	needed := map[string]bool{path.Base(t.MetadataLocation()): true}
	for entry := range t.Metadata.PreviousFiles() {
		needed[path.Base(entry.MetadataFile)] = true
	}
	for statistics := range t.Metadata.PartitionStatistics() {
		needed[path.Base(statistics.StatisticsPath)] = true
	}
	for _, snapshot := range t.Metadata.Snapshots() {
		if err := addNeeded(ctx, t.Warehouse, snapshot.ManifestList, needed); err != nil {
			return nil, err
		}
	}
	return needed, nil
}

// addNeeded adds a manifest list and all that it refers to. It does not read again a manifest that snapshots share.
func addNeeded(ctx context.Context, w *warehouse.Warehouse, list string, needed map[string]bool) error {
	needed[path.Base(list)] = true
	files, err := manifest.ReadList(ctx, w, list)
	if err != nil {
		return err
	}
	for _, file := range files {
		name := path.Base(file.FilePath())
		if needed[name] {
			continue
		}
		needed[name] = true
		entries, err := manifest.ReadEntries(ctx, w, file)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			needed[path.Base(entry.DataFile().FilePath())] = true
		}
	}
	return nil
}
