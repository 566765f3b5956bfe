package settings

import (
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
)

const (
	roleKey          = "role"
	authorizationKey = "session_authorization"
	noRole           = "none"
)

// Identity is who a session acts as. It has the roles by ID, since a name may pass to another role.
type Identity struct {
	// Session is session_user, and Current is current_user.
	Session, Current access.ID
	// The rest is what SHOW prints, which as in Postgres dates from the SET.
	sessionName, roleName              string
	sessionSuperuser, currentSuperuser bool
}

// identities has what RESET gives, what SET gave, and what holds until the transaction ends.
type identities struct{ initial, session, local Identity }

func newIdentity(roles *access.Roles, user access.ID) Identity {
	return Identity{
		Session:          user,
		sessionName:      roles.Name(user),
		sessionSuperuser: roles.IsSuperuser(user),
	}.withoutRole()
}

func (i Identity) withoutRole() Identity {
	i.Current = i.Session
	i.roleName = noRole
	i.currentSuperuser = i.sessionSuperuser
	return i
}

func (i Identity) lookup(key string) (string, bool) {
	switch key {
	case roleKey:
		return i.roleName, true
	case authorizationKey:
		return i.sessionName, true
	default:
		return "on", key == "is_superuser" && i.currentSuperuser
	}
}

// IsIdentity reports whether a setting takes SetIdentity instead of Set.
func IsIdentity(name string) bool {
	return strings.EqualFold(name, roleKey) || strings.EqualFold(name, authorizationKey)
}

// Identity returns who the session acts as now.
func (s Settings) Identity() Identity { return s.identities.local }

func (s Settings) with(identity Identity, local bool) Settings {
	s.identities.local = identity
	if !local {
		s.identities.session = identity
	}
	return s
}

// SetIdentity is SET ROLE or SET SESSION AUTHORIZATION in a session that has logged in as authenticated.
func (s Settings) SetIdentity(
	roles *access.Roles, authenticated access.ID, name, value string, local bool,
) (Settings, error) {
	identity := s.Identity()
	isRole := strings.EqualFold(name, roleKey)
	if isRole && value == noRole {
		return s.with(identity.withoutRole(), local), nil
	}
	role, err := roles.ByName(value)
	switch {
	case err != nil:
		return s, pgerror.New(pgerror.InvalidParameterValue, "%v", err)
	case isRole && !roles.CanSetRole(identity.Session, role.ID):
		return s, access.Denied("permission denied to set role %q", value)
	case isRole:
		identity.Current = role.ID
		identity.roleName = role.Name
		identity.currentSuperuser = role.Superuser
		return s.with(identity, local), nil
	case role.ID != authenticated && !roles.IsSuperuser(authenticated):
		return s, access.Denied("permission denied to set session authorization %q", value)
	default:
		return s.with(newIdentity(roles, role.ID), local), nil
	}
}

func (s Settings) resetIdentity(name string, local bool) Settings {
	if strings.EqualFold(name, roleKey) && s.Identity().Session != s.identities.initial.Session {
		return s.with(s.Identity().withoutRole(), local)
	}
	return s.with(s.identities.initial, local)
}
