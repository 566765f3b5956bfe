package fold

import (
	"errors"
	"fmt"
	"slices"

	"serac/iceberg"
	"serac/replication/destination"
)

// AddLoad implements destination.Table.
func (b *Batch) AddLoad(given destination.Load) error {
	load, ok := given.(*Load)
	if !ok {
		return fmt.Errorf("a load of type %T is not for this table", given)
	}
	if err := b.checkSuits(load); err != nil {
		return load.lost(err)
	}
	var index sharedIndex
	if draft := load.draft; draft != nil && (draft.needsBase || draft.truncated) {
		if !b.isEmpty() {
			return errors.New("the load of a draft needs an empty batch")
		}
		if draft.truncated || !b.truncated {
			index = draft.index
		}
		b.truncated = b.truncated || draft.truncated
		b.deletes = draft.deletes.Clone()
		b.drafted = *draft
	}
	b.files = slices.Insert(b.files, b.shared, load.files...)
	b.shared += len(load.files)
	b.endsCopy = b.endsCopy || load.draft == nil || load.draft.endsCopy
	return b.adoptIndex(index)
}

// isEmpty reports whether the batch has done nothing but truncate.
func (b *Batch) isEmpty() bool {
	return len(b.files)+len(b.deletes.Locations()) == 0 && b.writer.IsEmpty()
}

func (b *Batch) checkSuits(load *Load) error {
	if load.draft != nil && load.draft.needsBase {
		if load.draft.base != b.base.VersionName() || b.truncated && load.deletesFromBase() {
			return errors.New("the table has changed since they were drafted")
		}
	}
	if len(load.files) == 0 {
		return nil
	}
	if !b.fileTable.TakesFilesOf(load.fileTable) {
		return errors.New("the table has another layout now")
	}
	read, err := b.loads.match(b.fileTable, load.columns())
	if err == nil && !slices.Equal(read, b.fileTable.Columns) {
		return errors.New("the table has other columns now")
	}
	return err
}

func (l *Load) deletesFromBase() bool {
	added := iceberg.Locations(l.files)
	return slices.ContainsFunc(l.draft.deletes.Locations(), func(location string) bool { return !added[location] })
}
