package receiver

import (
	"slices"
	"time"

	"serac/replication/source"
)

// arrival is where a transaction starts in the log, and when the source committed it.
type arrival struct {
	offset    int64
	committed time.Time
}

// lagTracker knows the oldest transaction that has been received and not committed.
type lagTracker struct {
	// pending has that one, and later ones about a second apart.
	pending         []arrival
	latest          arrival
	committedOffset int64
}

func (l *lagTracker) arrive(offset int64, committed time.Time) {
	l.latest = arrival{offset, committed}
	if len(l.pending) == 0 || committed.Sub(l.pending[len(l.pending)-1].committed) >= time.Second {
		l.pending = append(l.pending, l.latest)
	}
}

func (l *lagTracker) commit(offset int64) {
	l.committedOffset = offset
	l.pending = slices.DeleteFunc(l.pending, func(a arrival) bool { return a.offset < offset })
	if len(l.pending) == 0 && l.latest.offset >= offset && !l.latest.committed.IsZero() {
		l.pending = append(l.pending, l.latest)
	}
}

// SetCommitted tells that the log up to an offset between transactions is in the replicas.
func (r *Receiver) SetCommitted(offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lag.commit(offset)
}

// Stats say how far a stream has come.
type Stats struct {
	Position    source.Position
	HeardAt     time.Time
	StagedBytes int64
	// OldestPending is when the source committed the oldest transaction that Serac has not.
	// It is zero if there is none.
	OldestPending time.Time
}

// Stats may be called by any goroutine.
func (r *Receiver) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := Stats{
		Position:    r.whole.Position,
		HeardAt:     r.heardAt,
		StagedBytes: r.written.Load() - r.lag.committedOffset + r.spooled.Load(),
	}
	if len(r.lag.pending) > 0 {
		stats.OldestPending = r.lag.pending[0].committed
	}
	return stats
}
