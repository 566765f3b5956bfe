package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"serac/internal/task"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

const (
	formatVersion = 2
	// A manifest with this many files is merged no further.
	fullManifestFiles = 2048
	// concurrentRequests bounds the reads or writes that one operation has under way.
	concurrentRequests = 8
)

// manifest is a manifest file with the entries that are not deleted.
type manifest struct {
	file spec.ManifestFile
	spec *spec.PartitionSpec
	live []listedFile
}

// listedFile is a file with its entry in a manifest.
type listedFile struct {
	File
	listing spec.ManifestEntry
}

// loadManifests returns those of the current snapshot, newest first.
func (t *Table) loadManifests(ctx context.Context) ([]manifest, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	snapshot := t.metadata.CurrentSnapshot()
	if t.loaded || snapshot == nil {
		return t.manifests, nil
	}
	files, err := t.readManifestList(ctx, snapshot.ManifestList)
	if err != nil {
		return nil, err
	}
	manifests := make([]manifest, len(files))
	group, ctx := task.WithContext(ctx)
	group.SetLimit(concurrentRequests)
	for i, file := range files {
		group.Go(func() (err error) {
			manifests[i], err = t.loadManifest(ctx, file)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	t.manifests, t.loaded = manifests, true
	return manifests, nil
}

func (t *Table) loadManifest(ctx context.Context, file spec.ManifestFile) (manifest, error) {
	m := manifest{file: file, spec: t.metadata.PartitionSpecByID(int(file.PartitionSpecID()))}
	if m.spec == nil {
		return m, damaged(file.FilePath(), fmt.Errorf("the table has no partition spec %d", file.PartitionSpecID()))
	}
	entries, err := t.readManifest(ctx, file)
	within := newPartition(m.spec, nil)
	for _, entry := range entries {
		if m.spec.NumFields() > 0 {
			within = newPartition(m.spec, entry.DataFile().Partition())
		}
		m.live = append(m.live, listedFile{File{entry: entry.DataFile(), partition: within}, entry})
	}
	return m, err
}

func (t *Table) readManifestList(ctx context.Context, location string) ([]spec.ManifestFile, error) {
	encoded, err := t.warehouse.read(ctx, location)
	if err != nil {
		return nil, err
	}
	files, err := spec.ReadManifestList(bytes.NewReader(encoded))
	if err != nil {
		return nil, damaged(location, err)
	}
	return files, nil
}

// readManifest leaves out the entries that are deleted.
func (t *Table) readManifest(ctx context.Context, file spec.ManifestFile) ([]spec.ManifestEntry, error) {
	encoded, err := t.warehouse.read(ctx, file.FilePath())
	if err != nil {
		return nil, err
	}
	live, err := spec.ReadManifest(file, bytes.NewReader(encoded), true)
	if err != nil {
		return nil, damaged(file.FilePath(), err)
	}
	return live, nil
}

// nextManifests returns the manifests that follow older in a snapshot. Each has files of one content and one spec.
func (t *Table) nextManifests(ctx context.Context, snapshot *table.Snapshot, older []manifest, data, deletes []File, removes func(listedFile) bool) (next []manifest, err error) {
	var specs []*spec.PartitionSpec
	note := func(partitioning *spec.PartitionSpec) {
		if !slices.ContainsFunc(specs, func(noted *spec.PartitionSpec) bool { return noted.ID() == partitioning.ID() }) {
			specs = append(specs, partitioning)
		}
	}
	for _, file := range slices.Concat(data, deletes) {
		note(file.partition.spec)
	}
	for _, m := range older {
		note(m.spec)
	}
	for content, added := range [][]File{spec.ManifestContentData: data, spec.ManifestContentDeletes: deletes} {
		for _, partitioning := range specs {
			edit := manifestEdit{content: spec.ManifestContent(content), spec: partitioning}
			untouched := edit.gather(older, added, removes)
			for _, part := range edit.split() {
				written, err := t.writeManifest(ctx, snapshot, part)
				if err != nil {
					return nil, err
				}
				next = append(next, written)
			}
			next = append(next, untouched...)
		}
	}
	return next, nil
}

// manifestEdit is the entries of a new manifest.
type manifestEdit struct {
	content       spec.ManifestContent
	spec          *spec.PartitionSpec
	added         []File
	kept, removed []listedFile
}

// gather takes what has the edit's content and spec, and returns those of the older manifests that stay as they are.
//
// The new manifest takes in the recent ones that are no larger than it, as a binary counter carries. So n
// commits leave about log₂(n) manifests, and rewrite an entry as many times.
func (e *manifestEdit) gather(older []manifest, added []File, removes func(listedFile) bool) (untouched []manifest) {
	e.added = slices.DeleteFunc(slices.Clone(added), func(file File) bool { return file.partition.spec.ID() != e.spec.ID() })
	merging := true
	for _, m := range older {
		if m.file.ManifestContent() != e.content || m.spec.ID() != e.spec.ID() {
			continue
		}
		files, changedSpec := len(m.live), int(m.file.PartitionSpecID()) != m.spec.ID()
		if merging = merging && files <= len(e.added)+len(e.kept) && files < fullManifestFiles; !merging && !changedSpec && !slices.ContainsFunc(m.live, removes) {
			untouched = append(untouched, m)
			continue
		}
		for _, file := range m.live {
			if removes(file) {
				e.removed = append(e.removed, file)
			} else {
				e.kept = append(e.kept, file)
			}
		}
	}
	return untouched
}

// split keeps manifests small enough for readers to skip them, and for a later edit to rewrite little.
func (e manifestEdit) split() (parts []manifestEdit) {
	for len(e.added)+len(e.kept) >= 2*fullManifestFiles {
		added := min(len(e.added), fullManifestFiles)
		parts = append(parts, manifestEdit{content: e.content, spec: e.spec, added: e.added[:added], kept: e.kept[:fullManifestFiles-added]})
		e.added, e.kept = e.added[added:], e.kept[fullManifestFiles-added:]
	}
	if len(e.added)+len(e.kept)+len(e.removed) > 0 {
		parts = append(parts, e)
	}
	return parts
}

func (t *Table) writeManifest(ctx context.Context, snapshot *table.Snapshot, edit manifestEdit) (manifest, error) {
	var encoded bytes.Buffer
	writer, err := spec.NewManifestWriter(formatVersion, &encoded, withAvroNames(edit.spec), t.metadata.CurrentSchema(),
		snapshot.SnapshotID, spec.WithManifestWriterContent(edit.content))
	if err != nil {
		return manifest{}, err
	}
	written := manifest{spec: edit.spec}
	for _, file := range edit.added {
		entry := spec.NewManifestEntry(spec.EntryStatusADDED, &snapshot.SnapshotID, &snapshot.SequenceNumber, &snapshot.SequenceNumber, file.entry)
		if err := writer.Add(entry); err != nil {
			return manifest{}, err
		}
		written.live = append(written.live, listedFile{file, entry})
	}
	for _, file := range edit.kept {
		if err := writer.Existing(file.listing); err != nil {
			return manifest{}, err
		}
		written.live = append(written.live, file)
	}
	for _, file := range edit.removed {
		if err := writer.Delete(file.listing); err != nil {
			return manifest{}, err
		}
	}
	if err := writer.Close(); err != nil {
		return manifest{}, err
	}
	location := t.newLocation("metadata", "", "-m0.avro")
	if written.file, err = writer.ToManifestFile(location, int64(encoded.Len())); err != nil {
		return manifest{}, err
	}
	return written, t.warehouse.Write(ctx, location, encoded.Bytes())
}

// writeManifestList stores the snapshot's list, and gives the new manifests their sequence number.
func (t *Table) writeManifestList(ctx context.Context, snapshot *table.Snapshot, manifests []manifest) error {
	files := make([]spec.ManifestFile, len(manifests))
	for i, m := range manifests {
		files[i] = m.file
	}
	var encoded bytes.Buffer
	if err := spec.WriteManifestList(formatVersion, &encoded, snapshot.SnapshotID, snapshot.ParentSnapshotID, &snapshot.SequenceNumber, 0, files); err != nil {
		return err
	}
	files, err := spec.ReadManifestList(bytes.NewReader(encoded.Bytes()))
	if err != nil {
		return err
	}
	for i, file := range files {
		manifests[i].file = file
	}
	return t.warehouse.Write(ctx, snapshot.ManifestList, encoded.Bytes())
}
