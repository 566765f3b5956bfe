package sql

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/relations"
	"serac/sql/internal/settings"
	"serac/sql/internal/system"
)

// keepsSnapshot reports whether the transaction goes on with the catalog that it has read.
func (s *Session) keepsSnapshot() bool {
	return s.transaction.HasRead() && !strings.HasPrefix(s.settings.Get("transaction_isolation"), "read ")
}

// newScope gives a statement the catalog at one instant.
func (s *Session) newScope(ctx context.Context) (*relations.Scope, error) {
	read := s.transaction.Read
	if s.keepsSnapshot() {
		// A REVOKE holds at once, whatever the isolation level.
		read = s.transaction.ReadAccess
	} else {
		s.transaction.endLiveRead()
	}
	if err := read(ctx); err != nil {
		return nil, err
	}
	role, err := s.roleIn(s.transaction.Access())
	if err != nil {
		return nil, err
	}
	scope := s.transaction.NewScope(role.ID, s.settings.SearchPath(role.Name), s.setting)
	scope.System = system.New(scope, s.database.config.Launcher)
	s.chooseVersions(scope)
	return scope, nil
}

// newWritingScope waits for the turn to write.
func (s *Session) newWritingScope(ctx context.Context, statement *Statement) (*relations.Scope, error) {
	if err := s.checkWrite(statement); err != nil {
		return nil, err
	}
	// Any other statement would change a table by what it held before.
	if _, past := s.settings.AsOf(); past && statement.Tree.GetCreateTableAsStmt() == nil {
		return nil, pgerror.New(pgerror.ReadOnlySQLTransaction, "cannot execute %s while serac.as_of is set", statement.Name).
			WithHint("RESET serac.as_of first. CREATE TABLE … AS SELECT can save the old rows.")
	}
	waiting := ctx
	if timeout := s.settings.Timeout("lock_timeout"); timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeoutCause(ctx, timeout, pgerror.New(pgerror.LockNotAvailable, "canceling statement due to lock timeout").
			WithDetail("Another transaction is writing, and only one can at a time."))
		defer cancel()
	}
	if err := s.transaction.Lock(waiting); err != nil {
		return nil, err
	}
	if s.keepsSnapshot() {
		if err := s.transaction.CheckCurrent(); err != nil {
			return nil, err
		}
	}
	return s.newScope(ctx)
}

// setting also has what queries can ask of the session besides its settings.
func (s *Session) setting(name string) (string, bool) {
	switch name {
	case "current_user":
		return s.transaction.Access().Name(s.identity().Current), true
	case "session_user":
		return s.transaction.Access().Name(s.identity().Session), true
	case "current_database":
		return s.login.Database, true
	case "version":
		return fmt.Sprintf("PostgreSQL %s (Serac %s)", settings.ServerVersion, s.database.config.Release), true
	case "backend_pid":
		return strconv.FormatUint(uint64(s.login.ProcessID), 10), true
	case "transaction_timestamp":
		return s.transaction.began.Format(time.RFC3339Nano), true
	default:
		return s.settings.Lookup(name)
	}
}
