package apply

import (
	"slices"
	"time"
)

// arrival is where a transaction starts in the log, and when the source committed it.
type arrival struct {
	offset    int64
	committed time.Time
}

func (r *receiver) arrive(committed time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = arrival{r.written + int64(len(r.buffer)), committed}
	if len(r.pending) == 0 || committed.Sub(r.pending[len(r.pending)-1].committed) >= time.Second {
		r.pending = append(r.pending, r.latest)
	}
}

// committed notes that the log up to an offset between transactions is in the replicas.
func (r *receiver) committed(offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.committedOffset = offset
	r.pending = slices.DeleteFunc(r.pending, func(a arrival) bool { return a.offset < offset })
	if len(r.pending) == 0 && r.latest.offset >= offset && !r.latest.committed.IsZero() {
		r.pending = append(r.pending, r.latest)
	}
}

func (r *receiver) describe(report *Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	report.Received, report.ReceivedAt, report.oldestPending = r.whole.position, r.heardAt, time.Time{}
	if report.StagedBytes = r.flushed.Load() - r.committedOffset + r.spooled.Load(); len(r.pending) > 0 {
		report.oldestPending = r.pending[0].committed
	}
}
