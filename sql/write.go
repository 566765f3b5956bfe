package sql

import (
	"context"
	"fmt"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/change"
	"serac/sql/internal/locks"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
)

func (s *Session) runnerIn(scope *relations.Scope, parameters []uint32, arguments []Argument) *change.Runner {
	return &change.Runner{
		Engine: s.database.engine, Scope: scope, Parameters: parameters, Arguments: arguments,
		CheckWritable: s.database.config.Launcher.CheckWritable, Notify: s.notify, SessionRole: s.identity().Session,
	}
}

// waiter is how the session waits for a lock.
func (s *Session) waiter() locks.Waiter {
	return locks.Waiter{ProcessID: s.ProcessID(), Timeout: s.settings.Timeout("lock_timeout")}
}

// change runs a statement that edits the catalog, and returns the scope in which it did. The statement starts again
// after it has taken a lock, and only the notices of its last attempt are sent.
func (s *Session) change(ctx context.Context, call Call, run func(*change.Runner) error) (*relations.Scope, error) {
	if err := s.checkWrite(call.Statement); err != nil {
		return nil, err
	}
	// Any other statement would change a table by what it held before.
	if _, past := s.settings.AsOf(); past && call.Tree.GetCreateTableAsStmt() == nil {
		return nil, pgerror.New(pgerror.ReadOnlySQLTransaction, "cannot execute %s while serac.as_of is set", call.Name).
			WithHint("RESET serac.as_of first. CREATE TABLE … AS SELECT can save the old rows.")
	}
	statement := relations.Statement{Waiter: s.waiter(), KeepsSnapshot: s.keepsSnapshot()}
	var scope *relations.Scope
	var notices []notice
	err := s.transaction.Change(ctx, statement, func() (err error) {
		notices = nil
		scope, err = s.openScope(ctx, statement.KeepsSnapshot)
		if err != nil {
			return err
		}
		runner := s.runnerIn(scope, call.Parameters, call.Arguments)
		runner.Notify = func(severity pgerror.Severity, report *pgerror.Error) {
			notices = append(notices, notice{severity, report})
		}
		return run(runner)
	})
	for _, n := range notices {
		s.notify(n.severity, n.report)
	}
	if err != nil {
		return nil, err
	}
	return scope, s.warnOfStaleTables(ctx, scope)
}

// notice is a message that is yet to be sent.
type notice struct {
	severity pgerror.Severity
	report   *pgerror.Error
}

func (s *Session) describeWrite(ctx context.Context, tree *pg_query.Node, parameters []uint32) (query.Description, error) {
	scope, err := s.newScope(ctx)
	if err != nil {
		return query.Description{}, err
	}
	return s.runnerIn(scope, parameters, nil).DescribeWrite(ctx, tree)
}

// write runs INSERT, UPDATE and DELETE.
func (s *Session) write(ctx context.Context, command string, call Call) (*Result, error) {
	var count int64
	var returning *pg_query.SelectStmt
	scope, err := s.change(ctx, call, func(r *change.Runner) (err error) {
		count, returning, err = r.Write(ctx, call.Tree)
		return err
	})
	tag := fmt.Sprint(command, " ", count)
	if err != nil || returning == nil {
		return done(tag, err)
	}
	rows, err := s.database.engine.Run(ctx, scope, returning, call.Parameters, call.Arguments, call.Binary)
	if err != nil {
		return nil, err
	}
	return &Result{Fields: rows.Fields(), tag: fixedTag(tag), rows: rows}, nil
}

// define runs the statements that change definitions, and refuses all others.
func (s *Session) define(ctx context.Context, call Call) (*Result, error) {
	var run func(*change.Runner) error
	tag := strings.NewReplacer(" OR REPLACE", "", " UNLOGGED", "", " USER", " ROLE", " GROUP", " ROLE").Replace(call.Name)
	switch node := call.Tree.GetNode().(type) {
	case *pg_query.Node_CreateSchemaStmt:
		run = func(r *change.Runner) error { return r.CreateSchema(ctx, node.CreateSchemaStmt) }
	case *pg_query.Node_CreateStmt:
		run = func(r *change.Runner) error { return r.CreateTable(ctx, node.CreateStmt) }
	case *pg_query.Node_CreateTableAsStmt:
		run = func(r *change.Runner) error {
			count, err := r.CreateTableAs(ctx, node.CreateTableAsStmt)
			if tag = fmt.Sprint("SELECT ", count); count < 0 {
				tag = "CREATE TABLE AS"
			}
			return err
		}
	case *pg_query.Node_ViewStmt:
		tag, run = "CREATE VIEW", func(r *change.Runner) error { return r.CreateView(ctx, node.ViewStmt, call.Text) }
	case *pg_query.Node_AlterTableStmt:
		run = func(r *change.Runner) error { return r.AlterTable(ctx, node.AlterTableStmt) }
	case *pg_query.Node_RenameStmt:
		run = func(r *change.Runner) error { return r.Rename(ctx, node.RenameStmt) }
	case *pg_query.Node_AlterObjectSchemaStmt:
		run = func(r *change.Runner) error { return r.SetSchema(ctx, node.AlterObjectSchemaStmt) }
	case *pg_query.Node_TruncateStmt:
		tag, run = "TRUNCATE TABLE", func(r *change.Runner) error { return r.Truncate(ctx, node.TruncateStmt) }
	case *pg_query.Node_DropStmt:
		run = func(r *change.Runner) error { return r.Drop(ctx, node.DropStmt) }
	case *pg_query.Node_CreateRoleStmt:
		tag, run = "CREATE ROLE", func(r *change.Runner) error { return r.CreateRole(ctx, node.CreateRoleStmt) }
	case *pg_query.Node_AlterRoleStmt:
		tag, run = "ALTER ROLE", func(r *change.Runner) error { return r.AlterRole(node.AlterRoleStmt) }
	case *pg_query.Node_DropRoleStmt:
		tag, run = "DROP ROLE", func(r *change.Runner) error { return s.dropRoles(ctx, r, node.DropRoleStmt) }
	case *pg_query.Node_GrantRoleStmt:
		tag, run = tag+" ROLE", func(r *change.Runner) error { return r.GrantRole(node.GrantRoleStmt) }
	case *pg_query.Node_GrantStmt:
		run = func(r *change.Runner) error { return r.Grant(ctx, node.GrantStmt) }
	case *pg_query.Node_AlterOwnerStmt:
		run = func(r *change.Runner) error { return r.AlterOwner(ctx, node.AlterOwnerStmt) }
	case *pg_query.Node_MergeStmt:
		run = func(r *change.Runner) error { return r.Merge(ctx, node.MergeStmt) }
	case *pg_query.Node_CreatePublicationStmt, *pg_query.Node_AlterPublicationStmt:
		return nil, pgerror.Unsupported("%s", call.Name).WithHint("This is Serac, which only subscribes. Run the statement on the publisher.")
	case *pg_query.Node_CallStmt:
		return nil, pgerror.Unsupported("CALL").WithHint("Serac has only functions. Call them with SELECT, as in SELECT serac.sync('name').")
	default:
		return nil, pgerror.Unsupported("this %s statement", call.Name)
	}
	_, err := s.change(ctx, call, run)
	return done(tag, err)
}
