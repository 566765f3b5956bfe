package sql

import (
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/activity"
)

// ProcessID is the session's number among those of the server.
func (s *Session) ProcessID() uint32 { return s.backend.ProcessID }

// ReportQuery shows other sessions the text that this one is working on.
func (s *Session) ReportQuery(text string) { s.backend.ReportQuery(text) }

// ReportIdle shows other sessions that this one has finished a request.
func (s *Session) ReportIdle() {
	s.backend.ReportApplication(s.settings.Get("application_name"))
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
		s.notify(pgerror.Warning, warning)
	}
}

// LimitIdleTime ends the connection at the session's idle timeout, unless stop is called first. An implicit
// transaction counts too, since a client that never sends Sync keeps its locks.
func (s *Session) LimitIdleTime() (stop func()) {
	var timer *time.Timer
	if s.transaction == nil {
		timer = s.terminateAfter("idle_session_timeout", pgerror.IdleSessionTimeout, "idle-session")
	} else {
		timer = s.terminateAfter("idle_in_transaction_session_timeout", pgerror.IdleInTransactionTimeout, "idle-in-transaction")
	}
	return func() { stopTimer(timer) }
}

// limitTransactionTime follows transaction_timeout. As in Postgres, one that is set within a transaction counts from then.
func (s *Session) limitTransactionTime() {
	const setting = "transaction_timeout"
	switch t := s.transaction; {
	case t == nil:
	case t.timeout == nil:
		t.timeout = s.terminateAfter(setting, pgerror.TransactionTimeout, "transaction")
	case s.settings.Timeout(setting) == 0:
		t.timeout.Stop()
		t.timeout = nil
	}
}

// terminateAfter returns nil if the setting is 0.
func (s *Session) terminateAfter(setting, code, kind string) *time.Timer {
	timeout := s.settings.Timeout(setting)
	if timeout == 0 {
		return nil
	}
	return time.AfterFunc(timeout, func() {
		s.login.Client.Terminate(pgerror.New(code, "terminating connection due to %s timeout", kind).
			WithDetail("%s is %v.", setting, timeout))
	})
}

func stopTimer(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}
