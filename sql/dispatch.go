package sql

import (
	"context"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/command/storage"
	"serac/sql/internal/command/subscription"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

// Execute runs a statement. A query goes on under ctx until its result is closed. After an error, from here
// or from the result, the caller must call Fail.
func (s *Session) Execute(ctx context.Context, call Call) (*Result, error) {
	if err := s.Admit(call.Statement); err != nil {
		return nil, err
	}
	if err := call.CheckDatabase(s.databaseName); err != nil {
		return nil, call.locate(err)
	}
	result, err := s.dispatch(ctx, call)
	if err != nil {
		return nil, call.locate(err)
	}
	// The statement may have changed these settings.
	s.transactions.LimitTransactionTime()
	s.backend.ReportApplication(s.variables.Values.Get("application_name"))
	result.closed = s.sendWarnings
	sameField := func(a, b Field) bool { return a.Name == b.Name && a.OID == b.OID }
	if call.Fields != nil && !slices.EqualFunc(call.Fields, result.Fields, sameField) {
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
		if call := subscription.FindProcedure(node.SelectStmt); call != nil {
			return call.Describe(parameters)
		}
		return s.executor().describeQuery(ctx, node.SelectStmt, parameters)
	case *pg_query.Node_InsertStmt, *pg_query.Node_UpdateStmt, *pg_query.Node_DeleteStmt:
		return s.executor().describeWrite(ctx, statement.Tree, parameters)
	case *pg_query.Node_ExplainStmt:
		return s.executor().describeExplain(ctx, node.ExplainStmt, parameters)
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
	description, err := s.executor().describeQuery(ctx, inner.GetSelectStmt(), parameters)
	return query.Description{Parameters: description.Parameters}, err
}

// dispatch gives each kind of statement to the part that runs it.
func (s *Session) dispatch(ctx context.Context, call Call) (*Result, error) {
	e := s.executor()
	switch node := call.Tree.GetNode().(type) {
	case nil:
		return done("", nil)

	case *pg_query.Node_SelectStmt:
		if procedure := subscription.FindProcedure(node.SelectStmt); procedure != nil {
			if err := e.subscriptions(call).Call(ctx, procedure, call.Arguments); err != nil {
				return nil, err
			}
			return &Result{
				Fields: procedure.Fields(),
				tag:    countingTag("SELECT"),
				rows:   textRows([][]string{{""}}),
			}, nil
		}
		if slices.ContainsFunc(node.SelectStmt.TargetList, isSetConfig) && syntax.IsBare(node.SelectStmt) {
			return e.setConfig(ctx, node.SelectStmt, call)
		}
		return e.query(ctx, node.SelectStmt, call)
	case *pg_query.Node_InsertStmt:
		return e.write(ctx, "INSERT 0", call)
	case *pg_query.Node_UpdateStmt:
		return e.write(ctx, "UPDATE", call)
	case *pg_query.Node_DeleteStmt:
		return e.write(ctx, "DELETE", call)
	case *pg_query.Node_CopyStmt:
		return e.copy(ctx, node.CopyStmt, call)
	case *pg_query.Node_ExplainStmt:
		if execute := node.ExplainStmt.Query.GetExecuteStmt(); execute != nil {
			return s.withPrepared(ctx, execute, call, func(ctx context.Context, prepared Call) (*Result, error) {
				return e.explain(ctx, prepared.Tree, node.ExplainStmt.Options, prepared)
			})
		}
		return e.explain(ctx, node.ExplainStmt.Query, node.ExplainStmt.Options, call)

	case *pg_query.Node_DeclareCursorStmt:
		return done("DECLARE CURSOR", e.declare(ctx, node.DeclareCursorStmt, call))
	case *pg_query.Node_FetchStmt:
		return e.fetch(ctx, node.FetchStmt, call)
	case *pg_query.Node_ClosePortalStmt:
		return done(e.transaction.CloseCursor(node.ClosePortalStmt.Portalname))
	case *pg_query.Node_PrepareStmt:
		return done(call.Name, s.prepare(ctx, node.PrepareStmt, call.Statement))
	case *pg_query.Node_ExecuteStmt:
		return s.withPrepared(ctx, node.ExecuteStmt, call, s.Execute)
	case *pg_query.Node_DeallocateStmt:
		return s.deallocate(node.DeallocateStmt)

	case *pg_query.Node_TransactionStmt:
		return done(s.transactions.Run(node.TransactionStmt))
	case *pg_query.Node_VariableSetStmt:
		return done(call.Name, e.transaction.Set(call.Statement.Statement))
	case *pg_query.Node_VariableShowStmt:
		rows, err := s.variables.Show(node.VariableShowStmt.Name)
		return &Result{Fields: showFields(node.VariableShowStmt), tag: fixedTag("SHOW"), rows: textRows(rows)}, err
	case *pg_query.Node_DiscardStmt:
		return s.discard(node.DiscardStmt)
	case *pg_query.Node_UnlistenStmt:
		return done("UNLISTEN", nil) // pools send it, and nobody can be listening

	case *pg_query.Node_VacuumStmt:
		return done(strings.Fields(call.Name)[0], e.storage(call).Vacuum(ctx, node.VacuumStmt))
	case *pg_query.Node_AlterTableStmt:
		if storage.ChangesOnlyProperties(node.AlterTableStmt) {
			return done("ALTER TABLE", e.storage(call).SetProperties(ctx, node.AlterTableStmt))
		}
	case *pg_query.Node_CreateSubscriptionStmt:
		return done(call.Name, e.subscriptions(call).Create(ctx, node.CreateSubscriptionStmt))
	case *pg_query.Node_DropSubscriptionStmt:
		return done(call.Name, e.subscriptions(call).Drop(ctx, node.DropSubscriptionStmt))
	}
	if subscription.Altered(call.Tree) != "" {
		return done(call.Name, e.subscriptions(call).Alter(ctx))
	}
	return e.define(ctx, call)
}

// discard has work only for ALL: a session keeps no plans, sequences or temporary tables.
func (s *Session) discard(command *pg_query.DiscardStmt) (*Result, error) {
	if command.Target == pg_query.DiscardMode_DISCARD_ALL {
		if err := s.transactions.Current.DiscardSettings(); err != nil {
			return nil, err
		}
		clear(s.prepared)
	}
	return done(strings.ReplaceAll(command.Target.String(), "_", " "), nil)
}
