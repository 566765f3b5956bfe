package sql

import (
	"context"
	"io"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query"
)

// Call is a statement with its arguments.
type Call struct {
	*Statement
	Arguments []Argument
	// Binary has the wire format of each column, or is nil for text.
	Binary []bool
	// Input asks the client for the data of COPY FROM STDIN.
	Input func(columns int, binary bool) io.Reader
}

// Execute runs a statement. A query goes on under ctx until its result is closed. After an error, from here
// or from the result, the caller must call Fail.
func (s *Session) Execute(ctx context.Context, call Call) (*Result, error) {
	if err := s.Admit(call.Statement); err != nil {
		return nil, err
	}
	if err := call.CheckDatabase(s.login.Database); err != nil {
		return nil, call.locate(err)
	}
	result, err := s.dispatch(ctx, call)
	if err != nil {
		return nil, call.locate(err)
	}
	// The statement may have changed these settings.
	s.limitTransactionTime()
	s.backend.ReportApplication(s.settings.Get("application_name"))
	result.closed = s.sendWarnings
	if call.Fields != nil && !slices.EqualFunc(call.Fields, result.Fields, func(a, b Field) bool { return a.Name == b.Name && a.OID == b.OID }) {
		result.Close()
		return nil, pgerror.New(pgerror.FeatureNotSupported, "cached plan must not change result type")
	}
	return result, nil
}

func (s *Session) describe(ctx context.Context, statement *Statement, parameters []uint32) (query.Description, error) {
	description := query.Description{Parameters: parameters}
	// Some statements hold a query that may have parameters, yet return no rows of it.
	var inner *pg_query.Node
	switch node := statement.Tree.GetNode().(type) {
	case *pg_query.Node_SelectStmt:
		if call := findProcedure(node.SelectStmt); call != nil {
			return call.describe(parameters)
		}
		return s.describeQuery(ctx, node.SelectStmt, parameters)
	case *pg_query.Node_InsertStmt, *pg_query.Node_UpdateStmt, *pg_query.Node_DeleteStmt:
		return s.describeWrite(ctx, statement.Tree, parameters)
	case *pg_query.Node_ExplainStmt:
		return s.describeExplain(ctx, node.ExplainStmt, parameters)
	case *pg_query.Node_VariableShowStmt:
		description.Fields = showFields(node.VariableShowStmt)
	case *pg_query.Node_FetchStmt:
		if !node.FetchStmt.Ismove {
			description.Fields = s.CursorFields(node.FetchStmt.Portalname)
		}
	case *pg_query.Node_ExecuteStmt:
		if prepared := s.prepared[node.ExecuteStmt.Name]; prepared != nil {
			description.Fields = prepared.Fields
		}
	case *pg_query.Node_DeclareCursorStmt:
		inner = node.DeclareCursorStmt.Query
	case *pg_query.Node_CreateTableAsStmt:
		inner = node.CreateTableAsStmt.Query
	}
	if inner.GetSelectStmt() == nil {
		return description, nil
	}
	description, err := s.describeQuery(ctx, inner.GetSelectStmt(), parameters)
	return query.Description{Parameters: description.Parameters}, err
}

func (s *Session) dispatch(ctx context.Context, call Call) (*Result, error) {
	switch node := call.Tree.GetNode().(type) {
	case nil:
		return done("", nil)
	case *pg_query.Node_SelectStmt:
		if procedure := findProcedure(node.SelectStmt); procedure != nil {
			return s.callProcedure(ctx, procedure, call)
		}
		if slices.ContainsFunc(node.SelectStmt.TargetList, isSetConfig) && isBare(node.SelectStmt) {
			return s.setConfig(ctx, node.SelectStmt, call)
		}
		return s.query(ctx, node.SelectStmt, call)
	case *pg_query.Node_InsertStmt:
		return s.write(ctx, "INSERT 0", call)
	case *pg_query.Node_UpdateStmt:
		return s.write(ctx, "UPDATE", call)
	case *pg_query.Node_DeleteStmt:
		return s.write(ctx, "DELETE", call)
	case *pg_query.Node_CopyStmt:
		return s.copy(ctx, node.CopyStmt, call)
	case *pg_query.Node_ExplainStmt:
		return s.explain(ctx, node.ExplainStmt, call)
	case *pg_query.Node_DeclareCursorStmt:
		return done("DECLARE CURSOR", s.declare(ctx, node.DeclareCursorStmt, call))
	case *pg_query.Node_FetchStmt:
		return s.fetch(ctx, node.FetchStmt, call)
	case *pg_query.Node_ClosePortalStmt:
		return s.closeCursor(node.ClosePortalStmt)
	case *pg_query.Node_PrepareStmt:
		return done(call.Name, s.prepare(ctx, node.PrepareStmt, call.Statement))
	case *pg_query.Node_ExecuteStmt:
		return s.withPrepared(ctx, node.ExecuteStmt, call, s.Execute)
	case *pg_query.Node_DeallocateStmt:
		return s.deallocate(node.DeallocateStmt)
	case *pg_query.Node_TransactionStmt:
		return s.controlTransaction(node.TransactionStmt)
	case *pg_query.Node_VariableSetStmt:
		return s.set(node.VariableSetStmt, call.Statement)
	case *pg_query.Node_VariableShowStmt:
		return s.show(node.VariableShowStmt)
	case *pg_query.Node_UnlistenStmt:
		return done("UNLISTEN", nil) // pools send it, and nobody can be listening
	case *pg_query.Node_VacuumStmt:
		return done(strings.Fields(call.Name)[0], s.vacuum(ctx, node.VacuumStmt, call.Statement))
	case *pg_query.Node_AlterTableStmt:
		if slices.ContainsFunc(node.AlterTableStmt.Cmds, func(command *pg_query.Node) bool { return !isPropertyChange(command) }) {
			return s.define(ctx, call)
		}
		return done("ALTER TABLE", s.setProperties(ctx, node.AlterTableStmt, call.Statement))
	case *pg_query.Node_DiscardStmt:
		return s.discard(node.DiscardStmt)
	case *pg_query.Node_CreateSubscriptionStmt:
		return done(call.Name, s.createSubscription(ctx, node.CreateSubscriptionStmt, call.Statement))
	case *pg_query.Node_DropSubscriptionStmt:
		return done(call.Name, s.dropSubscription(ctx, node.DropSubscriptionStmt, call.Statement))
	default:
		if name, edit := s.subscriptionEdit(ctx, call.Statement); edit != nil {
			return done(call.Name, s.alterSubscription(ctx, name, edit, call.Statement))
		}
		return s.define(ctx, call)
	}
}
