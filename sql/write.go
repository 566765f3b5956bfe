package sql

import (
	"context"
	"fmt"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/command/dcl"
	"serac/sql/internal/command/ddl"
	"serac/sql/internal/command/dml"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
)

// runner returns the runner of DDL, which has those of DML and DCL as its Rows and Roles.
func (e *executor) runner(scope *relations.Scope, parameters []uint32, arguments []Argument) *ddl.Runner {
	names := &resolve.Resolver{
		Scope: scope, CheckWritable: e.database.config.Replication.Tables.CheckWritable, Notify: e.variables.Notify,
		SessionRole: e.variables.Values.Identity().Session,
	}
	return &ddl.Runner{
		Engine: e.database.engine, Scope: scope, Names: names,
		Rows: &dml.Writer{
			Engine:     e.database.engine,
			Scope:      scope,
			Names:      names,
			Parameters: parameters,
			Arguments:  arguments,
		},
		Roles: &dcl.Runner{Scope: scope, Names: names},
	}
}

// change runs a statement that edits the catalog, and returns the scope in which it did. The statement starts again
// after it has taken a lock, and only the notices of its last attempt are sent.
func (e *executor) change(ctx context.Context, call Call, run func(*ddl.Runner) error) (*relations.Scope, error) {
	if err := e.transaction.CheckReadWrite(call.Name); err != nil {
		return nil, err
	}
	// Any other statement would change a table by what it held before.
	if _, past := e.variables.Values.AsOf(); past && call.Tree.GetCreateTableAsStmt() == nil {
		return nil, pgerror.New(pgerror.ReadOnlySQLTransaction,
			"cannot execute %s while serac.as_of is set", call.Name).
			WithHint("RESET serac.as_of first. CREATE TABLE … AS SELECT can save the old rows.")
	}
	statement := relations.Statement{Waiter: e.waiter(), KeepsSnapshot: e.transaction.KeepsSnapshot()}
	var scope *relations.Scope
	var notices []notice
	err := e.transaction.Change(ctx, statement, func() (err error) {
		notices = nil
		scope, err = e.openScope(ctx, statement.KeepsSnapshot)
		if err != nil {
			return err
		}
		runner := e.runner(scope, call.Parameters, call.Arguments)
		runner.Names.Notify = func(severity pgerror.Severity, report *pgerror.Error) {
			notices = append(notices, notice{severity, report})
		}
		return run(runner)
	})
	for _, n := range notices {
		e.variables.Notify(n.severity, n.report)
	}
	if err != nil {
		return nil, err
	}
	return scope, e.warnOfStaleTables(ctx, scope)
}

// notice is a message that is yet to be sent.
type notice struct {
	severity pgerror.Severity
	report   *pgerror.Error
}

func (e *executor) describeWrite(
	ctx context.Context, tree *pg_query.Node, parameters []uint32,
) (query.Description, error) {
	scope, err := e.newScope(ctx)
	if err != nil {
		return query.Description{}, err
	}
	return e.runner(scope, parameters, nil).Rows.Describe(ctx, tree)
}

// write runs INSERT, UPDATE and DELETE.
func (e *executor) write(ctx context.Context, command string, call Call) (*Result, error) {
	var count int64
	var returning *pg_query.SelectStmt
	scope, err := e.change(ctx, call, func(r *ddl.Runner) (err error) {
		count, returning, err = r.Rows.Write(ctx, call.Tree)
		return err
	})
	tag := fmt.Sprint(command, " ", count)
	if err != nil || returning == nil {
		return done(tag, err)
	}
	rows, err := e.database.engine.Run(ctx, scope, returning, call.Parameters, call.Arguments, call.Binary)
	if err != nil {
		return nil, err
	}
	return &Result{Fields: rows.Fields(), tag: fixedTag(tag), rows: rows}, nil
}
