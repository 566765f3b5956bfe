package sql

import (
	"context"
	"time"

	"github.com/xdg-go/scram"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/activity"
	"serac/sql/internal/relations"
)

// Superuser is the role that every server has.
const Superuser = access.SuperuserName

// The factors with which passwords are hashed.
const (
	ScramIterations = access.ScramIterations
	SaltBytes       = access.SaltBytes
)

// CreateSuperuser makes the role with its first password, and reports whether it was missing.
func (d *Database) CreateSuperuser(ctx context.Context, password string) (created bool, err error) {
	return d.relations.Access.CreateSuperuser(ctx, password)
}

// Credentials returns what a login is checked against, or nil if there is no such role or it has no valid password.
func (d *Database) Credentials(ctx context.Context, name string) (*scram.StoredCredentials, error) {
	state, err := d.relations.Access.Current(ctx)
	if err != nil {
		return nil, err
	}
	if role, _ := state.ByName(name); role != nil {
		return role.Credentials(time.Now()), nil
	}
	return nil, nil
}

// admit enters a session for a role that may have one.
func (d *Database) admit(state *access.State, login Login) (*activity.Backend, error) {
	role, err := state.ByName(login.User)
	switch {
	case err != nil || !role.Login:
		return nil, pgerror.New(pgerror.InvalidAuthorization, "role %q is not permitted to log in", login.User)
	case !state.Allows(role.ID, access.Connect, state.ACL(relations.DatabaseObject)):
		return nil, access.Denied("permission denied for database %q", login.Database).
			WithDetail("User does not have CONNECT privilege.")
	default:
		return d.sessions.Enter(role, login.Client, activity.Limits{
			Sessions: login.Limits.Sessions,
			Reserved: login.Limits.Reserved,
		})
	}
}
