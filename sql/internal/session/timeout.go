package session

import (
	"time"

	"serac/internal/pgerror"
)

// LimitIdleTime ends the connection at the session's idle timeout, unless stop is called first. An implicit
// transaction counts too, since a client that never sends Sync keeps its locks.
func (c *Control) LimitIdleTime() (stop func()) {
	var timer *time.Timer
	if c.Current == nil {
		timer = c.terminateAfter("idle_session_timeout", pgerror.IdleSessionTimeout, "idle-session")
	} else {
		timer = c.terminateAfter("idle_in_transaction_session_timeout", pgerror.IdleInTransactionTimeout,
			"idle-in-transaction")
	}
	return func() { stopTimer(timer) }
}

// LimitTransactionTime follows transaction_timeout.
// As in Postgres, one that is set within a transaction counts from then.
func (c *Control) LimitTransactionTime() {
	const setting = "transaction_timeout"
	switch t := c.Current; {
	case t == nil:
	case t.timeout == nil:
		t.timeout = c.terminateAfter(setting, pgerror.TransactionTimeout, "transaction")
	case c.Variables.Values.Timeout(setting) == 0:
		t.timeout.Stop()
		t.timeout = nil
	}
}

// terminateAfter ends the connection when the timeout in a setting has passed. It returns nil if that is 0.
func (c *Control) terminateAfter(setting, code, kind string) *time.Timer {
	timeout := c.Variables.Values.Timeout(setting)
	if timeout == 0 {
		return nil
	}
	return time.AfterFunc(timeout, func() {
		c.Terminate(pgerror.New(code, "terminating connection due to %s timeout", kind).
			WithDetail("%s is %v.", setting, timeout))
	})
}

func stopTimer(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}
