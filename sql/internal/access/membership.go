package access

import (
	"slices"

	"serac/internal/pgerror"
)

// Option is a set of the things that a membership allows.
type Option uint8

// A member with these may grant the role, has its privileges, and may SET ROLE to it.
const (
	Admin Option = 1 << iota
	Inherit
	Set
)

// Membership is one grant of a role. A member may have several, from different grantors.
type Membership struct {
	Role, Member, Grantor ID
	Options               Option
}

// Memberships lists all grants of roles.
func (r *Roles) Memberships() []Membership { return slices.Clone(r.memberships) }

// reach lists a role, and then those that it belongs to through grants with an option, the nearest first.
func (r *Roles) reach(member ID, through Option) []ID {
	reached := []ID{member}
	for i := 0; i < len(reached); i++ {
		if reached[i] == Superuser {
			reached = append(reached, DatabaseOwner)
		}
		for _, m := range r.memberships {
			if m.Member == reached[i] && m.Options&through == through && !slices.Contains(reached, m.Role) {
				reached = append(reached, m.Role)
			}
		}
	}
	return reached
}

func (r *Roles) reaches(member, role ID, through Option) bool {
	return r.IsSuperuser(member) || r.byID[member] != nil && slices.Contains(r.reach(member, through), role)
}

// IsMemberOf reports whether member belongs to role, whatever that allows.
func (r *Roles) IsMemberOf(member, role ID) bool { return r.reaches(member, role, 0) }

// HasPrivilegesOf reports whether member can act as role without SET ROLE. It is the test for ownership.
func (r *Roles) HasPrivilegesOf(member, role ID) bool { return r.reaches(member, role, Inherit) }

// CanSetRole reports whether member may become role.
func (r *Roles) CanSetRole(member, role ID) bool { return r.reaches(member, role, Set) }

// CheckCanSetRole refuses to let member give an object to a role that it could not become.
func (r *Roles) CheckCanSetRole(member, role ID) error {
	if !r.CanSetRole(member, role) {
		return Denied("must be able to SET ROLE %q", r.Name(role))
	}
	return nil
}

// IsAdminOf reports whether member has the ADMIN option on role.
func (r *Roles) IsAdminOf(member, role ID) bool {
	return r.IsSuperuser(member) ||
		slices.ContainsFunc(r.reach(member, 0), func(id ID) bool { return r.holdsAdmin(id, role) })
}

func (r *Roles) holdsAdmin(member, role ID) bool {
	return slices.ContainsFunc(r.memberships, func(m Membership) bool {
		return m.Role == role && m.Member == member && m.Options&Admin != 0
	})
}

// RoleGrant is a GRANT or REVOKE of one role for one member.
type RoleGrant struct {
	By, Role, Member ID
	// Grantor is Public unless the statement names one.
	Grantor ID
	// Named are the options that the statement names, and Given those of them that it turns on.
	Named, Given Option
	Cascade      bool
}

// grantor authorizes a change, and returns the role in whose name it is made.
func (r *Roles) grantor(g RoleGrant, verb string) (ID, error) {
	denied := Denied("permission denied to %s role %q", verb, r.Name(g.Role))
	switch {
	case r.IsSuperuser(g.Role) && !r.IsSuperuser(g.By):
		return 0, denied.WithDetail(
			"Only roles with the SUPERUSER attribute may %s roles with the SUPERUSER attribute.", verb)
	case g.Grantor != Public && !r.HasPrivilegesOf(g.By, g.Grantor):
		return 0, denied.WithDetail("Only roles with privileges of role %q may act in its name.", r.Name(g.Grantor))
	case g.Grantor != Public && r.IsAdminOf(g.By, g.Role):
		return g.Grantor, nil
	case r.IsSuperuser(g.By):
		return Superuser, nil
	}
	for _, id := range r.reach(g.By, Inherit) {
		if r.holdsAdmin(id, g.Role) {
			return id, nil
		}
	}
	return 0, denied.WithDetail("Only roles with the ADMIN option on role %q may %s this role.", r.Name(g.Role), verb)
}

func (r *Roles) find(role, member, grantor ID) int {
	return slices.IndexFunc(r.memberships, func(m Membership) bool {
		return m.Role == role && m.Member == member && m.Grantor == grantor
	})
}

