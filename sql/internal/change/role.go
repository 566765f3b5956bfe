package change

import (
	"context"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

func (r *Runner) role(spec *pg_query.RoleSpec) (*access.Role, error) {
	return RoleNamed(r.Scope.Access().Roles, spec, r.Scope.Role, r.SessionRole)
}

// RoleNamed finds the role that a statement names. PUBLIC is none.
func RoleNamed(roles *access.Roles, spec *pg_query.RoleSpec, current, session access.ID) (*access.Role, error) {
	switch spec.Roletype {
	case pg_query.RoleSpecType_ROLESPEC_CSTRING:
		return roles.ByName(spec.Rolename)
	case pg_query.RoleSpecType_ROLESPEC_PUBLIC:
		return roles.ByName("public")
	case pg_query.RoleSpecType_ROLESPEC_SESSION_USER:
		return roles.ByID(session), nil
	default:
		return roles.ByID(current), nil
	}
}

// changeRole runs an edit of one role on behalf of the current one. The role is Public if the edit makes it.
func (r *Runner) changeRole(role access.ID, edit func(roles *access.Roles, by access.ID) (*access.Roles, error)) error {
	by := r.Scope.Role
	quiet := func(roles *access.Roles, _ pgerror.Notify) (*access.Roles, error) { return edit(roles, by) }
	return r.Scope.ChangeRoles([]access.ID{role}, quiet, r.Notify)
}

// missingAttributes are for things that Serac does not have. They show as on for the first superuser alone.
var missingAttributes = map[string]string{"createdb": "CREATEDB", "isreplication": "REPLICATION", "bypassrls": "BYPASSRLS"}

// setAttributes edits a copy of a role, and returns the names of the options.
func (r *Runner) setAttributes(role *access.Role, options []*pg_query.Node) (named []string, err error) {
	flags := map[string]*bool{"superuser": &role.Superuser, "createrole": &role.CreateRole, "inherit": &role.Inherit, "canlogin": &role.Login}
	for _, node := range options {
		name, value := node.GetDefElem().Defname, node.GetDefElem().Arg
		switch on := value.GetBoolean().GetBoolval(); {
		case slices.Contains(named, name):
			err = pgerror.New(pgerror.SyntaxError, "conflicting or redundant options")
		case flags[name] != nil:
			*flags[name] = on
		case missingAttributes[name] != "" && on != (role.ID == access.Superuser):
			err = pgerror.New(pgerror.FeatureNotSupported, "the attribute %s cannot be changed", missingAttributes[name]).
				WithHint("Leave it out. Serac has one database, no replication connections and no row security.")
		case name == "password":
			if value != nil && syntax.Text(value) == "" {
				r.notice("empty string is not a valid password, clearing password")
			}
			err = role.SetPassword(syntax.Text(value))
		case name == "connectionlimit":
			if role.ConnectionLimit = int(value.GetInteger().GetIval()); role.ConnectionLimit < access.NoLimit {
				err = pgerror.New(pgerror.InvalidParameterValue, "invalid connection limit: %d", role.ConnectionLimit).WithHint("Use -1 for no limit.")
			}
		case name == "validUntil":
			err = r.setValidUntil(role, syntax.Text(value))
		case name == "sysid":
			r.notice("SYSID can no longer be specified")
		}
		if named = append(named, name); err != nil {
			return nil, err
		}
	}
	return named, nil
}

func (r *Runner) setValidUntil(role *access.Role, text string) error {
	if role.ValidUntil = nil; strings.EqualFold(strings.TrimSpace(text), "infinity") {
		return nil
	}
	until, err := query.ParseTimestamp(r.Scope, text)
	role.ValidUntil = &until
	return err
}

// CreateRole runs CREATE ROLE, USER and GROUP.
func (r *Runner) CreateRole(ctx context.Context, statement *pg_query.CreateRoleStmt) error {
	role := access.Role{Name: statement.Role, Inherit: true, Login: statement.StmtType == pg_query.RoleStmtType_ROLESTMT_USER, ConnectionLimit: access.NoLimit}
	if _, err := r.setAttributes(&role, statement.Options); err != nil {
		return err
	}
	if err := r.Scope.Access().CheckMayCreate(r.Scope.Role, role); err != nil {
		return err
	}
	id, err := r.Scope.NewRoleID(ctx)
	if err != nil {
		return err
	}
	role.ID = id
	err = r.changeRole(access.Public, func(roles *access.Roles, by access.ID) (*access.Roles, error) {
		return roles.Create(by, role)
	})
	if err != nil {
		return err
	}
	itself := []*pg_query.Node{{Node: &pg_query.Node_RoleSpec{RoleSpec: &pg_query.RoleSpec{Roletype: pg_query.RoleSpecType_ROLESPEC_CSTRING, Rolename: role.Name}}}}
	for _, node := range statement.Options {
		option := node.GetDefElem()
		switch listed := option.Arg.GetList().GetItems(); option.Defname {
		case "rolemembers":
			err = r.changeMembers(access.RoleGrant{Role: id}, listed, true)
		case "adminmembers":
			err = r.changeMembers(access.RoleGrant{Role: id, Named: access.Admin, Given: access.Admin}, listed, true)
		case "addroleto":
			err = r.addToRoles(listed, itself)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) addToRoles(groups, members []*pg_query.Node) error {
	for _, node := range groups {
		group, err := r.role(node.GetRoleSpec())
		if err == nil {
			err = r.changeMembers(access.RoleGrant{Role: group.ID}, members, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AlterRole runs ALTER ROLE and USER with attributes, and ALTER GROUP … ADD and DROP USER.
func (r *Runner) AlterRole(statement *pg_query.AlterRoleStmt) error {
	found, err := r.role(statement.Role)
	if err != nil {
		return err
	}
	if options := statement.Options; len(options) == 1 && options[0].GetDefElem().Defname == "rolemembers" {
		return r.changeMembers(access.RoleGrant{Role: found.ID}, options[0].GetDefElem().Arg.GetList().GetItems(), statement.Action > 0)
	}
	role := *found
	named, err := r.setAttributes(&role, statement.Options)
	switch {
	case err != nil:
		return err
	case slices.Contains(named, "rolemembers"):
		return pgerror.Unsupported("changing members and attributes at once").WithHint("Use GRANT for the members.")
	default:
		return r.changeRole(role.ID, func(roles *access.Roles, by access.ID) (*access.Roles, error) {
			return roles.Alter(by, role, named)
		})
	}
}

func (r *Runner) renameRole(name, newName string) error {
	role, err := r.Scope.Access().ByName(name)
	switch {
	case err != nil:
		return err
	case role.ID == r.SessionRole || role.ID == r.Scope.Role:
		return pgerror.New(pgerror.FeatureNotSupported, "the session user and the current user cannot be renamed").WithHint("Do it as another role.")
	default:
		return r.changeRole(role.ID, func(roles *access.Roles, by access.ID) (*access.Roles, error) {
			return roles.Rename(by, role.ID, newName)
		})
	}
}

// DropRoles runs DROP ROLE, USER and GROUP. It is given the names of the subscriptions by their owners.
func (r *Runner) DropRoles(ctx context.Context, statement *pg_query.DropRoleStmt, subscriptions map[access.ID][]string) error {
	if err := r.Scope.Access().CheckMayDrop(r.Scope.Role); err != nil {
		return err
	}
	var dropped []*access.Role
	for _, node := range statement.Roles {
		role, err := r.role(node.GetRoleSpec())
		switch {
		case node.GetRoleSpec().Roletype != pg_query.RoleSpecType_ROLESPEC_CSTRING:
			return pgerror.New(pgerror.InvalidParameterValue, "cannot use special role specifier in DROP ROLE")
		case err != nil && statement.MissingOk:
			r.notice("%v, skipping", err)
			continue
		case err != nil:
			return err
		case role.ID == r.SessionRole || role.ID == r.Scope.Role:
			return pgerror.New(pgerror.ObjectInUse, "the session user and the current user cannot be dropped").WithHint("Do it as another role.")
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
				dependents = append(dependents, "privileges for membership of role "+roles.Name(m.Member)+" in role "+roles.Name(m.Role))
			}
		}
		if slices.Sort(dependents); len(dependents) > 0 {
			return access.ErrInUse(role.Name, dependents...)
		}
	}
	return nil
}

// releaseObjects forgets a role's part in objects that another engine has dropped, and describes its part in the others.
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
