package ddl

import (
	"cmp"
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/relations"
)

// Rename runs ALTER … RENAME of a table, a view or a table's column.
func (r *Runner) Rename(ctx context.Context, statement *pg_query.RenameStmt) error {
	isColumn := statement.RenameType == pg_query.ObjectType_OBJECT_COLUMN
	if resolve.Kinds[statement.RenameType] == "" && !isColumn {
		return pgerror.Unsupported("renaming this kind of object")
	}
	relation, err := r.Names.Locked(ctx, statement.Relation, statement.MissingOk)
	if relation == nil {
		return err
	}
	if !isColumn {
		return r.move(ctx, relation, iceberg.Name{Namespace: relation.Name.Namespace, Table: statement.Newname})
	}
	draft := relation.Draft()
	number := relation.Column(statement.Subname)
	if number < 0 {
		return resolve.NoSuchColumn(relation, statement.Subname)
	}
	draft.Columns[number].Name = statement.Newname
	if err := cmp.Or(resolve.CheckTable(draft), checkColumns(draft.Columns),
		checkUnused(r.Scope, "rename a column of", draft)); err != nil {
		return err
	}
	_, err = r.Scope.Redefine(ctx, draft)
	return err
}

// SetSchema runs ALTER … SET SCHEMA.
func (r *Runner) SetSchema(ctx context.Context, statement *pg_query.AlterObjectSchemaStmt) error {
	if resolve.Kinds[statement.ObjectType] == "" {
		return pgerror.Unsupported("moving this kind of object")
	}
	relation, err := r.Names.Locked(ctx, statement.Relation, statement.MissingOk)
	if relation == nil || relation.Name.Namespace == statement.Newschema {
		return err
	}
	return r.move(ctx, relation, iceberg.Name{Namespace: statement.Newschema, Table: relation.Name.Table})
}

func (r *Runner) move(ctx context.Context, relation *relations.Relation, name iceberg.Name) error {
	if err := r.checkCreateIn(name.Namespace); err != nil {
		return err
	}
	if r.Scope.Has(name) {
		return errExists(name)
	}
	if err := r.Scope.Lock(ctx, name); err != nil {
		return err
	}
	r.Scope.RequireCreate(name.Namespace)
	return r.Scope.Rename(ctx, relation, name)
}
