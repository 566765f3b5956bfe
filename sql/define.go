package sql

import (
	"context"
	"fmt"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/command/dcl"
	"serac/sql/internal/command/ddl"
)

// commandTags makes a command tag of a statement's first keywords.
var commandTags = strings.NewReplacer(" OR REPLACE", "", " UNLOGGED", "", " USER", " ROLE", " GROUP", " ROLE")

// define runs the statements that change definitions, and refuses all others.
func (e *executor) define(ctx context.Context, call Call) (*Result, error) {
	var run func(*ddl.Runner) error
	tag := commandTags.Replace(call.Name)
	switch node := call.Tree.GetNode().(type) {
	case *pg_query.Node_CreateSchemaStmt:
		run = func(r *ddl.Runner) error { return r.CreateSchema(ctx, node.CreateSchemaStmt) }
	case *pg_query.Node_CreateStmt:
		run = func(r *ddl.Runner) error { return r.CreateTable(ctx, node.CreateStmt) }
	case *pg_query.Node_CreateTableAsStmt:
		run = func(r *ddl.Runner) error {
			count, err := r.CreateTableAs(ctx, node.CreateTableAsStmt)
			tag = fmt.Sprint("SELECT ", count)
			if count < 0 {
				tag = "CREATE TABLE AS"
			}
			return err
		}
	case *pg_query.Node_ViewStmt:
		tag = "CREATE VIEW"
		run = func(r *ddl.Runner) error { return r.CreateView(ctx, node.ViewStmt, call.Text) }
	case *pg_query.Node_AlterTableStmt:
		run = func(r *ddl.Runner) error { return r.AlterTable(ctx, node.AlterTableStmt) }
	case *pg_query.Node_RenameStmt:
		run = func(r *ddl.Runner) error {
			if node.RenameStmt.RenameType == pg_query.ObjectType_OBJECT_ROLE {
				return r.Roles.RenameRole(node.RenameStmt.Subname, node.RenameStmt.Newname)
			}
			return r.Rename(ctx, node.RenameStmt)
		}
	case *pg_query.Node_AlterObjectSchemaStmt:
		run = func(r *ddl.Runner) error { return r.SetSchema(ctx, node.AlterObjectSchemaStmt) }
	case *pg_query.Node_TruncateStmt:
		tag = "TRUNCATE TABLE"
		run = func(r *ddl.Runner) error { return r.Rows.Truncate(ctx, node.TruncateStmt) }
	case *pg_query.Node_DropStmt:
		run = func(r *ddl.Runner) error { return r.Drop(ctx, node.DropStmt) }
	case *pg_query.Node_CreateRoleStmt:
		tag = "CREATE ROLE"
		run = func(r *ddl.Runner) error { return r.Roles.CreateRole(ctx, node.CreateRoleStmt) }
	case *pg_query.Node_AlterRoleStmt:
		tag = "ALTER ROLE"
		run = func(r *ddl.Runner) error { return r.Roles.AlterRole(node.AlterRoleStmt) }
	case *pg_query.Node_DropRoleStmt:
		tag = "DROP ROLE"
		run = func(r *ddl.Runner) error { return e.dropRoles(ctx, r.Roles, node.DropRoleStmt) }
	case *pg_query.Node_GrantRoleStmt:
		tag += " ROLE"
		run = func(r *ddl.Runner) error { return r.Roles.GrantRole(node.GrantRoleStmt) }
	case *pg_query.Node_GrantStmt:
		run = func(r *ddl.Runner) error { return r.Roles.Grant(ctx, node.GrantStmt) }
	case *pg_query.Node_AlterOwnerStmt:
		run = func(r *ddl.Runner) error { return r.Roles.AlterSchemaOwner(ctx, node.AlterOwnerStmt) }
	case *pg_query.Node_MergeStmt:
		run = func(r *ddl.Runner) error { return r.Rows.Merge(ctx, node.MergeStmt) }
	case *pg_query.Node_CreatePublicationStmt, *pg_query.Node_AlterPublicationStmt:
		return nil, pgerror.Unsupported("%s", call.Name).
			WithHint("This is Serac, which only subscribes. Run the statement on the publisher.")
	case *pg_query.Node_CallStmt:
		return nil, pgerror.Unsupported("CALL").
			WithHint("Serac has only functions. Call them with SELECT, as in SELECT serac.sync('name').")
	default:
		return nil, pgerror.Unsupported("this %s statement", call.Name)
	}
	_, err := e.change(ctx, call, run)
	return done(tag, err)
}

func (e *executor) dropRoles(ctx context.Context, roles *dcl.Runner, statement *pg_query.DropRoleStmt) error {
	subscriptions, err := e.database.config.Replication.Monitor.List(ctx)
	if err != nil {
		return err
	}
	owned := map[access.ID][]string{}
	for _, sub := range subscriptions {
		owner := access.ParseID(sub.Owner)
		owned[owner] = append(owned[owner], sub.Name)
	}
	return roles.DropRoles(ctx, statement, owned)
}
