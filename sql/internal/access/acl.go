package access

import (
	"math/bits"
	"slices"

	"serac/internal/pgerror"
)

// Grant is what one role has given another on an object.
type Grant struct {
	Grantee    ID        `json:"grantee"`
	Grantor    ID        `json:"grantor"`
	Privileges Privilege `json:"privileges"`
	// Grantable are those of them that the grantee may pass on.
	Grantable Privilege `json:"grantable,omitempty"`
}

// ACL is an object's owner and grants.
type ACL struct {
	Kind  Kind
	Owner ID
	// Grants is nil until the first GRANT or REVOKE. The defaults hold until then.
	Grants []Grant
}

// Effective returns a copy of the grants, or the defaults.
func (a ACL) Effective() []Grant {
	if a.Grants != nil {
		return slices.Clone(a.Grants)
	}
	own := Grant{Grantee: a.Owner, Grantor: a.Owner, Privileges: a.Kind.All()}
	if a.Kind == Database {
		return []Grant{{Grantee: Public, Grantor: a.Owner, Privileges: Temporary | Connect}, own}
	}
	return []Grant{own}
}

// Mentions reports whether a role has given or been given a privilege.
func (a ACL) Mentions(role ID) bool {
	return slices.ContainsFunc(a.Grants, func(g Grant) bool { return g.Grantee == role || g.Grantor == role })
}

// heldBy adds up the grants to some roles. An owner may grant everything, even what it has revoked from itself.
func (a ACL) heldBy(roles ...ID) (held, grantable Privilege) {
	for _, g := range a.Effective() {
		if g.Grantee == Public || slices.Contains(roles, g.Grantee) {
			held |= g.Privileges
			grantable |= g.Grantable
		}
	}
	if slices.Contains(roles, a.Owner) {
		grantable = a.Kind.All()
	}
	return held, grantable
}

// Privileges returns what a role may do with an object, and what it may grant. The role may be Public.
func (r *Roles) Privileges(role ID, on ACL) (held, grantable Privilege) {
	all := on.Kind.All()
	switch {
	case r.IsSuperuser(role):
		return all, all
	case role != Public && r.byID[role] == nil:
		return 0, 0
	}
	roles := r.reach(role, Inherit)
	held, grantable = on.heldBy(roles...)
	if slices.Contains(roles, ReadAllData) {
		held |= Select | Usage
	}
	if slices.Contains(roles, WriteAllData) {
		held |= Insert | Update | Delete | Usage
	}
	return held & on.Kind.All(), grantable
}

// Allows reports whether a role has all of some privileges on an object.
func (r *Roles) Allows(role ID, wanted Privilege, on ACL) bool {
	held, _ := r.Privileges(role, on)
	return held&wanted == wanted
}

// add merges a grant into that of the same grantee and grantor.
func (a *ACL) add(g Grant) {
	for i, other := range a.Grants {
		if other.Grantee == g.Grantee && other.Grantor == g.Grantor {
			a.Grants[i].Privileges = other.Privileges | g.Privileges
			a.Grants[i].Grantable = other.Grantable | g.Grantable
			return
		}
	}
	if g.Privileges != 0 {
		a.Grants = append(a.Grants, g)
	}
}

// OwnedBy hands an object over, with all that the old owner has given and been given on it.
func (a ACL) OwnedBy(owner ID) ACL {
	next := ACL{Kind: a.Kind, Owner: owner, Grants: a.Grants[:0:0]}
	for _, g := range a.Grants {
		if g.Grantee == a.Owner {
			g.Grantee = owner
		}
		if g.Grantor == a.Owner {
			g.Grantor = owner
		}
		next.add(g)
	}
	return next
}

// ObjectGrant is a GRANT or REVOKE on one object.
type ObjectGrant struct {
	By       ID
	Grantees []ID
	// Privileges is 0 for ALL.
	Privileges Privilege
	// GrantOption is WITH GRANT OPTION, or GRANT OPTION FOR in a REVOKE.
	Revoke, GrantOption, Cascade bool
}

