package change

import (
	"cmp"
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/relations"
)

// Rename runs ALTER … RENAME of a role, a table, a view or a table's column.
func (r *Runner) Rename(ctx context.Context, statement *pg_query.RenameStmt) error {
	if statement.RenameType == pg_query.ObjectType_OBJECT_ROLE {
		return r.renameRole(statement.Subname, statement.Newname)
	}
	isColumn := statement.RenameType == pg_query.ObjectType_OBJECT_COLUMN
	if kindNames[statement.RenameType] == "" && !isColumn {
		return pgerror.Unsupported("renaming this kind of object")
	}
	relation, err := r.find(ctx, statement.Relation, statement.MissingOk)
	if relation == nil {
		return err
	}
	if !isColumn {
		return r.move(ctx, relation, iceberg.Name{Namespace: relation.Name.Namespace, Table: statement.Newname})
	}
	draft, number := relation.Draft(), relation.Column(statement.Subname)
	if number < 0 {
		return noSuchColumn(relation, statement.Subname)
	}
	draft.Columns[number].Name = statement.Newname
	if err := cmp.Or(checkTable(draft), checkColumns(draft.Columns), r.checkUnused("rename a column of", draft)); err != nil {
		return err
	}
	_, err = r.Scope.Redefine(ctx, draft)
	return err
}

// SetSchema runs ALTER … SET SCHEMA.
func (r *Runner) SetSchema(ctx context.Context, statement *pg_query.AlterObjectSchemaStmt) error {
	if kindNames[statement.ObjectType] == "" {
		return pgerror.Unsupported("moving this kind of object")
	}
	relation, err := r.find(ctx, statement.Relation, statement.MissingOk)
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
