// Package fold turns a table's changes into data files and position deletes.
package fold

import (
	"context"
	"errors"
	"slices"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/staging"
)

var (
	// ErrMissingRow means that a change names a row which a complete replica would have.
	ErrMissingRow = errors.New("the source changed a row that the replica lacks")
	// ErrDuplicateKey means that a key which should be unique is not.
	ErrDuplicateKey = errors.New("two rows have the same key")
)

// Replica is a table and the uncommitted batch on top of it. It is not safe for concurrent use, and after
// an error it can only be discarded.
type Replica struct {
	// table takes the batch's files. It also has the committed rows, unless heap does.
	table    *iceberg.Table
	heap     target.Heap
	store    *staging.Store
	keys     keyPacker
	identity source.Identity
	partial  bool
	// index describes the table with the batch. It is nil until a change has to find a row.
	index     *staging.Index
	indexName string

	// forced is set if the batch needs a snapshot even without files.
	replace, forced bool
	copied          []iceberg.File
	writer          *iceberg.Writer
	deletes         iceberg.Deletes
	missed          Missed
	// lent counts the first files of copied, which queries may be reading, or which a copy may need again.
	lent int
}

// Missed counts changes to rows that a partial replica does not have.
type Missed struct{ Updates, Deletes int64 }

// NewReplica starts a batch on a table that has the source's columns.
func NewReplica(to *target.Target, from source.Table, store *staging.Store, indexName string) *Replica {
	r := &Replica{table: to.Table, heap: to.Heap, store: store, partial: from.Partial, indexName: indexName}
	r.newWriter()
	if r.keys, r.identity = newKeyPacker(from), from.Identity; r.heap == nil {
		r.index = store.Index(indexName, r.indexVersion())
	}
	return r
}

func (r *Replica) newWriter() {
	r.writer = r.table.NewTrackedWriter(&iceberg.RowTracker{Deletes: &r.deletes, Moved: func(from, to iceberg.RowAddress, stored row.Row) error {
		if r.index == nil {
			return nil
		}
		return r.move(r.keys.ofRow(stored), from, to)
	}})
}

// Rekey has the changes that follow name their rows in another way.
func (r *Replica) Rekey(from source.Table) error {
	r.keys, r.identity, r.index = newKeyPacker(from), from.Identity, nil
	return r.store.DropIndex(r.indexName)
}

// Force has the batch make a snapshot even if it changes no row, as a new schema needs.
func (r *Replica) Force() { r.forced = true }

// Adopt adds files to the batch of a table without a key.
func (r *Replica) Adopt(files []iceberg.File) { r.copied = append(r.copied, files...) }

// Spare keeps Discard from deleting the files that the batch has adopted so far.
func (r *Replica) Spare() { r.lent = len(r.copied) }

// MakePartial lets rows be missing from now on.
func (r *Replica) MakePartial() { r.partial = true }

// Heap returns the version that the batch is on top of, or nil if that is in Iceberg.
func (r *Replica) Heap() target.Heap { return r.heap }

// Rows returns the committed rows.
func (r *Replica) Rows() target.Rows { return (&target.Target{Table: r.table, Heap: r.heap}).Rows() }

// Table returns the version that the batch is on top of.
func (r *Replica) Table() *iceberg.Table { return r.table }

// Replace puts the rows of the given files in place of all that the table has.
func (r *Replica) Replace(ctx context.Context, files []iceberg.File) error {
	r.Discard(ctx)
	r.replace, r.copied, r.index = true, files, nil
	return r.store.DropIndex(r.indexName)
}

