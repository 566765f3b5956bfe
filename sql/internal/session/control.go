// Package session keeps what a client's session has between its statements: run-time parameters, and the open
// transaction with its savepoints, cursors and timeouts. Nothing here is safe for concurrent use.
package session

import (
	"context"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/activity"
	"serac/sql/internal/relations"
)

// Control begins and ends the transactions of one session, and shows other sessions whether one is open.
type Control struct {
	Store     *relations.Store
	Variables *Variables
	Backend   *activity.Backend
	// Terminate ends the client's connection. A timeout calls it from another goroutine.
	Terminate func(cause error)

	// Current is nil between transactions.
	Current *Transaction
}

// Status is 'I' outside a block, 'T' in one, and 'E' in one that has failed.
func (c *Control) Status() byte {
	switch {
	case c.Current == nil || !c.Current.block:
		return 'I'
	case c.Current.failed:
		return 'E'
	default:
		return 'T'
	}
}

// Admit opens a transaction if there is none. In a failed block it refuses all but COMMIT and ROLLBACK.
func (c *Control) Admit(statement *pg_query.Node) error {
	if c.Current == nil {
		c.begin()
	}
	if c.Status() != 'E' || statement == nil {
		return nil
	}
	switch statement.GetTransactionStmt().GetKind() {
	case pg_query.TransactionStmtKind_TRANS_STMT_COMMIT, pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK,
		pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return nil
	default:
		return pgerror.New(pgerror.InFailedSQLTransaction,
			"current transaction is aborted, commands ignored until end of transaction block")
	}
}

// Run runs BEGIN, COMMIT, ROLLBACK and the commands on savepoints, and returns the command tag.
func (c *Control) Run(statement *pg_query.TransactionStmt) (tag string, err error) {
	t := c.Current
	switch statement.Kind {
	case pg_query.TransactionStmtKind_TRANS_STMT_BEGIN:
		return "BEGIN", c.beginBlock(statement.Options)
	case pg_query.TransactionStmtKind_TRANS_STMT_START:
		return "START TRANSACTION", c.beginBlock(statement.Options)
	case pg_query.TransactionStmtKind_TRANS_STMT_COMMIT:
		if !t.failed {
			return "COMMIT", c.endBlock(true, statement.Chain)
		}
		fallthrough
	case pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return "ROLLBACK", c.endBlock(false, statement.Chain)
	case pg_query.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		return "SAVEPOINT", t.addSavepoint(statement.SavepointName)
	case pg_query.TransactionStmtKind_TRANS_STMT_RELEASE:
		return "RELEASE", t.leaveSavepoint("RELEASE SAVEPOINT", statement.SavepointName, false)
	case pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return "ROLLBACK", t.leaveSavepoint("ROLLBACK TO SAVEPOINT", statement.SavepointName, true)
	default:
		return "", pgerror.Unsupported("two-phase commit")
	}
}

func (c *Control) beginBlock(modes []*pg_query.Node) error {
	if c.Current.block {
		c.Variables.Notify(pgerror.Warning,
			pgerror.New(pgerror.ActiveSQLTransaction, "there is already a transaction in progress"))
	}
	c.Current.block = true
	return c.Variables.setModes(c.Current.Transaction, modes, "")
}

// endBlock begins another block with the same modes if chain is set.
func (c *Control) endBlock(commit, chain bool) error {
	switch {
	case !c.Current.block && chain:
		return errOutsideBlock("AND CHAIN")
	case !c.Current.block:
		c.Variables.Notify(pgerror.Warning,
			pgerror.New(pgerror.NoActiveSQLTransaction, "there is no transaction in progress"))
	}
	ended := c.Variables.Values
	if !commit {
		c.Rollback()
	} else if err := c.commit(); err != nil {
		return err
	}
	if !chain {
		return nil
	}
	c.begin()
	c.Current.block = true
	for _, mode := range []string{"transaction_isolation", "transaction_read_only", "transaction_deferrable"} {
		if err := c.Variables.Set(c.Current.Transaction, mode, ended.Get(mode), true); err != nil {
			return err
		}
	}
	return nil
}

// EndRequest commits the implicit transaction, if there is one.
func (c *Control) EndRequest() error {
	if c.Current == nil || c.Current.block {
		return nil
	}
	return c.commit()
}

// Fail records an error. A block loses its edits since the last savepoint at once, so that it holds up nobody.
func (c *Control) Fail() {
	if c.Status() == 'I' {
		c.Rollback()
		return
	}
	c.Current.failed = true
	c.Current.undoSinceSavepoint()
	if len(c.Current.savepoints) == 1 {
		c.Backend.ReportTransaction(time.Time{}) // nothing is left of it
	}
}

func (c *Control) begin() {
	c.Current = &Transaction{
		Transaction: c.Store.Begin(), Variables: c.Variables, Began: time.Now(),
		savepoints: []savepoint{{settings: c.Variables.Values}}, cursors: map[string]*Cursor{},
	}
	c.Backend.ReportTransaction(c.Current.Began)
	c.LimitTransactionTime()
}

func (c *Control) commit() error {
	t := c.Current
	t.closeCursors(0)
	t.EndLiveRead()
	err := t.Commit(context.Background())
	if err != nil {
		c.Variables.Values = t.savepoints[0].settings
	}
	c.Variables.Values = c.Variables.Values.EndTransaction()
	c.forget()
	return err
}

// Rollback ends the open transaction, if there is one.
func (c *Control) Rollback() {
	t := c.Current
	if t == nil {
		return
	}
	t.closeCursors(0)
	t.EndLiveRead()
	t.Rollback(context.Background())
	c.Variables.Values = t.savepoints[0].settings
	c.forget()
}

func (c *Control) forget() {
	stopTimer(c.Current.timeout)
	c.Current = nil
	c.Backend.ReportTransaction(time.Time{})
}
