package sql

import (
	"context"
	"slices"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/relations"
	"serac/sql/internal/settings"
)

// transaction is a block, or the implicit transaction around the statements of one request.
type transaction struct {
	*relations.Transaction
	block, failed bool
	began         time.Time
	// timeout is nil unless transaction_timeout is set.
	timeout *time.Timer
	// savepoints start with an unnamed one for the transaction itself.
	savepoints []savepoint
	cursors    map[string]*cursor
	// live is nil until a table is read under serac.live_reads.
	live *replication.LiveRead
}

type savepoint struct {
	name     string
	settings settings.Settings
	edits    relations.Edits
}

// Status is 'I' outside a block, 'T' in one, and 'E' in one that has failed.
func (s *Session) Status() byte {
	switch {
	case s.transaction == nil || !s.transaction.block:
		return 'I'
	case s.transaction.failed:
		return 'E'
	default:
		return 'T'
	}
}

// Idle reports that no transaction is open, so that the portals of the last one must go.
func (s *Session) Idle() bool { return s.transaction == nil }

// EndRequest commits the implicit transaction, if there is one.
func (s *Session) EndRequest() error {
	if s.transaction == nil || s.transaction.block {
		return nil
	}
	return s.commit()
}

// Fail records an error. A block loses its edits since the last savepoint at once, so that it holds up nobody.
func (s *Session) Fail() {
	s.sendWarnings()
	if t := s.transaction; s.Status() == 'I' {
		s.rollback()
	} else {
		t.failed = true
		t.closeCursors(len(t.savepoints) - 1)
		t.RollbackTo(context.Background(), t.savepoints[len(t.savepoints)-1].edits)
		if len(t.savepoints) == 1 {
			s.backend.ReportTransaction(time.Time{}) // nothing is left of it
		}
	}
}

// Admit opens a transaction if there is none. In a failed block it refuses all but the way out.
func (s *Session) Admit(statement *Statement) error {
	if s.transaction == nil {
		s.beginTransaction()
	}
	exits := []pg_query.TransactionStmtKind{
		pg_query.TransactionStmtKind_TRANS_STMT_COMMIT, pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK, pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO,
	}
	if s.Status() == 'E' && statement.Tree != nil && !slices.Contains(exits, statement.Tree.GetTransactionStmt().GetKind()) {
		return pgerror.New(pgerror.InFailedSQLTransaction, "current transaction is aborted, commands ignored until end of transaction block")
	}
	return nil
}

func (s *Session) beginTransaction() {
	s.transaction = &transaction{
		Transaction: s.database.relations.Begin(), began: time.Now(), savepoints: []savepoint{{settings: s.settings}}, cursors: map[string]*cursor{},
	}
	s.backend.ReportTransaction(s.transaction.began)
	s.limitTransactionTime()
}

func (s *Session) forgetTransaction() {
	stopTimer(s.transaction.timeout)
	s.transaction = nil
	s.backend.ReportTransaction(time.Time{})
}

func (s *Session) commit() error {
	t := s.transaction
	t.closeCursors(0)
	t.endLiveRead()
	err := t.Commit(context.Background())
	if err != nil {
		s.settings = t.savepoints[0].settings
	}
	s.settings = s.settings.EndTransaction()
	s.forgetTransaction()
	return err
}

func (s *Session) rollback() {
	if t := s.transaction; t != nil {
		t.closeCursors(0)
		t.endLiveRead()
		t.Rollback(context.Background())
		s.settings = t.savepoints[0].settings
		s.forgetTransaction()
	}
}

// checkWrite refuses a change in a read-only transaction.
func (s *Session) checkWrite(statement *Statement) error {
	if s.settings.Get("transaction_read_only") == "on" {
		return pgerror.New(pgerror.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", statement.Name)
	}
	return nil
}

// checkChange admits a command that cannot be undone. Some must be alone in their request too, as in Postgres.
func (s *Session) checkChange(statement *Statement, alone bool) error {
	if s.transaction.block || s.transaction.HasEdits() || alone && statement.together {
		return inBlock(statement.Name)
	}
	return s.checkWrite(statement)
}

func inBlock(command string) error {
	return pgerror.New(pgerror.ActiveSQLTransaction, "%s cannot run inside a transaction block", command).
		WithHint("Send it by itself, with autocommit on.")
}