// Apply returns an object's next ACL. It changes what it may, and warns of the rest. The name is for messages.
func (r *Roles) Apply(g ObjectGrant, on ACL, name string, notify pgerror.Notify) (ACL, error) {
	wanted := g.Privileges
	if wanted == 0 {
		wanted = on.Kind.All()
	}
	grantor, allowed := r.bestGrantor(g.By, wanted, on)
	if held, grantable := r.Privileges(g.By, on); held|grantable == 0 {
		return on, Denied("permission denied for %s %s", on.Kind, name)
	}
	if allowed == 0 || allowed != wanted && g.Privileges != 0 {
		notify(pgerror.Warning, g.shortfall(allowed, name))
	}
	on.Grants = on.Effective()
	for _, grantee := range g.Grantees {
		change := Grant{Grantee: grantee, Grantor: grantor, Privileges: allowed}
		if g.GrantOption {
			change.Grantable = allowed
		}
		switch {
		case g.Revoke:
			if r.revoke(&on, change, g.GrantOption) && !g.Cascade {
				return on, errDependentPrivileges()
			}
		case g.GrantOption && grantee == Public:
			return on, pgerror.New(pgerror.InvalidGrantOperation, "grant options can only be granted to roles")
		case g.GrantOption && r.hasGrantOptionOnlyThrough(on, change):
			return on, pgerror.New(pgerror.InvalidGrantOperation,
				"grant options cannot be granted back to your own grantor")
		default:
			on.add(change)
		}
	}
	return on, nil
}

func (g ObjectGrant) shortfall(allowed Privilege, name string) *pgerror.Error {
	code := pgerror.PrivilegeNotGranted
	verb := "were granted"
	amount := "not all"
	if g.Revoke {
		code = pgerror.PrivilegeNotRevoked
		verb = "could be revoked"
	}
	if allowed == 0 {
		amount = "no"
	}
	return pgerror.New(code, "%s privileges %s for %q", amount, verb, name)
}

// bestGrantor picks, of the roles whose privileges by has, the one that may grant the most of those wanted.
func (r *Roles) bestGrantor(by ID, wanted Privilege, on ACL) (grantor ID, allowed Privilege) {
	if r.IsSuperuser(by) {
		return on.Owner, wanted
	}
	grantor = by
	for _, id := range r.reach(by, Inherit) {
		_, grantable := on.heldBy(id)
		if bits.OnesCount16(uint16(grantable&wanted)) > bits.OnesCount16(uint16(allowed)) {
			grantor = id
			allowed = grantable & wanted
		}
	}
	return grantor, allowed
}

// revoke removes privileges, or only the option to grant them, and with that all grants that rested on the option. It
// reports whether there were any such grants.
func (r *Roles) revoke(on *ACL, taken Grant, optionOnly bool) (cascaded bool) {
	i := slices.IndexFunc(on.Grants, func(g Grant) bool {
		return g.Grantee == taken.Grantee && g.Grantor == taken.Grantor
	})
	if i < 0 {
		return false
	}
	g := &on.Grants[i]
	lost := g.Grantable & taken.Privileges
	g.Grantable &^= lost
	if !optionOnly {
		g.Privileges &^= taken.Privileges
	}
	if g.Privileges == 0 {
		on.Grants = slices.Delete(on.Grants, i, i+1)
	}
	_, kept := on.heldBy(r.reach(taken.Grantee, Inherit)...)
	for _, passed := range slices.Clone(on.Grants) {
		if passed.Privileges &= lost &^ kept; passed.Grantor == taken.Grantee && passed.Privileges != 0 {
			r.revoke(on, passed, false)
			cascaded = true
		}
	}
	return cascaded
}

// hasGrantOptionOnlyThrough reports whether the grantor has its option only by way of the grantee.
func (r *Roles) hasGrantOptionOnlyThrough(on ACL, g Grant) bool {
	without := ACL{Kind: on.Kind, Owner: on.Owner, Grants: on.Effective()}
	for _, other := range on.Grants {
		if other.Grantee == g.Grantee {
			r.revoke(&without, other, true)
		}
	}
	_, grantable := without.heldBy(r.reach(g.Grantor, Inherit)...)
	return g.Grantable&^grantable != 0
}
