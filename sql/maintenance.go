package sql

import (
	"context"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/change"
	"serac/sql/internal/locks"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
	"serac/sql/internal/units"
)

// vacuum runs VACUUM and ANALYZE. The second has nothing to do: every file is written with its statistics.
func (s *Session) vacuum(ctx context.Context, command *pg_query.VacuumStmt, statement *Statement) error {
	effort, err := vacuumEffort(command.Options)
	if err == nil && command.IsVacuumcmd {
		err = s.checkChange(statement, true)
	}
	if err != nil {
		return err
	}
	if command.IsVacuumcmd {
		err = s.vacuumTables(ctx, command.Rels, effort)
	} else {
		err = s.analyze(ctx, command.Rels)
	}
	if err != nil && ctx.Err() == nil {
		return pgerror.From(err, pgerror.IOError)
	}
	return err
}

// analyze only looks up the tables, in the session's transaction, which may have made them.
func (s *Session) analyze(ctx context.Context, named []*pg_query.Node) error {
	scope, err := s.newScope(ctx)
	if err != nil {
		return err
	}
	_, err = s.maintainable(ctx, scope, named)
	return err
}

// vacuumTables passes over a table that is busy or cannot be done if the statement is for all, so as not to spoil the others.
func (s *Session) vacuumTables(ctx context.Context, named []*pg_query.Node, effort iceberg.Effort) error {
	names, err := s.tablesToVacuum(ctx, named)
	if err != nil {
		return err
	}
	all := len(named) == 0
	waiter := s.waiter()
	if all {
		waiter.Timeout = locks.NoWait
	}
	for _, name := range names {
		subscribed, err := s.database.config.Launcher.Vacuum(ctx, name, effort, s.notify)
		if !subscribed && err == nil {
			err = s.database.relations.Vacuum(ctx, name, iceberg.Chores{Compact: true, Sweep: true, Effort: effort}, waiter)
		}
		if err == nil {
			continue
		}
		switch report := pgerror.From(err, ""); {
		case all && report.Code == pgerror.ObjectNotInPrerequisiteState:
			s.notify(pgerror.Warning, pgerror.New(pgerror.GeneralWarning, "skipping %q: %s", name, report.Message))
		case all && report.Code == pgerror.LockNotAvailable:
			s.notify(pgerror.Warning, pgerror.New(report.Code, "skipping %q: lock not available", name).WithDetail("%s", report.Detail))
		default:
			return err
		}
	}
	return nil
}

func vacuumEffort(options []*pg_query.Node) (iceberg.Effort, error) {
	effort := iceberg.Thorough
	for _, node := range options {
		switch option := node.GetDefElem(); {
		case option.Defname == "full":
			if on, valid := units.Bool(syntax.Text(option.Arg)); on || option.Arg == nil {
				effort = iceberg.Complete
			} else if !valid {
				return 0, pgerror.New(pgerror.SyntaxError, "full requires a Boolean value")
			}
		case !slices.Contains([]string{"analyze", "freeze", "verbose"}, option.Defname):
			return 0, pgerror.Unsupported("the option %s", strings.ToUpper(option.Defname)).WithHint("Leave it out.")
		}
	}
	return effort, nil
}

func (s *Session) tablesToVacuum(ctx context.Context, named []*pg_query.Node) ([]iceberg.Name, error) {
	// A transaction of its own, since the session's would count as a query that needs the old files.
	t := s.database.relations.Begin()
	defer t.Rollback(ctx)
	role, _, err := s.currentRole(ctx)
	if err == nil {
		err = t.Read(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.maintainable(ctx, t.NewScope(role.ID, s.settings.SearchPath(role.Name), s.setting), named)
}

// maintainable returns those of the named tables, or of all, that are in Iceberg and that the role may maintain.
func (s *Session) maintainable(ctx context.Context, scope *relations.Scope, named []*pg_query.Node) (chosen []iceberg.Name, err error) {
	var names []iceberg.Name
	for _, node := range named {
		table := node.GetVacuumRelation().Relation
		name, found := scope.Resolve(table.Schemaname, table.Relname)
		if names = append(names, name); !found {
			return nil, pgerror.New(pgerror.UndefinedTable, "relation %q does not exist", strings.TrimPrefix(table.Schemaname+"."+table.Relname, "."))
		}
	}
	if len(named) == 0 {
		names = slices.DeleteFunc(scope.Names(), func(name iceberg.Name) bool { return relations.IsSystemSchema(name.Namespace) })
	}
	for _, name := range names {
		switch r, err := scope.Relation(ctx, name); {
		case err != nil:
			return nil, err
		case r.Iceberg == nil || relations.IsSystemSchema(name.Namespace):
		case scope.CheckRelation(access.Maintain, r) != nil:
			s.notify(pgerror.Warning, pgerror.New(pgerror.GeneralWarning, "permission denied to vacuum %q, skipping it", name.Table))
		case r.Iceberg.Writable() != nil:
			s.notify(pgerror.Warning, pgerror.New(pgerror.GeneralWarning, "skipping %q, since %v", name, r.Iceberg.Writable()))
		default:
			chosen = append(chosen, name)
		}
	}
	return chosen, nil
}

func isPropertyChange(command *pg_query.Node) bool {
	kind := command.GetAlterTableCmd().GetSubtype()
	return kind == pg_query.AlterTableType_AT_SetRelOptions || kind == pg_query.AlterTableType_AT_ResetRelOptions
}

// setProperties runs an ALTER TABLE that has only SET (…) and RESET (…). A subscribed table takes it too.
func (s *Session) setProperties(ctx context.Context, command *pg_query.AlterTableStmt, statement *Statement) error {
	named := *statement
	named.Name = "ALTER TABLE … SET (…) or RESET (…)"
	if err := s.checkChange(&named, false); err != nil {
		return err
	}
	var options iceberg.Options
	for _, node := range command.Cmds {
		part := node.GetAlterTableCmd()
		if err := change.ReadOptions(&options, part.Def.GetList().GetItems(), part.Subtype == pg_query.AlterTableType_AT_ResetRelOptions); err != nil {
			return err
		}
	}
	scope, err := s.newScope(ctx)
	if err != nil {
		return err
	}
	table, err := s.runnerIn(scope, nil, nil).FindOwned(ctx, command.Relation, command.MissingOk)
	switch {
	case table == nil:
		return err
	case table.Iceberg == nil:
		return pgerror.New(pgerror.WrongObjectType, "%q is not an Iceberg table, and has no properties", table.Name).
			WithHint("Make one with CREATE TABLE … USING iceberg.")
	case options.PartitionBy != nil:
		if err := s.database.config.Launcher.CheckPartitioning(ctx, table.Name, *options.PartitionBy); err != nil {
			return err
		}
	}
	return s.database.relations.SetOptions(ctx, table.Name, options)
}