// Apply adds changes to the batch, in memory proportional to their number.
func (r *Replica) Apply(ctx context.Context, changes []source.Change) error {
	for i, change := range slices.Backward(changes) {
		if change.Operation == source.Truncate {
			if err := r.Replace(ctx, nil); err != nil {
				return err
			}
			changes = changes[i+1:]
			break
		}
	}
	apply := r.fold
	switch onlyInserts := !slices.ContainsFunc(changes, func(c source.Change) bool { return c.Operation != source.Insert }); {
	// A partial replica may hold a row that the source has deleted, so even an insert may replace one.
	case onlyInserts && (!r.partial || !r.keys.exists() || r.identity.Whole):
		apply = r.appendRows
	case r.identity.Whole:
		apply = r.foldWholeRows
	case onlyInserts && r.identity.Ambiguous:
		apply = r.upsertDistinct
	}
	switch err := apply(ctx, changes); {
	case err != nil:
		return err
	case r.writer.Full():
		_, err = r.flush()
		return err
	case r.index != nil:
		return r.index.Flush()
	default:
		return nil
	}
}

// flush puts all rows of the batch into files. It may move them, so no place must be kept across it.
func (r *Replica) flush() ([]iceberg.File, error) {
	written, err := r.writer.Flush()
	if err == nil && r.index != nil {
		err = r.index.Flush()
	}
	return written, err
}

func (r *Replica) appendRows(ctx context.Context, inserts []source.Change) error {
	for _, insert := range inserts {
		if err := r.write(ctx, insert.New); err != nil {
			return err
		}
	}
	return nil
}

// mayRepeat reports whether another row of the source may have a row's key in the replica.
func (r *Replica) mayRepeat(stored row.Row) bool {
	if !r.identity.Ambiguous || r.identity.Loose {
		return r.identity.Loose
	}
	cells := stored.Cells(nil)
	return slices.ContainsFunc(r.keys.columns, func(i int) bool { return r.table.Columns[i].Type.MayBeAdjusted(cells[i]) })
}

// upsertDistinct lets an insert replace a row only if their key proves them the same.
func (r *Replica) upsertDistinct(ctx context.Context, inserts []source.Change) error {
	var distinct []source.Change
	for _, insert := range inserts {
		if !r.mayRepeat(insert.New) {
			distinct = append(distinct, insert)
		} else if err := r.write(ctx, insert.New); err != nil {
			return err
		}
	}
	return r.fold(ctx, distinct)
}

// MemoryBytes estimates what Spill would free.
func (r *Replica) MemoryBytes() int64 { return r.writer.MemoryBytes() }

// Spill frees the memory of the rows that are being written.
func (r *Replica) Spill() error { return r.writer.Spill() }

// Missed is about the batch.
func (r *Replica) Missed() Missed { return r.missed }

// Finish makes the batch's files durable and hands them over. It returns nil if the batch changes nothing.
func (r *Replica) Finish(ctx context.Context) (*iceberg.Change, error) {
	written, err := r.flush()
	if err != nil {
		return nil, err
	}
	change := &iceberg.Change{Table: r.table, Replace: r.replace, Data: slices.Concat(r.copied, written)}
	if change.Deletes, err = r.table.WriteDeletes(ctx, r.deletes, change.Data...); err != nil {
		return nil, err
	}
	forced := r.forced
	r.replace, r.forced, r.copied, r.lent, r.deletes, r.missed = false, false, nil, 0, iceberg.Deletes{}, Missed{}
	r.newWriter()
	if !change.Replace && !forced && len(change.Data)+len(change.Deletes) == 0 {
		r.Committed(r.table)
		return nil, nil
	}
	return change, nil
}

// Committed starts the next batch on the version that the finished one has made.
func (r *Replica) Committed(table *iceberg.Table) {
	r.table = table
	if r.newWriter(); r.index != nil {
		r.index.Seal(r.indexVersion())
	}
}

// CommittedHeap is Committed for a heap, whose rows have taken new places.
func (r *Replica) CommittedHeap(heap target.Heap) error {
	r.heap, r.index = heap, nil
	return r.store.DropIndex(r.indexName)
}

// Discard deletes the files of an unfinished batch.
func (r *Replica) Discard(ctx context.Context) {
	r.writer.Discard(ctx)
	r.table.Discard(ctx, r.copied[r.lent:])
	r.copied, r.lent, r.deletes = nil, 0, iceberg.Deletes{}
}
