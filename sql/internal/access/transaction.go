package access

import (
	"cmp"
	"context"

	"serac/internal/pgerror"
)

// Transaction is the roles and privileges as one transaction sees them, with its edits. Refresh must be called first.
// It is not safe for concurrent use.
type Transaction struct {
	store *Store
	// committed is as of the last Refresh, and atSnapshot as of the last MarkSnapshot.
	committed, atSnapshot *State
	edits                 Edits
}

// Begin reads nothing yet.
func (s *Store) Begin() *Transaction { return &Transaction{store: s} }

// Refresh catches up with other transactions' commits. It fails with 40001 if the edits no longer apply after those.
func (t *Transaction) Refresh(ctx context.Context) error {
	state, err := t.store.Current(ctx)
	if err != nil {
		return err
	}
	edits, err := t.edits.Rebase(state)
	if err != nil {
		return err
	}
	t.committed = state
	t.edits = edits
	return nil
}

// State returns the roles and privileges with the edits.
func (t *Transaction) State() *State { return cmp.Or(t.edits.State(), t.committed) }

// MarkSnapshot records that the last Refresh goes with the tables and views that the transaction sees. Privileges may
// be refreshed more often than those, since a REVOKE holds at once at every isolation level.
func (t *Transaction) MarkSnapshot() { t.atSnapshot = t.committed }

// RecordedAtSnapshot reports whether an object had an ACL at the snapshot.
func (t *Transaction) RecordedAtSnapshot(object Object) bool { return t.atSnapshot.Records(object) }

// OwnerAtSnapshot returns who owned an object at the snapshot, unless this transaction has given it another owner.
func (t *Transaction) OwnerAtSnapshot(object Object) ID {
	if t.edits.SetsOwnerOf(object) {
		return t.State().ACL(object).Owner
	}
	return t.atSnapshot.ACL(object).Owner
}

// NewRoleID returns an ID that no role has had.
func (t *Transaction) NewRoleID(ctx context.Context) (ID, error) { return t.store.NewRoleID(ctx) }

// ChangeRoles edits the roles. The edit runs again if others commit first, provided that the roles involved still
// exist.
func (t *Transaction) ChangeRoles(involved []ID, edit RolesEdit, notify pgerror.Notify) (err error) {
	t.edits, err = t.edits.ChangeRoles(involved, edit, notify)
	return err
}

// Grant runs a GRANT or REVOKE on one object. The name is for messages.
func (t *Transaction) Grant(grant ObjectGrant, object Object, name string, notify pgerror.Notify) (err error) {
	t.edits, err = t.edits.Grant(grant, object, name, notify)
	return err
}

// SetOwner gives an object to a role.
func (t *Transaction) SetOwner(object Object, owner ID) { t.edits = t.edits.SetOwner(object, owner) }

// Forget removes the ACL of an object that is dropped.
func (t *Transaction) Forget(object Object) { t.edits = t.edits.Forget(object) }

// Require has the commit fail unless a role still has a privilege that it has now.
func (t *Transaction) Require(role ID, wanted Privilege, object Object) {
	t.edits = t.edits.Require(role, wanted, object)
}

// Edits returns the edits so far, for Store.Save or as a savepoint.
func (t *Transaction) Edits() Edits { return t.edits }

// RollbackTo returns to earlier edits.
func (t *Transaction) RollbackTo(edits Edits) { t.edits = edits }
