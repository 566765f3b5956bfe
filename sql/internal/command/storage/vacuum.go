package storage

import (
	"context"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/iceberg/maintenance"
	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/locks"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
	"serac/sql/internal/units"
)

// Vacuum runs VACUUM and ANALYZE.
func (r *Runner) Vacuum(ctx context.Context, command *pg_query.VacuumStmt) error {
	effort, err := vacuumEffort(command.Options)
	if err != nil {
		return err
	}
	if command.IsVacuumcmd {
		if err := r.Transaction.CheckIrreversible(r.Statement, true); err != nil {
			return err
		}
		err = r.vacuumTables(ctx, command.Rels, effort)
	} else {
		err = r.analyze(ctx, command.Rels)
	}
	if err != nil && ctx.Err() == nil {
		return pgerror.From(err, pgerror.IOError)
	}
	return err
}

// analyze has no work, since every file is written with its statistics. It only looks up the tables, in the session's
// transaction, which may have made them.
func (r *Runner) analyze(ctx context.Context, named []*pg_query.Node) error {
	scope, err := r.NewScope(ctx)
	if err != nil {
		return err
	}
	_, err = r.maintainable(ctx, scope, named)
	return err
}

// vacuumTables does the named tables, or all. In the second case it skips, with a warning, a table that is locked or
// cannot be vacuumed now.
func (r *Runner) vacuumTables(ctx context.Context, named []*pg_query.Node, effort maintenance.Effort) error {
	names, err := r.tablesToVacuum(ctx, named)
	if err != nil {
		return err
	}
	all := len(named) == 0
	waiter := r.Waiter
	if all {
		waiter.Timeout = locks.NoWait
	}
	for _, name := range names {
		subscribed, err := r.Replication.Requests.Vacuum(ctx, name, effort, r.Notify)
		if !subscribed && err == nil {
			err = r.Store.Vacuum(ctx, name, maintenance.Tasks{Compact: true, Sweep: true, Effort: effort}, waiter)
		}
		if err == nil {
			continue
		}
		switch report := pgerror.From(err, ""); {
		case all && report.Code == pgerror.ObjectNotInPrerequisiteState:
			r.Notify(pgerror.Warning, pgerror.New(pgerror.GeneralWarning, "skipping %q: %s", name, report.Message))
		case all && report.Code == pgerror.LockNotAvailable:
			r.Notify(pgerror.Warning, pgerror.New(report.Code, "skipping %q: lock not available", name).
				WithDetail("%s", report.Detail))
		default:
			return err
		}
	}
	return nil
}

func vacuumEffort(options []*pg_query.Node) (maintenance.Effort, error) {
	effort := maintenance.Thorough
	for _, node := range options {
		switch option := node.GetDefElem(); {
		case option.Defname == "full":
			if on, valid := units.Bool(syntax.Text(option.Arg)); on || option.Arg == nil {
				effort = maintenance.Complete
			} else if !valid {
				return 0, pgerror.New(pgerror.SyntaxError, "full requires a Boolean value")
			}
		case !slices.Contains([]string{"analyze", "freeze", "verbose"}, option.Defname):
			return 0, pgerror.Unsupported("the option %s", strings.ToUpper(option.Defname)).WithHint("Leave it out.")
		}
	}
	return effort, nil
}

func (r *Runner) tablesToVacuum(ctx context.Context, named []*pg_query.Node) ([]iceberg.Name, error) {
	role, _, err := r.Transaction.CurrentRole(ctx)
	if err != nil {
		return nil, err
	}
	// A transaction of its own, since the session's would count as a query that needs the old files.
	t := r.Store.Begin()
	defer t.Rollback(ctx)
	if err := t.Read(ctx); err != nil {
		return nil, err
	}
	return r.maintainable(ctx, t.NewScope(role.ID, r.Transaction.Variables.Values.SearchPath(role.Name), nil), named)
}

// maintainable returns those of the named tables, or of all, that are in Iceberg and that the role may maintain.
func (r *Runner) maintainable(
	ctx context.Context, scope *relations.Scope, named []*pg_query.Node,
) (chosen []iceberg.Name, err error) {
	var names []iceberg.Name
	for _, node := range named {
		table := node.GetVacuumRelation().Relation
		name, found := scope.Resolve(table.Schemaname, table.Relname)
		names = append(names, name)
		if !found {
			return nil, pgerror.New(pgerror.UndefinedTable, "relation %q does not exist",
				strings.TrimPrefix(table.Schemaname+"."+table.Relname, "."))
		}
	}
	if len(named) == 0 {
		names = slices.DeleteFunc(scope.Names(), func(name iceberg.Name) bool {
			return relations.IsSystemSchema(name.Namespace)
		})
	}
	for _, name := range names {
		table, err := scope.Relation(ctx, name)
		switch {
		case err != nil:
			return nil, err
		case table.Iceberg == nil || relations.IsSystemSchema(name.Namespace):
		case scope.CheckRelation(access.Maintain, table) != nil:
			r.Notify(pgerror.Warning,
				pgerror.New(pgerror.GeneralWarning, "permission denied to vacuum %q, skipping it", name.Table))
		case table.Iceberg.Writable() != nil:
			r.Notify(pgerror.Warning,
				pgerror.New(pgerror.GeneralWarning, "skipping %q, since %v", name, table.Iceberg.Writable()))
		default:
			chosen = append(chosen, name)
		}
	}
	return chosen, nil
}
