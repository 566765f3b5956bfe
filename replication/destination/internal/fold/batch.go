// Package fold turns a table's changes into Parquet files of new rows and of position deletes.
//
// It plays the changes by key, and writes only the last version of each row. To delete a stored row it needs the row's
// address, which a row index in staging has.
//
// A Load has the files of a copy, and can describe them for a later process (saved.go). A Draft is a batch that a job
// fills beside the session, and that ends as a load with deletes and a row index.
package fold

import (
	"context"
	"iter"
	"slices"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/source"
	"serac/staging"
)

// Base is the committed rows that a batch is on top of. A row's address is a location and a position there.
type Base interface {
	// ID is the same for two bases of a table only if all their addresses are. It is "" if that cannot be told.
	ID() string
	// VersionName is like ID, and never "". It need only hold within the process.
	VersionName() string
	// Scan visits some columns of all rows, with their addresses.
	Scan(ctx context.Context, columns []row.Column, visit func(location string, position uint32, r row.Row) error) error
	// ScanSpan is Scan for the rows in a span.
	ScanSpan(ctx context.Context, columns []row.Column, span iceberg.Span, visit iceberg.RowVisitor) error
	// NewReader returns a way to read rows by their addresses.
	NewReader(ctx context.Context) (Reader, error)
}

// Reader visits some columns of the rows at some positions of one location. The positions must rise.
type Reader func(
	ctx context.Context, location string, columns []row.Column, positions iter.Seq[int64], visit func(
		int64, row.Row,
	) error,
) error

// Batch is the uncommitted changes of one table. It implements destination.Batch and destination.Forkable.
type Batch struct {
	base Base
	// fileTable says where the batch's files go, and what columns and layout they have.
	fileTable *iceberg.Table
	loads     LoadConfig
	keys      keyPacker
	identity  source.Identity
	partial   bool
	index     rowIndex

	// truncated is set if the batch removes all rows of the base.
	truncated bool
	// files are complete, and no longer the writer's. The first few are shared with a load or with queries, and so
	// are not the batch's to delete.
	files   []iceberg.File
	shared  int
	writer  *iceberg.Writer
	deletes iceberg.Deletes
	missed  destination.Missed
	// drafted is from the load of a draft. The batch's deletes include its own.
	drafted drafted
	// endsCopy is set once the batch has taken a load from Version.NewLoad, maybe by way of a draft.
	endsCopy bool
	// sweeps is set if files that the batch leaves behind are found and deleted later.
	sweeps bool
}

// Config says where a batch keeps its work.
type Config struct {
	// FileTable takes the files, and Sweeps is set if something deletes those that are left behind there.
	FileTable *iceberg.Table
	Sweeps    bool
	Loads     LoadConfig
	// Staging has the row index under IndexName.
	Staging   *staging.Store
	IndexName string
}

// NewBatch returns an empty batch. The shape has the file table's columns.
func NewBatch(base Base, shape source.Table, config Config) *Batch {
	b := &Batch{
		base:      base,
		fileTable: config.FileTable,
		loads:     config.Loads,
		sweeps:    config.Sweeps,
		keys:      newKeyPacker(shape),
		identity:  shape.Identity,
		partial:   shape.Partial,
		index:     rowIndex{store: config.Staging, name: config.IndexName},
	}
	b.newWriter()
	b.ReopenIndex()
	return b
}

func (b *Batch) newWriter() {
	moved := func(from, to iceberg.RowAddress, stored row.Row) error {
		if !b.index.exists() {
			return nil
		}
		return b.index.move(b.keys.ofRow(stored), from, to)
	}
	b.writer = b.fileTable.NewTrackedWriter(&iceberg.RowTracker{Deletes: &b.deletes, Moved: moved})
}

// SetShape implements destination.Batch.
func (b *Batch) SetShape(shape source.Table) error {
	b.partial = shape.Partial
	b.identity = shape.Identity
	if slices.Equal(b.keys.columns, shape.Key) {
		return nil
	}
	b.keys = newKeyPacker(shape)
	b.DropIndex()
	return nil
}

