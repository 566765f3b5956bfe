package ddl

import (
	"context"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

const cascadeHint = "Use DROP ... CASCADE to drop the dependent objects too."

// Drop runs DROP TABLE, VIEW and SCHEMA.
func (r *Runner) Drop(ctx context.Context, statement *pg_query.DropStmt) error {
	cascade := statement.Behavior == pg_query.DropBehavior_DROP_CASCADE
	if statement.RemoveType == pg_query.ObjectType_OBJECT_SCHEMA {
		return r.dropSchemas(ctx, syntax.Names(statement.Objects), statement.MissingOk, cascade)
	}
	kind := resolve.Kinds[statement.RemoveType]
	if kind == "" {
		return pgerror.Unsupported("this DROP statement")
	}
	var names []iceberg.Name
	for _, object := range statement.Objects {
		parts := append([]string{""}, syntax.Names(object.GetList().GetItems())...)
		schema := parts[len(parts)-2]
		name := parts[len(parts)-1]
		relation, err := r.Names.Relation(ctx, kind, &pg_query.RangeVar{Schemaname: schema, Relname: name},
			statement.MissingOk)
		switch {
		case relations.IsLost(err) && kind == "table":
			resolved, _ := r.Scope.Resolve(schema, name)
			names = append(names, resolved)
			err = r.checkMayDrop(&relations.Relation{Name: resolved})
		case err != nil:
			return err
		case relation == nil:
		case relation.Kind() != kind:
			return pgerror.New(pgerror.WrongObjectType, "%q is not a %s", relation.Name.Table, kind).
				WithHint("Use DROP %s.", strings.ToUpper(relation.Kind()))
		default:
			names = append(names, relation.Name)
			err = r.checkMayDrop(relation)
		}
		if err != nil {
			return err
		}
	}
	return r.lockAndDrop(ctx, names, cascade)
}

// lockAndDrop checks that the relations may be written, locks them and drops them. It does not lock the views that the
// drop cascades to, which may be anybody's.
func (r *Runner) lockAndDrop(ctx context.Context, names []iceberg.Name, cascade bool) error {
	for _, name := range names {
		if err := r.Names.CheckWritable(ctx, name); err != nil {
			return err
		}
	}
	if err := r.Scope.Lock(ctx, names...); err != nil {
		return err
	}
	return r.dropRelations(ctx, names, cascade)
}

// checkMayDrop admits the owner of the relation, and that of its schema.
func (r *Runner) checkMayDrop(relation *relations.Relation) error {
	if r.Scope.CheckSchemaOwner(relation.Name.Namespace) == nil {
		return nil
	}
	return r.Scope.CheckOwner(relation)
}

func (r *Runner) dropRelations(ctx context.Context, names []iceberg.Name, cascade bool) error {
	for _, name := range names {
		if err := r.Scope.Drop(ctx, name); err != nil {
			return err
		}
	}
	for _, name := range names {
		for _, view := range r.Scope.Dependents(name) {
			if !cascade {
				return errDependents(pgerror.DependentObjectsStillExist, "drop", name, view).WithHint(cascadeHint)
			}
			if !r.Scope.Has(view.Name) {
				continue // it has gone with another view
			}
			if err := r.Names.CheckWritable(ctx, view.Name); err != nil {
				return err
			}
			r.Names.Notice("drop cascades to view %s", view.Name)
			if err := r.dropRelations(ctx, []iceberg.Name{view.Name}, true); err != nil {
				return err
			}
		}
	}
	return nil
}
