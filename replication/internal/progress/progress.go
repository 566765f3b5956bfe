// Package progress keeps the figures that views and metrics show of a subscription.
package progress

import (
	"sync"
	"time"

	"serac/iceberg"
	"serac/replication/destination"
	"serac/replication/internal/receiver"
	"serac/replication/source"
)

// Report is how far a subscription has come. Its counts start at zero with the server.
type Report struct {
	Connected  bool
	Received   source.Position
	ReceivedAt time.Time
	// CommittedAt is the end of the last batch, even of one that had nothing to write.
	CommittedAt time.Time
	// Lag is the age of the oldest transaction that is known not to be committed. Without a connection it is
	// at least the time since the last batch.
	Lag         time.Duration
	StagedBytes int64
	// Changes counts those that were committed, and the other two those that a partial replica had no row for.
	Changes, MissedUpdates, MissedDeletes int64
	Copies                                map[iceberg.Name]Copy
}

// Tracker keeps a Report up to date, across the subscription's sessions. It is safe for concurrent use.
type Tracker struct {
	mu     sync.Mutex
	report Report
	// receiver is nil between sessions, and stream has its last figures.
	receiver *receiver.Receiver
	stream   receiver.Stats
	copies   map[iceberg.Name]*CopyTracker
}

// Report reads the figures.
func (t *Tracker) Report() Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.report
	r.Connected = t.receiver != nil
	if r.Connected {
		t.stream = t.receiver.Stats()
		r.StagedBytes = t.stream.StagedBytes
	}
	r.Received = t.stream.Position
	r.ReceivedAt = t.stream.HeardAt
	if !t.stream.OldestPending.IsZero() {
		r.Lag = max(0, time.Since(t.stream.OldestPending))
	}
	if !r.Connected && !r.CommittedAt.IsZero() {
		r.Lag = max(r.Lag, time.Since(r.CommittedAt))
	}
	r.Copies = map[iceberg.Name]Copy{}
	for name, c := range t.copies {
		r.Copies[name] = c.read()
	}
	return r
}

// Connect starts a session.
func (t *Tracker) Connect(to *receiver.Receiver) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.receiver = to
}

// Disconnect ends it.
func (t *Tracker) Disconnect() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stream = t.receiver.Stats()
	t.receiver = nil
}

// AddBatch counts one that has been committed.
func (t *Tracker) AddBatch(changes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.CommittedAt = time.Now()
	t.report.Changes += changes
}

// AddMissed counts changes that a partial replica had no row for.
func (t *Tracker) AddMissed(missed destination.Missed) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.MissedUpdates += missed.Updates
	t.report.MissedDeletes += missed.Deletes
}

// QueueCopy starts the figures of a table's copy afresh.
func (t *Tracker) QueueCopy(name iceberg.Name) *CopyTracker {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.copies == nil {
		t.copies = map[iceberg.Name]*CopyTracker{}
	}
	t.copies[name] = &CopyTracker{copy: Copy{Began: time.Now(), Queued: true}}
	return t.copies[name]
}

// ForgetCopy is for one that has been given up.
func (t *Tracker) ForgetCopy(name iceberg.Name) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.copies, name)
}
