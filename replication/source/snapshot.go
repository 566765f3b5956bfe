package source

import "context"

// Snapshotter is a Link whose tables can be read whole, for a copy that cannot be made in chunks.
type Snapshotter interface {
	// Snapshot fixes the state of a table, at or after the position that the stream started from. It may be called,
	// and its result used, after the link has been closed, so it needs connections of its own.
	Snapshot(ctx context.Context, table int, waiting Waiting) (Snapshot, error)
	// Instance names the run of the server. Two links with the same one agree on what each position includes.
	// It must differ if the source may have lost commits in between, as at a crash.
	Instance() string
}

// InstanceOf returns "" for a link whose positions past the checkpoint mean nothing to the next link.
func InstanceOf(link Link) string {
	if snapshotter, ok := link.(Snapshotter); ok {
		return snapshotter.Instance()
	}
	return ""
}

// Waiting hears what a snapshot waits for at the source, as a phrase such as "a lock on the publisher", and then ""
// at the end of the wait. It is told again every few seconds, since silence counts as a stall.
// Any goroutine may call it.
type Waiting func(table int, what string)

// AllTables is the table of a wait for the snapshot itself.
const AllTables = -1

// Snapshot is the source's state at one position. Its methods, and its parts, may run concurrently.
type Snapshot interface {
	Position() Position
	// Split divides a table into parts, for the given number of readers. The rows are a guess, or 0.
	Split(ctx context.Context, table, readers int) (_ []Part, rows int64, _ error)
	Close()
}

// Part reads some rows of a table, as changes of the kinds Insert and Adjusted.
// Each is only valid during the call of emit.
type Part func(ctx context.Context, emit func(Change) error) error
