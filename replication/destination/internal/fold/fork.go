package fold

import (
	"context"
	"slices"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/internal/row"
	"serac/replication/destination"
)

// mostSmallFiles is how many small files a fork has before it merges them.
const mostSmallFiles = 16

// Flush implements destination.Forkable.
func (b *Batch) Flush() error {
	written, err := b.completeFiles()
	if err != nil {
		return err
	}
	b.files = slices.Concat(b.files, written)
	b.newWriter()
	// A query may outlast the batch, so the files that it reads are left to the sweep. Without one, forks copy them.
	if b.sweeps {
		b.shared = len(b.files)
	}
	return nil
}

// fork implements destination.Fork.
type fork struct {
	*Batch
	// borrowed counts the first of its files, which are those of the batch that it was forked from.
	borrowed int
}

// Fork implements destination.Forkable.
func (b *Batch) Fork(ctx context.Context, local *warehouse.Warehouse) (destination.Fork, error) {
	fileTable, err := b.fileTable.Draft(ctx, local)
	if err != nil {
		return nil, err
	}
	f := &fork{borrowed: b.lent(), Batch: &Batch{
		base:      b.base,
		fileTable: fileTable,
		keys:      b.keys.clone(),
		identity:  b.identity,
		partial:   b.partial,
		index:     rowIndex{store: b.index.store},
		truncated: b.truncated,
		files:     slices.Clone(b.files),
		shared:    len(b.files),
		deletes:   b.deletes.Clone(),
	}}
	f.newWriter()
	if err := f.startFrom(ctx, b); err != nil {
		f.Close(ctx)
		return nil, err
	}
	return f, nil
}

// lent counts the first files, which queries can read in place. Without a sweep, those of a load go at its commit.
func (b *Batch) lent() int {
	if !b.sweeps {
		return 0
	}
	return b.shared
}

// startFrom takes over a batch's index, and the rows of the files that the batch may delete.
func (f *fork) startFrom(ctx context.Context, b *Batch) (err error) {
	if b.index.exists() {
		if f.index.Index, err = b.index.Clone(); err != nil {
			return err
		}
	}
	return f.rewrite(ctx, b.files[b.lent():])
}

func (f *fork) Overlay(ctx context.Context) (*iceberg.Overlay, error) {
	// A TRUNCATE has let go of all files.
	f.borrowed = min(f.borrowed, f.shared)
	small := slices.DeleteFunc(slices.Clone(f.files[f.borrowed:]), func(file iceberg.File) bool {
		return !file.IsSmall()
	})
	if len(small) >= mostSmallFiles {
		if err := f.rewrite(ctx, small); err != nil {
			return nil, err
		}
	}
	if err := f.Flush(); err != nil {
		return nil, err
	}
	f.shared = len(f.files)
	files := slices.Clone(f.files)
	return &iceberg.Overlay{
		Replace: f.truncated, Data: files[:f.borrowed], Local: files[f.borrowed:], Deletes: f.deletes.Clone(),
	}, nil
}

// rewrite moves the rows of some shared files to the open one.
func (f *fork) rewrite(ctx context.Context, files []iceberg.File) error {
	move := func(location string, position uint32, r row.Row) error {
		if f.index.exists() {
			if err := f.index.Remove(f.keys.ofRow(r), f.index.address(location, position)); err != nil {
				return err
			}
		}
		return f.write(ctx, r)
	}
	err := f.fileTable.Reader().ScanFiles(ctx, files, f.deletes, f.fileTable.Columns, move)
	for _, file := range files {
		f.deletes.Forget(file.Location())
		f.files = slices.DeleteFunc(f.files, func(other iceberg.File) bool {
			return other.Location() == file.Location()
		})
	}
	f.shared = len(f.files)
	return err
}

func (f *fork) Close(ctx context.Context) { f.Discard(ctx) }
