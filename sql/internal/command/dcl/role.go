package dcl

import (
	"context"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

// changeRole runs an edit of one role on behalf of the current one. The role is Public if the edit makes it.
func (r *Runner) changeRole(role access.ID, edit func(roles *access.Roles, by access.ID) (*access.Roles, error)) error {
	by := r.Scope.Role
	quiet := func(roles *access.Roles, _ pgerror.Notify) (*access.Roles, error) { return edit(roles, by) }
	return r.Scope.Privileges.ChangeRoles([]access.ID{role}, quiet, r.Names.Notify)
}

// missingAttributes are for things that Serac does not have. They show as on for the first superuser alone.
var missingAttributes = map[string]string{
	"createdb":      "CREATEDB",
	"isreplication": "REPLICATION",
	"bypassrls":     "BYPASSRLS",
}

// setAttributes edits a copy of a role, and returns the names of the options.
func (r *Runner) setAttributes(role *access.Role, options []*pg_query.Node) (named []string, err error) {
	flags := map[string]*bool{
		"superuser":  &role.Superuser,
		"createrole": &role.CreateRole,
		"inherit":    &role.Inherit,
		"canlogin":   &role.Login,
	}
	for _, node := range options {
		name := node.GetDefElem().Defname
		value := node.GetDefElem().Arg
		switch on := value.GetBoolean().GetBoolval(); {
		case slices.Contains(named, name):
			err = pgerror.New(pgerror.SyntaxError, "conflicting or redundant options")
		case flags[name] != nil:
			*flags[name] = on
		case missingAttributes[name] != "" && on != (role.ID == access.Superuser):
			err = pgerror.New(pgerror.FeatureNotSupported, "the attribute %s cannot be changed",
				missingAttributes[name]).
				WithHint("Leave it out. Serac has one database, no replication connections and no row security.")
		case name == "password":
			if value != nil && syntax.Text(value) == "" {
				r.Names.Notice("empty string is not a valid password, clearing password")
			}
			err = role.SetPassword(syntax.Text(value))
		case name == "connectionlimit":
			role.ConnectionLimit = int(value.GetInteger().GetIval())
			if role.ConnectionLimit < access.NoLimit {
				err = pgerror.New(pgerror.InvalidParameterValue, "invalid connection limit: %d", role.ConnectionLimit).
					WithHint("Use -1 for no limit.")
			}
		case name == "validUntil":
			err = r.setValidUntil(role, syntax.Text(value))
		case name == "sysid":
			r.Names.Notice("SYSID can no longer be specified")
		}
		named = append(named, name)
		if err != nil {
			return nil, err
		}
	}
	return named, nil
}

func (r *Runner) setValidUntil(role *access.Role, text string) error {
	role.ValidUntil = nil
	if strings.EqualFold(strings.TrimSpace(text), "infinity") {
		return nil
	}
	until, err := query.ParseTimestamp(r.Scope, text)
	role.ValidUntil = &until
	return err
}

// CreateRole runs CREATE ROLE, USER and GROUP.
func (r *Runner) CreateRole(ctx context.Context, statement *pg_query.CreateRoleStmt) error {
	role := access.Role{
		Name:            statement.Role,
		Inherit:         true,
		Login:           statement.StmtType == pg_query.RoleStmtType_ROLESTMT_USER,
		ConnectionLimit: access.NoLimit,
	}
	if _, err := r.setAttributes(&role, statement.Options); err != nil {
		return err
	}
	if err := r.Scope.Access().CheckMayCreate(r.Scope.Role, role); err != nil {
		return err
	}
	id, err := r.Scope.Privileges.NewRoleID(ctx)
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
	spec := &pg_query.RoleSpec{Roletype: pg_query.RoleSpecType_ROLESPEC_CSTRING, Rolename: role.Name}
	itself := []*pg_query.Node{{Node: &pg_query.Node_RoleSpec{RoleSpec: spec}}}
	for _, node := range statement.Options {
		option := node.GetDefElem()
		listed := option.Arg.GetList().GetItems()
		switch option.Defname {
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

// AlterRole runs ALTER ROLE and USER with attributes, and ALTER GROUP … ADD and DROP USER.
func (r *Runner) AlterRole(statement *pg_query.AlterRoleStmt) error {
	found, err := r.Names.Role(statement.Role)
	if err != nil {
		return err
	}
	if options := statement.Options; len(options) == 1 && options[0].GetDefElem().Defname == "rolemembers" {
		return r.changeMembers(access.RoleGrant{Role: found.ID}, options[0].GetDefElem().Arg.GetList().GetItems(),
			statement.Action > 0)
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

// RenameRole runs ALTER ROLE … RENAME.
func (r *Runner) RenameRole(name, newName string) error {
	role, err := r.Scope.Access().ByName(name)
	switch {
	case err != nil:
		return err
	case role.ID == r.Names.SessionRole || role.ID == r.Scope.Role:
		return pgerror.New(pgerror.FeatureNotSupported, "the session user and the current user cannot be renamed").
			WithHint("Do it as another role.")
	default:
		return r.changeRole(role.ID, func(roles *access.Roles, by access.ID) (*access.Roles, error) {
			return roles.Rename(by, role.ID, newName)
		})
	}
}
