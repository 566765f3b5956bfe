package sql

import (
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/access"
	"serac/sql/internal/change"
	"serac/sql/internal/settings"
)

func (s *Session) identity() settings.Identity { return s.settings.Identity() }

// roleIn returns current_user. A session has no rights left once a role that it depends on has been dropped.
func (s *Session) roleIn(state *access.State) (*access.Role, error) {
	identity := s.identity()
	for _, id := range []access.ID{s.backend.Role, identity.Session, identity.Current} {
		if state.ByID(id) == nil {
			return nil, access.Denied("permission denied, since the session's role with OID %d has been dropped", id).WithHint("Run RESET ROLE, or log in again.")
		}
	}
	return state.ByID(identity.Current), nil
}

// currentRole returns current_user, and the roles and privileges as they are now. Unlike a scope it takes no snapshot.
func (s *Session) currentRole(ctx context.Context) (*access.Role, *access.State, error) {
	if err := s.transaction.ReadAccess(ctx); err != nil {
		return nil, nil, err
	}
	role, err := s.roleIn(s.transaction.Access())
	return role, s.transaction.Access(), err
}

func (s *Session) setIdentity(name, value string, local bool) error {
	// A session whose current role is gone may still leave it.
	_, state, err := s.currentRole(context.Background())
	if state != nil {
		s.settings, err = s.settings.SetIdentity(state.Roles, s.backend.Role, name, value, local)
	}
	return err
}

func (s *Session) dropRoles(ctx context.Context, runner *change.Runner, statement *pg_query.DropRoleStmt) error {
	subscriptions, err := s.database.config.Launcher.List(ctx)
	if err != nil {
		return err
	}
	owned := map[access.ID][]string{}
	for _, sub := range subscriptions {
		owner := access.ParseID(sub.Owner)
		owned[owner] = append(owned[owner], sub.Name)
	}
	return runner.DropRoles(ctx, statement, owned)
}
