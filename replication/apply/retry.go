package apply

import (
	"context"
	"fmt"
	"time"

	"serac/iceberg"
)

// Retry says when the tables that were set aside get another attempt. Its zero value says never.
type Retry struct {
	// Failed is when they were set aside. A serac.sync that comes later has them tried at once.
	Failed time.Time
	// Due is zero if nothing else does.
	Due time.Time
}

// IsDue reports whether the time for another attempt has come.
func (r Retry) IsDue(syncs *Syncs) bool {
	if r.Failed.IsZero() {
		return false
	}
	return syncs.cameAfter(r.Failed) || !r.Due.IsZero() && !time.Now().Before(r.Due)
}

// Or returns the retry that is due as soon as either of two is.
func (r Retry) Or(other Retry) Retry {
	return Retry{Failed: earliest(r.Failed, other.Failed), Due: earliest(r.Due, other.Due)}
}

// earliest takes a zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// CopyFailure is why one table's copy has failed.
type CopyFailure struct {
	Target iceberg.Name
	Err    error
}

// CopyFailures are those that a session has ended at. There is at least one.
type CopyFailures []CopyFailure

func (f CopyFailures) Error() string { return fmt.Sprintf("copy table %q: %v", f[0].Target, f[0].Err) }

func (f CopyFailures) Unwrap() (causes []error) {
	for _, failure := range f {
		causes = append(causes, failure.Err)
	}
	return causes
}

// mayRetry lets a verification finish, which the next session would have to start again.
func (s *Session) mayRetry() bool { return s.verifying == nil && s.committed >= s.NotBefore }

func (s *Session) retryIsDue() bool { return s.mayRetry() && s.Retry.IsDue(s.Syncs) }

// endWith commits what has been received, or else the other tables would get nowhere while one keeps ending their sessions.
func (s *Session) endWith(ctx context.Context, reason error) error {
	s.due = time.Now()
	if err := s.advance(ctx); err != nil {
		return err
	}
	return reason
}
