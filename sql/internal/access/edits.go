package access

import (
	"maps"

	"serac/internal/pgerror"
)

// Edits are a transaction's changes to a State. The zero value has none, and needs a Rebase before it takes any.
//
// They take no lock, so no open transaction keeps an administrator from a role or a grant. Each is kept as a step
// instead, and the steps run again, with their checks of privileges, on whatever others commit meanwhile. So a
// commit has the effect of running them all at that moment, or fails.
type Edits struct {
	steps []step
	// result is what the steps make of base.
	base, result *State
}

type step struct {
	// run changes a state that nobody else has yet.
	run func(*State, pgerror.Notify) error
	// warned is set if the statement got a warning that it did less than it says.
	warned bool
	// owned is set if the step sets the owner of an object.
	owned *Object
}

// RolesEdit returns the next roles.
type RolesEdit func(*Roles, pgerror.Notify) (*Roles, error)

// IsEmpty reports whether there is nothing to save.
func (e Edits) IsEmpty() bool { return len(e.steps) == 0 }

func (s *State) draft() *State {
	return &State{Roles: s.Roles, acls: maps.Clone(s.acls), version: s.version}
}

// Rebase runs the steps on a later state. It fails with 40001 if they no longer do what their statements reported.
func (e Edits) Rebase(base *State) (Edits, error) {
	if e.IsEmpty() {
		return Edits{base: base, result: base}, nil
	}
	if base.version == e.base.version {
		return e, nil
	}
	result, err := e.replay(base)
	if err != nil {
		return e, pgerror.New(pgerror.SerializationFailure,
			"could not serialize access due to a concurrent change of roles or privileges").
			WithDetail("Since this transaction's statement ran: %v.", err).WithHint("Run the transaction again.")
	}
	return Edits{steps: e.steps, base: base, result: result}, nil
}

func (e Edits) replay(base *State) (*State, error) {
	result := base.draft()
	for _, next := range e.steps {
		var warning error
		err := next.run(result, func(severity pgerror.Severity, report *pgerror.Error) {
			if severity == pgerror.Warning && !next.warned {
				warning = report
			}
		})
		if err != nil {
			return nil, err
		}
		if warning != nil {
			return nil, warning
		}
	}
	return result, result.checkReferences(base)
}

// checkReferences refuses edits that drop a role that is in use, or that use a role that has been dropped.
func (s *State) checkReferences(base *State) error {
	for object, acl := range s.acls {
		mentioned := []ID{acl.Owner}
		for _, g := range acl.Grants {
			mentioned = append(mentioned, g.Grantee, g.Grantor)
		}
		for _, id := range mentioned {
			switch {
			case !s.lacks(id):
			case !base.lacks(id):
				return ErrInUse(base.Name(id))
			case !s.sameACL(base, object):
				return errRoleDropped(id)
			}
		}
	}
	for _, m := range s.memberships {
		if s.lacks(m.Grantor) && !base.lacks(m.Grantor) {
			return ErrInUse(base.Name(m.Grantor))
		}
	}
	return nil
}

func (r *Roles) lacks(id ID) bool { return id != Public && r.byID[id] == nil }

func errRoleDropped(id ID) error {
	return pgerror.New(pgerror.UndefinedObject, "role %d was concurrently dropped", id)
}
