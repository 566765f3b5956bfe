// Package access decides who may do what, by Postgres 18's rules: roles, their memberships, and the owners of
// objects with what they have granted.
//
// Its values never change once they are shared. An edit returns a new one, so a transaction can keep it to
// itself, and a rollback only has to forget.
package access

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"serac/internal/pgerror"
)

// ID is a role's OID. It outlasts a rename, and no other role ever gets it.
type ID int64

// The roles that every server has, under Postgres's OIDs.
const (
	// Public stands for all roles in a grant.
	Public             ID = 0
	Superuser          ID = 10
	ReadAllStats       ID = 3375
	SignalBackend      ID = 4200
	DatabaseOwner      ID = 6171
	ReadAllData        ID = 6181
	WriteAllData       ID = 6182
	CreateSubscription ID = 6304

	firstUserID ID = 16384
)

// SuperuserName is the name of Superuser.
const SuperuserName = "postgres"

// NoLimit is the ConnectionLimit of a role that has none.
const NoLimit = -1

// String gives the decimal form, in which subscriptions record their owner.
func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// ParseID undoes String. Any other text gives Superuser, who has what nobody is recorded to own.
func ParseID(text string) ID {
	if id, err := strconv.ParseInt(text, 10, 64); err == nil {
		return ID(id)
	}
	return Superuser
}

// Role is a user or a group.
type Role struct {
	ID                                    ID
	Name                                  string
	Superuser, CreateRole, Inherit, Login bool
	ConnectionLimit                       int
	// ValidUntil is when the password expires, or nil.
	ValidUntil *time.Time
	// verifier is "" for a role without a password.
	verifier string
}

// Roles are all roles and memberships at one point.
type Roles struct {
	byID        map[ID]*Role
	memberships []Membership
}

// ByID returns nil if there is no such role.
func (r *Roles) ByID(id ID) *Role { return r.byID[id] }

// ByName fails with 42704 if there is no such role.
func (r *Roles) ByName(name string) (*Role, error) {
	for _, role := range r.byID {
		if role.Name == name {
			return role, nil
		}
	}
	return nil, pgerror.New(pgerror.UndefinedObject, "role %q does not exist", name)
}

// Name is pg_get_userbyid.
func (r *Roles) Name(id ID) string {
	if role := r.byID[id]; role != nil {
		return role.Name
	}
	return "unknown (OID=" + id.String() + ")"
}

// All lists the roles in order of ID.
func (r *Roles) All() []*Role {
	return slices.SortedFunc(maps.Values(r.byID), func(a, b *Role) int { return cmp.Compare(a.ID, b.ID) })
}

// IsSuperuser reports whether a role passes every check. Its members do not inherit that.
func (r *Roles) IsSuperuser(id ID) bool { return r.byID[id] != nil && r.byID[id].Superuser }

func (r *Roles) mayCreateRoles(id ID) bool {
	return r.byID[id] != nil && (r.byID[id].Superuser || r.byID[id].CreateRole)
}

func (r *Roles) clone() *Roles {
	return &Roles{byID: maps.Clone(r.byID), memberships: slices.Clone(r.memberships)}
}

// Denied returns an error with SQLSTATE 42501.
func Denied(format string, args ...any) *pgerror.Error {
	return pgerror.New(pgerror.InsufficientPrivilege, format, args...)
}

func checkUnreserved(name string) error {
	if strings.HasPrefix(name, "pg_") {
		return pgerror.New(pgerror.ReservedName, "role name %q is reserved", name).
			WithDetail(`Role names starting with "pg_" are reserved.`)
	}
	return nil
}

func (r *Roles) checkNewName(name string) error {
	if taken, _ := r.ByName(name); taken != nil && checkUnreserved(name) == nil {
		return pgerror.New(pgerror.DuplicateObject, "role %q already exists", name)
	}
	return checkUnreserved(name)
}

// checkManages lets by alter, rename or drop a role.
func (r *Roles) checkManages(by ID, role *Role, verb string) error {
	denied := Denied("permission denied to %s role", verb)
	switch {
	case role.Superuser && !r.IsSuperuser(by):
		return denied.WithDetail("Only roles with the SUPERUSER attribute may %s roles with the SUPERUSER attribute.",
			verb)
	case !r.mayCreateRoles(by) || !r.IsAdminOf(by, role.ID):
		return denied.WithDetail(
			"Only roles with the CREATEROLE attribute and the ADMIN option on role %q may %s this role.",
			role.Name, verb)
	default:
		return nil
	}
}

