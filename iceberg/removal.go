package iceberg

import (
	"context"
	"slices"
)

// Removal deletes rows of a table's snapshot, in the fields of a Change.
type Removal struct {
	// Deletes are new files.
	Deletes []File
	// Dropped are the data files that have no row left, and the delete files that name them.
	Dropped []File
}

// WriteRemoval is WriteDeletes, but drops the table's data files that have no row left.
func (t *Table) WriteRemoval(ctx context.Context, deletes Deletes, uncommitted ...File) (Removal, error) {
	left := deletes.Clone()
	dropped, err := t.dropEmptied(ctx, &left, Locations(uncommitted))
	if err != nil {
		return Removal{}, err
	}
	written, err := t.WriteDeletes(ctx, left, uncommitted...)
	return Removal{Deletes: written, Dropped: dropped}, err
}

// dropEmptied returns the files that can leave the table, and changes the deletes to those that are needed then.
func (t *Table) dropEmptied(ctx context.Context, deletes *Deletes, uncommitted map[string]bool) ([]File, error) {
	isCommitted := func(location string) bool { return !uncommitted[location] }
	// A table whose rows are all replaced may have lost its manifests.
	if !slices.ContainsFunc(deletes.Locations(), isCommitted) {
		return nil, nil
	}
	data, deleteFiles, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	staying := Locations(data)
	touched := slices.DeleteFunc(data, func(file File) bool { return deletes.byFile[file.Location()] == nil })
	deleteFiles = DeletesFor(touched, deleteFiles)
	contents, earlier, err := t.Reader().ReadDeletes(ctx, deleteFiles)
	if err != nil {
		return nil, err
	}
	dropped := slices.DeleteFunc(touched, func(file File) bool {
		return int64(deletes.In(file.Location()).OrCardinality(earlier.In(file.Location()))) < file.Rows()
	})
	emptied := Locations(dropped)
	for location := range emptied {
		delete(staying, location)
		deletes.Forget(location)
	}
	// A delete without its row would make the snapshot's totals wrong.
	for i, file := range deleteFiles {
		if slices.ContainsFunc(contents[i].Locations(), func(location string) bool { return emptied[location] }) {
			dropped = append(dropped, file)
			deletes.Merge(contents[i], staying)
		}
	}
	return dropped, nil
}
