// Package source is what replication asks of any kind of source database.
package source

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"serac/internal/pgerror"
	"serac/internal/row"
)

// Position is a point in the source's order of commits. Positions of one source compare as strings. A
// transaction is included at every position after the one that Sink.Begin gives it.
type Position string

// Present comes after every other position.
const Present Position = "~"

// Checkpoint is where a subscription resumes.
type Checkpoint struct {
	// Origin lets the source recognize the server and the history that Position belongs to.
	Origin   string
	Position Position
}

// Config says what to replicate.
type Config struct {
	Subscription string
	Connection   string
	Publications []string
	// Include and Exclude are patterns of schema.table that narrow them, for a source that has no such lists of its own.
	Include, Exclude []string
	Slot             string
	Binary           bool
	// Streaming has the source send a large transaction while it runs.
	Streaming bool
	// Adjust stores the nearest value for one that Iceberg cannot hold, which is otherwise an error.
	Adjust bool
	// WholeRows admits updates and deletes of tables without a key, and Generated tables with generated columns.
	WholeRows, Generated bool
	// KeepDropped has a review retire the columns that were dropped.
	KeepDropped bool
	// ChangeLog asks for each transaction's ID, and for the whole of a deleted row. Nothing else has a use for them.
	ChangeLog bool
	// AutoRefresh is set if tables that join the publications are taken on without a command.
	AutoRefresh bool
	// Failover keeps the slot on the source's standbys too.
	Failover bool
	// LocalOnly leaves out the changes that the source has itself replicated from elsewhere.
	LocalOnly bool
	// Skip is the position of a transaction to leave out, or "".
	Skip Position
	// Restricted demands a password in Connection, and keeps Serac's own files and variables out of the login.
	Restricted bool
}

// Listing is what the publications hold.
type Listing struct {
	// Publications are those that exist.
	Publications []string
	Tables       []Table
	Parents      []Parent
	Findings     []Finding
}

// Finding is something about a source that its owner should know.
type Finding struct {
	// Fatal is set if replication cannot work until it is mended.
	Fatal bool
	// Object names what it is about, and Fix is the SQL that mends it there.
	Object, Fix string
	// Table is the ID of the table that it is about, or "".
	Table string
	// Report is how a command tells of it, as an error if Refuses is set, and otherwise as a warning.
	Report  *pgerror.Error
	Refuses bool
	// LeavesOut is set if its table cannot be replicated, while a command goes on with the others.
	LeavesOut bool
}

// Source is a database that can be subscribed to. What only some can do is in optional.go.
type Source interface {
	// Describe changes nothing. With forStart, it also looks for what Start needs.
	Describe(ctx context.Context, forStart bool) (Listing, error)
	// Start makes the source keep all changes from now on, and describes it as it is then. It calls announce before
	// it makes anything there that would outlast a crash, and makes nothing if that fails.
	Start(ctx context.Context, notify pgerror.Notify, announce func(Checkpoint) error) (Checkpoint, Listing, error)
	// Attach is Start for a slot that somebody else made. Without backlog, it starts at the present, which comes after any earlier checkpoint.
	Attach(ctx context.Context, earlier Checkpoint, backlog bool) (Checkpoint, error)
	// Connect makes sure that nothing after the checkpoint is lost. If something is, the error is a Gap.
	Connect(ctx context.Context, from Checkpoint) (Link, error)
}

// Link is a connection to a source. Review and Follow come first, once. The other methods may run concurrently.
type Link interface {
	// Review compares tables with what they are now.
	Review(ctx context.Context, tables []Table) (Review, error)
	// Follow picks the tables to stream and copy, as the review gave them but for Since. They are named by their
	// index from then on. Changes from before the review's position come in the shape that it found.
	Follow(tables []Table)
	// Origin goes with a position that the stream has reached, or started from. No earlier one may be asked for afterwards.
	Origin(Position) string
	// Stream hands over transactions in commit order until it fails.
	Stream(ctx context.Context, sink Sink) error
	// Position returns a position that includes all that the source has committed.
	Position(ctx context.Context) (Position, error)
	// Recheck vouches for all that was streamed up to a position, which must not be before the review's unless
	// that found no change. It fails with ErrChanged or Stale, or returns the fingerprints that need saving.
	Recheck(ctx context.Context, upTo Position) (map[int]json.RawMessage, error)
	// Snapshot fixes the state of all tables, at or after the position that the stream started from.
	Snapshot(ctx context.Context, waiting Waiting) (Snapshot, error)
	// Instance differs between two links if the source may have lost, in between, what a snapshot of the first saw.
	Instance() string
	Close()
}

// Waiting hears what a snapshot waits for at the source, as a phrase such as "a lock on the publisher", and then ""
// at the end of the wait. It is told again every few seconds, since silence counts as a stall. Any goroutine may call it.
type Waiting func(table int, what string)

// AllTables is the table of a wait for the snapshot itself.
const AllTables = -1

// Operation is the kind of a Change.
type Operation byte

// The operations.
const (
	Insert Operation = iota
	Update
	Delete
	Truncate
	// Skipped stands for a change in the transaction that Config.Skip names.
	Skipped
	// Rekey has the Identity of the changes that follow, as JSON in New.
	Rekey
	// Adjusted has a row of AdjustedColumns in New, for a value that Iceberg cannot hold.
	Adjusted
)

// AdjustedColumns are the key of the row as JSON, the column's name, and the value as the source prints it.
var AdjustedColumns = []row.Column{
	{Name: "key", Type: row.Type{Kind: row.String}}, {Name: "column_name", Type: row.Type{Kind: row.String}}, {Name: "source_value", Type: row.Type{Kind: row.String}},
}

// Change is a change to one table.
type Change struct {
	Operation Operation
	Table     int
	// OldKey has the cells of Table.Key. An update that keeps its key may leave it empty.
	OldKey row.Row
	// New has all columns. In an update, those outside the key may be marked unchanged. A delete may have the row that it removes.
	New row.Row
}

// Transaction is one that the source has committed.
type Transaction struct {
	At Position
	// ID is as the source's own tools print it.
	ID        string
	Committed time.Time
}

// Sink receives a stream. It does not keep the bytes of a change.
type Sink interface {
	Begin(context.Context, Transaction) error
	Change(Change) error
	// Reach says that all transactions included at the position are complete. It never comes inside one.
	Reach(Position)
	// NewSpool returns room for a transaction that has not ended.
	NewSpool() Spool
}

// Spool is a queue of bytes of any length.
type Spool interface {
	io.ReadWriteCloser
	// Spill frees its memory.
	Spill() error
}

// Snapshot is the source's state at one position. Its methods, and its parts, may run concurrently.
type Snapshot interface {
	Position() Position
	// Split divides a table into parts, for the given number of readers. The rows are a guess, or 0.
	Split(ctx context.Context, table, readers int) (_ []Part, rows int64, _ error)
	Close()
}

// Part reads some rows of a table, as changes of the kinds Insert and Adjusted. Each is only valid during the call of emit.
type Part func(ctx context.Context, emit func(Change) error) error
