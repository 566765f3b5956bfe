package dcl

import (
	"cmp"
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

var grantableKinds = map[pg_query.ObjectType]access.Kind{
	pg_query.ObjectType_OBJECT_TABLE:    access.Table,
	pg_query.ObjectType_OBJECT_SCHEMA:   access.Schema,
	pg_query.ObjectType_OBJECT_DATABASE: access.Database,
}

// Grant runs GRANT and REVOKE on objects, subscribed tables included.
func (r *Runner) Grant(ctx context.Context, statement *pg_query.GrantStmt) error {
	kind := grantableKinds[statement.Objtype]
	if kind == "" {
		return pgerror.Unsupported("a privilege on this kind of object").
			WithHint("Serac has privileges on tables, views, schemas and the database.")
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
		if err := r.Scope.Privileges.Grant(grant, object.Object, object.name, r.Names.Notify); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) readGrant(statement *pg_query.GrantStmt, kind access.Kind) (access.ObjectGrant, error) {
	grant := access.ObjectGrant{
		By:          r.Scope.Role,
		Revoke:      !statement.IsGrant,
		GrantOption: statement.GrantOption,
		Cascade:     statement.Behavior == pg_query.DropBehavior_DROP_CASCADE,
	}
	if statement.Grantor != nil {
		if grantor, err := r.Names.Role(statement.Grantor); err != nil {
			return grant, err
		} else if grantor.ID != grant.By {
			return grant, pgerror.New(pgerror.FeatureNotSupported, "grantor must be current user")
		}
	}
	for _, node := range statement.Grantees {
		if node.GetRoleSpec().Roletype == pg_query.RoleSpecType_ROLESPEC_PUBLIC {
			grant.Grantees = append(grant.Grantees, access.Public)
			continue
		}
		grantee, err := r.Names.Role(node.GetRoleSpec())
		if err != nil {
			return grant, err
		}
		grant.Grantees = append(grant.Grantees, grantee.ID)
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
func (r *Runner) grantedObjects(
	ctx context.Context, kind access.Kind, node *pg_query.Node,
) (objects []namedObject, err error) {
	name := syntax.Text(node)
	switch {
	case kind == access.Database:
		return []namedObject{{relations.DatabaseObject, name}}, nil
	case kind == access.Schema:
		return []namedObject{{relations.SchemaObject(name), name}}, r.Names.CheckSchema(name)
	case node.GetRangeVar() != nil:
		relation, err := r.Names.Relation(ctx, "relation", node.GetRangeVar(), false)
		if err != nil {
			return nil, err
		}
		return []namedObject{{relation.Object(), relation.Name.Table}}, nil
	}
	if err := cmp.Or(r.Names.CheckSchema(name), r.Scope.CheckUsage(name)); err != nil {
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
