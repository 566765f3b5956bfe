package ddl

import (
	"cmp"
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/iceberg/schema"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// CreateView runs CREATE VIEW, whose text is stored.
func (r *Runner) CreateView(ctx context.Context, statement *pg_query.ViewStmt, text string) error {
	if len(statement.Options) > 0 || statement.WithCheckOption != pg_query.ViewCheckOption_NO_CHECK_OPTION {
		return pgerror.Unsupported("a view with options")
	}
	if syntax.Contains(statement, func(node *pg_query.Node) bool { return node.GetParamRef() != nil }) {
		return pgerror.New(pgerror.UndefinedParameter, "a view cannot have parameters")
	}
	name, err := r.newName(statement.View)
	if err != nil {
		return err
	}
	columns, err := r.resultColumns(ctx, statement.Query.GetSelectStmt(), statement.Aliases)
	if err != nil {
		return err
	}
	view := &relations.Relation{
		Name:    name,
		Columns: schema.NumberFields(columns, 0),
		View:    r.Scope.NewView(text, len(statement.Aliases) > 0),
	}
	old, err := r.Scope.Relation(ctx, name)
	switch {
	case err != nil:
		return err
	case old != nil && !statement.Replace:
		return errExists(name)
	case old != nil:
		if err := cmp.Or(r.Scope.CheckOwner(old), r.checkReplacement(old, view)); err != nil {
			return err
		}
	}
	if err := r.Scope.Lock(ctx, name); err != nil {
		return err
	}
	if old == nil {
		return r.Scope.CreateView(ctx, view)
	}
	view.ID = old.ID
	return r.Scope.Set(ctx, name, view)
}

func (r *Runner) checkReplacement(old, view *relations.Relation) error {
	sameColumn := func(a, b row.Column) bool { return a.Name == b.Name && a.Postgres.Bare() == b.Postgres.Bare() }
	switch {
	case old.View == nil:
		return pgerror.New(pgerror.WrongObjectType, "%q is not a view", old.Name.Table)
	case len(view.Columns) < len(old.Columns) ||
		!slices.EqualFunc(old.Columns, view.Columns[:len(old.Columns)], sameColumn):
		return pgerror.New(pgerror.InvalidTableDefinition, "cannot drop, rename or retype the columns of view %q",
			old.Name.Table).
			WithHint("Add new columns at the end, or drop the view first.")
	case r.Scope.Opened()[old.Name] != nil:
		return pgerror.New(pgerror.InvalidObjectDefinition, "view %q would depend on itself", old.Name.Table)
	case len(view.Columns) > len(old.Columns):
		return checkWidening(r.Scope, old)
	default:
		return nil
	}
}

func errDependents(code, action string, of iceberg.Name, view *relations.Relation) *pgerror.Error {
	return pgerror.New(code, "cannot %s %q because other objects depend on it", action, of).
		WithDetail("View %q depends on it.", view.Name)
}

// checkUnused refuses a change to the columns of a relation that a view reads, since the view is stored as text.
func checkUnused(scope *relations.Scope, action string, relation *relations.Relation) error {
	if views := scope.Dependents(relation.Name); len(views) > 0 {
		return errDependents(pgerror.FeatureNotSupported, action, relation.Name, views[0]).
			WithHint("Drop the view, and create it again afterwards.")
	}
	return nil
}

// checkWidening refuses a new column if a view reads the relation with * or NATURAL JOIN, and so would change its
// meaning.
func checkWidening(scope *relations.Scope, relation *relations.Relation) error {
	for _, view := range scope.Dependents(relation.Name) {
		widens, err := view.View.ChangesWithNewColumns()
		if err != nil {
			return err
		}
		if widens {
			return checkUnused(scope, "add a column to", relation)
		}
	}
	return nil
}
