package access

import (
	"cmp"
	"context"
	"errors"
	"slices"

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
func (t *Transaction) State() *State { return cmp.Or(t.edits.result, t.committed) }

// MarkSnapshot records that the last Refresh goes with the tables and views that the transaction sees. Privileges may
// be refreshed more often than those, since a REVOKE holds at once at every isolation level.
func (t *Transaction) MarkSnapshot() { t.atSnapshot = t.committed }

// RecordedAtSnapshot reports whether an object had an ACL at the snapshot.
func (t *Transaction) RecordedAtSnapshot(object Object) bool { return t.atSnapshot.Records(object) }

// OwnerAtSnapshot returns who owned an object at the snapshot, unless this transaction has given it another owner.
func (t *Transaction) OwnerAtSnapshot(object Object) ID {
	if slices.ContainsFunc(t.edits.steps, func(s step) bool { return s.owned != nil && *s.owned == object }) {
		return t.State().ACL(object).Owner
	}
	return t.atSnapshot.ACL(object).Owner
}

// NewRoleID returns an ID that no role has had.
func (t *Transaction) NewRoleID(ctx context.Context) (ID, error) { return t.store.NewRoleID(ctx) }

// Edits returns the edits so far, for Store.Save or as a savepoint.
func (t *Transaction) Edits() Edits { return t.edits }

// RollbackTo returns to earlier edits.
func (t *Transaction) RollbackTo(edits Edits) { t.edits = edits }

// try runs a step for the first time. After an error, the edits are as they were.
func (t *Transaction) try(next step, notify pgerror.Notify) error {
	result := t.edits.result.draft()
	err := next.run(result, func(severity pgerror.Severity, report *pgerror.Error) {
		next.warned = next.warned || severity == pgerror.Warning
		notify(severity, report)
	})
	if err != nil {
		return err
	}
	t.edits = Edits{steps: append(slices.Clip(t.edits.steps), next), base: t.edits.base, result: result}
	return nil
}

// add is try for a step that sends no notice, and that can only fail on a later state.
func (t *Transaction) add(next step) { _ = t.try(next, nil) }

// ChangeRoles edits the roles. The edit runs again if others commit first. Those involved must exist, or be Public.
func (t *Transaction) ChangeRoles(involved []ID, edit RolesEdit, notify pgerror.Notify) error {
	return t.try(step{run: func(s *State, notify pgerror.Notify) (err error) {
		for _, id := range involved {
			if s.lacks(id) {
				return errRoleDropped(id)
			}
		}
		s.Roles, err = edit(s.Roles, notify)
		return err
	}}, notify)
}

// Grant runs a GRANT or REVOKE on one object. The name is for messages.
func (t *Transaction) Grant(grant ObjectGrant, object Object, name string, notify pgerror.Notify) error {
	recorded := t.edits.result.Records(object)
	return t.try(step{run: func(s *State, notify pgerror.Notify) error {
		if recorded && !s.Records(object) {
			return nil // the object has been dropped, and its grants go with it
		}
		acl, err := s.Apply(grant, s.ACL(object), name, notify)
		s.acls[object] = acl
		return err
	}}, notify)
}

// SetOwner gives an object to a role.
func (t *Transaction) SetOwner(object Object, owner ID) {
	recorded := t.edits.result.Records(object)
	previous := t.edits.result.ACL(object).Owner
	t.add(step{owned: &object, run: func(s *State, _ pgerror.Notify) error {
		if recorded && !s.Records(object) || s.ACL(object).Owner != previous {
			return errors.New("an object has been dropped, or has a new owner")
		}
		s.acls[object] = s.ACL(object).OwnedBy(owner)
		return nil
	}})
}

// Forget removes the ACL of an object that is dropped.
func (t *Transaction) Forget(object Object) {
	t.add(step{run: func(s *State, _ pgerror.Notify) error {
		delete(s.acls, object)
		return nil
	}})
}

// Require has the commit fail unless a role still has a privilege that it has now.
func (t *Transaction) Require(role ID, wanted Privilege, object Object) {
	t.add(step{run: func(s *State, _ pgerror.Notify) error {
		return s.Check(role, wanted, object, string(object.Kind), object.Key)
	}})
}
