package activity

import (
	"context"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
)

// maxWarnings bounds those that one statement keeps for its client.
const maxWarnings = 1000

func errCanceled() error {
	return pgerror.New(pgerror.QueryCanceled, "canceling statement due to user request")
}

func errTerminated() error {
	return pgerror.New(pgerror.AdminShutdown, "terminating connection due to administrator command")
}

// Sees reports whether a role may see what a session is doing, and where its client is.
func Sees(roles *access.Roles, viewer access.ID, status Status) bool {
	return roles.HasPrivilegesOf(viewer, status.Role) || roles.HasPrivilegesOf(viewer, access.ReadAllStats)
}

// Sender is a session that signals others, as its current role. Its methods may run on a query's threads.
type Sender struct {
	Backend *Backend
	Roles   *access.Roles
	Role    access.ID
}

// target returns nil, and warns, if there is no such session. The words are for the refusal.
func (s Sender) target(processID int64, verb, noun string) (*Backend, error) {
	registry := s.Backend.registry
	registry.mu.Lock()
	target := registry.backends[uint32(processID)]
	registry.mu.Unlock()
	denied := access.Denied("permission denied to %s %s", verb, noun)
	switch {
	case target == nil:
		s.Backend.warn("PID %d is not a PostgreSQL backend process", processID)
		return nil, nil
	case s.Roles.IsSuperuser(target.Role) && !s.Roles.IsSuperuser(s.Role):
		return nil, denied.WithDetail(
			"Only roles with the SUPERUSER attribute may %s the %s of a role with the SUPERUSER attribute.", verb, noun)
	case !s.Roles.HasPrivilegesOf(s.Role, target.Role) && !s.Roles.HasPrivilegesOf(s.Role, access.SignalBackend):
		return nil, denied.WithDetail(
			`Only roles with privileges of that session's role or of "pg_signal_backend" may %s this %s.`, verb, noun)
	default:
		return target, nil
	}
}

// Cancel is pg_cancel_backend.
func (s Sender) Cancel(processID int64) (bool, error) {
	target, err := s.target(processID, "cancel", "query")
	if target == nil {
		return false, err
	}
	if target == s.Backend {
		return false, errCanceled()
	}
	target.client.Cancel(errCanceled())
	return true, nil
}

// Terminate is pg_terminate_backend. Unless the timeout is 0, it waits that long for the session to end.
func (s Sender) Terminate(ctx context.Context, processID int64, timeout time.Duration) (bool, error) {
	if timeout < 0 {
		return false, pgerror.New(pgerror.NumericValueOutOfRange, `"timeout" must not be negative`)
	}
	target, err := s.target(processID, "terminate", "process")
	if target == nil {
		return false, err
	}
	target.client.Terminate(errTerminated())
	if target == s.Backend {
		return false, errTerminated()
	}
	if timeout == 0 {
		return true, nil
	}
	select {
	case <-target.ended:
		return true, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	case <-time.After(timeout):
		s.Backend.warn("backend with PID %d did not terminate within %d milliseconds",
			processID, timeout.Milliseconds())
		return false, nil
	}
}

// warn keeps a warning, since only the session's own goroutine may write to its client.
func (b *Backend) warn(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.warnings) < maxWarnings {
		b.warnings = append(b.warnings, pgerror.New(pgerror.GeneralWarning, format, args...))
	}
}

// TakeWarnings returns those of the session's signals since the last call.
func (b *Backend) TakeWarnings() []*pgerror.Error {
	b.mu.Lock()
	defer b.mu.Unlock()
	warnings := b.warnings
	b.warnings = nil
	return warnings
}
