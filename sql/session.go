package sql

import (
	"context"
	"strconv"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/activity"
	"serac/sql/internal/session"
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
	// databaseName is the one by which the client has connected. Any name reaches the one database.
	databaseName string
	backend      *activity.Backend
	variables    *session.Variables
	transactions *session.Control
	prepared     map[string]*Statement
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
	values, err := settings.New(state.Roles, backend.Role, login.Limits.settings(), login.Settings)
	if err != nil {
		backend.Leave()
		return nil, err
	}
	variables := &session.Variables{Values: values, LoginRole: backend.Role, Send: login.Notify}
	return &Session{
		database:     d,
		databaseName: login.Database,
		backend:      backend,
		variables:    variables,
		prepared:     map[string]*Statement{},
		transactions: &session.Control{
			Store:     d.relations,
			Variables: variables,
			Backend:   backend,
			Terminate: login.Client.Terminate,
		},
	}, nil
}

// Close rolls back what is open. All results must have been closed.
func (s *Session) Close() {
	defer s.backend.Leave()
	s.transactions.Rollback()
}

// ReportedSettings returns the settings of whose changes the client must be told.
func (s *Session) ReportedSettings() map[string]string { return s.variables.Values.Reported() }

// StatementTimeout is how long a statement may run, or 0.
func (s *Session) StatementTimeout() time.Duration {
	return s.variables.Values.Timeout("statement_timeout")
}

// ProcessID is the session's number among those of the server.
func (s *Session) ProcessID() uint32 { return s.backend.ProcessID }

// ReportQuery shows other sessions the text that this one is working on.
func (s *Session) ReportQuery(text string) { s.backend.ReportQuery(text) }

// ReportIdle shows other sessions that this one has finished a request.
func (s *Session) ReportIdle() {
	s.backend.ReportApplication(s.variables.Values.Get("application_name"))
	switch s.Status() {
	case 'T':
		s.backend.ReportIdle(activity.IdleInTransaction)
	case 'E':
		s.backend.ReportIdle(activity.IdleAfterError)
	default:
		s.backend.ReportIdle(activity.Idle)
	}
}

// sendWarnings passes on those that arose on a query's threads.
func (s *Session) sendWarnings() {
	for _, warning := range s.backend.TakeWarnings() {
		s.variables.Notify(pgerror.Warning, warning)
	}
}

// Idle reports that no transaction is open, so that the portals of the last one must go.
func (s *Session) Idle() bool { return s.transactions.Current == nil }

// Status is 'I' outside a transaction block, 'T' in one, and 'E' in one that has failed.
func (s *Session) Status() byte { return s.transactions.Status() }

// Admit opens a transaction if there is none. In a failed block it refuses all but COMMIT and ROLLBACK.
func (s *Session) Admit(statement *Statement) error { return s.transactions.Admit(statement.Tree) }

// EndRequest commits the implicit transaction, if there is one.
func (s *Session) EndRequest() error { return s.transactions.EndRequest() }

// Fail records that a statement has failed. That ends an implicit transaction, and aborts a block.
func (s *Session) Fail() {
	s.sendWarnings()
	s.transactions.Fail()
}

// LimitIdleTime ends the connection at the session's idle timeout, unless stop is called first.
func (s *Session) LimitIdleTime() (stop func()) { return s.transactions.LimitIdleTime() }

// CursorFields returns nil if no cursor has been declared under the name.
func (s *Session) CursorFields(name string) []Field {
	if cursor, _ := s.transactions.Current.Cursor(name); cursor != nil {
		return cursor.Fields()
	}
	return nil
}
