package worker

import (
	"errors"
	"log/slog"
	"time"

	"serac/internal/pgerror"
	"serac/replication/internal/fault"
	"serac/replication/internal/subscription"
	"serac/replication/tablesync"
)

// Queries are warned once a batch is this much later than twice the interval.
const overdueAfter = time.Minute

// Health is what queries are told of a worker.
type Health struct {
	// Lasting is why the subscription is stuck, or nil. Retrying is set if that is tried again without a command.
	Lasting  *pgerror.Error
	Retrying bool
	// Transient is the latest other fault since its last commit, or "".
	Transient string
	// Overdue is when the next commit will be late. It is zero before the first session.
	Overdue time.Time
}

// HasFault reports whether anything has gone wrong since the last commit.
func (h Health) HasFault() bool { return h.Lasting != nil || h.Transient != "" }

// Health may be called by any goroutine.
func (w *Worker) Health() Health { return *w.health.Load() }

func (w *Worker) markHealthy(sub *subscription.Subscription) {
	w.health.Store(&Health{Overdue: time.Now().Add(2*sub.Options.CommitInterval + overdueAfter)})
}

// markFailed logs the error that has ended a session, and shows it to views and queries.
func (w *Worker) markFailed(err error) {
	_, inCopy := errors.AsType[tablesync.Failures](err)
	w.status.addFailure(err, inCopy)
	health := w.Health()
	if kind := fault.Classify(err); kind == fault.Transient {
		health.Transient = err.Error()
		slog.Warn("replication was interrupted, and will retry", "subscription", w.Name, "error", err)
	} else {
		health.Lasting = pgerror.From(err, pgerror.InternalError)
		health.Retrying = kind == fault.NeedsOperator
		slog.Error("replication cannot go on", "subscription", w.Name, "error", err,
			"detail", health.Lasting.Detail, "hint", health.Lasting.Hint, "retrying", health.Retrying)
	}
	w.health.Store(&health)
}

// noteMinorFailure logs and counts an error that has not ended its session.
func (w *Worker) noteMinorFailure(err error) {
	w.status.addFailure(fault.ExplainStorage(err), false)
	slog.Warn("a failure will be retried, and batches go on", "subscription", w.Name, "error", err)
}
