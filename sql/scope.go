package sql

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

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
	return s.openScope(ctx, s.keepsSnapshot())
}

func (s *Session) openScope(ctx context.Context, keepSnapshot bool) (*relations.Scope, error) {
	read := s.transaction.Read
	if keepSnapshot {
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
	catalog := system.New(scope, s.database.config.Launcher)
	catalog.Sessions = &system.Sessions{All: &s.database.sessions, Own: s.backend, Locks: s.database.relations.Locks}
	scope.System = catalog
	s.chooseVersions(scope)
	if s.settings.Get("transaction_isolation") == "serializable" {
		scope.TrackReads()
	}
	return scope, nil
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
		return strconv.FormatUint(uint64(s.ProcessID()), 10), true
	case "transaction_timestamp":
		return s.transaction.began.Format(time.RFC3339Nano), true
	default:
		return s.settings.Lookup(name)
	}
}
