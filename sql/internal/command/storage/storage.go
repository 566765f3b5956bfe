// Package storage runs VACUUM, ANALYZE and ALTER TABLE … SET (…). They change how an Iceberg table is stored and not
// its rows, so they work on subscribed tables too, and take effect outside the session's transaction.
package storage

import (
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/command/tableoption"
	"serac/sql/internal/locks"
	"serac/sql/internal/relations"
	"serac/sql/internal/session"
	"serac/sql/internal/syntax"
)

// Runner runs one statement.
type Runner struct {
	Replication *replication.Service
	Store       *relations.Store
	Transaction *session.Transaction
	Statement   syntax.Statement
	Notify      pgerror.Notify
	Waiter      locks.Waiter
	// NewScope reads the catalog for the statement.
	NewScope func(context.Context) (*relations.Scope, error)
}

// ChangesOnlyProperties reports whether an ALTER TABLE has nothing but SET (…) and RESET (…).
func ChangesOnlyProperties(command *pg_query.AlterTableStmt) bool {
	return !slices.ContainsFunc(command.Cmds, func(node *pg_query.Node) bool {
		kind := node.GetAlterTableCmd().GetSubtype()
		return kind != pg_query.AlterTableType_AT_SetRelOptions && kind != pg_query.AlterTableType_AT_ResetRelOptions
	})
}

// SetProperties runs an ALTER TABLE that has only SET (…) and RESET (…). A subscribed table takes it too.
func (r *Runner) SetProperties(ctx context.Context, command *pg_query.AlterTableStmt) error {
	named := r.Statement
	named.Name = "ALTER TABLE … SET (…) or RESET (…)"
	if err := r.Transaction.CheckIrreversible(named, false); err != nil {
		return err
	}
	var options iceberg.Options
	for _, node := range command.Cmds {
		part := node.GetAlterTableCmd()
		err := tableoption.Read(&options, part.Def.GetList().GetItems(),
			part.Subtype == pg_query.AlterTableType_AT_ResetRelOptions)
		if err != nil {
			return err
		}
	}
	scope, err := r.NewScope(ctx)
	if err != nil {
		return err
	}
	names := resolve.Resolver{Scope: scope, Notify: r.Notify}
	table, err := names.Owned(ctx, command.Relation, command.MissingOk)
	switch {
	case table == nil:
		return err
	case table.Iceberg == nil:
		return pgerror.New(pgerror.WrongObjectType, "%q is not an Iceberg table, and has no properties", table.Name).
			WithHint("Make one with CREATE TABLE … USING iceberg.")
	case options.PartitionBy != nil:
		if err := r.Replication.Tables.CheckPartitioning(ctx, table.Name, *options.PartitionBy); err != nil {
			return err
		}
	}
	return r.Store.SetOptions(ctx, table.Name, options)
}