// Apply implements destination.Batch, in memory proportional to the number of changes.
func (b *Batch) Apply(ctx context.Context, changes []source.Change) (destination.Missed, error) {
	b.missed = destination.Missed{}
	if err := b.applyToRows(ctx, b.applyLastTruncate(ctx, changes)); err != nil {
		return b.missed, err
	}
	return b.missed, b.settle()
}

// settle bounds the memory that a run of changes leaves behind.
func (b *Batch) settle() error {
	if b.writer.Full() {
		_, err := b.completeFiles()
		return err
	}
	return b.index.flush()
}

// applyLastTruncate returns the changes that come after it.
func (b *Batch) applyLastTruncate(ctx context.Context, changes []source.Change) []source.Change {
	for i, change := range slices.Backward(changes) {
		if change.Operation == source.Truncate {
			b.Discard(ctx)
			b.truncated = true
			return changes[i+1:]
		}
	}
	return changes
}

func (b *Batch) applyToRows(ctx context.Context, changes []source.Change) error {
	onlyInserts := !slices.ContainsFunc(changes, func(c source.Change) bool { return c.Operation != source.Insert })
	// A partial replica may hold a row that the source has deleted, so even an insert may replace one.
	mayReplace := b.partial && b.keys.exists() && !b.identity.Whole
	switch {
	case onlyInserts && !mayReplace:
		return b.appendRows(ctx, changes)
	case b.identity.Whole:
		return b.foldWholeRows(ctx, changes)
	case onlyInserts && b.identity.Ambiguous:
		return b.upsertDistinct(ctx, changes)
	default:
		return b.fold(ctx, changes)
	}
}

// completeFiles puts all rows of the writer into files. It may move rows, so no address must be kept across it.
func (b *Batch) completeFiles() ([]iceberg.File, error) {
	written, err := b.writer.Flush()
	if err != nil {
		return nil, err
	}
	return written, b.index.flush()
}

func (b *Batch) appendRows(ctx context.Context, inserts []source.Change) error {
	for _, insert := range inserts {
		if err := b.write(ctx, insert.New); err != nil {
			return err
		}
	}
	return nil
}

// mayRepeat reports whether another row of the source may have a row's key in the replica.
func (b *Batch) mayRepeat(stored row.Row) bool {
	if !b.identity.Ambiguous || b.identity.Loose {
		return b.identity.Loose
	}
	cells := stored.Cells(nil)
	mayBeAdjusted := func(column int) bool { return b.fileTable.Columns[column].Type.MayBeAdjusted(cells[column]) }
	return slices.ContainsFunc(b.keys.columns, mayBeAdjusted)
}

// upsertDistinct lets an insert replace a row only if their key proves them the same.
func (b *Batch) upsertDistinct(ctx context.Context, inserts []source.Change) error {
	var distinct []source.Change
	for _, insert := range inserts {
		if !b.mayRepeat(insert.New) {
			distinct = append(distinct, insert)
		} else if err := b.write(ctx, insert.New); err != nil {
			return err
		}
	}
	return b.fold(ctx, distinct)
}

// MemoryBytes implements destination.Batch.
func (b *Batch) MemoryBytes() int64 { return b.writer.MemoryBytes() }

// Spill implements destination.Batch.
func (b *Batch) Spill() error { return b.writer.Spill() }

// Discard deletes the batch's own files and its index, and leaves it empty.
func (b *Batch) Discard(ctx context.Context) {
	b.writer.Discard(ctx)
	b.fileTable.Discard(ctx, b.files[b.shared:])
	b.forgetFiles()
	b.DropIndex()
}

func (b *Batch) forgetFiles() {
	b.files = nil
	b.shared = 0
	b.deletes = iceberg.Deletes{}
	b.drafted = drafted{}
}
