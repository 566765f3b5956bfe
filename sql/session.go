package sql

import (
	"context"
	"strconv"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/activity"
	"serac/sql/internal/settings"
	"serac/sql/internal/units"
)

// Client is the connection of a session.
type Client = activity.Client

// Limits are the server's bounds on sessions.
type Limits struct {
	// The last Reserved of the Sessions are for superusers.
	Sessions, Reserved int
	// IdleInTransaction is the timeout that sessions start with, or 0.
	IdleInTransaction time.Duration
}

func (l Limits) settings() map[string]string {
	return map[string]string{
		"max_connections":                     strconv.Itoa(l.Sessions),
		"superuser_reserved_connections":      strconv.Itoa(l.Reserved),
		"idle_in_transaction_session_timeout": units.FormatDuration(l.IdleInTransaction.Round(time.Millisecond)),
	}
}

// Login is who a session is for.
type Login struct {
	User, Database string
	Client         Client
	Limits         Limits
	// Settings are the run-time parameters that came with the login.
	Settings map[string]string
	Notify   pgerror.Notify
}

// Session is the state of one client. It is not safe for concurrent use.
type Session struct {
	database *Database
	login    Login
	// backend has the role that logged in.
	backend  *activity.Backend
	settings settings.Settings
	// transaction is nil between transactions.
	transaction *transaction
	prepared    map[string]*Statement
}

// NewSession starts a session for a client that has proved who it is.
func (d *Database) NewSession(login Login) (*Session, error) {
	state, err := d.relations.Access.Current(context.Background())
	if err != nil {
		return nil, pgerror.From(err, pgerror.InternalError)
	}
	backend, err := d.admit(state, login)
	if err != nil {
		return nil, err
	}
	s := &Session{database: d, login: login, backend: backend, prepared: map[string]*Statement{}}
	s.settings, err = settings.New(state.Roles, backend.Role, login.Limits.settings(), login.Settings)
	if err != nil {
		backend.Leave()
		return nil, err
	}
	return s, nil
}

// Close rolls back what is open. All results must have been closed.
func (s *Session) Close() {
	defer s.backend.Leave()
	s.rollback()
}

// ReportedSettings returns the settings of whose changes the client must be told.
func (s *Session) ReportedSettings() map[string]string { return s.settings.Reported() }

// StatementTimeout is how long a statement may run, or 0.
func (s *Session) StatementTimeout() time.Duration { return s.settings.Timeout("statement_timeout") }

func (s *Session) notify(severity pgerror.Severity, report *pgerror.Error) {
	if s.settings.Shows(severity) {
		s.login.Notify(severity, report)
	}
}
