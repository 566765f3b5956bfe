package change

import (
	"cmp"
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

var membershipOptions = map[string]access.Option{"admin": access.Admin, "inherit": access.Inherit, "set": access.Set}

// GrantRole runs GRANT and REVOKE of roles.
func (r *Runner) GrantRole(statement *pg_query.GrantRoleStmt) error {
	grant := access.RoleGrant{Cascade: statement.Behavior == pg_query.DropBehavior_DROP_CASCADE}
	for _, node := range statement.Opt {
		option := membershipOptions[node.GetDefElem().Defname]
		if option == 0 {
			return pgerror.New(pgerror.SyntaxError, "unrecognized role option %q", node.GetDefElem().Defname).WithHint("Use ADMIN, INHERIT or SET.")
		}
		if grant.Named, grant.Given = grant.Named|option, grant.Given&^option; node.GetDefElem().Arg.GetBoolean().GetBoolval() {
			grant.Given |= option
		}
	}
	if statement.Grantor != nil {
		grantor, err := r.role(statement.Grantor)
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
		member, err := r.role(node.GetRoleSpec())
		if err != nil {
			return err
		}
		one := grant
		one.By = r.Scope.Role
		one.Member = member.ID
		edit := func(roles *access.Roles, notify pgerror.Notify) (*access.Roles, error) {
			return apply(roles, one, notify)
		}
		if err := r.Scope.ChangeRoles([]access.ID{one.Role, one.Member, one.Grantor}, edit, r.Notify); err != nil {
			return err
		}
	}
	return nil
}

var grantableKinds = map[pg_query.ObjectType]access.Kind{
	pg_query.ObjectType_OBJECT_TABLE: access.Table, pg_query.ObjectType_OBJECT_SCHEMA: access.Schema, pg_query.ObjectType_OBJECT_DATABASE: access.Database,
}

// Grant runs GRANT and REVOKE on objects, subscribed tables included.
func (r *Runner) Grant(ctx context.Context, statement *pg_query.GrantStmt) error {
	kind := grantableKinds[statement.Objtype]
	if kind == "" {
		return pgerror.Unsupported("a privilege on this kind of object").WithHint("Serac has privileges on tables, views, schemas and the database.")
	}
	var objects []namedObject
	for _, node := range statement.Objects {
		more, err := r.grantedObjects(ctx, kind, node)
		if err != nil {
			return err
		}
		objects = append(objects, more...)
	}
	grant, err := r.readGrant(statement, kind)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := r.Scope.Grant(grant, object.Object, object.name, r.Notify); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) readGrant(statement *pg_query.GrantStmt, kind access.Kind) (access.ObjectGrant, error) {
	grant := access.ObjectGrant{
		By: r.Scope.Role, Revoke: !statement.IsGrant, GrantOption: statement.GrantOption, Cascade: statement.Behavior == pg_query.DropBehavior_DROP_CASCADE,
	}
	if statement.Grantor != nil {
		if grantor, err := r.role(statement.Grantor); err != nil {
			return grant, err
		} else if grantor.ID != grant.By {
			return grant, pgerror.New(pgerror.FeatureNotSupported, "grantor must be current user")
		}
	}
	for _, node := range statement.Grantees {
		if node.GetRoleSpec().Roletype == pg_query.RoleSpecType_ROLESPEC_PUBLIC {
			grant.Grantees = append(grant.Grantees, access.Public)
		} else if grantee, err := r.role(node.GetRoleSpec()); err == nil {
			grant.Grantees = append(grant.Grantees, grantee.ID)
		} else {
			return grant, err
		}
	}
	for _, node := range statement.Privileges {
		name := node.GetAccessPriv().PrivName
		switch privilege := access.PrivilegeNamed(name); {
		case len(node.GetAccessPriv().Cols) > 0:
			return grant, pgerror.Unsupported("a privilege on columns").WithHint("Grant it on a view of those columns.")
		case privilege == 0 && name != "execute" && name != "set" && name != "alter system":
			return grant, pgerror.New(pgerror.SyntaxError, "unrecognized privilege type %q", name)
		case privilege&kind.All() == 0:
			return grant, pgerror.New(pgerror.InvalidGrantOperation, "invalid privilege type %s for %s", name, kind)
		default:
			grant.Privileges |= privilege
		}
	}
	return grant, nil
}

type namedObject struct {
	access.Object
	name string
}

// grantedObjects reads one item after ON. A schema stands for its tables and views if those are the kind.
func (r *Runner) grantedObjects(ctx context.Context, kind access.Kind, node *pg_query.Node) (objects []namedObject, err error) {
	name := syntax.Text(node)
	switch {
	case kind == access.Database:
		return []namedObject{{relations.DatabaseObject, name}}, nil
	case kind == access.Schema:
		return []namedObject{{relations.SchemaObject(name), name}}, r.checkSchema(name)
	case node.GetRangeVar() != nil:
		relation, err := r.lookUp(ctx, "relation", node.GetRangeVar(), false)
		if err != nil {
			return nil, err
		}
		return []namedObject{{relation.Object(), relation.Name.Table}}, nil
	}
	if err := cmp.Or(r.checkSchema(name), r.Scope.CheckUsage(name)); err != nil {
		return nil, err
	}
	for _, full := range r.Scope.Names() {
		if full.Namespace != name {
			continue
		}
		relation, err := r.Scope.Relation(ctx, full)
		if err != nil {
			return nil, err
		}
		objects = append(objects, namedObject{relation.Object(), full.Table})
	}
	return objects, nil
}
