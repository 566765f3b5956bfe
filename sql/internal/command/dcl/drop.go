package dcl

import (
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
)

// DropRoles runs DROP ROLE, USER and GROUP. It is given the names of the subscriptions by their owners.
func (r *Runner) DropRoles(
	ctx context.Context, statement *pg_query.DropRoleStmt, subscriptions map[access.ID][]string,
) error {
	if err := r.Scope.Access().CheckMayDrop(r.Scope.Role); err != nil {
		return err
	}
	var dropped []*access.Role
	for _, node := range statement.Roles {
		role, err := r.Names.Role(node.GetRoleSpec())
		switch {
		case node.GetRoleSpec().Roletype != pg_query.RoleSpecType_ROLESPEC_CSTRING:
			return pgerror.New(pgerror.InvalidParameterValue, "cannot use special role specifier in DROP ROLE")
		case err != nil && statement.MissingOk:
			r.Names.Notice("%v, skipping", err)
			continue
		case err != nil:
			return err
		case role.ID == r.Names.SessionRole || role.ID == r.Scope.Role:
			return pgerror.New(pgerror.ObjectInUse, "the session user and the current user cannot be dropped").
				WithHint("Do it as another role.")
		}
		drop := func(roles *access.Roles, by access.ID) (*access.Roles, error) { return roles.Drop(by, role.ID) }
		if err := r.changeRole(role.ID, drop); err != nil {
			return err
		}
		dropped = append(dropped, role)
	}
	// Only now, since one of the roles may have granted a membership to another.
	for _, role := range dropped {
		dependents, err := r.releaseObjects(ctx, role.ID)
		if err != nil {
			return err
		}
		for _, name := range subscriptions[role.ID] {
			dependents = append(dependents, "owner of subscription "+name)
		}
		roles := r.Scope.Access()
		for _, m := range roles.Memberships() {
			if m.Grantor == role.ID {
				dependents = append(dependents,
					"privileges for membership of role "+roles.Name(m.Member)+" in role "+roles.Name(m.Role))
			}
		}
		slices.Sort(dependents)
		if len(dependents) > 0 {
			return access.ErrInUse(role.Name, dependents...)
		}
	}
	return nil
}

// releaseObjects describes the objects that a role owns or has privileges on. It removes the ACLs of those that
// another engine has dropped.
func (r *Runner) releaseObjects(ctx context.Context, role access.ID) (dependents []string, err error) {
	state := r.Scope.Access()
	involved := state.Involving(role)
	if len(involved) == 0 {
		return nil, nil
	}
	database, _ := r.Scope.Setting("current_database")
	existing := map[access.Object]string{relations.DatabaseObject: "database " + database}
	for _, schema := range r.Scope.Schemas() {
		existing[relations.SchemaObject(schema)] = "schema " + schema
	}
	for _, name := range r.Scope.Names() {
		if relation, err := r.Scope.Relation(ctx, name); err == nil {
			existing[relation.Object()] = relation.Kind() + " " + name.String()
		} else if !relations.IsLost(err) {
			return nil, err
		}
	}
	for _, object := range involved {
		switch description := existing[object]; {
		case description == "":
			if err := r.Scope.ForgetMissing(object); err != nil {
				return nil, err
			}
		case state.ACL(object).Owner == role:
			dependents = append(dependents, "owner of "+description)
		default:
			dependents = append(dependents, "privileges for "+description)
		}
	}
	return dependents, nil
}
