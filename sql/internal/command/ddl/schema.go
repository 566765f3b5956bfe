package ddl

import (
	"cmp"
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
)

// CreateSchema runs CREATE SCHEMA.
func (r *Runner) CreateSchema(ctx context.Context, statement *pg_query.CreateSchemaStmt) error {
	owner, err := r.Names.Role(
		cmp.Or(statement.Authrole, &pg_query.RoleSpec{Roletype: pg_query.RoleSpecType_ROLESPEC_CURRENT_USER}))
	if err != nil {
		return err
	}
	if err := cmp.Or(r.Scope.CheckDatabase(access.Create),
		r.Scope.Access().CheckCanSetRole(r.Scope.Role, owner.ID)); err != nil {
		return err
	}
	switch name := cmp.Or(statement.Schemaname, owner.Name); {
	case len(statement.SchemaElts) > 0:
		return pgerror.Unsupported("CREATE SCHEMA with objects")
	case relations.IsSystemSchema(name):
		return pgerror.New(pgerror.ReservedName, "unacceptable schema name %q", name).
			WithDetail("The name is reserved for system schemas.")
	case r.Scope.HasSchema(name) && statement.IfNotExists:
		r.Names.Notice("schema %q already exists, skipping", name)
	case r.Scope.HasSchema(name):
		return pgerror.New(pgerror.DuplicateSchema, "schema %q already exists", name)
	default:
		if err := r.Scope.LockSchema(ctx, name); err != nil {
			return err
		}
		r.Scope.SetSchema(name, true)
		r.Scope.Privileges.SetOwner(relations.SchemaObject(name), owner.ID)
	}
	return nil
}

// checkCreateIn refuses a schema in which the role can make nothing.
func (r *Runner) checkCreateIn(schema string) error {
	return cmp.Or(r.Names.CheckSchema(schema), r.Scope.CheckSchema(r.Scope.Role, access.Create, schema))
}

func (r *Runner) dropSchemas(ctx context.Context, schemas []string, mayBeMissing, cascade bool) error {
	for _, schema := range schemas {
		if mayBeMissing && !r.Scope.HasSchema(schema) && !relations.IsSystemSchema(schema) {
			r.Names.Notice("schema %q does not exist, skipping", schema)
			continue
		}
		if err := cmp.Or(r.Names.CheckSchema(schema), r.Scope.CheckSchemaOwner(schema)); err != nil {
			return err
		}
		if schema == relations.DefaultSchema {
			return pgerror.Unsupported("dropping schema %q", schema)
		}
		if err := r.Scope.LockSchema(ctx, schema); err != nil {
			return err
		}
		var contents []iceberg.Name
		for _, name := range r.Scope.Names() {
			if name.Namespace == schema {
				contents = append(contents, name)
			}
		}
		if len(contents) > 0 && !cascade {
			return pgerror.New(pgerror.DependentObjectsStillExist,
				"cannot drop schema %s because other objects depend on it", schema).
				WithDetail("It holds %q.", contents[0]).WithHint(cascadeHint)
		}
		if err := r.lockAndDrop(ctx, contents, true); err != nil {
			return err
		}
		r.Scope.SetSchema(schema, false)
	}
	return nil
}
