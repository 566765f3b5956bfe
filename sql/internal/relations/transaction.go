package relations

import (
	"context"

	"serac/iceberg"
	"serac/sql/internal/access"
	"serac/sql/internal/locks"
)

// Transaction is an Editor with the locks that it holds, and the means to commit. It is not safe for concurrent use.
type Transaction struct {
	Editor
	locks *locks.Owner
	// statement is the latest that changes something.
	statement Statement
	// reads is nil unless the transaction is serializable.
	reads *readSet
	// dropped are the Iceberg tables that its commit has taken out of the catalog.
	dropped []*iceberg.Table
}

// Begin starts a transaction, which must end with Commit or Rollback. It has no snapshot until Read.
func (s *Store) Begin() *Transaction {
	return &Transaction{locks: s.Locks.NewOwner(), Editor: Editor{
		store: s, Privileges: s.Access.Begin(),
		before: map[iceberg.Name]*Relation{}, lost: map[iceberg.Name]bool{}, schemaExisted: map[string]bool{},
	}}
}

// Read puts the edits on top of a new snapshot, which has all commits so far.
func (t *Transaction) Read(ctx context.Context) error {
	snapshot, err := t.store.snapshot(ctx, &t.Editor)
	if err != nil {
		return err
	}
	t.Snapshot = *snapshot.withEdits(t.edits)
	t.Privileges.MarkSnapshot()
	return nil
}

// HasRead reports whether the transaction has a snapshot.
func (t *Transaction) HasRead() bool { return t.tables != nil }

// Savepoint is a transaction's edits up to some point. The zero value has none.
type Savepoint struct {
	edits      edits
	privileges access.Edits
}

// Savepoint returns the point that the transaction is at.
func (t *Transaction) Savepoint() Savepoint { return Savepoint{t.edits, t.Privileges.Edits()} }

// RollbackTo returns to an earlier point, and frees the locks that were taken since.
func (t *Transaction) RollbackTo(ctx context.Context, point Savepoint) {
	t.undo(ctx, point)
	t.releaseUnusedLocks()
}

func (t *Transaction) undo(ctx context.Context, point Savepoint) {
	iceberg.Abandon(ctx, t.edits.staged[len(point.edits.staged):])
	t.edits = point.edits
	t.Privileges.RollbackTo(point.privileges)
}

// keepFiles stops Rollback from deleting the staged files, once a commit has or may have taken effect.
func (t *Transaction) keepFiles() { t.edits.staged = nil }

// Rollback ends the transaction without its edits. It may follow Commit if keepFiles comes between.
func (t *Transaction) Rollback(ctx context.Context) {
	t.RollbackTo(ctx, Savepoint{})
	t.end(ctx)
}

// end frees the locks, and deletes what only this transaction has kept from being deleted.
func (t *Transaction) end(ctx context.Context) {
	s := t.store
	t.locks.Release(func(string) bool { return false })
	iceberg.Purge(ctx, t.scratch)
	iceberg.Purge(ctx, s.readers.leave(&t.Editor, t.dropped))
	if t.hasEdited {
		t.hasEdited = false
		s.heaps.sweep(ctx)
	}
}