// Grant adds a membership, or changes its options.
func (r *Roles) Grant(g RoleGrant, notify pgerror.Notify) (*Roles, error) {
	if g.Role == DatabaseOwner || g.Member == DatabaseOwner {
		return nil, pgerror.New(pgerror.FeatureNotSupported, "role %q cannot have explicit members, or be a member",
			r.Name(DatabaseOwner))
	}
	grantor, err := r.grantor(g, "grant")
	switch {
	case err != nil:
		return nil, err
	case grantor != Superuser && !r.holdsAdmin(grantor, g.Role):
		return nil, Denied("permission denied to grant privileges as role %q", r.Name(grantor)).
			WithDetail("The grantor must have the ADMIN option on role %q.", r.Name(g.Role))
	case slices.Contains(r.reach(g.Role, 0), g.Member):
		return nil, pgerror.New(pgerror.InvalidGrantOperation, "role %q is a member of role %q",
			r.Name(g.Role), r.Name(g.Member))
	case g.Given&Admin != 0 && grantor != Superuser && r.hasAdminOnlyThrough(grantor, g.Member, g.Role):
		return nil, pgerror.New(pgerror.InvalidGrantOperation,
			"ADMIN option cannot be granted back to your own grantor")
	}
	next := r.clone()
	i := next.find(g.Role, g.Member, grantor)
	if i < 0 {
		added := Membership{Role: g.Role, Member: g.Member, Grantor: grantor, Options: Set}
		if r.byID[g.Member].Inherit {
			added.Options |= Inherit
		}
		i = len(next.memberships)
		next.memberships = append(next.memberships, added)
	}
	next.memberships[i].Options = next.memberships[i].Options&^g.Named | g.Given
	if slices.Equal(next.memberships, r.memberships) {
		notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion,
			"role %q has already been granted membership in role %q by role %q",
			r.Name(g.Member), r.Name(g.Role), r.Name(grantor)))
	}
	// Unlike Postgres, which would leave the member's own grants without a source.
	if next.dropOrphans() {
		return nil, errDependentPrivileges().WithHint("Use REVOKE ADMIN OPTION FOR … CASCADE.")
	}
	return next, nil
}

// hasAdminOnlyThrough reports whether grantor has its ADMIN option on role only by way of member.
func (r *Roles) hasAdminOnlyThrough(grantor, member, role ID) bool {
	without := r.clone()
	without.memberships = slices.DeleteFunc(without.memberships, func(m Membership) bool {
		return m.Role == role && m.Member == member
	})
	without.dropOrphans()
	return member == Superuser || !without.holdsAdmin(grantor, role)
}

// dropOrphans removes the grants whose grantor has lost the ADMIN option, and reports whether there were any.
func (r *Roles) dropOrphans() (dropped bool) {
	for {
		i := slices.IndexFunc(r.memberships, func(m Membership) bool {
			return m.Grantor != Superuser && r.byID[m.Grantor] != nil && !r.holdsAdmin(m.Grantor, m.Role)
		})
		if i < 0 {
			return dropped
		}
		r.memberships = slices.Delete(r.memberships, i, i+1)
		dropped = true
	}
}

func errDependentPrivileges() *pgerror.Error {
	return pgerror.New(pgerror.DependentObjectsStillExist, "dependent privileges exist").
		WithHint("Use CASCADE to revoke them too.")
}

// Revoke removes a membership, or only the options that are named.
func (r *Roles) Revoke(g RoleGrant, notify pgerror.Notify) (*Roles, error) {
	grantor, err := r.grantor(g, "revoke")
	if err != nil {
		return nil, err
	}
	next := r.clone()
	switch i := next.find(g.Role, g.Member, grantor); {
	case i < 0:
		notify(pgerror.Warning,
			pgerror.New(pgerror.GeneralWarning, "role %q has not been granted membership in role %q by role %q",
				r.Name(g.Member), r.Name(g.Role), r.Name(grantor)))
	case g.Named != 0:
		next.memberships[i].Options &^= g.Named
	default:
		next.memberships = slices.Delete(next.memberships, i, i+1)
	}
	if next.dropOrphans() && !g.Cascade {
		return nil, errDependentPrivileges()
	}
	return next, nil
}

// CheckMaySubscribe refuses a role that may not have the server connect to a source.
func (r *Roles) CheckMaySubscribe(role ID) error {
	if r.HasPrivilegesOf(role, CreateSubscription) {
		return nil
	}
	return Denied(`permission denied: role %q lacks the privileges of "pg_create_subscription"`, r.Name(role)).
		WithHint("Have a superuser run GRANT pg_create_subscription TO that role.")
}

// SeesErrorsOf reports whether a role may read the errors of an owner's subscriptions, which name the source's host and
// role.
func (r *Roles) SeesErrorsOf(role ID, owner string) bool {
	return r.HasPrivilegesOf(role, ParseID(owner)) || r.HasPrivilegesOf(role, ReadAllStats)
}

// CheckOwnsSubscription refuses a role that lacks the privileges of a subscription's owner.
func (r *Roles) CheckOwnsSubscription(role ID, owner, name string) error {
	if r.HasPrivilegesOf(role, ParseID(owner)) {
		return nil
	}
	return Denied("must be owner of subscription %q", name).WithHint("It belongs to role %q.", r.Name(ParseID(owner)))
}
