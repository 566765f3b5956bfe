package replication

import (
	"errors"
	"log/slog"
	"time"

	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
)

// Queries are warned once a batch is this much later than twice the interval.
const overdueAfter = time.Minute

// health is what queries are told of a worker.
type health struct {
	// lasting is why the subscription is stuck, and passing the latest other fault since its last commit.
	lasting *pgerror.Error
	passing error
	// retrying is set if the lasting fault is tried again by itself.
	retrying bool
	// overdue is when the next commit will be late. It is zero before the first session.
	overdue time.Time
}

func (w *worker) markHealthy(sub *subscription.Subscription) {
	w.health.Store(&health{overdue: time.Now().Add(2*sub.Options.CommitInterval + overdueAfter)})
}

func (w *worker) report(err error) {
	kind, now := classify(err), *w.health.Load()
	_, inCopy := errors.AsType[apply.CopyFailures](err)
	w.status.fail(err, inCopy)
	if kind == passing {
		now.passing = err
		slog.Warn("replication was interrupted, and will retry", "subscription", w.name, "error", err)
	} else {
		now.lasting, now.retrying = pgerror.From(err, pgerror.InternalError), kind == refused
		slog.Error("replication cannot go on", "subscription", w.name, "error", err, "detail", now.lasting.Detail, "hint", now.lasting.Hint, "retrying", kind == refused)
	}
	w.health.Store(&now)
}
