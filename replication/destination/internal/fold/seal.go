package fold

import (
	"context"
	"slices"

	"serac/iceberg"
)

// Sealed is a batch in durable files. It implements destination.Change.
type Sealed struct {
	iceberg.Change
	// EndsCopy is set if the batch has taken a load from Version.NewLoad, maybe by way of a draft.
	EndsCopy bool
	// own are the files that nothing but this batch has.
	own []iceberg.File
}

// SetProperty implements destination.Change.
func (s *Sealed) SetProperty(name, value string) { s.Properties[name] = value }

// Discard implements destination.Change.
func (s *Sealed) Discard(ctx context.Context) { s.Table.Discard(ctx, s.own) }

// SealFiles hands over the batch's files. It returns nil if the batch changes no row and is not forced. Otherwise
// Rebase must come before the next change.
func (b *Batch) SealFiles(ctx context.Context, force bool) (*Sealed, error) {
	written, err := b.completeFiles()
	if err != nil {
		return nil, err
	}
	data := slices.Concat(b.files, written)
	deletes, err := b.fileTable.WriteDeletes(ctx, b.deletes.Without(b.drafted.deletes), data...)
	if err != nil {
		return nil, err
	}
	sealed := &Sealed{
		Change: iceberg.Change{
			Table: b.fileTable, Replace: b.truncated, Data: data, Properties: map[string]string{},
			Deletes: slices.Concat(b.drafted.removal.Deletes, deletes), Dropped: b.drafted.removal.Dropped,
		},
		EndsCopy: b.endsCopy,
		own:      slices.Concat(data[b.shared:], deletes),
	}
	b.truncated = false
	b.endsCopy = false
	b.forgetFiles()
	b.newWriter()
	if !force && !sealed.Replace && len(data)+len(sealed.Deletes)+len(sealed.Dropped) == 0 {
		b.Rebase(b.base, b.fileTable)
		return nil, nil
	}
	return sealed, nil
}

// Rebase starts the next batch on what a commit has made of the last. Rows must have kept their addresses, unless the
// index has been dropped or told of their moves. A new base must have been given to SaveIndex.
func (b *Batch) Rebase(base Base, fileTable *iceberg.Table) {
	isNew := base.ID() != b.base.ID()
	b.base = base
	b.fileTable = fileTable
	b.newWriter()
	if isNew {
		b.index.store.DropIndex(b.index.name, b.indexVersion(base))
	}
}
