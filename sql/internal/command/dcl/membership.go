package dcl

import (
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
)

var membershipOptions = map[string]access.Option{"admin": access.Admin, "inherit": access.Inherit, "set": access.Set}

// GrantRole runs GRANT and REVOKE of roles.
func (r *Runner) GrantRole(statement *pg_query.GrantRoleStmt) error {
	grant := access.RoleGrant{Cascade: statement.Behavior == pg_query.DropBehavior_DROP_CASCADE}
	for _, node := range statement.Opt {
		option := membershipOptions[node.GetDefElem().Defname]
		if option == 0 {
			return pgerror.New(pgerror.SyntaxError, "unrecognized role option %q", node.GetDefElem().Defname).
				WithHint("Use ADMIN, INHERIT or SET.")
		}
		grant.Named |= option
		grant.Given &^= option
		if node.GetDefElem().Arg.GetBoolean().GetBoolval() {
			grant.Given |= option
		}
	}
	if statement.Grantor != nil {
		grantor, err := r.Names.Role(statement.Grantor)
		if err != nil {
			return err
		}
		grant.Grantor = grantor.ID
	}
	for _, node := range statement.GrantedRoles {
		if len(node.GetAccessPriv().Cols) > 0 {
			return pgerror.New(pgerror.InvalidGrantOperation, "column names cannot be included in GRANT/REVOKE ROLE")
		}
		role, err := r.Scope.Access().ByName(node.GetAccessPriv().PrivName)
		if err != nil {
			return err
		}
		grant.Role = role.ID
		if err := r.changeMembers(grant, statement.GranteeRoles, statement.IsGrant); err != nil {
			return err
		}
	}
	return nil
}

// changeMembers grants a role to each of some members, or revokes it.
func (r *Runner) changeMembers(grant access.RoleGrant, members []*pg_query.Node, add bool) error {
	apply := (*access.Roles).Revoke
	if add {
		apply = (*access.Roles).Grant
	}
	for _, node := range members {
		member, err := r.Names.Role(node.GetRoleSpec())
		if err != nil {
			return err
		}
		one := grant
		one.By = r.Scope.Role
		one.Member = member.ID
		edit := func(roles *access.Roles, notify pgerror.Notify) (*access.Roles, error) {
			return apply(roles, one, notify)
		}
		involved := []access.ID{one.Role, one.Member, one.Grantor}
		if err := r.Scope.Privileges.ChangeRoles(involved, edit, r.Names.Notify); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) addToRoles(groups, members []*pg_query.Node) error {
	for _, node := range groups {
		group, err := r.Names.Role(node.GetRoleSpec())
		if err != nil {
			return err
		}
		if err := r.changeMembers(access.RoleGrant{Role: group.ID}, members, true); err != nil {
			return err
		}
	}
	return nil
}
