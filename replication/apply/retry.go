package apply

import (
	"time"

	"serac/replication/internal/requests"
)

// Retry says when the tables that were set aside get another attempt. Its zero value says never.
type Retry struct {
	// Failed is when they were set aside. A serac.sync that comes later has them tried at once.
	Failed time.Time
	// Due is zero if nothing else does.
	Due time.Time
}

// IsDue reports whether the time for another attempt has come.
func (r Retry) IsDue(queue *requests.Queue) bool {
	if r.Failed.IsZero() {
		return false
	}
	return queue.HasSyncSince(r.Failed) || !r.Due.IsZero() && !time.Now().Before(r.Due)
}

// Or returns the retry that is due as soon as either of two is.
func (r Retry) Or(other Retry) Retry {
	return Retry{Failed: earliest(r.Failed, other.Failed), Due: earliest(r.Due, other.Due)}
}

// earliest returns the earlier of two times, where a zero time means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (s *Session) retryIsDue() bool { return s.isPastBarrier() && s.Plan.Retry.IsDue(s.Requests) }