// CheckMayCreate refuses a new role that by may not make.
func (r *Roles) CheckMayCreate(by ID, role Role) error {
	denied := Denied("permission denied to create role")
	switch {
	case !r.mayCreateRoles(by):
		return denied.WithDetail("Only roles with the CREATEROLE attribute may create roles.")
	case role.Superuser && !r.IsSuperuser(by):
		return denied.WithDetail(
			"Only roles with the SUPERUSER attribute may create roles with the SUPERUSER attribute.")
	default:
		return r.checkNewName(role.Name)
	}
}

// Create adds a role, whose ID must come from Store.NewRoleID.
// A creator who is no superuser gets the ADMIN option on it.
func (r *Roles) Create(by ID, role Role) (*Roles, error) {
	if err := r.CheckMayCreate(by, role); err != nil {
		return nil, err
	}
	next := r.clone()
	next.byID[role.ID] = &role
	if !r.IsSuperuser(by) {
		next.memberships = append(next.memberships, Membership{
			Role:    role.ID,
			Member:  by,
			Grantor: Superuser,
			Options: Admin,
		})
	}
	return next, nil
}

// withAttributes returns a copy of the role with some attributes of another, which are named in the grammar's words.
func (r Role) withAttributes(from Role, named []string) Role {
	for _, name := range named {
		switch name {
		case "superuser":
			r.Superuser = from.Superuser
		case "createrole":
			r.CreateRole = from.CreateRole
		case "inherit":
			r.Inherit = from.Inherit
		case "canlogin":
			r.Login = from.Login
		case "password":
			r.verifier = from.verifier
		case "connectionlimit":
			r.ConnectionLimit = from.ConnectionLimit
		case "validUntil":
			r.ValidUntil = from.ValidUntil
		}
	}
	return r
}

// Alter gives the named attributes of a role to the one of the same ID, and leaves its others.
func (r *Roles) Alter(by ID, given Role, named []string) (*Roles, error) {
	old := r.byID[given.ID]
	role := old.withAttributes(given, named)
	if err := checkUnreserved(old.Name); err != nil {
		return nil, err
	}
	ownPassword := by == role.ID && slices.Equal(named, []string{"password"})
	if err := r.checkManages(by, old, "alter"); err != nil && !ownPassword {
		return nil, err
	}
	switch {
	case slices.Contains(named, "superuser") && !r.IsSuperuser(by):
		return nil, Denied("permission denied to alter role").
			WithDetail("Only roles with the SUPERUSER attribute may change the SUPERUSER attribute.")
	case role.ID == Superuser && !role.Superuser:
		return nil, pgerror.New(pgerror.FeatureNotSupported, "role %q must keep the SUPERUSER attribute", role.Name)
	}
	next := r.clone()
	next.byID[role.ID] = &role
	return next, nil
}

// Rename gives a role another name.
func (r *Roles) Rename(by, id ID, name string) (*Roles, error) {
	role := *r.byID[id]
	err := cmp.Or(checkUnreserved(role.Name), r.checkNewName(name), r.checkManages(by, &role, "rename"))
	if err != nil {
		return nil, err
	}
	if role.ID == Superuser {
		return nil, pgerror.New(pgerror.FeatureNotSupported, "role %q cannot be renamed", role.Name).
			WithHint("Create another superuser.")
	}
	next := r.clone()
	role.Name = name
	next.byID[role.ID] = &role
	return next, nil
}

// CheckMayDrop refuses a role that may drop none at all.
func (r *Roles) CheckMayDrop(by ID) error {
	if !r.mayCreateRoles(by) {
		return Denied("permission denied to drop role").WithDetail(

			"Only roles with the CREATEROLE attribute and the ADMIN option on the target roles may drop roles.")
	}
	return nil
}

// Drop removes a role with its memberships. The caller must see that nothing depends on it.
func (r *Roles) Drop(by, id ID) (*Roles, error) {
	role := r.byID[id]
	if err := r.checkManages(by, role, "drop"); err != nil {
		return nil, err
	}
	if role.ID < firstUserID {
		return nil, pgerror.New(pgerror.DependentObjectsStillExist,
			"cannot drop role %s because it is required by the database system", role.Name)
	}
	next := r.clone()
	delete(next.byID, role.ID)
	next.memberships = slices.DeleteFunc(next.memberships, func(m Membership) bool {
		return m.Role == role.ID || m.Member == role.ID
	})
	return next, nil
}

// ErrInUse refuses to drop a role, with a line for each thing that depends on it.
func ErrInUse(role string, dependents ...string) error {
	return pgerror.New(pgerror.DependentObjectsStillExist,
		"role %q cannot be dropped because some objects depend on it", role).
		WithDetail("%s", strings.Join(dependents, "\n")).
		WithHint("Drop them or change their owner, and revoke the privileges.")
}
