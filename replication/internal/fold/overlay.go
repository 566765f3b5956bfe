package fold

import (
	"context"
	"slices"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/internal/row"
	"serac/staging"
)

// mostSlightFiles is how many small files a fork has before it merges them.
const mostSlightFiles = 16

// Lend completes the batch's files, so that queries can read them. If the batch is given up, they are left to the sweep.
func (r *Replica) Lend() error {
	written, err := r.flush()
	if err != nil {
		return err
	}
	r.copied = slices.Concat(r.copied, written)
	// Nobody sweeps a heap's files, so its forks copy them.
	if r.newWriter(); r.heap == nil {
		r.lent = len(r.copied)
	}
	return nil
}

// Fork is a replica that runs ahead of another, on the local disk, and never commits.
type Fork struct {
	*Replica
	// borrowed counts the first of its files, which are the other's.
	borrowed int
}

// Fork goes on from a batch that is empty or has just been lent. It is of use until the replica changes.
func (r *Replica) Fork(ctx context.Context, local *warehouse.Warehouse) (*Fork, error) {
	draft, err := r.table.Draft(ctx, local)
	if err != nil {
		return nil, err
	}
	f := &Fork{borrowed: r.lent, Replica: &Replica{
		table: draft, heap: r.heap, store: r.store, keys: r.keys, identity: r.identity, partial: r.partial, indexName: r.indexName + "\x00fork",
		replace: r.replace, copied: slices.Clone(r.copied), lent: len(r.copied), deletes: r.deletes.Clone(),
	}}
	f.newWriter()
	if f.keys.cells = nil; r.index != nil {
		f.index, err = r.index.Fork(f.indexName)
	}
	if err == nil {
		err = f.rewrite(ctx, r.copied[r.lent:])
	}
	if err != nil {
		f.Close(ctx)
		return nil, err
	}
	return f, nil
}

// Overlay returns what the fork adds to the committed rows. The caller has to delete its local files.
func (f *Fork) Overlay(ctx context.Context) (*iceberg.Overlay, error) {
	// A TRUNCATE has let go of all files.
	f.borrowed = min(f.borrowed, f.lent)
	if slight := slices.DeleteFunc(slices.Clone(f.copied[f.borrowed:]), func(file iceberg.File) bool { return !file.IsSmall() }); len(slight) >= mostSlightFiles {
		if err := f.rewrite(ctx, slight); err != nil {
			return nil, err
		}
	}
	if err := f.Lend(); err != nil {
		return nil, err
	}
	f.lent = len(f.copied)
	files := slices.Clone(f.copied)
	return &iceberg.Overlay{Replace: f.replace, Data: files[:f.borrowed], Local: files[f.borrowed:], Deletes: f.deletes.Clone()}, nil
}

// rewrite moves the rows of some lent files to the open one.
func (f *Fork) rewrite(ctx context.Context, files []iceberg.File) error {
	err := f.table.Reader().ScanFiles(ctx, files, f.deletes, f.table.Columns, func(location string, position uint32, r row.Row) error {
		if f.index != nil {
			if err := f.index.Remove(f.keys.ofRow(r), staging.RowAddress{File: f.index.FileNumber(location), Row: position}); err != nil {
				return err
			}
		}
		return f.write(ctx, r)
	})
	for _, file := range files {
		f.deletes.Forget(file.Location())
		f.copied = slices.DeleteFunc(f.copied, func(other iceberg.File) bool { return other.Location() == file.Location() })
	}
	f.lent = len(f.copied)
	return err
}

// Close frees all but the files of its overlays.
func (f *Fork) Close(ctx context.Context) {
	f.Discard(ctx)
	_ = f.store.DropIndex(f.indexName) // at worst, staging keeps some blocks until the next start
}
