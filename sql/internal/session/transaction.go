package session

import (
	"context"
	"slices"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
	"serac/sql/internal/settings"
	"serac/sql/internal/syntax"
)

const maxSavepoints = 10_000

// Transaction is a transaction block, or the implicit transaction around the statements of one request.
type Transaction struct {
	*relations.Transaction
	Variables *Variables
	Began     time.Time
	// Live is nil until a table is read under serac.live_reads.
	Live *replication.LiveRead

	block, failed bool
	// timeout is nil unless transaction_timeout is set.
	timeout *time.Timer
	// savepoints start with an unnamed one for the transaction itself.
	savepoints []savepoint
	cursors    map[string]*Cursor
}

type savepoint struct {
	name     string
	settings settings.Settings
	edits    relations.Savepoint
}

// CurrentRole returns current_user, and the roles and privileges as they are now. It takes no snapshot of the catalog.
func (t *Transaction) CurrentRole(ctx context.Context) (*access.Role, *access.State, error) {
	if err := t.Privileges.Refresh(ctx); err != nil {
		return nil, nil, err
	}
	role, err := t.Variables.Role(t.Access())
	return role, t.Access(), err
}

// KeepsSnapshot reports whether the next statement must go on with the catalog that the transaction has read.
func (t *Transaction) KeepsSnapshot() bool {
	return t.HasRead() && !strings.HasPrefix(t.Variables.Values.Get("transaction_isolation"), "read ")
}

// EndLiveRead lets the next statement see later transactions of the source.
func (t *Transaction) EndLiveRead() {
	if t.Live != nil {
		t.Live.Close()
		t.Live = nil
	}
}

// Set runs SET and RESET.
func (t *Transaction) Set(statement syntax.Statement) error {
	command := statement.Tree.GetVariableSetStmt()
	if !t.block && !statement.InBatch && (command.IsLocal || command.Name == "TRANSACTION") {
		t.Variables.Notify(pgerror.Warning, errOutsideBlock("SET LOCAL or SET TRANSACTION"))
	}
	return t.Variables.Run(t.Transaction, command)
}

// CheckReadWrite refuses a command that changes something in a read-only transaction.
func (t *Transaction) CheckReadWrite(command string) error {
	if t.Variables.Values.Get("transaction_read_only") == "on" {
		return pgerror.New(pgerror.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}

// CheckIrreversible refuses a command that no rollback can undo, unless the transaction has nothing else to commit.
// As in Postgres, some such commands must also be alone in their request.
func (t *Transaction) CheckIrreversible(statement syntax.Statement, alone bool) error {
	if t.block || t.HasEdits() || alone && statement.InBatch {
		return errInBlock(statement.Name)
	}
	return t.CheckReadWrite(statement.Name)
}

// DiscardSettings undoes every SET, for DISCARD ALL.
func (t *Transaction) DiscardSettings() error {
	if t.block {
		return errInBlock("DISCARD ALL")
	}
	t.Variables.Values = t.Variables.Values.Discard()
	return nil
}

func (t *Transaction) addSavepoint(name string) error {
	switch {
	case !t.block:
		return errOutsideBlock("SAVEPOINT")
	case len(t.savepoints) > maxSavepoints:
		return pgerror.New(pgerror.ProgramLimitExceeded, "a transaction can have at most %d savepoints", maxSavepoints).
			WithHint("Release some.")
	}
	t.savepoints = append(t.savepoints, savepoint{name, t.Variables.Values, t.Savepoint()})
	return nil
}

// leaveSavepoint drops the savepoints after the last one of a name. It then rolls back to that one, or drops it too.
func (t *Transaction) leaveSavepoint(command, name string, rollBack bool) error {
	if !t.block {
		return errOutsideBlock(command)
	}
	for i, point := range slices.Backward(t.savepoints) {
		if point.name != name {
			continue
		}
		t.savepoints = t.savepoints[:i]
		if rollBack {
			t.savepoints = append(t.savepoints, point)
			t.undoSinceSavepoint()
			t.Variables.Values = point.settings
			t.failed = false
		}
		for _, c := range t.cursors {
			c.depth = min(c.depth, i)
		}
		return nil
	}
	return pgerror.New(pgerror.InvalidSavepoint, "savepoint %q does not exist", name)
}

// undoSinceSavepoint drops the cursors, edits and locks that came after the last savepoint.
func (t *Transaction) undoSinceSavepoint() {
	last := len(t.savepoints) - 1
	t.closeCursors(last)
	t.RollbackTo(context.Background(), t.savepoints[last].edits)
}

func errOutsideBlock(command string) *pgerror.Error {
	return pgerror.New(pgerror.NoActiveSQLTransaction, "%s can only be used in transaction blocks", command)
}

func errInBlock(command string) error {
	return pgerror.New(pgerror.ActiveSQLTransaction, "%s cannot run inside a transaction block", command).
		WithHint("Send it by itself, with autocommit on.")
}
