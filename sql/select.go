package sql

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

func (e *executor) describeQuery(
	ctx context.Context, statement *pg_query.SelectStmt, parameters []uint32,
) (query.Description, error) {
	scope, err := e.newScope(ctx)
	if err != nil {
		return query.Description{}, err
	}
	description, err := e.database.engine.Describe(ctx, scope, statement, parameters)
	description.Fields = append([]Field{}, description.Fields...) // a query without columns still returns rows
	return description, err
}

func (e *executor) startQuery(ctx context.Context, statement *pg_query.SelectStmt, call Call) (*query.Rows, error) {
	scope, err := e.newScope(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := e.database.engine.Run(ctx, scope, statement, call.Parameters, call.Arguments, call.Binary)
	if err != nil {
		return nil, err
	}
	if err := e.warnOfStaleTables(ctx, scope); err != nil {
		rows.Close()
		return nil, err
	}
	return rows, nil
}

func (e *executor) query(ctx context.Context, statement *pg_query.SelectStmt, call Call) (*Result, error) {
	rows, err := e.startQuery(ctx, statement, call)
	if err != nil {
		return nil, err
	}
	return &Result{Fields: append([]Field{}, rows.Fields()...), tag: countingTag("SELECT"), rows: rows}, nil
}

// warnOfStaleTables tells the client of the replicas in a statement that are not following their source.
func (e *executor) warnOfStaleTables(ctx context.Context, scope *relations.Scope) error {
	for _, warning := range scope.Warnings() {
		e.variables.Notify(pgerror.Warning, warning)
	}
	opened := scope.Opened()
	for _, name := range slices.SortedFunc(maps.Keys(opened), iceberg.Name.Compare) {
		warning, err := e.staleness(ctx, scope, opened[name])
		if err != nil {
			return err
		}
		if live := e.transaction.Live; warning == nil && live != nil && opened[name].View == nil {
			warning = live.Warning(name)
		}
		if warning != nil {
			e.variables.Notify(pgerror.Warning, warning)
		}
	}
	return nil
}

// staleness returns nil unless the relation is a replica that is not following its source.
func (e *executor) staleness(
	ctx context.Context, scope *relations.Scope, r *relations.Relation,
) (*pgerror.Error, error) {
	// A side table is as fresh as its replica.
	if r.View != nil || relations.IsSystemSchema(r.Name.Namespace) {
		return nil, nil
	}
	seesErrorsOf := func(owner string) bool { return scope.Access().SeesErrorsOf(scope.Role, owner) }
	read := replication.TableVersion{Name: r.Name, Version: r.Iceberg, LastWrite: lastWrite(r)}
	return e.database.config.Replication.Monitor.Staleness(ctx, read, seesErrorsOf)
}

// lastWrite returns the properties of the last change to a table's rows.
func lastWrite(r *relations.Relation) map[string]string {
	if r.Iceberg != nil {
		return r.Iceberg.Snapshots().LastWrite()
	}
	return r.LastWrite
}

// evaluate computes some expressions with the arguments of a call.
func (e *executor) evaluate(ctx context.Context, expressions []*pg_query.Node, call Call) (values [][]byte, err error) {
	rows, err := e.startQuery(ctx, syntax.Select(expressions), call)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	row, err := rows.Next()
	for _, value := range row {
		values = append(values, bytes.Clone(value))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if _, after := rows.Next(); err != nil || !errors.Is(after, io.EOF) {
		return nil, pgerror.Unsupported("a set-returning function here")
	}
	return values, nil
}

func (e *executor) declare(ctx context.Context, command *pg_query.DeclareCursorStmt, call Call) error {
	return e.transaction.Declare(ctx, call.Statement.Statement, func(ctx context.Context) (*query.Rows, error) {
		return e.startQuery(ctx, command.Query.GetSelectStmt(), call)
	})
}

// fetch runs FETCH and MOVE.
func (e *executor) fetch(ctx context.Context, command *pg_query.FetchStmt, call Call) (*Result, error) {
	cursor, err := e.transaction.Cursor(command.Portalname)
	if err != nil {
		return nil, err
	}
	rows, err := cursor.Fetch(ctx, command, call.Binary)
	if err != nil {
		return nil, err
	}
	if !command.Ismove {
		return &Result{Fields: cursor.Fields(), tag: countingTag("FETCH"), rows: rows}, nil
	}
	for moved := 0; ; moved++ {
		if _, err := rows.Next(); errors.Is(err, io.EOF) {
			return done(countingTag("MOVE")(moved), nil)
		} else if err != nil {
			return nil, err
		}
	}
}
