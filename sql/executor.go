package sql

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"serac/sql/internal/activity"
	"serac/sql/internal/command/storage"
	"serac/sql/internal/command/subscription"
	"serac/sql/internal/locks"
	"serac/sql/internal/relations"
	"serac/sql/internal/session"
	"serac/sql/internal/settings"
	"serac/sql/internal/system"
)

// executor runs one statement's queries and writes in the session's open transaction.
type executor struct {
	database *Database
	// databaseName is the one by which the client has connected.
	databaseName string
	backend      *activity.Backend
	variables    *session.Variables
	transaction  *session.Transaction
}

// executor must be called after Admit.
func (s *Session) executor() *executor {
	return &executor{s.database, s.databaseName, s.backend, s.variables, s.transactions.Current}
}

// newScope gives a statement the catalog at one instant.
func (e *executor) newScope(ctx context.Context) (*relations.Scope, error) {
	return e.openScope(ctx, e.transaction.KeepsSnapshot())
}

func (e *executor) openScope(ctx context.Context, keepSnapshot bool) (*relations.Scope, error) {
	read := e.transaction.Read
	if keepSnapshot {
		// A REVOKE holds at once, whatever the isolation level.
		read = e.transaction.Privileges.Refresh
	} else {
		e.transaction.EndLiveRead()
	}
	if err := read(ctx); err != nil {
		return nil, err
	}
	role, err := e.variables.Role(e.transaction.Access())
	if err != nil {
		return nil, err
	}
	scope := e.transaction.NewScope(role.ID, e.variables.Values.SearchPath(role.Name), e.setting)
	catalog := system.New(scope, e.database.config.Replication)
	catalog.Sessions = &system.Sessions{All: &e.database.sessions, Own: e.backend, Locks: e.database.relations.Locks}
	scope.System = catalog
	e.chooseVersions(scope)
	if e.variables.Values.Get("transaction_isolation") == "serializable" {
		scope.TrackReads()
	}
	return scope, nil
}

// setting returns a run-time parameter, or one of the facts about the session that a query can ask for.
func (e *executor) setting(name string) (string, bool) {
	switch name {
	case "current_user":
		return e.transaction.Access().Name(e.variables.Values.Identity().Current), true
	case "session_user":
		return e.transaction.Access().Name(e.variables.Values.Identity().Session), true
	case "current_database":
		return e.databaseName, true
	case "version":
		return fmt.Sprintf("PostgreSQL %s (Serac %s)", settings.ServerVersion, e.database.config.Release), true
	case "backend_pid":
		return strconv.FormatUint(uint64(e.backend.ProcessID), 10), true
	case "transaction_timestamp":
		return e.transaction.Began.Format(time.RFC3339Nano), true
	default:
		return e.variables.Values.Lookup(name)
	}
}

// waiter is how the session waits for a lock.
func (e *executor) waiter() locks.Waiter {
	return locks.Waiter{ProcessID: e.backend.ProcessID, Timeout: e.variables.Values.Timeout("lock_timeout")}
}

func (e *executor) subscriptions(call Call) *subscription.Runner {
	return &subscription.Runner{
		Replication: e.database.config.Replication, Transaction: e.transaction, Statement: call.Statement.Statement,
		Notify: e.variables.Notify, Database: e.databaseName, NewScope: e.newScope,
	}
}

func (e *executor) storage(call Call) *storage.Runner {
	return &storage.Runner{
		Replication: e.database.config.Replication, Store: e.database.relations, Transaction: e.transaction,
		Statement: call.Statement.Statement, Notify: e.variables.Notify, Waiter: e.waiter(), NewScope: e.newScope,
	}
}
