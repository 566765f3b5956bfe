package source

import (
	"context"
	"errors"

	"serac/internal/row"
)

// Readable is a Link whose tables can be read, for a copy or a comparison.
type Readable interface {
	Snapshotter
	// NewReader does not connect. The reader may be used after the link has been closed, so it has connections of its
	// own, which it shares with the link's other readers: one for each call that is running.
	NewReader(table int, waiting Waiting) Reader
}

// Reader reads one table in chunks, each under a short snapshot of its own. Its methods may run concurrently.
//
// So what it reads is not the table at any one position. It promises only this: if a row is not changed by the stream
// from the call of AwaitVisible on, the chunks of one Plan have it exactly once. Any other row may be in them any
// number of times, each time as it was at some moment since then.
//
// A method waits for the table's lock for as long as it takes. It fails with ErrGaveWay within a second if a change of
// definition waits for its own lock, and with ErrSnapshotOutdated if the promise no longer holds, as after a rewrite.
// Rows have the columns of the followed Table, and are only valid during the call of emit.
type Reader interface {
	// AwaitVisible returns once later reads see every change to the table that the stream has delivered before the
	// call, or has passed over, or will never deliver. It does not wait for a transaction that is merely open.
	AwaitVisible(ctx context.Context) error
	// Position includes every transaction that an earlier read has seen. The stream will reach it.
	Position(ctx context.Context) (Position, error)

	// Plan divides the table into ranges, or only the rows in some regions if there are any. It reads no rows.
	Plan(ctx context.Context, purpose Purpose, regions []Region) (Extent, error)
	// Cut takes a chunk of about so many rows from the start of a range. The rest is "" if the chunk has it all.
	Cut(ctx context.Context, from Range, rows int64) (_ Chunk, rest Range, _ error)

	// Read emits a chunk's rows as changes of the kind Insert, each followed by its Adjusted ones.
	Read(ctx context.Context, chunk Chunk, emit func(Change) error) error
	// ReadKeys is Read for the rows with some keys, which have the cells of Table.Key. It may leave out a key that it
	// cannot name to the source, and may emit other rows too.
	ReadKeys(ctx context.Context, keys []row.Row, emit func(Change) error) error

	// Digest has the source sum up a chunk by the hashes of all columns. A row's bucket is its hash modulo the number
	// of buckets, which is a power of two.
	Digest(ctx context.Context, chunk Chunk, buckets int) ([]Digest, error)
	// List is Read for a part of each row in some buckets. The other columns are marked unchanged, and emit gets their
	// hash with each Insert.
	List(ctx context.Context, chunk Chunk, selection Selection, emit func(_ Change, others uint64) error) error
	// NewHasher returns what the source computes for some columns, whose numbers must rise.
	NewHasher(columns []int) Hasher

	Close()
}

// ErrGaveWay means that a read was cancelled for the sake of a change of definition. It can be tried again at once.
var ErrGaveWay = errors.New("the read has given way to a statement that waits for the table's lock")

// Purpose is what a table is read for.
type Purpose int

const (
	// ToCopy asks for the ranges that are fastest to read.
	ToCopy Purpose = iota
	// ToCompare asks for chunks with a Span, where the table has such a key.
	ToCompare
)

// Extent is what there is to read of a table.
type Extent struct {
	// Ranges is empty if there is nothing.
	Ranges []Range
	// Rows is a guess, or 0.
	Rows int64
	// NeedsSnapshot is set if rows can move between chunks without a trace in the stream. Only a Snapshot copies such
	// a table.
	NeedsSnapshot bool
}

// Range is some rows of a table, in the source's own notation. It is text that is stored in the catalog, and any later
// reader of the table takes it.
type Range string

// Chunk is a range that is read under one snapshot. Its Range can be cut again.
type Chunk struct {
	Range Range
	// Rows is a guess.
	Rows int64
	// Span is set in all chunks of a plan or in none. If so, the plan has one range, and the spans of its chunks follow
	// each other from the least int64 to the greatest.
	Span *Span
}

// Span has the rows whose value in a column of the key, an Int or a Long, is from Low to High, both included.
type Span struct {
	Column    int
	Low, High int64
}

// Digest stands for some rows, in any order.
type Digest struct {
	Rows int64
	// Sum is that of their hashes, modulo 2⁶⁴.
	Sum uint64
}

// Selection says what List reads.
type Selection struct {
	// Buckets has an entry for each bucket, which is set if its rows are wanted.
	Buckets []bool
	// Columns are numbers that rise.
	Columns []int
}

// Hasher hashes some columns of a row, of which it gets all cells. It is not safe for concurrent use.
//
// It takes 64 bits of a cryptographic hash over a form that is different for any two lists of cells, and that the source
// can make of its values too. A value that is stored in another form than the source's, such as an adjusted one, may
// give another hash than there. That costs a read, and nothing else.
type Hasher func(cells []row.Cell) uint64
