package dcl

import (
	"cmp"
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// AlterRelationOwner runs ALTER TABLE and VIEW … OWNER TO, on subscribed tables too.
func (r *Runner) AlterRelationOwner(
	ctx context.Context, statement *pg_query.AlterTableStmt, to *pg_query.RoleSpec,
) error {
	relation, err := r.Names.Relation(ctx, "relation", statement.Relation, statement.MissingOk)
	if relation == nil {
		return err
	}
	if err := r.Scope.CheckOwner(relation); err != nil {
		return err
	}
	if kind := resolve.Kinds[statement.Objtype]; kind != "table" && kind != relation.Kind() {
		return pgerror.New(pgerror.WrongObjectType, "%q is a %s", relation.Name.Table, relation.Kind()).
			WithHint("Use ALTER TABLE.")
	}
	owner, err := r.Names.Role(to)
	state := r.Scope.Access()
	if err != nil || owner.ID == state.ACL(relation.Object()).Owner {
		return err
	}
	if !state.IsSuperuser(r.Scope.Role) {
		err := cmp.Or(state.CheckCanSetRole(r.Scope.Role, owner.ID),
			r.Scope.CheckSchema(owner.ID, access.Create, relation.Name.Namespace))
		if err != nil {
			return err
		}
	}
	return r.Scope.SetOwner(ctx, relation, owner.ID)
}

// AlterSchemaOwner runs ALTER SCHEMA … OWNER TO.
func (r *Runner) AlterSchemaOwner(ctx context.Context, statement *pg_query.AlterOwnerStmt) error {
	if statement.ObjectType != pg_query.ObjectType_OBJECT_SCHEMA {
		return pgerror.Unsupported("changing the owner of this kind of object")
	}
	schema := syntax.Text(statement.Object)
	state := r.Scope.Access()
	owner, err := r.Names.Role(statement.Newowner)
	err = cmp.Or(err, r.Names.CheckSchema(schema))
	if err != nil || owner.ID == state.ACL(relations.SchemaObject(schema)).Owner {
		return err
	}
	if err := cmp.Or(r.Scope.CheckSchemaOwner(schema), state.CheckCanSetRole(r.Scope.Role, owner.ID),
		r.Scope.CheckDatabase(access.Create)); err != nil {
		return err
	}
	return r.Scope.SetSchemaOwner(ctx, schema, owner.ID)
}
